"""The installed app from outside, in a pseudo-terminal against the scripted model: `python -m benchmarks.app`.

Each figure is the median of several launches. Sessions of 200 and 2,000 turns are measured in turn with a short one,
so that their ratios hold even on a machine whose speed drifts.
"""

import argparse
import asyncio
import os
import select
import statistics
import subprocess
import sys
import tempfile
import time
from bisect import bisect_right
from collections import defaultdict
from pathlib import Path

import psutil

from agent.messages import AssistantMessage, UserMessage
from agent.options import Options
from agent.runtime import Runtime
from agent.settings import load_settings
from tests.support.model import DONE, ScriptedModel, call, chunk, say
from tests.support.terminal import Terminal
from tests.support.waiting import blocking_until

COMMAND = str(Path(sys.executable).with_name("hermes-tui"))
TOKENS_A_SECOND = 300
TYPED = "qjxzvkwqjxzvkwqjxzvkwqjxzvkwqjxzvkwqjxzv"
PART = """### Finding {n}

Worker {n} holds the **queue lock** while it writes `report_{n}.json`, so every other worker waits for the disk. Moving
the write out of the lock keeps the order and lets them run side by side.

1. Take the job under the lock.
2. Write the report after it.

```python
def finish_{n}(job: Job, queue: Queue) -> None:
    with queue.lock:  # only the bookkeeping
        queue.done.append(job.id + {n})
    write_report(job)
```

| workers | locked | unlocked |
|---|--:|--:|
| {n} | 840 ms | 130 ms |

"""


def answer(parts, last_word):
    return "".join(PART.format(n=n) for n in range(parts)) + last_word


class TimedTerminal(Terminal):
    """Notes when each byte arrived, and searches them only afterwards."""

    def __init__(self, *arguments):
        self._arrivals = []
        self.started = time.perf_counter()
        super().__init__(*arguments, size=(120, 40))

    def _read(self):
        while not self._closing.is_set():
            if select.select([self._master], [], [], 0.05)[0]:
                self._arrivals.append((len(self.output), time.perf_counter()))
                self.output += os.read(self._master, 65536)

    def shown(self, text):
        """When `text` was first written."""
        end = blocking_until(lambda: self.output.find(text.encode()) + 1) + len(text) - 2
        return self._arrivals[bisect_right(self._arrivals, (end, float("inf"))) - 1][1]

    def send(self, text):
        self.type(text)
        time.sleep(0.12)
        pressed = time.perf_counter()
        self.type("\r")
        return pressed

    def cpu(self):
        return sum(sum(process.cpu_times()[:4]) for process in self._tree())

    def megabytes(self):
        return sum(process.memory_info().rss for process in self._tree()) / 1e6

    def _tree(self):
        return [psutil.Process(self.process.pid), *self.children()]  # the app is the child of a shell


class Script:
    """Answers by the prompt's last word, and notes when each request came and each stream ended."""

    def __init__(self):
        self.came, self.ended = {}, {}

    def __call__(self, request):
        word = request.last.split()[-1]
        self.came[word] = request.at
        if word == "work":
            return call(("terminal", {"command": "sleep 10"}))
        return self.stream(answer(19, "STREAMED")) if word == "stream" else say("ANSWERED")

    def stream(self, text):
        began = time.perf_counter()
        for n, start in enumerate(range(0, len(text), 4)):
            time.sleep(max(0, began + n / TOKENS_A_SECOND - time.perf_counter()))
            yield chunk(content=text[start : start + 4])
        self.ended["stream"] = time.perf_counter()
        yield from (chunk("stop"), DONE)


async def store_session(environ, folder, turns):
    history = [m for n in range(turns) for m in (UserMessage(f"Look at {n}"), AssistantMessage(answer(3, "RESUMED")))]
    history[-1] = AssistantMessage(answer(3, "LASTWORD"))
    async with Runtime(load_settings(environ)) as runtime:
        return (await runtime.start(Options(folder), history)).id


