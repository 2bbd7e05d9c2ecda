"""A stand-in for Anthropic's Messages API that refuses what the API refuses, signs thinking, and keeps a prefix cache.

It is scripted like `ScriptedModel`, whose other routes it keeps. A token is four bytes of JSON.

Its behaviour is that of these pages under https://platform.claude.com/docs/en/, as of December 2026:
`build-with-claude/streaming` (events), `build-with-claude/thinking` and `build-with-claude/preserved-thinking` (modes,
signatures), `build-with-claude/prompt-caching` (markers, look-back, minimums), `build-with-claude/vision` (sizes),
`api/versioning` and `api/errors`. The refusal of a choice at a schema's root is from makenotion/notion-mcp-server#340.
"""

import base64
import hashlib
import io
import json
import re
from dataclasses import dataclass

import PIL.Image

from tests.support.model import Answer, ScriptedModel, fail, respond, say

LOOK_BACK = 20
EFFORTS = ("low", "medium", "high", "xhigh", "max")
THOUGHTS = ("thinking", "redacted_thinking")
KEYS = {"model", "messages", "max_tokens", "stream", "system", "tools", "tool_choice", "thinking", "output_config"}
KEYS |= {"cache_control", "metadata", "stop_sequences", "temperature", "top_p", "top_k"}
BLOCK_KEYS = {
    "text": {"text"},
    "image": {"source"},
    "tool_use": {"id", "name", "input"},
    "tool_result": {"tool_use_id", "content", "is_error"},
    "thinking": {"thinking", "signature"},
    "redacted_thinking": {"data"},
}


@dataclass(frozen=True)
class Claude:
    thinking: tuple  # the types that it takes
    efforts: tuple
    cache_minimum: int
    max_tokens: int


MODELS = {
    "claude-opus-5-6": Claude(("adaptive",), EFFORTS, 512, 128_000),
    "claude-sonnet-4-6": Claude(("adaptive", "enabled", "disabled"), ("low", "medium", "high", "max"), 1024, 64_000),
    "claude-haiku-4-5": Claude(("enabled", "disabled"), (), 4096, 64_000),
}


class Invalid(Exception):
    """Becomes a 400."""


def require(condition, message):
    if not condition:
        raise Invalid(message)


def error(kind, message, **more):
    return {"type": "error", "error": {"type": kind, "message": message, **more}, "request_id": "req_1"}


def event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind} | fields)}\n\n".encode()


