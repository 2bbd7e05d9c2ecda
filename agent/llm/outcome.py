"""What is done once a stream has ended: make the reply, count its usage, and check that the prompt was not cut."""

import os
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from agent.common import safe_json
from agent.common.text import estimate_tokens
from agent.events import Emit, Notice
from agent.llm.base import Reply, Request
from agent.llm.calls import recover_calls
from agent.llm.failure import Failure, is_rejected_call
from agent.llm.partial_reply import PartialReply
from agent.messages import IMAGE_TOKENS, AssistantMessage, Json, Message, ToolCall, Usage, tokens_in, tokens_in_prefix

REMEMBERED = 10_000
SMALLEST_REAL_COUNT = 1024  # no window cuts a prompt to less
_CUT_BY_A_LIMIT = ("length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded")
_PARSER_OFF = (
    "The model wrote a tool call as text: the server's tool parser is off or failed. "
    "Start llama-server with --jinja, or vLLM with --enable-auto-tool-choice and --tool-call-parser."
)


class CallIds:
    """Keeps tool call ids distinct within a session, though a server may omit or reuse them."""

    def __init__(self) -> None:
        self._issued: OrderedDict[tuple[str, str], None] = OrderedDict()  # a compacted history no longer shows them

    def distinct(self, calls: list[ToolCall], request: Request) -> tuple[ToolCall, ...]:
        """Our own ids are nine letters and digits, the one shape that every provider accepts."""
        if not calls:
            return ()
        session, made = request.cache_key, []
        used = {call.id for each in request.messages if isinstance(each, AssistantMessage) for call in each.calls}
        for call in calls:
            while not _is_usable(call.id) or call.id in used or (session, call.id) in self._issued:
                call = replace(call, id=os.urandom(5).hex()[:9])
            used.add(call.id)
            made.append(call)
            if session:
                self._issued[session, call.id] = None
        while len(self._issued) > REMEMBERED:
            self._issued.popitem(last=False)
        return tuple(made)


def _is_usable(call_id: str) -> bool:
    return bool(call_id.strip()) and call_id.isprintable()


def reply_from(
    draft: PartialReply, request: Request, origin: str, prices: Mapping[str, float], ids: CallIds, emit: Emit
) -> Reply:
    limited = draft.finish_reason in _CUT_BY_A_LIMIT
    filtered = draft.finish_reason.startswith("content_filter")
    cut = not (draft.finish_reason or draft.seems_whole)
    text, reasoning = str(draft.text), str(draft.reasoning)
    calls = draft.calls.finish(whole=not (limited or filtered or cut))
    if is_rejected_call(draft.finish_reason):
        raise Failure(f"the provider rejected the model's tool call ({draft.finish_reason})")
    if cut and (calls[-1].fault if calls else not text.strip()):
        raise Failure("the stream ended before the reply did")
    if filtered:
        emit(Notice("The provider's content filter stopped this reply.", "warning"))
    if not calls and request.prefix.tools and ("<tool_call>" in text or "<function=" in text):
        text, calls = recover_calls(text, request.prefix.tools)
        if calls or text.lstrip().startswith(("<tool_call>", "<function=")):
            emit(Notice(_PARSER_OFF, "warning"))
    replay = safe_json.storable(draft.replay) or {}
    if replay or reasoning or any(call.replay for call in calls):
        replay["origin"] = origin
    message = AssistantMessage(text if text.strip() else "", reasoning, ids.distinct(calls, request), replay)
    usage = _usage(draft.usage, request, message, prices)
    return Reply(message, usage, "length" if limited else "cut" if cut or filtered else "stop")


def estimated_input(request: Request) -> int:
    return tokens_in_prefix(request.prefix) + sum(map(tokens_in, request.messages))


def _usage(told: Json, request: Request, message: AssistantMessage, prices: Mapping[str, float]) -> Usage:
    read = safe_json.count(told.get("prompt_tokens"), told.get("input_tokens"))
    written = safe_json.count(told.get("completion_tokens"), told.get("output_tokens"))
    details = safe_json.mapping(told.get("prompt_tokens_details") or told.get("input_tokens_details"))
    cached = safe_json.count(
        details.get("cached_tokens"),
        *map(told.get, ("prompt_cache_hit_tokens", "cached_tokens", "cache_read_input_tokens")),
        safe_json.at(told, "timings", "cache_n"),
    )
    estimated = not read or written is None
    read = read or estimated_input(request)
    if written is None:
        written = tokens_in(message) + estimate_tokens(message.reasoning)
    cached = cached and min(cached, read)
    cost = safe_json.number(told.get("cost"))
    if cost is None and "input" in prices and "output" in prices:
        fresh, stored = read - (cached or 0), safe_json.count(details.get("cache_write_tokens")) or 0
        tokens = {"input": max(0, fresh - stored), "cached": cached or 0, "cache_write": stored, "output": written}
        cost = sum(count * prices.get(kind, prices["input"]) for kind, count in tokens.items()) / 1e6
    return Usage(read, written, cached, cost, estimated)


class TruncationWatch:
    def __init__(self) -> None:
        self._messages: Sequence[Message] = ()  # of the last request
        self._sent = self._counted = 0  # its tokens, by our estimate and by the server's count

    def was_cut(self, request: Request, usage: Usage) -> bool:
        """Whether the server dropped part of the prompt: it counted far less than was sent, or its count stalled."""
        if usage.estimated or usage.input_tokens < SMALLEST_REAL_COUNT:
            return False
        messages, known = tuple(request.messages), len(self._messages)
        if known and messages[:known] == self._messages:
            sent = self._sent + sum(map(_text_tokens, messages[known:]))
            stalled = sent > self._sent + 200 and usage.input_tokens <= self._counted
        else:
            sent, stalled = tokens_in_prefix(request.prefix) + sum(map(_text_tokens, messages)), False
        self._messages, self._sent, self._counted = messages, sent, usage.input_tokens
        return usage.input_tokens < sent * (0.9 if stalled else 0.5)


def _text_tokens(message: Message) -> int:
    """What an image costs differs too much between models to be counted."""
    return tokens_in(message) - (0 if isinstance(message, AssistantMessage) else IMAGE_TOKENS * len(message.images))