def launch(environ, folder):
    with TimedTerminal([COMMAND], environ, folder) as terminal:
        terminal.shown("anything")
        terminal.type(TYPED[:4])
        yield "launch to typing, ms", (terminal.shown(TYPED[:4]) - terminal.started) * 1000
        terminal.send("\x15hello")
        yield "launch to first answer, ms", (terminal.shown("ANSWERED") - terminal.started) * 1000


def session(environ, folder, script, turns):
    session_id = asyncio.run(store_session(environ, folder, turns))
    script.came.clear(), script.ended.clear()
    with TimedTerminal([COMMAND, "-r", session_id, "--yolo"], environ, folder) as terminal:
        yield "resume, ms", (terminal.shown("LASTWORD") - terminal.started) * 1000
        terminal.send("hello")
        terminal.shown("ANSWERED")
        time.sleep(1)
        cpu = terminal.cpu()
        time.sleep(3)
        yield "idle CPU, %", (terminal.cpu() - cpu) / 3 * 100

        cpu, entered, pressed = terminal.cpu(), terminal.send("stream"), []
        time.sleep(1)
        for key in TYPED:
            pressed.append(time.perf_counter())
            terminal.type(key)
            time.sleep(0.14)
        drawn = terminal.shown("STREAMED")
        time.sleep(0.5)
        echoes = [(terminal.shown(TYPED[: n + 1]) - at) * 1000 for n, at in enumerate(pressed)][3:]
        yield "Enter to request, ms", (script.came["stream"] - entered) * 1000
        yield "CPU for one streamed answer, s", terminal.cpu() - cpu
        yield "key echo while streaming p95, ms", statistics.quantiles(echoes, n=20, method="inclusive")[-1]
        yield "last token to screen, ms", (drawn - script.ended["stream"]) * 1000
        yield "memory, MB", terminal.megabytes()

        terminal.send("\x15work")
        terminal.shown("sleep 10")
        time.sleep(0.5)
        entered = terminal.send("/btw aside")
        yield "Enter to side request, ms", (blocking_until(lambda: script.came.get("aside")) - entered) * 1000


def start_times(runs=30):
    times = defaultdict(list)
    for _ in range(runs):
        for command in ([sys.executable, "-c", ""], [COMMAND, "--help"], [COMMAND, "--version"]):
            began = time.perf_counter()
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            times[command[-1]].append(time.perf_counter() - began)
    return {flag: statistics.median(seconds) for flag, seconds in times.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--turns", type=int, nargs="+", default=[2, 200, 2000])
    arguments = parser.parse_args()
    figures = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        model.script, model.context_length = (script := Script()), 10_000_000
        environ = {"PATH": os.environ["PATH"], "HOME": folder, "HERMES_TUI_HOME": f"{folder}/home", "LANG": "C.UTF-8"}
        environ |= {"OPENAI_BASE_URL": model.url, "HERMES_MODEL": model.name}
        (project := Path(folder, "project")).mkdir()
        for _ in range(arguments.rounds):
            runs = [(turns, session(environ, project, script, turns)) for turns in arguments.turns]
            for turns, run in [*runs, (arguments.turns[0], launch(environ, project))]:
                for name, value in run:
                    figures[name][turns].append(value)
                model.requests.clear()

    print(f"| | {' | '.join(f'{turns:,} turns' for turns in arguments.turns)} |\n|---|{'--:|' * len(arguments.turns)}")
    for name, by_turns in figures.items():
        first, *longer = (statistics.median(values) for values in by_turns.values())
        cells = [f"{value:.3g} ({value / first:.2f}×)" if first else f"{value:.3g}" for value in longer]
        print(f"| {name} | {' | '.join([f'{first:.3g}', *cells])} |")
    times = start_times()
    print(", ".join(f"{flag}: {times[flag] / times['']:.1f}×" for flag in ("--help", "--version")), end=" ")
    print(f"a bare interpreter's {times[''] * 1000:.0f} ms")


if __name__ == "__main__":
    main()
