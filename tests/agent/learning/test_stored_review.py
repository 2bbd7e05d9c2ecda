import asyncio

import pytest

from agent.errors import UserError
from agent.learning.stored_review import review_stored
from agent.runtime import Runtime
from tests.support.learning import is_review, remember
from tests.support.model import Gate, call, fail, say
from tests.support.waiting import until

LINE = "💾 Self-improvement review: Memory updated"


async def reviewed(conversation, lines):
    return await review_stored(conversation.runtime, conversation.history.session, conversation.cwd, None, lines.append)


async def test_a_session_that_is_open_elsewhere_is_reviewed_metered_and_no_longer_due(configured, model):
    conversation, lines = await configured({"memory": {"nudge_interval": 2}}), []
    model.play(
        say("Hi."), call(remember("Likes tea", evidence="like tea"), usage=(60, 6)), say("Saved.", usage=(70, 7))
    )
    await conversation.ask("I like tea.")
    assert await reviewed(conversation, lines) and lines == [LINE]

    main, first, _ = model.requests
    assert first.messages[:-2] == main.messages and first.body["tools"] == main.body["tools"]
    assert (await conversation.runtime.store.sessions.usage(conversation.id))["review"].input_tokens == 130
    assert not await reviewed(conversation, lines) and len(model.requests) == 3
    await conversation.ask("Again.")
    await until(lambda: not conversation.has_background_work)
    assert not is_review(model.requests[-1])


async def test_a_call_that_is_still_open_there_is_left_alone(conversation, model):
    model.play(call(("terminal", {"command": "touch made"})))
    conversation.send("Make it.")
    sessions = conversation.runtime.store.sessions
    await until(lambda: len(conversation.history) == 2)
    await conversation.history.flush()
    assert not await reviewed(conversation, [])
    assert is_review(model.requests[-1]) and not model.requests[-1].refused
    assert len(await sessions.messages(conversation.id)) == 2


async def test_what_it_saved_is_told_when_it_then_fails_or_is_interrupted(conversation, model):
    lines, gate = [], Gate()
    first, second = (call(remember(fact, evidence="Hello")) for fact in "ab")
    model.play(say("Hi."), first, fail(400, "No."), second, say(gate))
    await conversation.ask("Hello.")
    with pytest.raises(UserError, match=r"No\."):
        await reviewed(conversation, lines)
    reviewing = asyncio.create_task(reviewed(conversation, lines))
    await until(gate.reached.is_set)
    reviewing.cancel()
    await asyncio.wait([reviewing])
    assert lines == [LINE, LINE]


async def test_a_history_too_long_for_the_servers_window_is_cut_to_fit(configured, model):
    await (first := await configured()).ask("I like tea. " + "filler " * 20_000)
    model.context_length = 8192
    async with Runtime(first.settings) as runtime:
        await review_stored(runtime, first.history.session, first.cwd, None, print)
    assert b"I like tea." in model.requests[-1].raw and len(model.requests[-1].raw) < 8192 * 4


async def test_plan_mode_refuses_it(configured, model):
    conversation = await configured({"approvals": {"mode": "plan"}})
    await conversation.ask("Hello.")
    with pytest.raises(UserError, match="Plan mode"):
        await reviewed(conversation, [])
