"""Anthropic's Messages API, on a stand-in that the official package is also held to."""

import asyncio
from dataclasses import replace

import pytest

from agent.context.compaction import compact
from agent.events import TurnCompleted, TurnFailed
from agent.llm.base import ContextOverflow, ModelError
from agent.messages import AssistantMessage, Prefix, ToolCall, ToolMessage, UserMessage
from agent.options import Options
from tests.agent.llm.test_responses import RESPONSE, SAID, THOUGHT
from tests.support.anthropic import AnthropicStandIn, error, event
from tests.support.learning import remember, review
from tests.support.model import Gate, call, fail, respond, say
from tests.support.talk import HELLO, LS, calls_of, picture, tool_round

KEY = "sk-ant-0123456789"
LOOK = call(("ls", {"p": "a"}), text="Looking", reasoning="hm")


@pytest.fixture
def model():
    with AnthropicStandIn() as model:
        yield model


@pytest.fixture
def claude(talk):
    """Opens a model of the `anthropic` provider, and at first its newest."""

    def use(name=talk.server.name, **fields):
        return talk.use(provider="anthropic", api_key=KEY, model=name, **fields)

    use()
    return use


@pytest.fixture
def environ(environ, home, model):
    (home / "config.yaml").write_text(f"model: {{provider: anthropic, base_url: '{model.url}', default: {model.name}}}")
    return environ


def answered(reply):
    return [HELLO, reply.message, *(ToolMessage(each.id, each.name, "a.txt", "ok") for each in reply.message.calls)]


def kinds(request):
    return [[block["type"] for block in message["content"]] for message in request.messages]


def read_share(usage):
    return usage["cache_read_input_tokens"] / sum(usage.values())


def test_the_official_package_talks_to_the_stand_in(model):
    import anthropic

    tool = {"name": "ls", "input_schema": LS["parameters"]}
    asking = {"model": model.name, "max_tokens": 2000, "tools": [tool], "system": "Be brief. " * 300}
    asking |= {"thinking": {"type": "adaptive", "display": "summarized"}, "cache_control": {"type": "ephemeral"}}
    history = [{"role": "user", "content": "hello"}]
    model.play(LOOK, say("Done."))
    with anthropic.Anthropic(api_key=KEY, base_url=model.url.removesuffix("/v1"), max_retries=0) as client:
        assert model.name in [each.id for each in client.models.list()]
        with client.messages.stream(messages=history, **asking) as stream:
            thought, text, use = stream.get_final_message().content
        assert (thought.thinking, text.text, use.input) == ("hm", "Looking", {"p": "a"})
        result = {"type": "tool_result", "tool_use_id": use.id, "content": "a.txt"}
        history += [{"role": "assistant", "content": [thought, text, use]}, {"role": "user", "content": [result]}]
        second = client.messages.create(messages=history, **asking)
        assert (second.content[0].text, second.stop_reason) == ("Done.", "end_turn")
        assert second.usage.cache_read_input_tokens > 512
        with pytest.raises(anthropic.BadRequestError, match="different conversation"):
            client.messages.create(messages=history, **asking | {"system": "Another."})
        with pytest.raises(anthropic.BadRequestError, match="prefill"):
            client.messages.create(messages=history[:2], **asking)


async def test_a_reply_is_read_and_goes_back_with_its_signature(talk, claude):
    reply = await talk.ask(replace(LOOK, parts=(*LOOK.parts, ("ls", {}))))
    assert (talk.thought, talk.streamed, calls_of(reply)) == ("hm", "Looking", [("ls", {"p": "a"}), ("ls", {})])
    await talk.ask(history=answered(reply))
    assert kinds(talk.sent) == [["text"], ["thinking", "text", "tool_use", "tool_use"], ["tool_result"] * 2]
    assert (talk.sent.path, talk.sent.headers["x-api-key"], talk.server.refusals) == ("/v1/messages", KEY, [])


async def test_a_whole_message_is_read_and_hidden_thinking_is_kept(talk, claude):
    blocks = [{"type": "redacted_thinking", "data": "x"}, {"type": "thinking", "thinking": "", "signature": "s"}]
    blocks += [{"type": "text", "text": "Hi"}]
    reply = await talk.ask(respond({"type": "message", "content": blocks, "stop_reason": "end_turn"}))
    await talk.ask(history=[HELLO, reply.message, HELLO])
    assert reply.message.text == "Hi" and talk.server.requests[1].messages[1]["content"] == blocks


async def test_the_list_of_models_and_the_window(talk, claude):
    """1jehuang/jcode#993: the list needs `anthropic-version`."""
    await talk.model.probe()
    assert talk.model.context_window == 2_000_000 and "claude-haiku-4-5" in await talk.model.list_models()


