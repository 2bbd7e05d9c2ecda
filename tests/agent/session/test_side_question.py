import asyncio
import json

import pytest

from agent import events
from agent.errors import UserError
from agent.messages import AssistantMessage, UserMessage
from agent.options import Options
from agent.runtime import Runtime
from agent.session.side_question import SideQuestionBusy
from agent.settings import load_settings
from tests.support.model import Gate, ScriptedModel, call, fail, say
from tests.support.waiting import next_event, until

WAITS = "echo test_a FAILED; until [ -e go ]; do sleep 0.02; done"


def long_history(turns=40):
    return [
        m for n in range(turns) for m in (UserMessage(f"request {n} " + "x" * 400), AssistantMessage(f"answer {n}"))
    ]


async def test_it_sees_the_running_tool_and_changes_nothing_for_the_main_turn(runtime, model, project):
    async def main_requests(ask):
        (project / "go").unlink(missing_ok=True)
        conversation, first = await runtime.start(Options(project, mode="auto")), len(model.requests)
        model.play(call(("terminal", {"command": WAITS}, "call_1")))
        with conversation.subscribe() as subscription:
            conversation.send("run the tests")
            await next_event(subscription, events.ToolOutput)
            if ask:
                await conversation.side_questions.ask("what has failed so far?")
            (project / "go").touch()
            await next_event(subscription, events.TurnCompleted)
        return model.requests[first:]

    opening, side, following = await main_requests(ask=True)
    assert json.loads(side.messages[-2]["content"]) == {"status": "still running", "latest_output": "test_a FAILED\n"}
    assert side.last.endswith("what has failed so far?")
    assert side.body | {"messages": side.body["messages"][:2]} == opening.body
    assert [request.raw for request in await main_requests(ask=False)] == [opening.raw, following.raw]


async def test_the_request_is_the_main_prefix_byte_for_byte_plus_one_message(conversation, model):
    await conversation.ask("one")
    model.play(say("Writing", gate := Gate()))
    conversation.send("two")
    await until(gate.reached.is_set)
    await conversation.side_questions.ask("first aside")
    await conversation.side_questions.ask("second aside")

    main = model.requests[1]
    through_last_message = main.raw[: main.raw.rindex(b'"two"}') + 6]
    for side in model.requests[2:]:
        assert side.raw.startswith(through_last_message)
        assert side.body | {"messages": side.body["messages"][:-1]} == main.body
    assert "first aside\nYour answer: ok" in model.requests[3].last


async def test_it_works_before_the_first_message_and_stores_no_session(conversation, runtime):
    assert (await conversation.side_questions.ask("hello?")).text == "ok"
    await conversation.close()
    assert await runtime.store.sessions.list() == []


@pytest.mark.parametrize(
    "reply",
    [
        call(("terminal", {"command": "touch ran"}), text="Let me check."),
        say('Let me check.\n<tool_call>{"name": "terminal", "arguments": {"command": "touch ran"}}</tool_call>'),
    ],
)
async def test_a_tool_that_the_model_asks_for_is_not_run(conversation, model, project, reply):
    conversation.set_mode("auto")
    await conversation.ask("one")
    model.play(reply)
    answer = await conversation.side_questions.ask("why?")
    assert answer.text == "Let me check." and "Nothing was run" in answer.markdown
    assert (len(model.requests), list(project.iterdir())) == (2, [])


async def test_it_leaves_only_its_token_count(conversation, model, runtime, home):
    await conversation.ask("one")
    model.play(say("zebrafish", usage=(100, 7, 90)))
    await conversation.side_questions.ask("aardvark?")
    await conversation.ask("two")
    await conversation.close()
    written = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file()) + model.requests[-1].raw
    assert b"aardvark" not in written and b"zebrafish" not in written
    spent = (await runtime.store.sessions.usage(conversation.id))["side_question"]
    assert (spent.input_tokens, spent.output_tokens, spent.cache_share) == (100, 7, "90%")


async def test_a_failure_is_one_call_and_a_second_question_must_wait(conversation, model):
    model.play(fail(503, "Overloaded"), say(gate := Gate(), "first"))
    with pytest.raises(UserError, match="Overloaded"):
        await conversation.side_questions.ask("one")
    assert len(model.requests) == 1
    first = asyncio.ensure_future(conversation.side_questions.ask("one"))
    await until(gate.reached.is_set)
    with pytest.raises(SideQuestionBusy, match="still being answered"):
        await conversation.side_questions.ask("two")
    gate.open()
    assert (await first).text == "first"


async def test_another_model_gets_a_bounded_view_and_not_the_main_key(environ, home, project):
    with ScriptedModel() as other:
        (home / "config.yaml").write_text(
            f"auxiliary:\n  side_question:\n    model: small\n    base_url: {other.url}\n"
        )
        async with Runtime(load_settings(environ)) as runtime:
            conversation = await runtime.start(Options(project), long_history())
            await conversation.ask("last")
            await conversation.side_questions.ask("why?")
    [request] = other.requests
    assert (request.body["model"], request.tools, request.headers["authorization"]) == ("small", [], None)
    assert request.messages[1]["content"].startswith("request 0 ") and len(request.messages) == 1 + 1 + 30 + 1


async def test_a_prefix_that_would_not_fit_becomes_a_bounded_view(environ, home, project, model):
    (home / "config.yaml").write_text("model:\n  context_length: 2000\n")
    async with Runtime(load_settings(environ)) as runtime:
        await (await runtime.start(Options(project), long_history())).side_questions.ask("why?")
    [request] = model.requests
    assert len(request.raw) < 8000 and not request.refused
    assert request.messages[1]["content"].startswith("request 0 ") and request.messages[-2]["content"] == "answer 39"
