"""The Responses API. Events and requests are checked against the `openai` package's own types."""

import pytest

from agent.configuration.endpoints import Endpoint
from agent.llm.base import ContextOverflow, ModelError
from agent.llm.dialect import first_guess
from agent.messages import Image, ToolMessage, UserMessage
from tests.support.model import fail, respond
from tests.support.talk import HELLO, calls_of

SUMMARY = [{"type": "summary_text", "text": "hm"}]
THOUGHT = {"type": "reasoning", "id": "rs_1", "summary": SUMMARY, "encrypted_content": "sealed"}
TEXT = [{"type": "output_text", "text": "Looking", "annotations": []}]
SAID = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": TEXT}
SAID |= {"phase": "commentary"}
CALL = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "ls", "arguments": '{"p":"a"}'}
USAGE = {"input_tokens": 9, "output_tokens": 4, "total_tokens": 13, "output_tokens_details": {"reasoning_tokens": 1}}
USAGE |= {"input_tokens_details": {"cached_tokens": 5, "cache_write_tokens": 0}}
RESPONSE = {"id": "resp_1", "object": "response", "created_at": 0, "model": "m", "parallel_tool_calls": True}
RESPONSE |= {"tool_choice": "auto", "tools": [], "output": [THOUGHT, SAID, CALL], "usage": USAGE}


def event(kind, index=None, **fields):
    place = {} if index is None else {"output_index": index} | ({} if "item" in fields else {"item_id": "i"})
    return {"type": f"response.{kind}", "sequence_number": 0, **place, **fields}


STREAM = [
    event("created", response=RESPONSE | {"output": []}),
    event("reasoning_summary_text.delta", 0, delta="hm", summary_index=0),
    event("output_item.done", 0, item=THOUGHT),
    *(event("output_text.delta", 1, delta=text, content_index=0, logprobs=[]) for text in ("Look", "ing")),
    event("output_item.done", 1, item=SAID),
    event("output_item.added", 2, item=CALL | {"arguments": ""}),
    *(event("function_call_arguments.delta", 2, delta=text) for text in ('{"p":', '"a"}')),
    event("output_item.done", 2, item=CALL),
    event("completed", response=RESPONSE),
]


@pytest.fixture(autouse=True)
def responses(talk):
    talk.use(api_mode="responses", reasoning_effort="low")


@pytest.mark.parametrize(
    "answer",
    [STREAM, [each for each in STREAM if "delta" not in each], STREAM[-1:], respond(RESPONSE)],
    ids=["streamed", "no deltas", "only the end", "not streamed"],
)
async def test_a_reply_is_read(talk, answer):
    reply = await talk.ask(answer)
    assert talk.sent.path == "/v1/responses"
    assert (talk.thought, talk.streamed, calls_of(reply)) == ("hm", "Looking", [("ls", {"p": "a"})])
    assert (reply.usage.input_tokens, reply.usage.output_tokens, reply.usage.cached_tokens) == (9, 4, 5)


async def test_events_and_requests_fit_the_packages_types(talk):
    from openai.types import responses
    from openai.types.responses.response_create_params import ResponseCreateParamsStreaming
    from pydantic import TypeAdapter

    events = TypeAdapter(list[responses.ResponseStreamEvent]).validate_python(STREAM)
    assert [each.type for each in events] == [each["type"] for each in STREAM]

    picture = (Image("image/png", "aGk="),)
    history = [UserMessage("see", picture), (await talk.ask(STREAM)).message]
    history.append(ToolMessage("call_1", "ls", "a.txt", "ok", images=picture))
    await talk.ask(STREAM, history=history, cache_key="s", max_tokens=1)
    body = talk.sent.body
    adapter = TypeAdapter(ResponseCreateParamsStreaming)
    assert unrolled(adapter.validate_python(body)) == body  # an unknown key would have been dropped
    assert (body["instructions"], body["store"], body["max_output_tokens"]) == ("Be brief.", False, 16)
    assert body["input"][1:3] == [THOUGHT, {"role": "assistant", "content": "Looking", "phase": "commentary"}]


def unrolled(value):
    """pydantic checks an `Iterable` only as it is consumed."""
    if isinstance(value, dict):
        return {key: unrolled(item) for key, item in value.items()}
    return value if isinstance(value, str | int | None) else [unrolled(item) for item in value]


async def test_sealed_reasoning_goes_only_to_its_maker(talk):
    history = [HELLO, (await talk.ask(STREAM)).message, ToolMessage("call_1", "ls", "a.txt", "ok")]
    talk.use(api_mode="responses", model="another")
    await talk.ask(STREAM, history=history)
    assert b"sealed" not in talk.sent.raw and b"a.txt" in talk.sent.raw


async def test_a_call_cut_by_the_cap_is_marked(talk):
    end = event("incomplete", response={"incomplete_details": {"reason": "max_output_tokens"}})
    reply = await talk.ask([*STREAM[:8], end])
    assert reply.finish == "length" and "cut off" in reply.message.calls[0].fault


async def test_failures_in_the_stream_are_classified(talk):
    with pytest.raises(ContextOverflow):
        await talk.ask([event("failed", response={"error": {"code": "context_length_exceeded", "message": "Big"}})])
    with pytest.raises(ModelError, match=r"No funds\. Add credit"):
        await talk.ask([{"type": "error", "code": "insufficient_quota", "message": "No funds"}])
    await talk.ask([event("failed", response={"error": {"code": "server_error"}})], STREAM[:8], STREAM)
    assert len(talk.retries) == 2


async def test_what_a_model_lacks_is_left_out(talk):
    unverified = fail(400, {"error": {"message": "Verify your organization", "param": "reasoning.summary"}})
    plain = fail(400, {"error": {"message": "Encrypted content is not supported", "param": "include"}})
    await talk.ask(unverified, plain, STREAM)
    assert talk.sent.body["reasoning"] == {"effort": "low"} and "include" not in talk.sent.body


@pytest.mark.parametrize(
    ("url", "mode", "chosen"),
    [
        ("https://api.openai.com/v1", "auto", True),
        ("https://api.openai.com/v1", "chat_completions", False),
        ("http://localhost/v1", "auto", False),
    ],
)
def test_auto_picks_it_for_openai_only(url, mode, chosen):
    assert first_guess(Endpoint(url, "m", api_mode=mode)).responses == chosen
