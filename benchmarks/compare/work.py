"""The work that every agent is given, and the figures that come of it."""

import itertools
import re
import subprocess
import time
from collections import defaultdict
from dataclasses import dataclass

from benchmarks.app import TOKENS_A_SECOND, answer
from benchmarks.compare.agents import SET_UP
from benchmarks.compare.window import CLEAR_LINE, Window
from tests.support.model import DONE, call, chunk, say

KEYS = "àáâãäåçèéêëìíîïñòóôõöùúûüýÿāăąćčďēėęěğīįłńňōőřśšťūůűźżž"
KEY_SECONDS = 0.113  # no multiple of anybody's frame
CALLS, FILES = 50, 20_000
ECHO = "Key echo while streaming, p95, ms"
LARGE = f"A turn of {CALLS} commands in {FILES:,} files, s"
_LAST_LETTERS = [chr(code) for code in range(ord("Б"), ord("я") + 1)]


@dataclass
class Errand:
    kind: str
    prompt: str
    last_letter: str
    request: object = None  # the first that it caused
    last_token: float = 0
    calls: int = 0


class Runner:
    """Drives one agent, and is its model."""

    def __init__(self, name, program, model, folder, tokens):
        self.samples = defaultdict(list)
        self._project = folder / "project"
        self._project.mkdir(parents=True)
        (folder / "home").mkdir()
        self._agent = SET_UP[name](folder / "home", model, program)
        self._model, self._tokens = model, tokens
        self._numbers = itertools.count()
        self._errand = None
        model.script = self._reply

    def open(self, *flags):
        return Window(self._agent, self._project, *flags)

    def launch(self):
        with self.open() as window:
            self.samples["Launch to typing, ms"].append((window.takes_keys() - window.opened) * 1000)
            self.samples["Launch to first answer, ms"].append((self.ask(window, "greet") - window.opened) * 1000)
            self.samples["First request, kB"].append(len(self._errand.request.raw) / 1000)

    def resume(self, label):
        with self.open("-c") as window:
            shown = window.drawn(self._errand.last_letter)
            self.samples[f"{label}Resume, ms"].append((shown - window.opened) * 1000)

    def ask(self, window, kind):
        """Returns when the end of the answer was drawn."""
        self._begin(window, kind)
        return window.drawn(self._errand.last_letter)

    def stream(self, window, label=""):
        """Type while a Markdown answer comes in at a fast model's pace."""
        cpu = window.cpu()
        entered = self._begin(window, "explain")
        pressed, until = {}, entered + self._tokens / TOKENS_A_SECOND - 0.2
        time.sleep(0.25)
        for key in itertools.takewhile(lambda _: time.perf_counter() < until, KEYS):
            pressed[key] = window.type(key)
            time.sleep(KEY_SECONDS)
        drawn = window.drawn(self._errand.last_letter)
        window.rest()
        self.samples[f"{label}CPU for one streamed answer, s"].append(window.cpu() - cpu)
        self.samples[f"{label}{ECHO}"] += [(window.drawn(key) - when) * 1000 for key, when in pressed.items()]
        self.samples[f"{label}Enter to request, ms"].append((self._errand.request.at - entered) * 1000)
        self.samples[f"{label}Last token to screen, ms"].append((drawn - self._errand.last_token) * 1000)
        window.type(CLEAR_LINE)

    def work_in(self, repository):
        """One command to a reply, each of which changes a file. The first snapshot of the repository counts."""
        with Window(self._agent, repository) as window:
            window.takes_keys()
            entered = self._begin(window, "work")
            self.samples[LARGE].append(window.drawn(self._errand.last_letter) - entered)
        log = repository / "steps.txt"
        if log.read_text().split() != [str(number + 1) for number in range(CALLS)]:
            raise RuntimeError(f"{self._agent.command[0]} did not run every command.")
        log.unlink()

    def _begin(self, window, kind):
        number = next(self._numbers)
        self._errand = Errand(kind, f"{kind} number {number}.", _LAST_LETTERS[number % len(_LAST_LETTERS)])
        self._model.requests.clear()
        return window.enter(self._errand.prompt)

    def _reply(self, request):
        errand = self._errand
        asked = request.last.rstrip().endswith(errand.prompt) or request.messages[-1]["role"] == "tool"
        if not (asked and request.tools):
            return say("Nothing to note.")  # a request of the agent's own, for a title or a review
        errand.request = errand.request or request
        if errand.kind == "explain":
            return self._paced(errand)
        if errand.kind == "work" and errand.calls < CALLS:
            errand.calls += 1
            return call((self._agent.shell_tool, {"command": f"echo {errand.calls} >> steps.txt"}), piece=200)
        return say(answer(3 if errand.kind == "chat" else 0, errand.last_letter), piece=200)

    def _paced(self, errand):
        text = answer(max(1, round(4 * self._tokens / len(answer(1, "")))), errand.last_letter)
        began = time.perf_counter()
        for number, token in enumerate(re.findall(r"(?s).{1,4}", text)):
            time.sleep(max(0, began + number / TOKENS_A_SECOND - time.perf_counter()))
            errand.last_token = time.perf_counter()
            yield chunk(content=token)
        usage = {"prompt_tokens": 2000, "completion_tokens": number, "total_tokens": 2000 + number}
        yield from (chunk("stop") | {"usage": usage}, DONE)


def make_repository(folder):
    for number in range(FILES):
        path = folder / f"package_{number // 1000}" / f"part_{number // 20}" / f"module_{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"LIMIT = {number}\n" * 40)
    (folder / ".gitignore").write_text("__pycache__/\n*.pyc\n/build/\n")
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.com", "-c", "gc.auto=0"]
    for arguments in (["init", "-q"], ["add", "."], ["commit", "-qm", "Begin"]):
        subprocess.run([*git, *arguments], cwd=folder, check=True)
