"""Reading Responses API events, or one whole response."""

from agent.common import safe_json
from agent.llm.failure import Failure
from agent.llm.partial_reply import PartialReply
from agent.messages import Json


class ResponsesReader:
    """Reads one reply. What came with no deltas is taken from its finished item."""

    def __init__(self) -> None:
        self._streamed: set[str] = set()  # the kinds of item that had deltas
        self._finished = 0

    def __call__(self, event: Json, draft: PartialReply) -> None:
        match safe_json.string(event.get("type")).removeprefix("response."):
            case "output_text.delta" | "refusal.delta":
                self._streamed.add("message")
                draft.add_text(safe_json.string(event.get("delta")))
            case "reasoning_summary_text.delta" | "reasoning_text.delta":
                self._streamed.add("reasoning")
                draft.add_reasoning(safe_json.string(event.get("delta")))
            case "reasoning_summary_part.added" if "reasoning" in self._streamed:
                draft.add_reasoning("\n\n")
            case "output_item.added" | "output_item.done" as kind:
                self._read_item(
                    event.get("output_index"), safe_json.mapping(event.get("item")), draft, done=kind.endswith("done")
                )
            case "function_call_arguments.delta":
                self._streamed.add(f"call {event.get('output_index')}")
                draft.add_call(event.get("output_index"), "", "", event.get("delta"), {})
            case "completed" | "incomplete" | "failed" | "done":
                self._read_end(safe_json.mapping(event.get("response")), draft)
            case "" if "output" in event:
                self._read_end(event, draft)
            case kind if kind == "error" or event.get("error"):
                raise Failure.from_body(event)

    def _read_item(self, index: object, item: Json, draft: PartialReply, *, done: bool) -> None:
        kind = safe_json.string(item.get("type"))
        if kind == "function_call":
            arguments = item.get("arguments") if done and f"call {index}" not in self._streamed else ""
            draft.add_call(index, item.get("call_id"), item.get("name"), arguments, {})
        if not done:
            return
        self._finished += 1
        parts = safe_json.mappings(item.get("summary") or item.get("content"))
        texts = [] if kind in self._streamed else [safe_json.string(p.get("text") or p.get("refusal")) for p in parts]
        if kind == "message":
            draft.add_text("".join(texts))
            if phase := safe_json.string(item.get("phase")):
                draft.replay["phase"] = phase
        elif kind == "reasoning":
            draft.add_reasoning("\n\n".join(texts))
            if item.get("encrypted_content"):
                draft.grow(20)
                kept = {key: item[key] for key in ("type", "id", "summary", "encrypted_content") if key in item}
                draft.replay.setdefault("reasoning_items", []).append({"summary": []} | kept)

    def _read_end(self, response: Json, draft: PartialReply) -> None:
        if response.get("error") or response.get("status") == "failed":
            raise Failure.from_body(response.get("error"))
        for index, item in list(enumerate(safe_json.mappings(response.get("output"))))[self._finished :]:
            self._read_item(index, item, draft, done=True)
        draft.usage = safe_json.mapping(response.get("usage"))
        draft.finish_reason = safe_json.string(safe_json.at(response, "incomplete_details", "reason")) or "stop"
