"""What further sessions cost, from outside the installed app: `python -m benchmarks.many_sessions`."""

import asyncio
import multiprocessing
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
        blocking_until(lambda: len(terminal.output) > start)  # noqa: B023
        delays.append(next(at for offset, at in terminal._arrivals if offset >= start) - pressed)
        time.sleep(0.07)
    terminal.type("\x15")
    return statistics.median(delays) * 1000


def serve_model(pipe):
    """In a process of its own, so that eight streams do not hold up the timing of keys."""
    with ScriptedModel() as model:
        model.context_length, script = 10_000_000, Script()
        model.script = lambda request: (
            script.stream(answer(400, "")) if "stream" in request.last else say(answer(3, ""))
        )
        pipe.send(model.url)
        pipe.recv()


def open_another(terminal, prompt):
    terminal.send(prompt)
    terminal.see("Finding")
    terminal.send("/new")
    terminal.lose_sight_of("Finding")


def side_by_side(environ, project):
    with TimedTerminal([COMMAND], environ, project) as terminal:
        terminal.shown("anything")
        open_another(terminal, "hello")
        time.sleep(2)
        before = megabytes(terminal)
        for _ in range(OTHERS):
            open_another(terminal, "hello")
        print(f"Each further idle session: {(megabytes(terminal) - before) / OTHERS:.2f} MB")
        alone = echo_ms(terminal)
        for _ in range(OTHERS):
            open_another(terminal, "stream")
        busy = echo_ms(terminal)
        terminal.see(f"{OTHERS} more working")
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
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve_model, args=[theirs], daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        environ = {"PATH": os.environ["PATH"], "HOME": folder, "HERMES_TUI_HOME": f"{folder}/home", "LANG": "C.UTF-8"}
        environ |= {"OPENAI_BASE_URL": ours.recv(), "HERMES_MODEL": ScriptedModel.name}
        (project := Path(folder, "project")).mkdir()
        side_by_side(environ, project)
        attaching(environ, project)


if __name__ == "__main__":
    main()
