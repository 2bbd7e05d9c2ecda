"""The ways in which real endpoints bend the stream."""

import json

import pytest

from agent.llm.base import ModelError
from tests.support.model import DONE, DROP, Gate, call, chunk, respond, say
from tests.support.talk import HELLO, calls_of, fragment, fragments, tool_round

A, B = ("ls", {"p": "a"}), ("ls", {"p": "b"})
WHOLE_A, WHOLE_B = '{"p":"a"}', '{"p":"b"}'
CALL_SHAPES = {
    "no index": ([fragment("ls", WHOLE_A, id="a"), fragment("ls", '{"p":', id="b"), fragment(None, '"b"}')], [A, B]),
    "index always 0": ([fragment("ls", WHOLE_A, id="a", index=0), fragment("ls", WHOLE_B, id="b", index=0)], [A, B]),
    "index 0, no ids": ([fragment("ls", WHOLE_A, index=0), fragment("ls", WHOLE_B, index=0)], [A, B]),
    "no ids, two names": ([fragment("ls", WHOLE_A), fragment("cat", WHOLE_B)], [A, ("cat", {"p": "b"})]),
    "empty id later": ([fragment("ls", '{"p":', id="a", index=0), fragment("", '"a"}', id="", index=0)], [A]),
    "repeated id and name": ([fragment("ls", part, id="a", index=0) for part in ('{"p":', '"a"}')], [A]),
    "a new id each delta": ([fragment("ls", '{"p":', id="a", index=0), fragment(None, '"a"}', id="b", index=0)], [A]),
    "one id for all": ([fragment("ls", WHOLE_A, id="x", index=0), fragment("ls", WHOLE_B, id="x", index=1)], [A, B]),
    "name in pieces": ([fragment("l", "", id="a", index=0), fragment("s", WHOLE_A, index=0)], [A]),
    "empty arguments": ([fragment("ls", "", id="a", index=0)], [("ls", {})]),
    "an object": ([fragment("ls", {"p": "a"}, id=7, index="0")], [A]),
    "encoded twice": ([fragment("ls", json.dumps(WHOLE_A), id="a")], [A]),
    "sent twice": ([fragment("ls", WHOLE_A, id="a", index=0)] * 2, [A]),
    "opened with {}": ([fragment("ls", "{}", id="a", index=0), fragment(None, WHOLE_A, index=0)], [A]),
    "a raw line break": ([fragment("ls", '{"p":"a\nb"}', id="a")], [("ls", {"p": "a\nb"})]),
    "interleaved": (
        [fragment("ls", '{"p":', id=f"c{n}", index=n) for n in (0, 1)]
        + [fragment(None, '"b"}', index=1), fragment(None, '"a"}', index=0)],
        [A, B],
    ),
}


@pytest.mark.parametrize("shape", CALL_SHAPES)
async def test_calls_are_assembled(talk, shape):
    pieces, expected = CALL_SHAPES[shape]
    reply = await talk.ask(fragments(*pieces))
    assert calls_of(reply) == expected
    assert len({call.id for call in reply.message.calls if call.id and not call.fault}) == len(expected)


async def test_a_missing_id_is_made_in_the_shape_that_all_accept(talk):
    (made,) = (await talk.ask(fragments(fragment("ls", "{}")))).message.calls
    assert len(made.id) == 9 and made.id.isalnum()


async def test_an_id_is_never_used_twice_in_a_session(talk):
    again = call(("ls", {}, "call_0"))
    in_history = await talk.ask(again, history=[HELLO, *tool_round("call_0")])
    first, after_compaction, elsewhere = [await talk.ask(again, cache_key=key) for key in ("s", "s", "t")]
    ids = [reply.message.calls[0].id for reply in (in_history, first, after_compaction, elsewhere)]
    assert [each == "call_0" for each in ids] == [False, True, False, True]


async def test_calls_count_even_when_the_reason_is_stop(talk):
    assert calls_of(await talk.ask(call(A, finish="stop"))) == [A]