async def test_usage_and_cost_count_what_the_cache_read_and_wrote(talk, claude):
    claude(prices={"input": 10, "cached": 1, "cache_write": 12.5, "output": 0})
    prefix = Prefix("Be brief. " * 300)
    first, second = [(await talk.ask(prefix=prefix)).usage for _ in range(2)]
    tokens = talk.server.usages[0]["cache_creation_input_tokens"]
    assert (first.input_tokens, first.cached_tokens, second.input_tokens, second.cached_tokens) == (
        tokens,
        0,
        *[tokens] * 2,
    )
    assert (first.cost, second.cost) == pytest.approx((tokens * 12.5e-6, tokens * 1e-6))


ADAPTIVE = {"type": "adaptive", "display": "summarized"}


@pytest.mark.parametrize(
    ("name", "effort", "thinking", "sent_effort", "refusals"),
    [
        ("claude-opus-5-6", "", ADAPTIVE, None, 0),
        ("claude-opus-5-6", "minimal", ADAPTIVE, "low", 0),
        ("claude-opus-5-6", "max", ADAPTIVE, "max", 0),
        ("claude-opus-5-6", "none", ADAPTIVE, "low", 1),
        ("claude-sonnet-4-6", "", None, None, 0),
        ("claude-sonnet-4-6", "none", {"type": "disabled"}, None, 0),
        ("claude-sonnet-4-6", "xhigh", ADAPTIVE, "high", 1),
        ("claude-haiku-4-5", "medium", {"type": "enabled", "budget_tokens": 8192}, None, 0),
    ],
)
async def test_effort_takes_the_form_that_the_model_knows(talk, claude, name, effort, thinking, sent_effort, refusals):
    claude(name, reasoning_effort=effort)
    await talk.ask(max_tokens=500)
    body = talk.sent.body
    assert (body.get("thinking"), body.get("output_config", {}).get("effort")) == (thinking, sent_effort)
    assert len(talk.server.refusals) == len(talk.notices) == refusals


async def test_a_cap_above_the_models_is_lowered(talk, claude):
    claude("claude-haiku-4-5", max_tokens=100_000)
    await talk.ask()
    assert talk.sent.body["max_tokens"] == 64_000


async def test_any_stored_history_is_accepted(talk, claude):
    twins = AssistantMessage(" ", calls=(ToolCall("functions.ls:0", "ls", "{}"),) * 2)
    results = [ToolMessage("functions.ls:0", "ls", "", outcome) for outcome in ("ok", "failed")]
    history = [
        AssistantMessage("Hi"),
        UserMessage("", (picture(),)),
        AssistantMessage("", "hm"),
        HELLO,
        twins,
        *results,
    ]
    history += [HELLO, *tool_round("a.b", images=(picture(),)), AssistantMessage("Half", interrupted=True)]
    for prefix in (Prefix("", (LS,)), Prefix("No tools.")):
        await talk.ask(history=history, prefix=prefix)
        assert talk.sent.raw.count(b'"type":"image"') == 2
    assert not talk.server.refusals and talk.server.requests[0].raw.count(b'"is_error":true') == 1


@pytest.mark.parametrize("stop", ["max_tokens", "model_context_window_exceeded"])
async def test_a_reply_that_was_cut_off_says_so(talk, claude, stop):
    assert (await talk.ask(say("Half", finish=stop))).finish == "length"


@pytest.mark.parametrize(
    "trouble",
    [
        fail(529, error("overloaded_error", "Overloaded")),
        fail(429, error("rate_limit_error", "This request would exceed your rate limit"), {"retry-after": "0"}),
        say("Half", event("error", error={"type": "overloaded_error", "message": "Overloaded"})),
        say("", finish="schema_enforcement_failed"),
    ],
)
async def test_passing_trouble_is_tried_again(talk, claude, trouble):
    assert (await talk.ask(trouble, "Whole")).message.text == "Whole" and len(talk.retries) == 1


@pytest.mark.parametrize(
    ("status", "body", "kind", "told"),
    [
        (
            429,
            error("rate_limit_error", "Stop", details={"error_code": "enforced_spend_limit_reached"}),
            ModelError,
            "credit",
        ),
        (400, error("invalid_request_error", "Your credit balance is too low"), ModelError, "Add credit"),
        (401, error("authentication_error", "invalid x-api-key"), ModelError, "Check the API key"),
        (
            400,
            error("invalid_request_error", "prompt is too long: 9001 tokens > 9000 maximum"),
            ContextOverflow,
            "/compact",
        ),
    ],
)
async def test_lasting_trouble_is_told_at_once(talk, claude, status, body, kind, told):
    with pytest.raises(kind, match=told):
        await talk.ask(fail(status, body))
    assert len(talk.server.requests) == 1


