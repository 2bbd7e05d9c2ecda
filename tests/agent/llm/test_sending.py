"""What each endpoint needs to be sent, known from its host or learned from its errors."""

import gc
import json
import re

import pytest

from agent.llm.base import ModelError
from agent.llm.wire.encoding import MessageCache
from agent.messages import AssistantMessage, Image, Prefix, ToolCall, ToolMessage, UserMessage
from tests.support.model import DONE, chunk, fail, say
from tests.support.talk import HELLO, body_for, fragment, fragments, tool_round

PICTURE = Image("image/png", "aGk=")
MISTRAL, OPENAI, ROUTER = "https://api.mistral.ai/v1", "https://api.openai.com/v1", "https://openrouter.ai/api/v1"
GEMINI = "https://generativelanguage.googleapis.com/v1beta/openai"


def roles(messages):
    return " ".join(message["role"] for message in messages)


async def test_the_default_request_has_nothing_that_a_provider_refuses(talk):
    await talk.ask(prefix=Prefix(""), discourage_tools=True, cache_key="s")
    assert talk.sent.body == {
        "model": "scripted",
        "stream": True,
        "stream_options": {"include_usage": True},
        "messages": [{"role": "user", "content": "hello"}],
    }


async def test_extra_body_adds_and_removes_keys(talk):
    talk.use(extra_body={"top_k": 3, "stream_options": None}, extra_headers={"X-Team": "a"})
    await talk.ask()
    assert (talk.sent.body["top_k"], "stream_options" in talk.sent.body) == (3, False)
    assert talk.sent.headers["x-team"] == "a"


async def test_a_refused_option_is_dropped_and_stays_dropped(talk):
    await talk.ask(fail(400, "Unknown parameter: 'stream_options'"))
    await talk.ask()
    assert ["stream_options" in request.body for request in talk.server.requests] == [True, False, False]


@pytest.mark.parametrize("key", ["reasoning_content", "reasoning"])
async def test_reasoning_goes_back_under_its_name_and_only_to_its_maker(talk, key):
    reply = await talk.ask([chunk(**{key: "hm"}), chunk("stop", content="hi")])
    await talk.ask(history=[HELLO, reply.message, HELLO])
    assert talk.sent.messages[2] == {"role": "assistant", "content": "hi", key: "hm"}
    talk.use(model="another")
    await talk.ask(history=[HELLO, reply.message, HELLO])
    assert talk.sent.messages[2] == {"role": "assistant", "content": "hi"}


async def test_reasoning_is_padded_where_it_is_required(talk):
    history = [HELLO, *tool_round()]
    await talk.ask(fail(400, "Missing `reasoning_content` field in the assistant message"), history=history)
    for messages in (talk.sent.messages, body_for("https://api.deepseek.com/v1", history)["messages"]):
        assert messages[2]["reasoning_content"] == " "


async def test_reasoning_is_stripped_where_it_is_refused(talk):
    reply = await talk.ask(say("hi", reasoning="hm"))
    detail = {"type": "extra_forbidden", "loc": ["body", "messages", 2, "assistant", "reasoning_content"]}
    await talk.ask(fail(422, {"detail": [detail]}), history=[HELLO, reply.message, HELLO])
    assert talk.sent.messages[2] == {"role": "assistant", "content": "hi"}


async def test_reasoning_details_are_joined_and_sent_back(talk):
    text, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "index": 0, "data": "x"}
    pieces = [text | {"text": "h"}, text | {"text": "m", "signature": ""}, text | {"signature": "sig"}, sealed, sealed]
    reply = await talk.ask([*(chunk(reasoning_details=[each]) for each in pieces), chunk("stop", content="hi"), DONE])
    await talk.ask(history=[HELLO, reply.message, HELLO])
    assert talk.sent.messages[2]["reasoning_details"] == [text | {"text": "hm", "signature": "sig"}, sealed, sealed]