@pytest.mark.parametrize(
    ("arguments", "finish", "fault"),
    [
        ('{"p":"ab', "length", "cut off"),
        ('{"p":"ab', "tool_calls", "cut off"),
        ("", "length", "cut off"),
        ('{"p":"a"}{"p":', "tool_calls", "cut off"),
        ("{'p': 'a'}", "tool_calls", "not a valid JSON"),
        ("[1]", "tool_calls", "not a valid JSON"),
        ('{"p": NaN}', "tool_calls", "not a valid JSON"),
        ("[" * 5000, "tool_calls", "not a valid JSON"),
    ],
    ids=lambda value: value[:12],
)
async def test_a_broken_call_is_marked_and_stored_as_json(talk, arguments, finish, fault):
    whole, broken = (await talk.ask(call(A, ("ls", arguments), finish=finish, piece=999))).message.calls
    assert not whole.fault and fault in broken.fault
    assert broken.parsed() == {"raw": arguments[:2000]}


async def test_chunks_without_choices_are_skipped(talk):
    odd = [
        {"choices": [], "prompt_filter_results": []},
        {"id": "x"},
        {"choices": None},
        "null",
        "not json",
        b": hi\n\n",
    ]
    assert (await talk.ask([*odd, chunk(content="hi"), chunk("stop"), DONE])).message.text == "hi"


COUNTS = {"prompt_tokens": 9, "completion_tokens": 2}


@pytest.mark.parametrize(
    ("last", "cached"),
    [
        ({"choices": [], "usage": COUNTS}, None),
        ({"choices": [{"usage": COUNTS | {"cached_tokens": 4}}]}, 4),
        ({"usage": COUNTS | {"prompt_tokens_details": {"cached_tokens": 0}}}, 0),
        ({"usage": COUNTS | {"prompt_cache_hit_tokens": "4"}}, 4),
        ({"usage": COUNTS, "timings": {"cache_n": 4}}, 4),
        ({"x_groq": {"usage": COUNTS}}, None),
    ],
)
async def test_the_last_usage_counts_wherever_it_is(talk, last, cached):
    usage = (await talk.ask([chunk(content="hi") | {"usage": {"prompt_tokens": 1}}, chunk("stop"), last, DONE])).usage
    assert (usage.input_tokens, usage.output_tokens, usage.cached_tokens, usage.estimated) == (9, 2, cached, False)


async def test_absent_usage_is_estimated(talk):
    usage = (await talk.ask(say("word " * 100, usage=None, piece=99))).usage
    assert usage.estimated and 100 < usage.output_tokens < 150 and usage.input_tokens > 20


async def test_an_error_inside_the_stream_voids_the_attempt(talk):
    error = {"error": {"code": 502, "message": "upstream died"}, "choices": [{"delta": {}, "finish_reason": "error"}]}
    reply = await talk.ask([chunk(content="Par"), chunk(tool_calls=[fragment("ls", "{}")]), error], say("Whole"))
    assert (reply.message.text, reply.message.calls) == ("Whole", ())
    assert talk.retries[0].reason == "HTTP 502: upstream died"


@pytest.mark.parametrize(
    "error", [b'error: {"code":400,"message":"no"}\n\n', b'event: error\ndata: {"code":400,"message":"no"}\n\n']
)
async def test_error_events_are_read(talk, error):
    with pytest.raises(ModelError, match="HTTP 400: no"):
        await talk.ask([error])


@pytest.mark.parametrize(("end", "finish"), [([], "cut"), ([DONE], "stop"), ([{"usage": COUNTS}], "stop")])
async def test_a_stream_with_no_finish_reason_keeps_its_text(talk, end, finish):
    reply = await talk.ask([chunk(content="hi"), *end])
    assert (reply.message.text, reply.finish, talk.retries) == ("hi", finish, [])


@pytest.mark.parametrize(
    "cut",
    [
        [],
        [chunk(tool_calls=[fragment("ls", '{"p":')])],
        [chunk(tool_calls=[fragment("ls", "")])],
        [chunk(content="a"), DROP],
    ],
)
async def test_a_stream_cut_with_nothing_usable_is_retried(talk, cut):
    assert (await talk.ask(cut, say("again"))).message.text == "again"
    assert len(talk.retries) == 1


@pytest.mark.parametrize("end", [[DROP], [DONE, Gate()]])
async def test_a_finished_reply_does_not_depend_on_how_the_connection_ends(talk, end):
    assert (await talk.ask([chunk("stop", content="hi"), *end])).message.text == "hi"


@pytest.mark.parametrize(
    "delta",
    [
        {"reasoning_content": "hm"},
        {"reasoning": "hm"},
        {"reasoning": "hm", "reasoning_content": "hm", "reasoning_details": [{"text": "hm"}]},
        {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}]},
    ],
)
async def test_reasoning_is_shown_once_under_any_name(talk, delta):
    reply = await talk.ask([chunk(**delta), chunk("stop", content=[{"type": "text", "text": "hi"}])])
    assert (talk.thought, reply.message.reasoning, reply.message.text) == ("hm", "hm", "hi")