async def test_a_refusal_is_explained_and_its_text_is_not_kept(conversation, model):
    model.play(say("Step one", finish="refusal"))
    end = await conversation.ask("Do harm.")
    assert isinstance(end, TurnFailed) and "against the usage policy" in end.error
    assert [message.text for message in conversation.history] == ["Do harm."]


async def test_every_round_a_side_question_and_a_review_read_the_cache(conversation, model, project):
    for n in range(39):
        (project / f"{n}.txt").write_text(f"line of file {n}\n" * 300)
    reads = [call(("read_file", {"path": f"{n}.txt"}), reasoning="next", piece=100) for n in range(39)]
    model.play(*reads, say(gate := Gate(), "Read."))
    turn = asyncio.create_task(conversation.ask("Read them all."))
    await asyncio.to_thread(gate.reached.wait, 60)
    rounds = list(model.usages)
    during = await conversation.side_questions.ask("Which was first?")
    gate.open()
    usage = (await turn).usage
    after = await conversation.side_questions.ask("And last?")
    await review(conversation, model, remember("Reads a lot"))

    assert len(rounds) == 40 and not model.refusals
    assert [now["cache_read_input_tokens"] for now in rounds[1:]] == [sum(then.values()) for then in rounds[:-1]]
    assert usage.cached_tokens / usage.input_tokens >= 0.9
    assert all(side.usage.cached_tokens >= sum(rounds[-1].values()) for side in (during, after))
    assert read_share(model.usages[42]) > 0.95


async def test_the_cache_is_read_across_more_calls_than_a_marker_looks_back(talk, claude):
    prefix = Prefix("Be brief. " * 300, (LS,))
    reply = await talk.ask(call(*[("ls", {})] * 25), prefix=prefix)
    assert (await talk.ask(history=answered(reply), prefix=prefix)).usage.cached_tokens == reply.usage.input_tokens


async def test_thinking_survives_a_resume_and_is_stripped_by_a_compaction(runtime, conversation, model, project):
    """anomalyco/opencode#48637"""
    model.script = lambda request: say("Words. " * 50, reasoning="hm", piece=500)
    for n in range(3):
        await conversation.ask(f"Question {n}")
    await conversation.close()
    conversation = await runtime.resume(conversation.id, Options(project))
    await conversation.ask("Resumed")
    assert kinds(model.requests[-1]).count(["thinking", "text"]) == 3 and read_share(model.usages[-1]) > 0.8

    assert await compact(conversation.history, conversation.model, conversation.emit)
    await conversation.ask("Compacted")
    await conversation.ask("Once more")
    replies = [message["content"] for message in model.requests[-1].messages if message["role"] == "assistant"]
    assert [len(blocks) for blocks in replies] == [1, 1, 2] and not model.refusals


async def test_refused_thinking_is_stripped_and_later_thinking_still_goes_back(talk, claude):
    first = await talk.ask(say("One", reasoning="hm"), history=[HELLO, AssistantMessage("Hi"), HELLO])
    history = [HELLO, AssistantMessage("Changed"), HELLO, first.message, HELLO]
    second = await talk.ask(say("Two", reasoning="hm"), history=history)
    await talk.ask(history=[*history, second.message, HELLO])
    assert kinds(talk.sent)[3::2] == [["text"], ["thinking", "text"]] and len(talk.server.refusals) == 1


async def test_a_session_changes_between_all_three_formats(conversation, model):
    todo = {"todos": [{"id": "1", "content": "step", "status": "pending"}]}
    by_responses = {"type": "function_call", "call_id": "call|1", "name": "todo", "arguments": "{}"}
    scripts = {
        "anthropic_messages": [call(("todo", todo), reasoning="hm"), say("Done.", reasoning="hm")],
        "chat_completions": [call(("todo", todo, "functions.todo:0"), reasoning="hm"), say("Done.", reasoning="hm")],
        "responses": [respond(RESPONSE | {"output": output}) for output in ([THOUGHT, by_responses], [SAID])],
    }
    foreign = {
        "/v1/messages": b"encrypted_content",
        "/v1/chat/completions": b"signature",
        "/v1/responses": b"signature",
    }
    for number, mode in enumerate([*scripts, *scripts, *reversed(scripts)]):
        await conversation.set_model(replace(conversation.model.endpoint, api_mode=mode))
        if number == 5:
            assert await compact(
                conversation.history, conversation.runtime.model(conversation.settings.endpoint), conversation.emit
            )
        model.play(*scripts[mode])
        assert isinstance(await conversation.ask("Go on."), TurnCompleted)
    assert not model.refusals and {request.path for request in model.requests} == set(foreign)
    assert not [request.path for request in model.requests if foreign[request.path] in request.raw]
