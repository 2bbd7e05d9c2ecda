"""The Chat Completions API: writing a request, and reading its chunks or one whole completion."""

from collections.abc import Iterator, Sequence

from agent.common import safe_json
from agent.configuration.endpoints import Endpoint
from agent.llm.base import Request
from agent.llm.dialect import Dialect
from agent.llm.failure import Failure, is_rejected_call
from agent.llm.partial_reply import PartialReply
from agent.llm.wire import WireFormat
from agent.llm.wire.encoding import (
    CACHE_MARK,
    IMAGE_LEFT_OUT,
    MessageCache,
    body_of,
    data_url,
    encoded,
    request_ends,
    sendable,
    wire_id,
)
from agent.messages import AssistantMessage, Image, Json, Message, ToolMessage, UserMessage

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
            fields["cache_control"] = CACHE_MARK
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
            for position in request_ends(messages):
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
    """Insert a short message wherever one role would speak twice. A longer history keeps the same insertions."""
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


def _marked(message: Json) -> Json:
    content = message["content"]
    *blocks, last = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return message | {"content": [*blocks, last | {"cache_control": CACHE_MARK}]}


def read_chat(chunk: Json, draft: PartialReply) -> None:
    if chunk.get("error") or chunk.get("object") == "error" or ("detail" in chunk and "choices" not in chunk):
        raise Failure.from_body(chunk)
    choices = safe_json.mappings(chunk.get("choices"))
    choice = choices[0] if choices else {}
    if "native_finish_reason" in choice and is_rejected_call(safe_json.string(choice["native_finish_reason"])):
        choice = choice | {"finish_reason": choice["native_finish_reason"]}  # OpenRouter keeps the upstream's here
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
    groq_usage = "x_groq" in chunk and safe_json.at(chunk, "x_groq", "usage")
    if usage := chunk.get("usage") or choice.get("usage") or groq_usage:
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


FORMAT = WireFormat(ChatWriter.path, ChatWriter, reader=lambda: read_chat)
