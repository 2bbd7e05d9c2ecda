"""Reading Chat Completions chunks, or one whole completion."""

from agent.common import safe_json
from agent.llm.failure import Failure
from agent.llm.partial_reply import PartialReply
from agent.messages import Json


def read_chat(chunk: Json, draft: PartialReply) -> None:
    if chunk.get("error") or chunk.get("object") == "error" or ("detail" in chunk and "choices" not in chunk):
        raise Failure.from_body(chunk)
    choices = safe_json.mappings(chunk.get("choices"))
    choice = choices[0] if choices else {}
    if choice.get("error") or choice.get("finish_reason") == "error":
        raise Failure.from_body(choice.get("error") or "the reply ended in an error")
    size = draft.size
    if delta := safe_json.mapping(choice.get("delta")):
        _read_delta(delta, draft)
    elif not size and (message := safe_json.mapping(choice.get("message"))):  # after deltas, it only repeats them
        calls = [call | {"index": n} for n, call in enumerate(safe_json.mappings(message.get("tool_calls")))]
        _read_delta(message | {"tool_calls": calls}, draft)
        draft.seems_whole = True
    if (reason := choice.get("finish_reason")) and isinstance(reason, str):
        draft.finish_reason = reason.lower()
    if (
        usage := chunk.get("usage")
        or choice.get("usage")
        or ("x_groq" in chunk and safe_json.at(chunk, "x_groq", "usage"))
    ):
        draft.usage |= {key: value for key, value in safe_json.mapping(usage).items() if value is not None}
        draft.seems_whole = draft.size == size or "message" in choice  # a running count beside text is no end
    if "timings" in chunk:
        draft.usage["timings"] = chunk["timings"]


def _read_delta(delta: Json, draft: PartialReply) -> None:
    content = delta.get("content")
    if len(delta) == 1 and isinstance(content, str):  # nearly every chunk
        draft.add_text(content)
        return
    details = safe_json.mappings(delta.get("reasoning_details"))
    for key in ("reasoning_content", "reasoning", "reasoning_text"):
        if thought := safe_json.string(delta.get(key)):
            draft.replay["reasoning_key"] = key
            draft.add_reasoning(thought)
            break
    else:
        draft.add_reasoning("".join(safe_json.string(each.get("text") or each.get("summary")) for each in details))
    for detail in details:
        _keep_detail(detail, draft)
    for part in content if isinstance(content, list) else (content,):
        if thinking := safe_json.at(part, "thinking"):
            draft.add_reasoning(_text_of(thinking))
        else:
            draft.add_text(_text_of([part]))
    draft.add_text(safe_json.string(delta.get("refusal")))
    for call in safe_json.mappings(delta.get("tool_calls") or delta.get("function_call")):
        function = safe_json.mapping(call.get("function")) or call
        extra = {"extra_content": call["extra_content"]} if call.get("extra_content") else {}
        draft.add_call(call.get("index"), call.get("id"), function.get("name"), function.get("arguments"), extra)


def _text_of(parts: object) -> str:
    if not isinstance(parts, list):
        return safe_json.string(parts)
    return "".join(safe_json.string(part) or safe_json.string(safe_json.at(part, "text")) for part in parts)


def _keep_detail(piece: Json, draft: PartialReply) -> None:
    """Pieces of one block are joined, or its signature would not match when it is sent back."""
    details: list[Json] = draft.replay.setdefault("reasoning_details", [])
    last = details[-1] if details else None
    if last is None or "data" in piece or any(piece.get(key) != last.get(key) for key in ("type", "index")):
        draft.grow(20)
        details.append(dict(piece))
        return
    for key, value in piece.items():
        if key in ("text", "summary"):
            last[key] = safe_json.string(last.get(key)) + safe_json.string(value)
        elif value:
            last[key] = value