def blocks_in(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def digest(*values):
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()


@dataclass
class Piece:
    """One tool or block of a prompt."""

    place: str
    role: str
    block: dict
    marked: bool
    start: str  # a digest of all that comes before it
    end: str  # and of that with itself
    tokens: int  # of the prompt up to its end


def pieces_of(body):
    """The prompt in the order in which it is cached and signed. Neither covers the markers."""
    found = [(f"tools.{n}", "tools", tool) for n, tool in enumerate(body.get("tools", []))]
    found += [(f"system.{n}", "system", block) for n, block in enumerate(blocks_in(body.get("system", [])))]
    for n, message in enumerate(body["messages"]):
        require(message["role"] in ("user", "assistant"), f"messages: Unexpected role {message['role']!r}")
        require(message["content"], f"messages.{n}: all messages must have non-empty content")
        blocks = enumerate(blocks_in(message["content"]))
        found += [(f"messages.{n}.content.{m}", message["role"], block) for m, block in blocks]
    pieces, start, tokens = [], body["model"], 0
    for place, role, block in found:
        bare = {key: value for key, value in block.items() if key != "cache_control"}
        end, tokens = digest(start, role, bare), tokens + len(json.dumps(bare)) // 4
        pieces.append(Piece(place, role, bare, "cache_control" in block, start, end, tokens))
        start = end
    pieces[-1].marked |= "cache_control" in body
    return pieces


def check_options(body):
    model, thinking = MODELS[body["model"]], body.get("thinking", {})
    for key in body:
        require(key in KEYS, f"{key}: Extra inputs are not permitted")
    require("max_tokens" in body, "max_tokens: Field required")
    too_many = f"{body['max_tokens']} > {model.max_tokens}, which is the maximum allowed number of output tokens"
    require(body["max_tokens"] <= model.max_tokens, f"max_tokens: {too_many}")
    kind = thinking.get("type")
    require(not kind or kind in model.thinking, f'"thinking.type.{kind}" is not supported for this model.')
    if kind == "enabled":
        require(thinking["budget_tokens"] >= 1024, "thinking.enabled.budget_tokens: Input should be at least 1024")
        greater = "`max_tokens` must be greater than `thinking.budget_tokens`."
        require(thinking["budget_tokens"] < body["max_tokens"], greater)
    if effort := body.get("output_config", {}).get("effort"):
        require(model.efforts, "This model does not support the effort parameter.")
        known = f"Supported levels: {', '.join(model.efforts)}."
        require(effort in model.efforts, f"This model does not support effort level '{effort}'. {known}")


def check_tool(place, tool):
    require(re.fullmatch(r"[\w-]{1,128}", tool["name"], re.ASCII), f"{place}.custom.name: String should match pattern")
    schema = tool.get("input_schema", {})
    require(schema.get("type") == "object", f"{place}.custom.input_schema.type: Input should be 'object'")
    choice = "input_schema does not support oneOf, allOf, or anyOf at the top level"
    require(schema.keys().isdisjoint(("oneOf", "allOf", "anyOf")), f"{place}.custom.input_schema: {choice}")
    for name in schema.get("properties", {}):
        pattern = "Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'"
        require(re.fullmatch(r"[\w.-]{1,64}", name, re.ASCII), f"{place}.custom.input_schema.properties: {pattern}")


def check_block(place, block):
    require(block["type"] in BLOCK_KEYS, f"{place}: Input tag '{block['type']}' does not match any expected tag")
    require(block.keys() - {"type"} <= BLOCK_KEYS[block["type"]], f"{place}: Extra inputs are not permitted")
    match block["type"]:
        case "text":
            require(block["text"].strip(), "messages: text content blocks must contain non-whitespace text")
        case "tool_use":
            require(re.fullmatch(r"[\w-]+", block["id"], re.ASCII), f"{place}.tool_use.id: String should match pattern")
            require(isinstance(block["input"], dict), f"{place}.tool_use.input: Input should be a valid dictionary")
        case "tool_result" if isinstance(block["content"], list):
            for n, inner in enumerate(block["content"]):
                check_block(f"{place}.tool_result.content.{n}", inner)
        case "image":
            try:
                size = PIL.Image.open(io.BytesIO(base64.b64decode(block["source"]["data"]))).size
            except OSError:
                raise Invalid("Could not process image") from None
            too_large = "At least one of the image dimensions exceed max allowed size: 8000 pixels"
            require(max(size) <= 8000, f"{place}.image.source.base64.data: {too_large}")


def check_prompt(pieces):
    require(sum(piece.marked for piece in pieces) <= 4, "A maximum of 4 blocks with cache_control may be provided.")
    require(pieces[-1].role == "user", "This model does not support assistant message prefill.")
    seen, waiting = set(), set()
    for piece in pieces:
        place, block = piece.place, piece.block
        if piece.role == "tools":
            check_tool(place, block)
            continue
        check_block(place, block)
        if block["type"] in THOUGHTS:
            require(not piece.marked, f"{place}.thinking.cache_control: Extra inputs are not permitted")
            bound = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
            signature = block.get("signature") or block.get("data")
            require(signature == digest(piece.start, block.get("thinking", "")), f"{place}: {bound}")
        if block["type"] == "tool_result":
            require(block["tool_use_id"] in waiting, f"{place}: unexpected `tool_use_id` found in `tool_result` blocks")
            waiting.remove(block["tool_use_id"])
        elif piece.role == "user":
            require(not waiting, f"{place}: `tool_use` ids were found without `tool_result` blocks immediately after")
        elif block["type"] == "tool_use":
            require(block["id"] not in seen, f"{place}: `tool_use` ids must be unique")
            seen.add(block["id"])
            waiting.add(block["id"])
    require(not waiting, "`tool_use` ids were found without `tool_result` blocks immediately after")


class AnthropicStandIn(ScriptedModel):
    name = "claude-opus-5-6"

    def __init__(self):
        super().__init__()
        self.usages = []  # the input of each accepted request
        self._cache = set()

    @property
    def refusals(self):
        return [request.refused for request in self.requests if request.refused]

    def answer(self, request):
        path = request.path.partition("?")[0]
        if path not in ("/v1/messages", "/v1/models"):
            return super().answer(request)
        (self.other_requests if path == "/v1/models" else self.requests).append(request)
        if not (request.headers["x-api-key"] or request.headers["authorization"]):
            return fail(401, error("authentication_error", "x-api-key header is required"))
        try:
            require(request.headers["anthropic-version"], "anthropic-version: header is required")
            return self._models() if path == "/v1/models" else self._message(request)
        except Invalid as invalid:
            request.refused = str(invalid)
            return fail(400, error("invalid_request_error", request.refused))

    def _models(self):
        shared = {"type": "model", "created_at": "2026-01-01T00:00:00Z", "max_input_tokens": self.context_length}
        data = [shared | {"id": n, "display_name": n, "max_tokens": each.max_tokens} for n, each in MODELS.items()]
        return respond({"data": data, "has_more": False, "first_id": data[0]["id"], "last_id": data[-1]["id"]})

    def _message(self, request):
        body = request.body
        if body.get("model") not in MODELS:
            return fail(404, error("not_found_error", f"model: {body.get('model')}"))
        check_options(body)
        check_prompt(pieces := pieces_of(body))
        with self._lock:
            self.usages.append(usage := self._use_cache(body, pieces))
            reply = self._queue.popleft() if self._queue else self.script
        reply = reply(request) if callable(reply) else reply
        reply = say(reply) if isinstance(reply, str) else reply
        if not isinstance(reply, Answer):
            return reply
        parts = self._parts(reply, body, pieces[-1].end)
        blocks = [part for part in parts if isinstance(part, dict)]
        message = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"], "content": blocks}
        stop = reply.finish or ("tool_use" if any(block["type"] == "tool_use" for block in blocks) else "end_turn")
        message |= {"stop_reason": stop, "usage": usage | {"output_tokens": len(json.dumps(blocks)) // 4}}
        return _events(message, parts, reply.piece) if body.get("stream") else respond(message)

    def _use_cache(self, body, pieces):
        options = digest([body.get(key) for key in ("tool_choice", "thinking", "output_config")])

        def key(piece):
            return piece.end + (options if piece.place.startswith("messages") else "")

        read = stored = 0
        marked = [n for n, piece in enumerate(pieces) if piece.marked]
        for n in marked:
            hits = [piece.tokens for piece in pieces[max(0, n + 1 - LOOK_BACK) : n + 1] if key(piece) in self._cache]
            read = max([read, *hits])
        for n in marked:
            if pieces[n].tokens >= MODELS[body["model"]].cache_minimum:
                self._cache.add(key(pieces[n]))
                stored = pieces[n].tokens
        fresh = pieces[-1].tokens - stored
        return {"input_tokens": fresh, "cache_read_input_tokens": read, "cache_creation_input_tokens": stored - read}

    def _parts(self, answer, body, prompt):
        """The reply's blocks, and any gates between them."""
        thinking, parts = body.get("thinking", {}), []
        if answer.reasoning and thinking.get("type") in ("adaptive", "enabled"):
            text = answer.reasoning if thinking["type"] == "enabled" or thinking.get("display") == "summarized" else ""
            parts.append({"type": "thinking", "thinking": text, "signature": digest(prompt, text)})
        for part in filter(None, answer.parts):
            if isinstance(part, tuple):
                part = {"type": "tool_use", "id": f"toolu_{next(self._ids)}", "name": part[0], "input": part[1]}
            parts.append({"type": "text", "text": part} if isinstance(part, str) else part)
        return parts


def _events(message, parts, size):
    opening = {"content": [], "stop_reason": None, "usage": message["usage"] | {"output_tokens": 1}}
    yield event("message_start", message=message | opening)
    yield event("ping")
    index = 0
    for part in parts:
        if not isinstance(part, dict):
            yield part
            continue
        kind = part["type"]
        if kind == "tool_use":
            start, delta, key, text = part | {"input": {}}, "input_json", "partial_json", json.dumps(part["input"])
            text = text if part["input"] else ""
        else:
            start, delta, key, text = dict.fromkeys(part, "") | {"type": kind}, kind, kind, part[kind]
        yield event("content_block_start", index=index, content_block=start)
        for n in range(0, len(text) or 1, size):
            yield event("content_block_delta", index=index, delta={"type": f"{delta}_delta", key: text[n : n + size]})
        if kind == "thinking":
            signature = {"type": "signature_delta", "signature": part["signature"]}
            yield event("content_block_delta", index=index, delta=signature)
        yield event("content_block_stop", index=index)
        index += 1
    end = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    if end["stop_reason"] == "refusal":
        end["stop_details"] = {"type": "refusal", "explanation": "It goes against the usage policy."}
    yield event("message_delta", delta=end, usage={"output_tokens": message["usage"]["output_tokens"]})
    yield event("message_stop")