@pytest.mark.parametrize("piece", [1, 3, 100])
@pytest.mark.parametrize(
    ("text", "reasoning", "answer"),
    [
        ("\n<think>hm</think>\n\nHi", "hm", "Hi"),
        ("hm\n</think>\n\nHi", "hm\n", "Hi"),
        ("<think>never ends</thi", "never ends</thi", ""),
        ("<think>hm</think>Write </think> last", "hm", "Write </think> last"),
        ("Use `</think>` here", "", None),
        ("It ends at </think>, always", "", None),
        ("Like <think>a</think> so", "", None),
        ("```\n</think>\n```", "", None),
        ("<thing> 1 <", "", None),
    ],
)
async def test_think_tags_are_split_off_but_quoted_ones_stay(talk, text, reasoning, answer, piece):
    message = (await talk.ask(say(text, piece=piece))).message
    assert (message.reasoning, message.text) == (reasoning, text if answer is None else answer)
    assert talk.streamed.endswith(message.text) and talk.thought == reasoning


@pytest.mark.parametrize(
    "block",
    [
        '<tool_call>\n{"name": "ls", "arguments": {"p": "7", "depth": 2}}\n</tool_call>',
        "<tool_call><function=ls>\n<parameter=p>\n7\n</parameter><parameter=depth>2</parameter></function></tool_call>",
        "<function=ls><parameter=p>7</parameter><parameter=depth>2</parameter></function>",
    ],
)
async def test_a_call_written_as_text_is_recovered_with_a_warning(talk, block):
    reply = await talk.ask(say(f"Looking.\n{block}"))
    assert (reply.message.text, calls_of(reply)) == ("Looking.", [("ls", {"p": "7", "depth": 2})])
    assert "tool parser" in talk.notices[0]


@pytest.mark.parametrize(
    "text",
    [
        '```xml\n<tool_call>{"name":"ls","arguments":{}}</tool_call>\n```',
        'Write `<tool_call>{"name":"ls","arguments":{}}</tool_call>`.',
        '<tool_call>{"name":"rm","arguments":{}}</tool_call>',
        '<tool_call>{"name":"ls","arguments":{}}',
    ],
)
async def test_quoted_unknown_and_unfinished_blocks_stay_text(talk, text):
    reply = await talk.ask(say(text))
    assert (reply.message.text, reply.message.calls) == (text, ())


async def test_half_characters_are_joined_or_replaced(talk):
    halves = [chunk(content=half) for half in ("a\ud83d", "\ude00b\ud83d", "c\ud83d")]
    reply = await talk.ask([*halves, *fragments(fragment("ls", '{"p":"\\ud83d"}'))])
    assert (reply.message.text, calls_of(reply)) == ("a😀b\ufffdc\ufffd", [("ls", {"p": "\ufffd"})])


MESSAGE = {"content": "hi", "tool_calls": [fragment("ls", WHOLE_A), fragment("ls", WHOLE_B)]}
COMPLETION = {"choices": [{"message": MESSAGE}]}


@pytest.mark.parametrize(
    "body",
    [
        json.dumps(COMPLETION),
        json.dumps(COMPLETION, indent=1),
        "\ufeffdata:" + json.dumps(COMPLETION) + "\r\n\r\n",
        "".join(f"data: {line}\n" for line in json.dumps(COMPLETION, indent=1).splitlines()),
    ],
    ids=["one line", "indented", "BOM and CRLF", "an event of many lines"],
)
async def test_a_whole_completion_is_read_in_any_framing(talk, body):
    reply = await talk.ask(respond(body))
    assert (talk.streamed, calls_of(reply), reply.finish) == ("hi", [A, B], "stop")


async def test_a_web_page_is_named_as_one(talk):
    with pytest.raises(ModelError, match=r"not a model's reply: Sign in & stay\. Check the address"):
        await talk.ask(respond("<html>\n\n<title>Sign in &amp; stay</title><body>…</body></html>"))


async def test_a_content_filter_is_reported(talk):
    reply = await talk.ask(say("Well", finish="content_filter"))
    assert reply.finish == "cut"  # so half a summary is not taken for a whole one
    assert "content filter" in talk.notices[0]
