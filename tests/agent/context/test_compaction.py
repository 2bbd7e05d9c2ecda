import pytest

from agent import events
from agent.commands import registry
from agent.options import Options
from agent.store.export import session_json
from tests.support.model import call, fail, say
from tests.support.waiting import until

OVERFLOW = fail(400, {"error": {"message": "maximum context length is 9000 tokens", "code": "context_length_exceeded"}})


def wants_summary(request):
    return "Write a summary of the conversation" in request.last


@pytest.fixture(autouse=True)
def summarises(model):
    model.script = lambda request: say("THE GIST" if wants_summary(request) else "ok")


async def compact(conversation, focus=""):
    return await registry.find("compact", registry.BUILT_IN).run(conversation, focus)


async def test_it_compacts_before_the_window_fills_and_the_user_keeps_everything(runtime, model, project):
    model.context_length = 8000
    conversation = await runtime.start(Options(project))
    for n in range(12):
        assert (await conversation.ask(f"topic{n} " + "word " * 600)).output == "ok"
    assert max(len(request.raw) for request in model.requests) < 8000 * 4
    assert "THE GIST" in model.requests[-1].messages[1]["content"] and b"topic0 " not in model.requests[-1].raw

    await conversation.close()
    resumed = await runtime.resume(conversation.id, Options(project))
    assert resumed.history.for_model == conversation.history.for_model
    exported = session_json(resumed.history.session, resumed.history)["messages"]
    assert sum(not message["content"].startswith("[Surroundings]") for message in exported) == 24
    assert "Date: " in model.requests[-1].surroundings[0]
    assert len(await runtime.store.search.sessions("topic1")) == 1


async def test_the_window_is_learned_as_soon_as_the_model_changes(conversation, model):
    await registry.find("reasoning", registry.BUILT_IN).run(conversation, "high")
    await until(lambda: conversation.model.context_window == model.context_length)
    assert not model.requests


async def test_on_request_it_frees_most_of_a_conversation_that_is_far_from_filling_the_window(conversation, model):
    await conversation.ask("hello")
    model.play(say("word " * 12_000, piece=10_000))
    await conversation.ask("write a lot")
    await conversation.ask("thanks")
    before = conversation.history.tokens
    await compact(conversation)
    assert conversation.history.tokens < before / 2 and conversation.history.for_model[-2].text == "thanks"


async def test_on_request_it_takes_a_focus_and_keeps_the_recent_turns(conversation, model):
    assert "nothing to compact" in (await compact(conversation)).markdown
    for word in ("first", "second", "third"):
        await conversation.ask(word)
    await compact(conversation, "the parser")
    assert model.requests[-1].last.endswith("the parser") and model.requests[-1].tools == model.requests[0].tools
    await conversation.ask("fourth")
    texts = [message["content"] for message in model.requests[-1].messages[1:]]
    assert "THE GIST" in texts[0] and texts[1:] == ["second", "ok", "third", "ok", "fourth"]


async def test_an_overflow_compacts_and_the_turn_goes_on(conversation, model):
    await conversation.ask("first " * 3000)
    model.play(OVERFLOW)
    assert (await conversation.ask("second")).output == "ok"
    assert model.requests[-1].last == "second" and len(model.requests[-1].raw) < 12_000


async def test_an_overflow_inside_one_long_turn_keeps_the_request_word_for_word(conversation, model, project):
    (project / "big").write_text("some long line of text in a big file\n" * 900)
    model.play(call(("read_file", {"path": "big", "limit": 900})), OVERFLOW)
    assert (await conversation.ask("count the lines of big")).output == "ok"
    request, _, results = model.requests[-1].last.partition("\n\nYour latest calls and their results")
    assert request.endswith("count the lines of big")
    assert 0 < results.count("some long") < 300  # unseen, so they are cut and not dropped


async def test_an_overflow_that_compacting_cannot_cure_ends_the_turn(conversation, model):
    model.script = lambda request: OVERFLOW
    assert "9000" in (await conversation.ask("first")).error
    assert isinstance(await conversation.ask("second"), events.TurnFailed)
    assert len(model.requests) < 12 and [message.text for message in conversation.history] == ["first", "second"]


async def test_rewinding_past_a_summary_brings_the_messages_back(conversation, model):
    for word in ("first", "second", "third"):
        await conversation.ask(word)
    await compact(conversation)
    await conversation.rewind(2)
    await conversation.ask("instead")
    assert [message["content"] for message in model.requests[-1].messages[1:]] == ["first", "ok", "instead"]
