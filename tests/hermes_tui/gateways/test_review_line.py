"""A background review, from the turn that makes it due to its one line, on each front end that serves others."""

import asyncio
import socket

import pytest

from agent.options import Options
from hermes_tui.gateways.acp.server import serve
from hermes_tui.gateways.runs_api.server import serving
from hermes_tui.gateways.runs_api.settings import read_api_settings
from tests.support.editor import Editor
from tests.support.learning import remember
from tests.support.mattermost.team import assembled
from tests.support.model import call, say
from tests.support.runs_api import KEY, RunsClient, only, text
from tests.support.waiting import until

LINE = "💾 Self-improvement review: Memory updated"


@pytest.fixture(autouse=True)
def every_turn_is_reviewed_and_the_first_review_saves(home, environ, model):
    (home / "config.yaml").write_text("memory: {nudge_interval: 1}")
    environ["API_SERVER_KEY"] = KEY
    write = remember("Likes tea", evidence="I like tea")
    model.play(say("First."), call(write, text="Reviewthought"), say("Reviewreply"), say("Second."))


async def reviewed(runtime, model):
    await until(lambda: len(model.requests) == 3 and not any(c.has_background_work for c in runtime.conversations))


async def test_an_editor_gets_it_between_the_turns(runtime, project, model):
    ours, theirs = socket.socketpair()
    reader, writer = await asyncio.open_connection(sock=theirs)
    agent = asyncio.create_task(serve(runtime, None, reader, writer))
    editor = Editor(*await asyncio.open_connection(sock=ours), project)
    try:
        await editor.request("initialize", protocolVersion=1, clientCapabilities={})
        await editor.new()
        await editor.prompt("I like tea.")
        await reviewed(runtime, model)
        await editor.prompt("Again.")
    finally:
        ours.shutdown(socket.SHUT_WR)
        await agent
        writer.close()
        await editor.close()
    assert editor.text().split() == ["First.", *LINE.split(), "Second."] and not editor.calls()


async def test_the_runs_api_has_it_in_the_status_and_in_the_next_run(runtime, project, model):
    api = read_api_settings(runtime.settings, port=0)
    async with serving(runtime, Options(project), api) as url, RunsClient(url) as client:
        first = await client.run("I like tea.", session_id="tea")
        await reviewed(runtime, model)
        second = await client.run("Again.", session_id="tea")
        assert (await client.status(first[0]["run_id"]))["learned"] == [LINE]
    assert [event["summary"] for event in only(first + second, "learning.saved")] == [LINE]
    assert text(first + second) == "First.Second."


async def test_a_chat_room_gets_it_in_the_thread_and_the_fact_stays_the_rooms(environ, project, home):
    async with assembled(environ, project, real=None) as team:
        await team.start()
        post, _ = await team.ask(f"{team.mention} I like tea.")
        await team.next("note")
        await team.settle()
        said = [(each["message"], each["root_id"]) for each in team.sent()]
    assert said == [("First.", post["id"]), (LINE, post["id"])]
    [notes] = home.rglob("MEMORY.md")
    assert notes.parent.parent.name == "rooms" and notes.read_text() == "Likes tea"
