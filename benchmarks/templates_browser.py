"""How fast the templates browser opens and searches: python -m benchmarks.templates_browser [--sessions N]

The real command runs in a pseudo-terminal. Each figure is the time from a key to the output that shows its answer, at
the full size and at a hundredth of it. The made-up messages draw their words from a Zipf distribution.
"""

import argparse
import asyncio
import itertools
import json
import os
import pty
import random
import select
import sqlite3
import statistics
import subprocess
import sys
import termios
import time
from contextlib import closing
from dataclasses import astuple
from pathlib import Path
from tempfile import TemporaryDirectory

from agent.messages import AssistantMessage, ToolCall, ToolMessage, UserMessage
from agent.runtime import Runtime
from agent.settings import load_settings
from agent.store.rows import INSERT_MESSAGE, to_row
from agent.store.sessions import INSERT_SESSION, Session
from agent.templates.render import aligned
from agent.templates.service import Templates
from tests.support.model import ScriptedModel, say

MESSAGES_A_SESSION = 50
WORDS = ["".join(random.Random(rank).choices("abcdefghijklmnopqrstuvw", k=4 + rank % 6)) for rank in range(30_000)]
WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
QUERIES = {
    "one letter": WORDS[0][0],
    "commonest word": WORDS[0],
    "rare word": WORDS[-1],
    "common and rare word": f"{WORDS[-1]} {WORDS[0]}",
    "no match": "zzyzx",
}


def fill(path, sessions):
    chance = random.Random(0)

    def words(count):
        return " ".join(chance.choices(WORDS, cum_weights=WEIGHTS, k=count))

    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA cache_size = -500000")
        for number in range(sessions):
            at, project = 1.7e9 + number * 600, f"/code/project-{number % 10}"
            session = Session(f"session-{number}", words(6), "cli", "", project, project, "model", None, at, at)
            messages = [UserMessage(words(20))]
            while len(messages) < MESSAGES_A_SESSION - 1:
                tool = chance.choice(["terminal", "read_file", "patch", "execute_code"])
                outcome = "ok" if chance.random() < 0.9 else "failed"
                messages.append(AssistantMessage(calls=(ToolCall("id", tool, json.dumps({"input": words(4)})),)))
                messages.append(ToolMessage("id", tool, json.dumps({"output": words(40)}), outcome))
            messages.append(AssistantMessage(words(30)))
            database.execute(INSERT_SESSION, astuple(session))
            database.executemany(INSERT_MESSAGE, (to_row(session.id, n, at, m) for n, m in enumerate(messages)))


async def prepare(home, sessions):
    """Gives the newest made-up session's title, which is the sign that the list is on the screen."""
    settings = load_settings({"HERMES_TUI_HOME": str(home)})
    async with Runtime(settings) as runtime:
        if not await runtime.store.sessions.list(limit=1):
            fill(settings.home.database, sessions)
            service = Templates(settings, runtime.store)
            for number in range(20):
                extraction = await service.extraction(f"session-{number}")
                await service.save(extraction, extraction.kept, None, None)
        return (await runtime.store.sessions.get(f"session-{sessions - 1}")).title


def press(terminal, keys, sign=""):
    """The seconds until `sign` is written. Then waits for the app to fall quiet."""
    began, output = time.perf_counter(), b""
    os.write(terminal, keys.encode())
    while sign.encode() not in output:
        assert select.select([terminal], [], [], 60)[0], f"{sign!r} never appeared"
        output += os.read(terminal, 65536)
    seconds = time.perf_counter() - began
    while select.select([terminal], [], [], 0.5)[0]:
        os.read(terminal, 65536)
    return seconds


def one_launch(home, title, model):
    terminal, child_end = pty.openpty()
    termios.tcsetwinsize(terminal, (40, 120))
    environ = {"HERMES_TUI_HOME": str(home), "OPENAI_BASE_URL": model.url, "HERMES_MODEL": model.name}
    environ |= {"TERM": "xterm-256color", "LANG": "C.UTF-8", "PATH": os.environ["PATH"]}
    command = [Path(sys.executable).with_name("hermes-tui"), "Say when you are ready"]
    model.play(say("AllLoaded", piece=99))
    with subprocess.Popen(command, stdin=child_end, stdout=child_end, stderr=child_end, env=environ, cwd=home) as app:
        try:
            press(terminal, "", "AllLoaded")
            time.sleep(3)  # what the app loads in the background after its start is not the browser's cost
            seconds = {"open, first time": press(terminal, "\x14", title)}
            for name, query in QUERIES.items():
                seconds[name] = press(terminal, f"\x1b[200~{query}\x1b[201~", f"with “{query}”")
                press(terminal, "\x15")
            press(terminal, "\x1b")
            seconds["open again"] = press(terminal, "\x14", title)
        finally:
            app.kill()
            os.close(terminal)
            os.close(child_end)
    with closing(sqlite3.connect(home / "sessions.db")) as database, database:
        database.execute("PRAGMA foreign_keys = ON")
        database.execute("DELETE FROM sessions WHERE cwd = ?", [str(home.resolve())])  # the one that this launch made
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=10_000)
    parser.add_argument("--launches", type=int, default=7)
    parser.add_argument("--keep", type=Path, help="keep the databases in this folder, for the next run")
    arguments = parser.parse_args()
    sizes = max(20, arguments.sessions // 100), arguments.sessions
    with TemporaryDirectory() as scratch, ScriptedModel() as model:
        homes = [Path(arguments.keep or scratch, str(size)).absolute() for size in sizes]
        titles = [asyncio.run(prepare(home, size)) for home, size in zip(homes, sizes, strict=True)]
        launches = [list(map(one_launch, homes, titles, [model] * 2)) for _ in range(arguments.launches)]
    rows = [("ms", f"median at {sizes[0]:,}", f"median at {sizes[1]:,}", "ratio", "slowest", "target")]
    for name in launches[0][0]:
        small, full = ([launch[name] * 1000 for launch in size] for size in zip(*launches, strict=True))
        baseline, median = statistics.median(small), statistics.median(full)
        figures = f"{baseline:.0f}", f"{median:.0f}", f"{median / baseline:.1f}", f"{max(full):.0f}"
        rows.append((name, *figures, "100" if name in QUERIES else "200"))
    print(aligned(rows))


if __name__ == "__main__":
    main()
