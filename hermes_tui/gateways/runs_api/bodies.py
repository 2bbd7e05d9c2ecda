"""Reads what a client sends. A refusal names the field."""

import asyncio
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from agent.common.text import well_formed
from agent.errors import UserError
from agent.events import Choice
from agent.messages import AssistantMessage, Image, Json, UserMessage
from agent.tools.images import decode_image
from hermes_tui.gateways.runs_api.guards import ApiError, bad_field

MAX_NAME_CHARACTERS = 256
MAX_MESSAGES = 10_000
_CHOICES: dict[str, Choice] = {"once": "once", "session": "session", "always": "always", "deny": "deny"}
_CHOICES |= {"approve": "once", "approved": "once", "allow": "once"}

Said = UserMessage | AssistantMessage


@dataclass(frozen=True)
class Order:
    """What `POST /v1/runs` asks for."""

    message: UserMessage
    history: tuple[Said, ...]
    instructions: str
    session_id: str
    previous_run_id: str
    model: str
    memory_key: str
    idempotency_key: str
    fingerprint: str  # tells a retry from another request under the same key


async def read_object(request: web.Request) -> Json:
    try:
        body = await asyncio.to_thread(json.loads, await request.read())
    except (ValueError, web.RequestPayloadError) as error:
        raise ApiError(400, f"Invalid JSON: {error}") from None
    except RecursionError:
        raise ApiError(400, "Invalid JSON: it is nested too deeply.") from None
    if not isinstance(body, dict):
        raise ApiError(400, "The body must be a JSON object.")
    return body


def text_field(body: Mapping[str, Any], name: str, code: str | None = None) -> str:
    """Empty when it is absent or null."""
    if not isinstance(value := body.get(name), str | None):
        raise bad_field(name, "must be a string", code)
    return well_formed(value or "")


def name_field(body: Mapping[str, Any], name: str) -> str:
    if len(value := text_field(body, name).strip()) > MAX_NAME_CHARACTERS or not value.isprintable():
        raise bad_field(name, f"must be at most {MAX_NAME_CHARACTERS} printable characters")
    return value


def read_choice(body: Json) -> Choice:
    if not (choice := _CHOICES.get(text_field(body, "choice", "invalid_approval_choice").strip().lower())):
        raise bad_field("choice", "must be one of: once, session, always, deny", "invalid_approval_choice")
    for name in ("all", "resolve_all"):
        if str(body.get(name)).lower() not in ("none", "true", "false", "1", "0"):
            raise bad_field(name, "must be true or false")
    return choice


def read_steering(body: Json) -> str:
    texts = [text_field(body, name, "invalid_steer_input") for name in ("input", "message", "text")]
    if not (text := next((text for text in texts if text.strip()), "")):
        raise bad_field("input", "must hold the text to steer with", "invalid_steer_input")
    return text


def read_order(body: Json, headers: Mapping[str, str]) -> Order:
    """Slow for a large body, so call it in a thread."""
    if not isinstance(given := body.get("input"), str | list):
        raise bad_field("input", "is missing" if given is None else "must be a string or an array of messages")
    inputs = [("user", UserMessage(well_formed(given)))] if isinstance(given, str) else _messages(body, "input")
    if not inputs or inputs[-1][0] != "user" or not _says_something(inputs[-1][1]):
        raise bad_field("input", "must end in a user message that is not empty")
    earlier = _messages(body, "conversation_history") or inputs[:-1]
    system = [message.text for role, message in earlier if role in ("system", "developer")]
    memory_key, idempotency_key = (name_field(headers, name) for name in ("X-Hermes-Session-Key", "Idempotency-Key"))
    digest = hashlib.sha256(json.dumps([body, memory_key], sort_keys=True).encode() if idempotency_key else b"")
    return Order(
        message=inputs[-1][1],
        history=tuple(
            AssistantMessage(message.text) if role == "assistant" else message
            for role, message in earlier
            if role not in ("system", "developer") and _says_something(message)
        ),
        instructions="\n\n".join(filter(None, [text_field(body, "instructions"), *system])),
        session_id=name_field(body, "session_id"),
        previous_run_id=name_field(body, "previous_response_id"),
        model=name_field(body, "model"),
        memory_key=memory_key,
        idempotency_key=idempotency_key,
        fingerprint=digest.hexdigest(),
    )


def _says_something(message: UserMessage) -> bool:
    return bool(message.text.strip() or message.images)


def _messages(body: Json, name: str) -> list[tuple[str, UserMessage]]:
    if (items := body.get(name)) is None:
        return []
    if not isinstance(items, list) or len(items) > MAX_MESSAGES:
        raise bad_field(name, f"must be an array of at most {MAX_MESSAGES:,} message objects")
    return [_message(item, f"{name}[{n}]", needs_role=name != "input") for n, item in enumerate(items)]


def _message(item: object, name: str, *, needs_role: bool) -> tuple[str, UserMessage]:
    if not isinstance(item, dict) or "content" not in item or (needs_role and "role" not in item):
        raise bad_field(name, "must have 'role' and 'content' fields")
    if (role := str(item.get("role", "user")).lower()) not in ("user", "assistant", "tool", "system", "developer"):
        raise bad_field(f"{name}.role", "must be user, assistant, tool, system or developer")
    if isinstance(content := item["content"], str | None):
        parts: list[str | Image] = [content or ""]
    elif isinstance(content, list):
        parts = [_part(part, f"{name}.content[{n}]") for n, part in enumerate(content)]
    else:
        raise bad_field(f"{name}.content", "must be a string or an array of parts")
    text = well_formed("\n".join(part for part in parts if isinstance(part, str)))
    if role == "tool":  # without its call, which this form of history lacks, no endpoint takes it as a result
        return role, UserMessage(f"[A tool's result]\n{text}", origin="notice")
    return role, UserMessage(text, tuple(part for part in parts if isinstance(part, Image) and role == "user"))


def _part(part: object, name: str) -> str | Image:
    match part:
        case {"type": "text" | "input_text" | "output_text", "text": str(text)}:
            return text
        case {"type": "image_url" | "input_image", "image_url": str(url) | {"url": str(url)}} if url[:5] == "data:":
            try:
                return decode_image(url.partition(",")[2])
            except UserError as error:
                raise ApiError(400, f"'{name}': {error}", param=name) from None
    raise bad_field(name, "must be a text part, or an image part with a data: URL")