async def test_a_thought_signature_returns_on_its_call(talk):
    signed = {"google": {"thought_signature": "c2ln"}}
    reply = await talk.ask(fragments(fragment("ls", "{}", id="a"), {"extra_content": signed}))
    history = [HELLO, reply.message, ToolMessage("a", "ls", "", "ok")]
    await talk.ask(history=history)
    assert talk.sent.messages[2]["tool_calls"][0]["extra_content"] == signed
    foreign = body_for(GEMINI, history)["messages"][2]["tool_calls"][0]["extra_content"]
    assert foreign == {"google": {"thought_signature": "skip_thought_signature_validator"}}


async def test_foreign_ids_are_mapped_to_nine_characters(talk):
    history = [HELLO, *tool_round("toolu_01-long")]
    await talk.ask(fail(400, {"object": "error", "type": "invalid_function_call", "code": "3280"}), history=history)
    mapped = talk.sent.messages[3]["tool_call_id"]
    assert re.fullmatch("[A-Za-z0-9]{9}", mapped) and not talk.sent.refused
    assert body_for(MISTRAL, history)["messages"][2]["tool_calls"][0]["id"] == mapped


async def test_roles_are_bridged_only_where_they_must_alternate(talk):
    history = [HELLO, HELLO, *tool_round(), HELLO]
    await talk.ask(fail(400, "Unexpected role 'user' after role 'tool'"), history=history)
    plain, bridged = (roles(request.messages) for request in talk.server.requests)
    assert plain == "system user user assistant tool user"
    assert bridged == roles(body_for(MISTRAL, history)["messages"])
    assert bridged == "system user assistant user assistant tool assistant user"
    assert roles(body_for(MISTRAL, [HELLO, AssistantMessage("hi")])["messages"]) == "system user assistant user"


@pytest.mark.parametrize("name", ["scripted", "devstral"])
async def test_a_longer_history_keeps_the_bytes_of_a_shorter_one(talk, name):
    talk.use(model=name)
    history = []
    for added in ([HELLO], [UserMessage("é")], tool_round("a", images=(PICTURE,)), [HELLO], tool_round("a"), [HELLO]):
        history += added
        await talk.ask(history=history, cache_key="s")
    bodies = [request.raw for request in talk.server.requests]
    assert len(bodies) == 6 and all(map(bytes.startswith, bodies[1:], (body[:-2] for body in bodies)))


async def test_an_imported_history_with_empty_turns_and_repeated_ids_is_accepted(talk):
    twins = AssistantMessage(calls=(ToolCall("x", "ls", "{}"),) * 2)
    results = [ToolMessage("x", "ls", text, "ok") for text in "12"]
    await talk.ask(history=[HELLO, AssistantMessage(" ", "hm"), HELLO, *tool_round("x"), twins, *results])
    assert roles(talk.sent.messages) == "system user user assistant tool assistant tool tool"


async def test_results_go_in_the_order_of_their_calls_and_not_as_they_finished(talk):
    calls = AssistantMessage(calls=tuple(ToolCall(name, "ls", "{}") for name in "bca"))
    results = [ToolMessage(name, "ls", name, "ok") for name in "abc"]
    await talk.ask(history=[HELLO, calls, *results, *tool_round("d")])
    assert [m["tool_call_id"] for m in talk.sent.messages if m["role"] == "tool"] == [*"bcad"]


async def test_content_beside_calls_is_null_until_that_is_refused(talk):
    await talk.ask(fail(400, "messages[2].content: expected a string, got null"), history=[HELLO, *tool_round()])
    assert [request.messages[2]["content"] for request in talk.server.requests] == [None, ""]


async def test_the_cap_takes_the_name_that_the_endpoint_knows(talk):
    await talk.ask(fail(400, {"error": {"code": "unsupported_parameter", "param": "max_tokens"}}), max_tokens=5)
    caps = [{k: v for k, v in request.body.items() if "max" in k} for request in talk.server.requests]
    assert caps == [{"max_tokens": 5}, {"max_completion_tokens": 5}]
    assert body_for(OPENAI, cap=5)["max_completion_tokens"] == body_for(MISTRAL, cap=5)["max_tokens"] == 5


