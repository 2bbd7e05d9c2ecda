"""No stream, however odd, crashes the reader or yields a reply that a strict endpoint would refuse."""

import json

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from agent.common import safe_json
from agent.configuration.endpoints import Endpoint
from agent.llm import schemas
from agent.llm.base import Request
from agent.llm.dialect import first_guess
from agent.llm.exchange import Frames
from agent.llm.failure import Failure
from agent.llm.outcome import CallIds, reply_from
from agent.llm.partial_reply import PartialReply
from agent.llm.wire.anthropic import MessagesReader, MessagesWriter
from agent.llm.wire.chat import ChatWriter, read_chat
from agent.llm.wire.responses import ResponsesReader
from agent.messages import ToolMessage
from tests.support.model import chunk, objection
from tests.support.talk import HELLO, PREFIX, fragment

quick = settings(
    max_examples=150, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
ENDPOINT = Endpoint("http://localhost/v1", "m")
DIALECT = first_guess(ENDPOINT)
WORDS = ["", " ", "ls", "a", "{", "}", "{}", '{"p":', '"a"}', "<think>", "</think>", "<", "`", "\n", "\ud83d", "\ude00"]
WORDS += ["<tool_call>", '{"name":"ls"}', "</tool_call>", "<function=ls>", "</function>", "stop", "length", "é"]
JUNK = [None, True, 0, 1, -1, 1e999, 10**400, [], {}, [[]], [None], {"text": 1}, [{"type": []}], {"p": "\ud83d"}]
value = st.sampled_from(WORDS + JUNK)


def shape(**fields):
    """An object whose every field may be absent or junk, or junk in its place."""
    made = st.fixed_dictionaries(
        {}, optional={key: part | value if part is not ... else value for key, part in fields.items()}
    )
    return made | st.lists(made, max_size=2)


CALL = shape(index=..., id=..., extra_content=..., function=shape(name=..., arguments=...))
DELTA = shape(content=..., reasoning=..., tool_calls=CALL, reasoning_details=shape(type=..., index=..., text=...))
USAGE = shape(prompt_tokens=..., completion_tokens=..., cost=..., prompt_tokens_details=shape(cached_tokens=...))
CHUNK = shape(choices=shape(delta=DELTA, message=DELTA, finish_reason=...), usage=USAGE, timings=...)
KINDS = st.sampled_from(["function_call", "message", "reasoning"])
ITEM = shape(type=KINDS, call_id=..., name=..., arguments=..., summary=..., content=..., encrypted_content=...)
EVENTS = ["output_text.delta", "output_item.added", "output_item.done", "function_call_arguments.delta", "completed"]
EVENT = shape(type=st.sampled_from(EVENTS), item=ITEM, delta=..., output_index=..., response=shape(output=ITEM))


def read(pieces, reader=read_chat):
    frames, draft = Frames(), PartialReply(lambda event: "".join(vars(event).values()).encode())
    for payload in [*(each for piece in pieces for each in frames.feed(piece)), *frames.finish()]:
        for each in safe_json.mappings(payload):
            reader(each, draft)
    draft.flush()
    return reply_from(
        draft, Request(PREFIX, [HELLO]), DIALECT.origin, {"input": 1, "output": 1}, CallIds(), lambda _: 0
    )


def events(payloads):
    return [f"data: {json.dumps(payload)}\n\n".encode() for payload in payloads]


def check(pieces, reader=read_chat):
    try:
        reply = read(pieces, reader)
    except Failure:
        return
    message = reply.message
    stored = [
        message.text,
        message.reasoning,
        message.replay,
        [[*vars(call).values(), call.parsed()] for call in message.calls],
    ]
    json.dumps([stored, reply.usage.cost], allow_nan=False, ensure_ascii=False).encode()
    history = [HELLO, message, *(ToolMessage(call.id, call.name, "done", "ok") for call in message.calls), HELLO]
    assert objection(json.loads(ChatWriter(ENDPOINT, DIALECT).body(Request(PREFIX, history), 0))) == ""
    assert json.loads(MessagesWriter(ENDPOINT, DIALECT).body(Request(PREFIX, history), 0))["messages"][-1]["content"]


@quick
@given(st.lists(CHUNK | DELTA.map(lambda delta: {"choices": [{"delta": delta}]}), max_size=5))
def test_any_chunks(chunks):
    check(events([*chunks, chunk("stop")]))


@quick
@given(st.lists(EVENT, max_size=5))
def test_any_response_events(payloads):
    check(events([*payloads, {"type": "response.completed"}]), ResponsesReader())


BLOCKS = st.sampled_from(["text", "thinking", "redacted_thinking", "tool_use"])
BLOCK = shape(type=BLOCKS, text=..., thinking=..., signature=..., id=..., name=..., input=..., partial_json=...)
STEPS = st.sampled_from(["content_block_start", "content_block_delta", "message_delta", "message"])
STEP = shape(type=STEPS, index=..., content_block=BLOCK, delta=BLOCK, content=BLOCK, usage=shape(input_tokens=...))


@quick
@given(st.lists(STEP, max_size=5))
def test_any_message_events(payloads):
    check(events([*payloads, {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}]), MessagesReader())


KEYWORDS = st.sampled_from(["type", "properties", "items", "required", "enum", "const", "anyOf", "allOf", "$ref", "p"])
SCHEMA = st.recursive(
    st.sampled_from(["object", "array", "null", "#", "#/properties/p", *JUNK]),
    lambda inner: st.dictionaries(KEYWORDS, inner, max_size=4) | st.lists(inner, max_size=2),
    max_leaves=12,
)


@quick
@given(st.dictionaries(KEYWORDS, SCHEMA, max_size=4))
def test_any_schema_gets_a_root_that_providers_take(schema):
    for fitted in (schemas.with_object_root(schema), schemas.plain(schema)):
        assert fitted.keys().isdisjoint(("anyOf", "allOf", "enum", "$ref"))
    assert schemas.with_object_root(schema)["type"] == "object"


@quick
@given(
    st.lists(
        st.sampled_from([b"data:", b"event: error", b"error:", b"\n", b"\r", b"[DONE]", b"{", b"}"])
        | st.binary(max_size=4)
    )
)
def test_any_bytes(pieces):
    check(pieces)


@quick
@given(st.lists(st.sampled_from(WORDS), max_size=10), st.integers(1, 30))
def test_where_chunks_and_packets_end_does_not_matter(words, size):
    def outcome(pieces):
        message = read(pieces).message
        return message.text, message.reasoning, [call.arguments for call in message.calls]

    text = "".join(words)
    body = b"".join(events([*(chunk(content=letter) for letter in text), chunk("stop")])).replace(
        b"\\u00e9", "é".encode()
    )
    packets = [body[start : start + size * 7] for start in range(0, len(body), size * 7)]
    assert outcome(packets) == outcome(events([chunk("stop", content=text)]))


@quick
@given(st.dictionaries(st.text(max_size=3), st.sampled_from(["}{", '"', 1, [{}], {"a": {}}]), min_size=1), st.data())
def test_a_half_written_call_never_runs(arguments, data):
    text = json.dumps(arguments)
    half = text[: data.draw(st.integers(1, len(text) - 1))]
    finish = data.draw(st.sampled_from(["stop", "length", "tool_calls"]))
    (made,) = read(events([chunk(finish, tool_calls=[fragment("ls", half)])])).message.calls
    assert made.fault
