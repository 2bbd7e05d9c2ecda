"""Turning a draft whose stream has ended into a reply."""

from collections.abc import Mapping

from agent.common import safe_json
from agent.common.text import estimate_tokens
from agent.events import Emit, Notice
from agent.llm.base import Reply, Request
from agent.llm.call_ids import CallIds
from agent.llm.failure import Failure
from agent.llm.partial_reply import PartialReply
from agent.messages import AssistantMessage, Json, Usage, tokens_in, tokens_in_prefix

_PARSER_OFF = (
    "The model wrote a tool call as text: the server's tool parser is off or failed. "
    "Start llama-server with --jinja, or vLLM with --enable-auto-tool-choice and --tool-call-parser."
)


def reply_from(
    draft: PartialReply,
    request: Request,
    origin: str,
    prices: Mapping[str, float],
    ids: CallIds,
    emit: Emit,
) -> Reply:
    limited = draft.finish_reason in ("length", "max_tokens", "max_output_tokens", "model_length")
    filtered = draft.finish_reason == "content_filter"
    cut = not (draft.finish_reason or draft.seems_whole)
    text, reasoning = str(draft.text), str(draft.reasoning)
    calls = draft.calls.finish(whole=not (limited or filtered or cut))
    if cut and (calls[-1].fault if calls else not text.strip()):
        raise Failure("the stream ended before the reply did")
    if filtered:
        emit(Notice("The provider's content filter stopped this reply.", "warning"))
    if not calls and request.prefix.tools and ("<tool_call>" in text or "<function=" in text):
        from agent.llm.text_calls import recover_calls

        text, calls = recover_calls(text, request.prefix.tools)
        if calls or text.lstrip().startswith(("<tool_call>", "<function=")):
            emit(Notice(_PARSER_OFF, "warning"))
    replay = safe_json.storable(draft.replay) or {}
    if replay or reasoning or any(call.replay for call in calls):
        replay["origin"] = origin
    message = AssistantMessage(text if text.strip() else "", reasoning, ids.distinct(calls, request), replay)
    usage = _usage(draft.usage, request, message, prices)
    return Reply(message, usage, "length" if limited else "cut" if cut else "stop")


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
