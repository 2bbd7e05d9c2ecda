"""What further sessions cost, from outside the installed app: `python -m benchmarks.many_sessions`."""

import asyncio
import os
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.app import COMMAND, TYPED, Script, TimedTerminal, answer, store_session
from tests.support.model import ScriptedModel, say
from tests.support.waiting import blocking_until

OTHERS = 8
ROUNDS = 5


def megabytes(terminal):
    return sum(process.memory_info().rss for process in terminal.children()) / 1e6


def echo_ms(terminal):
    terminal.type("\x15")
    time.sleep(0.5)
    delays = []
    for count in range(1, len(TYPED) + 1):
        start, pressed = len(terminal.output), time.perf_counter()
        terminal.type(TYPED[count - 1])
        time.sleep(0.07)
        delays.append(next(at for offset, at in terminal._arrivals if offset >= start) - pressed)
    terminal.type("\x15")
    return statistics.median(delays) * 1000


def open_another(terminal, model, prompt):
    asked = len(model.requests)
    terminal.send(prompt)
    blocking_until(lambda: len(model.requests) > asked)
    terminal.send("/new")
    time.sleep(0.3)


def side_by_side(environ, project, model):
    script = Script()
    model.script = lambda request: (
        script.stream(answer(200, "END")) if "stream" in request.last else say(answer(3, "END"))
    )
    with TimedTerminal([COMMAND], environ, project) as terminal:
        terminal.shown("anything")
        open_another(terminal, model, "hello")
        time.sleep(2)
        before = megabytes(terminal)
        for _ in range(OTHERS):
            open_another(terminal, model, "hello")
        print(f"Each further idle session: {(megabytes(terminal) - before) / OTHERS:.2f} MB")
        alone = echo_ms(terminal)
        for _ in range(OTHERS):
            open_another(terminal, model, "stream")
        busy = echo_ms(terminal)
        assert not script.ended, "a stream ended before the typing did"
        print(f"Key echo: {alone:.1f} ms alone, {busy:.1f} ms with {OTHERS} streaming ({busy / alone:.2f}×)")


def attaching(environ, project):
    session_id = asyncio.run(store_session(environ, project, 2000))
    resumed, attached = [], []
    for _ in range(ROUNDS):
        with TimedTerminal([COMMAND, "-r", session_id], environ, project) as host:
            resumed.append(host.shown("LASTWORD") - host.started)
            time.sleep(1.5)
            with TimedTerminal([COMMAND, "attach", session_id], environ, project) as guest:
                attached.append(guest.shown("LASTWORD") - guest.started)
        time.sleep(0.3)
    resume, attach = statistics.median(resumed) * 1000, statistics.median(attached) * 1000
    print(f"2,000 turns: resumed in {resume:.0f} ms, attached in {attach:.0f} ms ({attach / resume:.2f}×)")


def main():
    with tempfile.TemporaryDirectory() as folder, ScriptedModel() as model:
        model.context_length = 10_000_000
        environ = {"PATH": os.environ["PATH"], "HOME": folder, "HERMES_TUI_HOME": f"{folder}/home", "LANG": "C.UTF-8"}
        environ |= {"OPENAI_BASE_URL": model.url, "HERMES_MODEL": model.name}
        (project := Path(folder, "project")).mkdir()
        side_by_side(environ, project, model)
        attaching(environ, project)


if __name__ == "__main__":
    main()