async def test_a_cap_that_alone_overflows_the_window_is_dropped(talk):
    said = "This model's maximum context length is 8192 tokens. You requested 9000 (in the completion)."
    await talk.ask(fail(400, said), max_tokens=9000)
    assert "max_tokens" not in talk.sent.body


async def test_a_lone_surrogate_is_replaced(talk):
    await talk.ask(history=[UserMessage("a\ud83d")])
    assert talk.sent.last == "a\ufffd"


NO_EFFORT = fail(400, {"error": {"type": "invalid_request_error", "param": "reasoning_effort"}})


async def test_reasoning_is_turned_off_when_tools_need_that(talk):
    await talk.ask(NO_EFFORT)
    await talk.ask()
    assert [request.body.get("reasoning_effort") for request in talk.server.requests] == [None, "none", "none"]
    assert len(talk.notices) == 1 and "Reasoning is off" in talk.notices[0]


async def test_a_model_that_refuses_that_too_is_pointed_at_the_responses_api(talk):
    with pytest.raises(ModelError, match="api_mode: responses"):
        await talk.ask(NO_EFFORT, NO_EFFORT)
    assert [request.tools for request in talk.server.requests] == [["ls"], ["ls"]]


async def test_an_effort_that_the_model_does_not_know_is_dropped(talk):
    talk.use(reasoning_effort="high")
    await talk.ask(NO_EFFORT, NO_EFFORT)
    assert [request.body.get("reasoning_effort") for request in talk.server.requests] == ["high", "none", None]
    assert "not sent" in talk.notices[0]


async def test_images_from_tools_follow_the_last_result(talk):
    calls = AssistantMessage(calls=(ToolCall("a", "ls", "{}"), ToolCall("b", "ls", "{}")))
    results = [ToolMessage("a", "ls", "1", "ok", images=(PICTURE,)), ToolMessage("b", "ls", "2", "ok")]
    await talk.ask(history=[UserMessage("see", (PICTURE,)), calls, *results])
    assert roles(talk.sent.messages) == "system user assistant tool tool user"
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk="}}
    assert talk.sent.messages[1]["content"][1] == talk.sent.messages[5]["content"][1] == image


async def test_a_refused_image_does_not_spoil_the_session(talk):
    await talk.ask(fail(500, "image input is not supported"), history=[UserMessage("see", (PICTURE,))])
    assert "left out" in talk.sent.last and b"base64" not in talk.sent.raw
    assert "refused an image" in talk.notices[0]


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (OPENAI, {"prompt_cache_key": "s", "tool_choice": "none"}),
        ("https://api.moonshot.ai/v1", {"tool_choice": "none"}),
        (MISTRAL, {"prompt_cache_key": "s"}),
        (ROUTER, {"session_id": "s"}),
        ("https://notopenrouter.ai/v1", {}),
    ],
)
def test_cache_keys_and_tool_choice_go_only_where_they_help(url, expected):
    plain = body_for("http://localhost/v1")
    assert body_for(url, cache_key="s", discourage_tools=True) == plain | expected


def test_claude_gets_cache_markers():
    def marked(url):
        body = body_for(url, [HELLO, *tool_round("a"), *tool_round("b")], "anthropic/claude-sonnet-4.5")
        return "cache_control" in body, [
            n for n, each in enumerate(body["messages"]) if "ephemeral" in json.dumps(each)
        ]

    assert marked(ROUTER) == (True, [0])
    assert marked("https://inference-api.nousresearch.com/v1") == (False, [0, 3, 5])
    assert marked("https://api.anthropic.com/v1") == (False, [])


def test_a_message_is_encoded_once_and_forgotten_with_it():
    seen = []
    cache = MessageCache(lambda message: seen.append(message.text) or [{"text": message.text}])
    for text in ("a", "b"):  # the second is likely to get the first one's address
        message = UserMessage(text)
        assert cache(message) == cache(message) == b'{"text":"%s"}' % text.encode()
        del message
        gc.collect(0)
    assert seen == ["a", "b"] and not cache._json
