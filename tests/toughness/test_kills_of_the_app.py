"""`kill -9` of the real app with everything in play: a sandbox, a hook, a job, detaching and attached clients."""

import asyncio
import contextlib
import itertools
import os
import random
from collections import Counter
from pathlib import Path

import psutil
import pytest

from agent import events
from agent.options import Options
from hermes_tui.hosting.sockets import socket_folder
from tests.conftest import COMMAND
from tests.support.handle import joined
from tests.support.model import call
from tests.support.terminal import Terminal, is_alive
from tests.support.waiting import next_event, until
from tests.toughness.conftest import SEED, amount

CONFIG = "hooks:\n  post_tool_call:\n    - {command: sleep 0.03}\n"


def endless_work():
    numbers = itertools.count()

    def reply(request):
        if not (number := next(numbers)):
            return call(("terminal", {"command": "sleep 600 & sleep 601", "background": True}), text="A job first.")
        return call(("terminal", {"command": f"echo {number} >>ran; sleep 0.03"}), text=f"Step {number}.")

    return reply


def working_in(folder):
    return [each for each in psutil.process_iter(["cwd"]) if each.info["cwd"] == str(folder) and is_alive(each)]


async def watch_and_kill(home, app, delay):
    """Gives what an attached client was shown, and the processes that the app had."""
    async with joined(home) as client:
        _, stream = await client.attach()
        shown = [(await next_event(stream, events.ToolCompleted, lambda e: "601" not in e.result.text)).result]
        await asyncio.sleep(delay)  # the random instant
        started = [app, *app.children(recursive=True)]
        app.kill()
        async for event in stream:
            if isinstance(event, events.ReplyCompleted | events.ToolCompleted):
                shown.append(event.message if isinstance(event, events.ReplyCompleted) else event.result)
    return shown, started


@pytest.mark.timeout(amount(180, 3600))
@pytest.mark.parametrize("number", range(amount(1, 40)))
async def test_a_kill_loses_nothing_shown_and_leaves_nothing_behind(number, environ, project, home, model, runtime):
    chance, model.script, mounts = random.Random(SEED + number), endless_work(), Path("/proc/self/mounts").read_text()
    (home / "config.yaml").write_text(CONFIG)
    sockets = socket_folder(runtime.settings.home)
    mechanism = ("bubblewrap", "landlock")[number % 2] if os.environ.get("HERMES_TUI_NEED_SANDBOX") else "off"
    command = [COMMAND, "--mode", "auto" if mechanism == "off" else "sandbox", "go"]
    with contextlib.ExitStack() as terminals:
        first = terminals.enter_context(Terminal(command, environ | {"HERMES_TUI_SANDBOX": mechanism}, project))
        await asyncio.to_thread(first.see, "Step", "1 job")
        await until(lambda: list(sockets.glob("*.sock")))
        [app] = psutil.Process(first.process.pid).children()
        if number % 4 < 2:
            first.type("/detach\r")
            assert await asyncio.to_thread(first.ended) == 0
            first.hang_up()
        if number % 3 == 2:  # a client that is killed must not disturb the host
            second = terminals.enter_context(Terminal([COMMAND, "attach"], environ, project.parent))
            await asyncio.to_thread(second.see, "Step")
            second.process.kill()
        shown, started = await watch_and_kill(runtime.settings.home, app, chance.uniform(0, 0.6))
        await until(lambda: not any(map(is_alive, started)) and not working_in(project), lambda: str(started))

    assert not list(sockets.iterdir()) and Path("/proc/self/mounts").read_text() == mounts
    [session] = await runtime.store.sessions.list()
    conversation = await runtime.resume(session.id, Options(project, background_work=False))
    stored = iter(conversation.history)
    assert all(any(message.text == each.text for each in stored) for message in shown)
    assert max(Counter((project / "ran").read_text().split()).values()) == 1
    model.script = lambda request: "Still here."
    assert (await conversation.ask("Still there?")).output == "Still here."
