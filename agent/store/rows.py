"""A message as a row of `messages`, and back."""

import json
import re
import sqlite3
from typing import Any

from agent.common.text import well_formed
from agent.messages import AssistantMessage, Image, Json, Message, ToolCall, ToolMessage, UserMessage

INSERT_MESSAGE = """
    INSERT INTO messages (session_id, position, created_at, role, tool_name, outcome, text, details, search_text)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)"""
MESSAGE_COLUMNS = "role, tool_name, outcome, text, details"
_ROLES = {UserMessage: "user", AssistantMessage: "assistant", ToolMessage: "tool"}
_UNSPACED_SCRIPTS = "[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]"  # slow to compile, so that waits for its first use


def spaced(text: str) -> str:
    """CJK text has no spaces, so each character is indexed as a word and a query looks for the phrase."""
    return text if text.isascii() else re.sub(_UNSPACED_SCRIPTS, r" \g<0> ", text)


def to_row(session_id: str, position: int, created_at: float, message: Message) -> tuple[Any, ...]:
    """The parameters of `INSERT_MESSAGE`."""
    details = _fields(message)
    text = well_formed(details.pop("text", ""))
    calls = message.calls if isinstance(message, AssistantMessage) else ()
    arguments = (json.dumps(call.parsed(), ensure_ascii=False)[:2000] for call in calls)
    indexed = spaced(well_formed(" ".join([text, *arguments])))
    return (
        *(session_id, position, created_at, _ROLES[type(message)]),
        *(details.pop("name", None), details.pop("outcome", None), text),
        well_formed(json.dumps(details, default=_fields, ensure_ascii=False)) if details else None,
        None if indexed == text else indexed,
    )


def from_row(row: sqlite3.Row) -> Message:
    """Takes a row that begins with `MESSAGE_COLUMNS`."""
    role, tool_name, outcome, text, stored = row[:5]
    details = json.loads(stored) if stored else {}
    if "images" in details:
        details["images"] = tuple(Image(**image) for image in details["images"])
    if role == "user":
        return UserMessage(text, **details)
    if role == "assistant":
        calls = tuple(ToolCall(**{"id": "", "name": ""} | call) for call in details.pop("calls", ()))
        return AssistantMessage(text, calls=calls, **details)
    paths = tuple(details.pop("paths", ()))
    return ToolMessage(details.pop("call_id", ""), tool_name or "", text, outcome, paths=paths, **details)


def _fields(value: object) -> Json:
    fields = {name: item for name, item in vars(value).items() if item and not name.startswith("_")}
    if fields.get("origin") == "user":
        del fields["origin"]
    return fields
