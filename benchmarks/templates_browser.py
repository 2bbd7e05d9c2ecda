"""How fast the templates browser opens and searches: python -m benchmarks.templates_browser [--sessions N]

Each figure runs from the request to the frame that shows its answer, in a headless app, at the full size and at a
hundredth of it. The made-up messages draw their words from a Zipf distribution.
"""

import argparse
import asyncio
import gc
import itertools
import json
import random
import sqlite3
import statistics
import time
from contextlib import closing
from dataclasses import astuple
from pathlib import Path
from tempfile import TemporaryDirectory

from textual import events
from textual.app import App

from agent.messages import AssistantMessage, ToolCall, ToolMessage, UserMessage
from agent.runtime import Runtime
from agent.settings import load_settings
from agent.store.rows import INSERT_MESSAGE, to_row
from agent.store.sessions import INSERT_SESSION, Session
from agent.templates.listing import aligned
from agent.templates.service import Templates
from hermes_tui.screens.templates.browser import TemplatesScreen
from hermes_tui.theme import DARK

MESSAGES_A_SESSION = 50
REPEATS = 7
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


async def painted(app, condition):
    while not condition():
        await asyncio.sleep(0.001)
    frame = asyncio.Event()
    app.screen.call_after_refresh(frame.set)
    await frame.wait()


async def time_opening(app, browser):
    began = time.perf_counter()
    await app.push_screen(browser)
    await painted(app, lambda: browser.sessions.current and browser.templates.current)
    return time.perf_counter() - began


async def time_search(app, browser, query):
    began = time.perf_counter()
    app.post_message(events.Paste(query))
    await painted(app, lambda: browser.sessions.shown_query == query)
    return time.perf_counter() - began


async def measure(home, sessions):
    settings = load_settings({"HERMES_TUI_HOME": str(home)})
    async with Runtime(settings) as runtime:
        if not await runtime.store.sessions.list(limit=1):
            fill(settings.home.database, sessions)
            service = Templates(settings, runtime.store)
            for number in range(20):
                extraction = await service.extraction(f"session-{number}")
                await service.save(extraction, extraction.kept, None, None)
        seconds = {name: [] for name in ("open", *QUERIES)}
        app = App()
        app.register_theme(DARK)
        app.theme = DARK.name
        async with app.run_test(size=(120, 40)) as pilot:
            gc.freeze()  # as the app does once it has started
            for _ in range(REPEATS):
                browser = TemplatesScreen(runtime, Path("/code/project-0"))
                seconds["open"].append(await time_opening(app, browser))
                for name, query in QUERIES.items():
                    browser.sessions.search.value = ""
                    await painted(app, lambda browser=browser: not browser.sessions.shown_query)
                    await pilot.pause(0.2)  # the preview follows the list
                    seconds[name].append(await time_search(app, browser, query))
                await app.pop_screen()
    return seconds


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sessions", type=int, default=10_000)
    parser.add_argument("--keep", type=Path, help="keep the databases in this folder, for the next run")
    arguments = parser.parse_args()
    sizes = max(20, arguments.sessions // 100), arguments.sessions
    with TemporaryDirectory() as scratch:
        small, full = [await measure(Path(arguments.keep or scratch, str(size)), size) for size in sizes]
    rows = [("ms", f"median at {sizes[0]:,}", f"median at {sizes[1]:,}", "ratio", "slowest", "target")]
    for name, times in full.items():
        baseline, median = statistics.median(small[name]) * 1000, statistics.median(times) * 1000
        figures = f"{baseline:.0f}", f"{median:.0f}", f"{median / baseline:.1f}", f"{max(times) * 1000:.0f}"
        rows.append((name, *figures, "200" if name == "open" else "100"))
    print(aligned(rows))


if __name__ == "__main__":
    asyncio.run(main())
