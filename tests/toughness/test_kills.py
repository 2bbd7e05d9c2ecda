"""`kill -9` at random instants: nothing that was shown is lost, nothing runs twice, and the session goes on."""

import asyncio
import itertools
import json
import os
import random
import signal
import sys
from collections import Counter
from pathlib import Path

import pytest

from agent.events import TurnCompleted
from agent.learning.memory import memory_files
from agent.messages import ToolMessage, is_summary
from agent.options import Options
from agent.runtime import Runtime
from agent.settings import load_settings
from tests.support.learning import is_review, journal_of, put, remember
from tests.support.model import call, say
from tests.toughness.conftest import SEED, amount
from tests.toughness.victim import SESSION

# A first guess at how many seconds each lasts. A kill comes at a random instant within that.
PHASES = {"migrating": 0.015, "streaming": 0.03, "in a tool": 0.06, "compacting": 0.03, "reviewing": 0.05}


def script():
    numbers = itertools.count()

    def reply(request):
        number = next(numbers)
        if request.messages[-1]["role"] != "tool" and is_review(request):
            return call(remember(f"Reviewed fact {number}", evidence="Task"), per_second=500)
        if "Task " not in request.last[-20:]:
            return say(f"Words {number}, " * 5, per_second=500)
        return call(
            ("terminal", {"command": f"echo {number} >>ran; echo ran {number}; sleep 0.02"}),
            ("write_file", {"path": f"file-{number}", "content": "whole\n" * 20}),
            remember(f"Fact {number}"),
            text=f"Plan {number}.",
            per_second=1000,
        )

    return reply


async def kill_once(victims, job, phase, delay):
    """Gives what the victim had shown, and the phase in which it died."""
    victims.stdin.write(json.dumps(job).encode() + b"\n")
    shown, told, timer = [], {}, None
    while "ended" not in told:
        kind, value = json.loads(await victims.stdout.readline())
        told[kind] = value
        shown += [value] * (kind == "shown")
        if (kind, value) == ("phase", phase) and not timer:
            timer = asyncio.get_running_loop().call_later(delay, os.kill, told["pid"], signal.SIGKILL)
    assert told["ended"] == -signal.SIGKILL
    return shown, told["phase"]


async def check(environ, project, shown):
    async with Runtime(settings := load_settings(environ)) as runtime:
        assert [tuple(row) for row in await runtime.store.database.fetch("PRAGMA integrity_check")] == [("ok",)]
        if not await runtime.store.sessions.get(SESSION):
            assert not shown
            return
        conversation = await runtime.resume(SESSION, Options(project, background_work=False))
        stored = iter(conversation.history)
        for text in shown:  # each one, and in order
            assert any(text == m.text or (is_summary(m) and text in m.text) for m in stored), text

        entries = await journal_of(conversation).entries()  # this finishes a write that was cut off
        facts = memory_files(settings)["memory"].read()
        assert {entry.status for entry in entries} <= {"applied"}
        assert sorted(facts) == sorted(fact for entry in entries for fact in entry.added)
        results = [m for m in conversation.history if isinstance(m, ToolMessage)]
        assert {result.outcome for result in results} <= {"ok", "interrupted"}
        assert len(facts) >= sum(result.name == "memory" and result.outcome == "ok" for result in results)
        assert isinstance(await conversation.ask("Still there?"), TurnCompleted)


@pytest.mark.timeout(amount(180, 3600))
async def test_kills(environ, tmp_path, model, no_faults):
    model.script, chance, died, spans = script(), random.Random(SEED), Counter(), dict(PHASES)
    pipes = dict.fromkeys(("stdin", "stdout"), asyncio.subprocess.PIPE)
    victims = await asyncio.create_subprocess_exec(
        sys.executable, Path(__file__).with_name("victim.py"), env=environ, **pipes
    )
    try:
        for number in range(amount(1, 100)):
            home, project, shown = tmp_path / f"home-{number}", tmp_path / f"project-{number}", []
            put(home / "config.yaml", "memory: {memory_char_limit: 100000}")
            ran = put(project / "ran", "")
            variables = environ | {"HERMES_TUI_HOME": str(home)}
            for phase in ["migrating", *chance.sample(list(PHASES)[1:], 4)]:
                job = {"environ": variables, "project": str(project), "name": died.total()}
                more, last_phase = await kill_once(victims, job, phase, chance.uniform(0, spans[phase]))
                spans[phase] *= 1.2 if last_phase == phase else 0.5  # so that kills reach its end on any machine
                shown += more
                died[last_phase] += 1
                await check(variables, project, shown)
            assert max(Counter(ran.read_text().split()).values()) == 1
            assert {path.read_text() for path in project.glob("file-*")} == {"whole\n" * 20}
            assert not [request.refused for request in model.requests if request.refused]
            model.requests.clear()
    finally:
        victims.stdin.close()
        await victims.wait()
    print(f"{died.total()} kills: {dict(died)}")
