"""Anthropic's Messages API: writing a request, and reading its events or one whole message."""

from collections.abc import Sequence
from itertools import groupby

from agent.common import safe_json
from agent.configuration.endpoints import Endpoint
from agent.llm.base import Request
from agent.llm.dialect import Dialect
from agent.llm.failure import Failure, Refusal
from agent.llm.partial_reply import PartialReply
from agent.llm.wire import WireFormat
from agent.llm.wire.encoding import (
    CACHE_MARK,
    IMAGE_LEFT_OUT,
    MessageCache,
    body_of,
    encoded,
    request_ends,
    sendable,
    wire_id,
)
from agent.messages import AssistantMessage, Json, Message, ToolMessage, UserMessage

VERSION = "2023-06-01"  # Anthropic keeps old versions working, and compatible servers know this one
DEFAULT_CAP = 32_000  # the API requires a cap, and thinking counts against it
SMALLEST_BUDGET = 1024
_BUDGETS = {"minimal": 1024, "low": 2048, "medium": 8192, "high": 16_384, "xhigh": 24_000, "max": 32_000}
_CONTINUE = UserMessage("Continue.")
_THOUGHTS = ("thinking", "redacted_thinking")


class MessagesWriter:
    path = "/v1/messages"

    def __init__(self, endpoint: Endpoint, dialect: Dialect) -> None:
        self._endpoint = endpoint
        self._dialect = dialect
        self._mark = {} if "cache_control" in dialect.refused else {"cache_control": CACHE_MARK}
        self._cached = MessageCache(self._blocks)

    def body(self, request: Request, cap: int) -> bytes:
        prefix, messages = request.prefix, list(sendable(request.messages))
        if not prefix.tools:  # some hosts refuse calls in a request that offers no tools
            messages = list(map(_without_calls, messages))
        if not messages or isinstance(messages[-1], AssistantMessage):
            messages.append(_CONTINUE)
        if isinstance(messages[0], AssistantMessage):
            messages.insert(0, _CONTINUE)
        fields: Json = {"model": self._endpoint.model, "stream": True, **self._thinking_and_cap(messages, cap)}
        fields["tools"] = list(map(_tool, prefix.tools)) or None
        if prefix.system.strip():
            fields["system"] = [{"type": "text", "text": prefix.system, **self._mark}]  # the mark covers the tools too
        fields |= dict.fromkeys(self._dialect.refused) | dict(self._endpoint.extra_body)
        return body_of(fields, "messages", self._turns(messages))

    def _thinking_and_cap(self, messages: Sequence[Message], cap: int) -> Json:
        dialect, effort = self._dialect, self._dialect.effort
        usual = DEFAULT_CAP * 2 if effort in ("xhigh", "max") else DEFAULT_CAP
        limit = min(filter(None, (self._endpoint.max_tokens or usual, dialect.output_limit, dialect.affordable)))
        fields: Json = {"max_tokens": cap or limit}
        if effort == "none":
            fields["thinking"] = {"type": "disabled"}
        elif dialect.thinking == "budget":
            # The budget does not depend on this request's cap, since another budget would lose the cache.
            budget = min(_BUDGETS.get(effort, 0), limit * 3 // 4)
            if budget >= SMALLEST_BUDGET and self._may_think(messages):
                fields["thinking"] = {"type": "enabled", "budget_tokens": budget}
                fields["max_tokens"] = min(limit, budget + fields["max_tokens"])
        elif effort or dialect.thinking == "always":
            fields["thinking"] = {"type": "adaptive"} | ({"display": "summarized"} if dialect.summaries else {})
            fields["output_config"] = {"effort": "low" if effort == "minimal" else effort} if effort else None
        return fields

    def _may_think(self, messages: Sequence[Message]) -> bool:
        """With a budget, thinking cannot be switched on in the middle of a turn that began without it."""
        opening = None
        for message in reversed(messages):
            if isinstance(message, UserMessage):
                break
            opening = message
        return opening is None or self._blocks(opening)[0]["type"] in _THOUGHTS

    def _turns(self, messages: Sequence[Message]) -> list[bytes]:
        blocks = list(map(self._cached, messages))
        for position in request_ends(messages):
            *others, last = self._blocks(messages[position])
            blocks[position] = b",".join(map(encoded, [*others, last | self._mark]))

        def turn_of(position: int) -> object:
            # The API joins a user's words to the results before them. llama-server would put them first.
            message = messages[position]
            return isinstance(message, AssistantMessage) if self._dialect.alternate else type(message)

        turns = []
        for _, run in groupby(range(len(messages)), turn_of):
            positions = list(run)
            role = b"assistant" if isinstance(messages[positions[0]], AssistantMessage) else b"user"
            turns.append(b'{"role":"%s","content":[%s]}' % (role, b",".join(blocks[n] for n in positions)))
        return turns

    def _blocks(self, message: Message) -> list[Json]:
        if isinstance(message, AssistantMessage):
            return self._reply(message)
        text = message.content if isinstance(message, UserMessage) else message.text
        if message.images and not self._dialect.images:
            text = f"{text}\n{IMAGE_LEFT_OUT}"
        content: list[Json] = [
            {"type": "image", "source": {"type": "base64", "media_type": image.media_type, "data": image.base64}}
            for image in message.images
            if self._dialect.images
        ]
        content.append({"type": "text", "text": text if text.strip() else "(empty)"})
        if isinstance(message, UserMessage):
            return content
        result: Json = {"type": "tool_result", "tool_use_id": wire_id(message.call_id, self._dialect)}
        result["content"] = content if len(content) > 1 else content[0]["text"]
        return [result | {"is_error": True} if message.outcome in ("failed", "denied") else result]

    def _reply(self, message: AssistantMessage) -> list[Json]:
        """A reply with thinking goes back block for block as it came, or its signatures would not hold."""
        dialect = self._dialect
        calls: list[Json] = [
            {"type": "tool_use", "id": wire_id(call.id, dialect), "name": call.name, "input": call.parsed()}
            for call in message.calls
        ]
        own = message.replay.get("origin") == dialect.origin and dialect.reasoning != "never"
        layout = message.replay.get("blocks") if own else None
        if not layout:
            padding = [{"type": "thinking", "thinking": " ", "signature": ""}] if dialect.reasoning == "always" else []
            layout = [*padding, {"type": "text", "text": message.text}]
        blocks = []
        for block in layout:
            if block["type"] == "tool_use":
                blocks += [calls.pop(0)] if calls else []
            elif block["type"] != "text" or block["text"].strip():
                blocks.append(block)
        return blocks + calls


def _tool(tool: Json) -> Json:
    schema = tool.get("parameters") or {"type": "object", "properties": {}}
    return {"name": tool["name"], "description": tool.get("description", ""), "input_schema": schema}


def _without_calls(message: Message) -> Message:
    if isinstance(message, ToolMessage):
        return UserMessage(f"Result of {message.name}: {message.text}", message.images)
    if isinstance(message, AssistantMessage) and message.calls:
        return AssistantMessage(message.text + "".join(f"\n[called {c.name} {c.arguments}]" for c in message.calls))
    return message


class MessagesReader:
    """Reads one reply."""

    def __init__(self) -> None:
        self._blocks: dict[int | None, dict[str, list[str]]] = {}  # by index, the pieces of each field
        self._counts: dict[str, int] = {}

    def __call__(self, event: Json, draft: PartialReply) -> None:
        index = safe_json.count(event.get("index"))
        match event.get("type"):
            case "content_block_delta":
                self._read_fields(index, safe_json.mapping(event.get("delta")), draft)
            case "content_block_start":
                self._open_block(index, safe_json.mapping(event.get("content_block")), draft)
            case "message_start":
                self._read_usage(safe_json.at(event, "message", "usage"), draft)
            case "message_delta":
                self._read_usage(event.get("usage"), draft)
                self._read_end(safe_json.mapping(event.get("delta")), draft)
            case "message":
                for index, block in enumerate(safe_json.mappings(event.get("content"))):
                    self._open_block(index, block, draft)
                self._read_usage(event.get("usage"), draft)
                self._read_end(event, draft)
            case kind if kind == "error" or event.get("error"):
                raise Failure.from_body(event)

    def _open_block(self, index: int | None, block: Json, draft: PartialReply) -> None:
        self._blocks[index] = {"type": [safe_json.string(block.get("type"))]}
        if block.get("type") == "tool_use":
            draft.add_call(index, block.get("id"), block.get("name"), block.get("input") or "", {})
        self._read_fields(index, block, draft)

    def _read_fields(self, index: int | None, fields: Json, draft: PartialReply) -> None:
        block = self._blocks.get(index, {})
        for key in ("text", "thinking", "signature", "data"):
            if key in fields:
                block.setdefault(key, []).append(safe_json.string(fields[key]))
        draft.add_text(safe_json.string(fields.get("text")))
        draft.add_reasoning(safe_json.string(fields.get("thinking")))
        if "partial_json" in fields and block.get("type") == ["tool_use"]:  # and not a tool that the server runs
            draft.add_call(index, "", "", fields["partial_json"], {})

    def _read_usage(self, usage: object, draft: PartialReply) -> None:
        """Later counts replace earlier ones. `input_tokens` leaves out what the cache read or wrote."""
        counts = self._counts
        counts |= {key: value for key, value in safe_json.mapping(usage).items() if safe_json.count(value)}
        keys = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
        fresh, read, written, output = (safe_json.count(counts.get(key)) or 0 for key in keys)
        details = {"cached_tokens": read, "cache_write_tokens": written}
        draft.usage = {"prompt_tokens": fresh + read + written, "output_tokens": output}
        draft.usage["prompt_tokens_details"] = details

    def _read_end(self, end: Json, draft: PartialReply) -> None:
        draft.finish_reason = safe_json.string(end.get("stop_reason"))
        if draft.finish_reason == "refusal":
            raise Refusal(safe_json.string(safe_json.at(end, "stop_details", "explanation")))
        blocks = [{key: "".join(pieces) for key, pieces in block.items()} for block in self._blocks.values()]
        kept = [block for block in blocks if block["type"] in (*_THOUGHTS, "tool_use") or block.get("text")]
        if draft.finish_reason not in ("end_turn", "tool_use"):  # thinking that was cut off has no signature
            kept = [block for block in kept if block["type"] != "thinking" or block.get("signature")]
        if any(block["type"] in _THOUGHTS for block in kept):
            draft.replay["blocks"] = kept


def _headers(key: str) -> dict[str, str]:
    """Anthropic takes the key under either name; compatible servers often know only one."""
    return {"anthropic-version": VERSION} | ({"x-api-key": key, "authorization": f"Bearer {key}"} if key else {})


FORMAT = WireFormat(MessagesWriter.path, MessagesWriter, MessagesReader, _headers, models="/v1/models?limit=1000")
