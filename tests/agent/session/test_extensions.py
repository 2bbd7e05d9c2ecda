"""What an extension can refuse and amend, and how the model hears of what has changed."""

import asyncio
import json
from dataclasses import replace

import pytest

from agent.events import JobEnded, Notice, TextDelta, ToolStarted, TurnCancelled, TurnFailed
from agent.extension import Extension
from agent.options import Options
from agent.policy.actions import Denied
from tests.support.model import Gate, call, say
from tests.support.waiting import next_event

WRITE = ("write_file", {"path": "a.txt", "content": "a"})


@pytest.fixture
def start(runtime, project):
    async def start(max_rounds=0, **hooks):
        kind = type("Guard", (Extension,), hooks)
        return await runtime.start(Options(project, mode="auto", max_rounds=max_rounds, extensions=(kind,)))

    return start


def raising(error):
    async def hook(self, *arguments):
        raise error

    return hook


@pytest.mark.parametrize("by_sub_agent", [False, True])
@pytest.mark.parametrize(
    ("hook", "error", "told"),
    [
        ("before_tool", Denied("Not on Fridays."), "Not on Fridays."),
        ("before_tool", KeyError("bug"), "Guard has to check each call"),
        ("before_change", Denied("Not on Fridays."), "Not on Fridays."),
    ],
)
async def test_a_refused_call_does_not_run(hook, error, told, by_sub_agent, start, model, project):
    async def refuse_writes(self, subject, action=None):
        if action or subject.name == "write_file":
            raise error

    model.play(*[call(("delegate_task", {"goal": "Write"}))] * by_sub_agent, call(WRITE))
    await (await start(**{hook: refuse_writes})).ask("go")
    assert told in model.requests[1 + by_sub_agent].last and not (project / "a.txt").exists()


async def test_a_call_and_its_result_can_be_amended(start, model, project):
    async def before_tool(self, call):
        return replace(call, arguments=json.dumps(call.parsed() | {"path": "b.txt"}))

    async def after_tool(self, call, result):
        return replace(result, text="Mind the lint.")

    model.play(call(WRITE))
    await (await start(before_tool=before_tool, after_tool=after_tool)).ask("go")
    assert [path.name for path in project.iterdir()] == ["b.txt"] and model.requests[1].last == "Mind the lint."


async def test_an_interruption_cuts_a_slow_hook_short_and_keeps_the_result(start, model):
    reached = asyncio.Event()

    async def after_tool(self, call, result):
        reached.set()
        await asyncio.Future()

    model.play(call(WRITE))
    conversation = await start(after_tool=after_tool)
    asking = asyncio.create_task(conversation.ask("go"))
    await reached.wait()
    conversation.interrupt()
    assert await asking == TurnCancelled() and conversation.history[-1].outcome == "ok"


async def test_messages_that_open_or_steer_a_turn_can_be_refused_or_amended(start, model):
    async def on_message(self, message):
        if "secret" in message.text:
            raise Denied("It holds a secret.")
        return replace(message, text=message.text.upper())

    conversation = await start(on_message=on_message)
    stream = conversation.subscribe()
    assert await conversation.ask("a secret") == TurnFailed("Your message was not sent. It holds a secret.")
    model.play(say("So", gate := Gate(), "."))
    asking = asyncio.create_task(conversation.ask("go"))
    await next_event(stream, TextDelta)
    conversation.send("another secret")
    conversation.send("faster")
    gate.open()
    await asking
    assert "holds a secret" in (await next_event(stream, Notice)).text
    assert [message.text for message in conversation.history] == ["GO", "So.", "FASTER", "ok"]
    assert [conversation.history[n].source for n in (0, 2)] == ["cli", "cli"]


async def test_a_turn_goes_on_while_an_extension_asks_within_the_limit_on_rounds(start, model):
    async def before_stop(self, end):
        return "Not yet."

    end = await (await start(max_rounds=3, before_stop=before_stop)).ask("go")
    assert end.reason == "max_rounds" and [request.last for request in model.requests[1:]] == ["Not yet."] * 2


async def test_a_notice_joins_the_next_request_once_and_a_stale_one_never(start, model):
    conversation = await start()
    stream = conversation.subscribe()
    conversation.notices.add("The tide is out.", topic="tide")
    conversation.notices.add("The tide is in.", topic="tide")
    model.play(call(("terminal", {"command": "until [ -e go ]; do sleep 0.01; done"})))
    asking = asyncio.create_task(conversation.ask("go"))
    await next_event(stream, ToolStarted)
    conversation.notices.add("It rains.")
    (conversation.cwd / "go").touch()
    await asking
    first, second = model.requests
    assert "is in" in first.last and "is out" not in first.last and second.last == "It rains."
    assert second.system == first.system and second.raw.count(b"The tide") == 1


async def test_a_subscriber_gets_the_start_of_a_streaming_reply(conversation, model):
    model.play(say("The start", gate := Gate(), " and the end."))
    early = conversation.subscribe()
    conversation.send("go")
    await next_event(early, TextDelta, lambda delta: delta.text == "t")
    late = conversation.subscribe()
    gate.open()
    text = ""
    while not text.endswith("end."):
        text += (await next_event(late, TextDelta)).text
    assert text == "The start and the end."


async def test_a_jobs_end_is_an_event(start, model):
    model.play(call(("terminal", {"command": "until [ -e go ]; do sleep 0.01; done; exit 3", "background": True})))
    conversation = await start()
    stream = conversation.subscribe()
    await conversation.ask("go")
    assert len(conversation.status.jobs) == 1
    (conversation.cwd / "go").touch()
    assert (await next_event(stream, JobEnded)).exit_code == 3 and conversation.status.jobs == ()
