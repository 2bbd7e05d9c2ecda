"""The Responses API. Nothing is stored at the provider, so reasoning travels encrypted in the history."""

from collections.abc import Iterator

from agent.common import safe_json
from agent.configuration.endpoints import Endpoint
from agent.llm.base import Request
from agent.llm.dialect import Dialect
from agent.llm.failure import Failure
from agent.llm.partial_reply import PartialReply
from agent.llm.wire import WireFormat
from agent.llm.wire.encoding import IMAGE_LEFT_OUT, MessageCache, body_of, data_url, sendable, wire_id
from agent.messages import AssistantMessage, Image, Json, Message, ToolMessage, UserMessage

SMALLEST_CAP = 16
PLAN_NAMESPACE = "agent"  # a ChatGPT plan takes functions only inside a namespace, and takes no cap


class ResponsesWriter:
    path = "responses"

    def __init__(self, endpoint: Endpoint, dialect: Dialect) -> None:
        self._endpoint = endpoint
        self._dialect = dialect
        self._cached = MessageCache(self._items)

    def body(self, request: Request, cap: int) -> bytes:
        dialect, prefix = self._dialect, request.prefix
        fields: Json = {"model": self._endpoint.model, "stream": True, "store": False}
        fields["instructions"] = prefix.system or None
        if prefix.tools:
            # Strict schemas, the default here, would make every optional argument a required one.
            fields["tools"] = [{"type": "function", **tool, "strict": False} for tool in prefix.tools]
            if self._endpoint.token_file:
                namespace = {"type": "namespace", "name": PLAN_NAMESPACE, "description": "Your tools."}
                fields["tools"] = [namespace | {"tools": fields["tools"]}]
            fields["tool_choice"] = "none" if request.discourage_tools and dialect.free_tool_choice else None
        if dialect.reasoning != "never":
            fields["include"] = ["reasoning.encrypted_content"]
        if dialect.effort:
            shown = dialect.summaries and dialect.effort != "none"
            fields["reasoning"] = {"effort": dialect.effort} | ({"summary": "auto"} if shown else {})
        fields["max_output_tokens"] = max(cap, SMALLEST_CAP) if cap and not self._endpoint.token_file else None
        fields["prompt_cache_key"] = request.cache_key or None
        fields |= dict.fromkeys(dialect.refused) | dict(self._endpoint.extra_body)
        items = self._cached.regular(request.messages) or list(map(self._cached, sendable(request.messages)))
        return body_of(fields, "input", items)

    def _items(self, message: Message) -> Iterator[Json]:
        dialect = self._dialect
        match message:
            case UserMessage():
                yield {"role": "user", "content": self._content(message.content, message.images)}
            case ToolMessage():
                output = self._content(message.text, message.images)
                yield {"type": "function_call_output", "call_id": wire_id(message.call_id, dialect), "output": output}
            case AssistantMessage():
                replay = message.replay if message.replay.get("origin") == dialect.origin else {}
                if dialect.reasoning != "never":
                    for item in replay.get("reasoning_items", ()):
                        yield {key: value for key, value in item.items() if key != "id" or dialect.item_ids}
                if message.text.strip():
                    phase = {"phase": replay["phase"]} if "phase" in replay else {}
                    yield {"role": "assistant", "content": message.text, **phase}
                for call in message.calls:
                    item = {"type": "function_call", "call_id": wire_id(call.id, dialect), "name": call.name}
                    namespace = {"namespace": PLAN_NAMESPACE} if self._endpoint.token_file else {}
                    yield item | namespace | {"arguments": call.arguments}

    def _content(self, text: str, images: tuple[Image, ...]) -> str | list[Json]:
        if not images:
            return text
        if not self._dialect.images:
            return f"{text}\n{IMAGE_LEFT_OUT}"
        parts = [{"type": "input_image", "image_url": data_url(image), "detail": "auto"} for image in images]
        return [{"type": "input_text", "text": text}, *parts]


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
                item = safe_json.mapping(event.get("item"))
                self._read_item(event.get("output_index"), item, draft, done=kind.endswith("done"))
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


FORMAT = WireFormat(ResponsesWriter.path, ResponsesWriter, ResponsesReader)
