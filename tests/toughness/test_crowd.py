"""Every front end at once on one home, each a process of its own that keeps writing to the memory."""

import asyncio
import random
import re
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import asynccontextmanager, closing

import pytest

from agent.learning.memory import parse
from tests.conftest import COMMAND
from tests.support.editor import Editor
from tests.support.learning import is_review, put, remember
from tests.support.mattermost.team import assembled
from tests.support.model import call, say, text_of
from tests.support.runs_api import KEY, RunsClient
from tests.support.terminal import Terminal
from tests.toughness.conftest import SEED, amount

SECONDS = amount(0, 300)
LEAST_TURNS = 2


def script(request):
    if is_review(request):
        return say("Nothing to save.")
    asked = next(text_of(message) for message in reversed(request.messages) if message["role"] == "user")
    fact = re.findall(r"fact-[\w-]+", asked)[-1]
    if request.messages[-1]["role"] == "tool":
        return say(f"Kept {fact}.")
    return call(remember(fact), ("session_search", {"query": "fact"}), piece=200)


@asynccontextmanager
async def started(environ, project, *words):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    process = await asyncio.create_subprocess_exec(COMMAND, *words, env=environ, cwd=project, limit=2**24, **pipes)
    try:
        yield process
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()
    assert process.returncode == 0, await process.stderr.read()


@asynccontextmanager
async def app(environ, project):
    with Terminal([COMMAND], environ, project) as terminal:

        def ask(text):
            terminal.submit(text)
            terminal.see(f"Kept {text}.", "Ask anything")

        await asyncio.to_thread(terminal.see, "Ask anything")
        yield lambda text: asyncio.to_thread(ask, text)
        terminal.press("ctrl+d")
        assert await asyncio.to_thread(terminal.ended) == 0


@asynccontextmanager
async def headless(environ, project):
    async def ask(text):
        async with started(environ, project, "-p", text) as process:
            assert (await process.communicate(b""))[0].decode() == f"Kept {text}.\n"

    yield ask


@asynccontextmanager
async def runs_api(environ, project):
    async def ask(text):
        assert (await api.run(text))[-1]["output"] == f"Kept {text}."

    async with started(environ | {"API_SERVER_KEY": KEY}, project, "serve", "--port", "0") as server:
        url = re.search(r"http://\S+", (await server.stderr.readline()).decode())[0]
        async with RunsClient(url) as api:
            yield ask


@asynccontextmanager
async def acp(environ, project):
    async def ask(text):
        editor.lines.clear()
        await editor.prompt(text)
        assert editor.text() == f"Kept {text}."

    async with started(environ, project, "acp") as agent:
        editor = Editor(agent.stdout, agent.stdin, project)
        await editor.new()
        yield ask
        await editor.close()
        await agent.wait()


@asynccontextmanager
async def mattermost(environ, project):
    async def ask(text):
        assert (await team.ask(f"{team.mention} {text}"))[1]["message"] == f"Kept {text}."

    async with assembled(environ, project, real=None) as team:
        await team.start(as_command=True)
        yield ask


@pytest.mark.timeout(SECONDS + 180)
async def test_no_lock_error_and_no_lost_memory(environ, project, home, model, no_faults):
    front_ends = [app, headless, runs_api, acp, mattermost, *amount([], [app, runs_api, acp])]
    put(home / "config.yaml", "memory: {memory_char_limit: 1000000}")
    model.script, facts, all_up = script, [], asyncio.Barrier(len(front_ends))

    async def use(number, front_end):
        chance, turns = random.Random(SEED + number), 0
        async with front_end(environ, project) as ask:
            await all_up.wait()
            deadline = time.monotonic() + SECONDS
            while turns < LEAST_TURNS or time.monotonic() < deadline:
                await ask(fact := f"fact-{front_end.__name__}-{number}-{turns}")
                facts.append(fact)
                turns += 1
                await asyncio.sleep(chance.uniform(0, amount(0, 1)))

    async with asyncio.TaskGroup() as group:
        for each in enumerate(front_ends):
            group.create_task(use(*each))

    kept = [fact for file in home.glob("memories/**/MEMORY.md") for fact in parse(file.read_text())]
    assert sorted(kept) == sorted(facts)
    with closing(sqlite3.connect(home / "sessions.db")) as database:
        assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
        assert not database.execute("SELECT text FROM messages WHERE outcome != 'ok'").fetchall()
        [(journalled,)] = database.execute("SELECT count(*) FROM learning_journal WHERE status = 'applied'")
        [(answered,)] = database.execute("SELECT count(*) FROM messages WHERE text LIKE 'Kept fact-%'")
    assert journalled == answered == len(facts)
    logged = "".join(path.read_text() for path in home.glob("logs/*"))
    assert " ERROR " not in logged and " WARNING " not in logged
    print(f"{len(facts)} turns: {dict(Counter(fact.split('-')[1] for fact in facts))}")
