"""The body of a Responses API request. Nothing is stored at the provider, so reasoning travels encrypted."""

from collections.abc import Iterator

from agent.configuration.endpoints import Endpoint
from agent.llm.base import Request
from agent.llm.dialect import Dialect
from agent.llm.encoding import IMAGE_LEFT_OUT, MessageCache, body_of, data_url, sendable, wire_id
from agent.messages import AssistantMessage, Image, Json, Message, ToolMessage, UserMessage

SMALLEST_CAP = 16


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
            fields["tool_choice"] = "none" if request.discourage_tools and dialect.free_tool_choice else None
        if dialect.reasoning != "never":
            fields["include"] = ["reasoning.encrypted_content"]
        if dialect.effort:
            shown = dialect.summaries and dialect.effort != "none"
            fields["reasoning"] = {"effort": dialect.effort} | ({"summary": "auto"} if shown else {})
        fields["max_output_tokens"] = max(cap, SMALLEST_CAP) if cap else None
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
                    yield from replay.get("reasoning_items", ())
                if message.text.strip():
                    phase = {"phase": replay["phase"]} if "phase" in replay else {}
                    yield {"role": "assistant", "content": message.text, **phase}
                for call in message.calls:
                    call_id = wire_id(call.id, dialect)
                    yield {"type": "function_call", "call_id": call_id, "name": call.name, "arguments": call.arguments}

    def _content(self, text: str, images: tuple[Image, ...]) -> str | list[Json]:
        if not images:
            return text
        if not self._dialect.images:
            return f"{text}\n{IMAGE_LEFT_OUT}"
        parts = [{"type": "input_image", "image_url": data_url(image), "detail": "auto"} for image in images]
        return [{"type": "input_text", "text": text}, *parts]
