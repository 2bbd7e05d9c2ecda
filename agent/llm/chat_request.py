"""The body of a Chat Completions request."""

from collections.abc import Iterator, Sequence

from agent.configuration.endpoints import Endpoint
from agent.llm.base import Request
from agent.llm.dialect import Dialect
from agent.llm.encoding import IMAGE_LEFT_OUT, MessageCache, body_of, data_url, encoded, sendable, wire_id
from agent.messages import AssistantMessage, Image, Json, Message, ToolMessage, UserMessage

_MARK = {"type": "ephemeral"}
_FOREIGN_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_TOOL_IMAGES = "The images from the tool results above:"
_ASSISTANT_BRIDGE = AssistantMessage("Noted.")
_USER_BRIDGE = UserMessage("Continue.")


class ChatWriter:
    path = "chat/completions"

    def __init__(self, endpoint: Endpoint, dialect: Dialect) -> None:
        self._endpoint = endpoint
        self._dialect = dialect
        self._marks = "" if "cache_control" in dialect.refused else dialect.cache_marks
        self._cached = MessageCache(lambda message: [self._message(message)])

    def body(self, request: Request, cap: int) -> bytes:
        dialect, prefix = self._dialect, request.prefix
        fields: Json = {"model": self._endpoint.model, "stream": True, "stream_options": {"include_usage": True}}
        if prefix.tools:
            fields["tools"] = [{"type": "function", "function": tool} for tool in prefix.tools]
            fields["tool_choice"] = "none" if request.discourage_tools and dialect.free_tool_choice else None
        fields |= {dialect.cap_key: cap or None, "reasoning_effort": dialect.effort or None}
        if dialect.cache_key and request.cache_key:
            fields[dialect.cache_key] = request.cache_key
        if self._marks == "request":
            fields["cache_control"] = _MARK
        fields |= dict.fromkeys(dialect.refused) | dict(self._endpoint.extra_body)
        items = self._history(request.messages)
        if prefix.system:
            system = {"role": "system", "content": prefix.system}
            items.insert(0, encoded(_marked(system) if self._marks else system))
        return body_of(fields, "messages", items)

    def _history(self, history: Sequence[Message]) -> list[bytes]:
        messages = history
        if self._dialect.alternate or (items := self._cached.regular(history)) is None:
            carried = self._with_tool_images(history)
            messages = list(_alternating(carried) if self._dialect.alternate else carried)
            items = list(map(self._cached, messages))
        if self._marks == "messages":
            for position in _request_ends(messages):
                items[position] = encoded(_marked(self._message(messages[position])))
        return items

    def _with_tool_images(self, messages: Sequence[Message]) -> Iterator[Message]:
        """A tool message cannot hold an image, so a user message carries them after the last result."""
        images: tuple[Image, ...] = ()
        for message in sendable(messages):
            if isinstance(message, ToolMessage):
                images += message.images if self._dialect.images else ()
            elif images:
                yield UserMessage(_TOOL_IMAGES, images)
                images = ()
            yield message
        if images:
            yield UserMessage(_TOOL_IMAGES, images)

    def _message(self, message: Message) -> Json:
        if isinstance(message, AssistantMessage):
            return self._reply(message)
        text = (message.content if isinstance(message, UserMessage) else message.text) or "(empty)"
        if message.images and not self._dialect.images:
            text = f"{text}\n{IMAGE_LEFT_OUT}"
        if isinstance(message, ToolMessage):
            return {"role": "tool", "tool_call_id": wire_id(message.call_id, self._dialect), "content": text}
        if not (message.images and self._dialect.images):
            return {"role": "user", "content": text}
        images = [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in message.images]
        return {"role": "user", "content": [{"type": "text", "text": text}, *images]}

    def _reply(self, message: AssistantMessage) -> Json:
        dialect = self._dialect
        own = message.replay.get("origin") == dialect.origin and dialect.reasoning != "never"
        reply: Json = {"role": "assistant", "content": message.text if message.text.strip() else dialect.no_text}
        if dialect.reasoning == "always":
            reply["reasoning_content"] = (own and message.reasoning) or " "
        elif own and message.replay.get("reasoning_details"):
            reply["reasoning_details"] = message.replay["reasoning_details"]
        elif own and message.reasoning and message.replay.get("reasoning_key"):
            reply[message.replay["reasoning_key"]] = message.reasoning
        calls: list[Json] = [
            {
                "id": wire_id(call.id, dialect),
                "type": "function",
                "function": {"name": call.name, "arguments": call.arguments},
                **(call.replay if own else {}),
            }
            for call in message.calls
        ]
        if calls and dialect.signatures:
            calls[0].setdefault("extra_content", _FOREIGN_SIGNATURE)
        return reply | {"tool_calls": calls} if calls else reply


def _alternating(messages: Iterator[Message]) -> Iterator[Message]:
    """A bridge depends only on the two messages beside it, so a longer history keeps the bridges that it had."""
    answered = True  # the model spoke last, or nobody has yet
    for message in messages:
        if isinstance(message, UserMessage) and not answered:
            yield _ASSISTANT_BRIDGE
        elif isinstance(message, AssistantMessage) and answered:
            yield _USER_BRIDGE
        yield message
        answered = isinstance(message, AssistantMessage)
    if answered:
        yield _USER_BRIDGE


def _request_ends(messages: Sequence[Message]) -> set[int]:
    """Where this request ends, to write the cache, and where the one before it ended, to read it."""
    last = len(messages) - 1
    reply = next((n for n in range(last, 0, -1) if isinstance(messages[n], AssistantMessage)), 0)
    return {n for n in (reply - 1, last) if n >= 0 and not isinstance(messages[n], AssistantMessage)}


def _marked(message: Json) -> Json:
    content = message["content"]
    *blocks, last = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return message | {"content": [*blocks, last | {"cache_control": _MARK}]}
