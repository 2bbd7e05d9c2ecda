"""A row of Hermes Agent's `messages`, decoded. Any column may be missing or hold another type than it should."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from agent.common import safe_json
from agent.common.safe_json import string
from agent.llm.calls import Calls
from agent.messages import Image, Json, Outcome, ToolCall, ToolMessage

_ENCODED = "\0json:"
_DATA_URL = re.compile(r"data:(image/[\w.+-]+);base64,([A-Za-z0-9+/=]+)")
_LAST_DATE = 32_503_680_000  # the year 3000
_WRAPPER = re.compile(r"\s*<(?:untrusted_tool_result\b.*?\n\n|persisted-output>.*?\n(?=\{))", re.DOTALL)
_PREVIEWED_FAILURE = re.compile(r'\{\s*"(?:error":\s*"[^"]|success":\s*false|status":\s*"(?:error|timeout))')
_CUT_SHORT = ("[Tool execution cancelled", "[Tool execution skipped", "Tool execution cancelled", "[Result unavailable")
_FAILED = re.compile(r"Error executing tool|Error during|Error: |Skipped: |Tool '[^']*' does not exist")
_STATUSES: dict[str, Outcome] = {
    **dict.fromkeys(("blocked", "denied", "pending_approval", "approval_required"), "denied"),
    **dict.fromkeys(("interrupted", "cancelled"), "interrupted"),
    **dict.fromkeys(("error", "failed", "timeout", "not_found"), "failed"),
}


@dataclass(frozen=True, eq=False)
class Row:
    role: str  # also `summary`, once compactions have been untangled
    text: str
    time: float
    images: tuple[Image, ...] = ()
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""
    disposition: str = ""
    hidden: bool = False
    first_kept: "Row | None" = None  # for a summary: where the messages that it does not cover begin

    @property
    def identity(self) -> object:
        """What a compaction's copy of the row has in common with it. Results and arguments may have been cut."""
        if self.role == "tool":
            return self.role, self.call_id
        return self.role, tuple((call.id, call.name) for call in self.calls) or self.text.strip()


def read_row(columns: Mapping[str, Any]) -> Row:
    text, images = _content(text_in(columns, "content"))
    return Row(
        text_in(columns, "role"),
        text,
        time_in(columns, "timestamp"),
        images,
        (text_in(columns, "reasoning") or text_in(columns, "reasoning_content")).strip(),
        tuple(map(_call, safe_json.mappings(safe_json.parsed(text_in(columns, "tool_calls"))))),
        text_in(columns, "tool_call_id"),
        text_in(columns, "effect_disposition"),
        text_in(columns, "display_kind") == "hidden",
    )


def text_in(columns: Mapping[str, Any], name: str) -> str:
    value = columns.get(name)
    return value.decode(errors="replace") if isinstance(value, bytes) else "" if value is None else str(value)


def time_in(columns: Mapping[str, Any], name: str) -> float:
    value = columns.get(name)
    return float(value) if isinstance(value, int | float) and 0 < value < _LAST_DATE else 0.0


def _content(text: str) -> tuple[str, tuple[Image, ...]]:
    if not text.startswith(_ENCODED):
        return text, ()
    if not isinstance(parts := safe_json.parsed(text := text.removeprefix(_ENCODED)), list):
        return text, ()
    texts, images = [], []
    for part in parts:
        if image := _DATA_URL.fullmatch(safe_json.string(safe_json.at(part, "image_url", "url"))):
            images.append(Image(image[1], image[2]))
        elif safe_json.at(part, "image_url"):
            texts.append("[image]")
        else:
            texts.append(safe_json.string(part) or safe_json.string(safe_json.at(part, "text")))
    return "\n".join(filter(None, texts)), tuple(images)


def _call(item: Json) -> ToolCall:
    """By the rules for a call that arrives from a model, so that its name and arguments are valid to send."""
    function = item["function"] if isinstance(item.get("function"), dict) else item
    arguments = function.get("arguments") or "{}"
    calls = Calls()
    calls.add(
        0,
        "",
        safe_json.string(function.get("name")),
        arguments if isinstance(arguments, str) else json.dumps(arguments),
    )
    return replace(calls.finish(whole=True)[0], id=safe_json.string(item.get("id") or item.get("call_id")))


def result_of(call: ToolCall, text: str, disposition: str = "") -> ToolMessage:
    body = text[wrapper.end() :] if (wrapper := _WRAPPER.match(text)) else text
    fields = _first_object(body := body.lstrip())
    outcome = _from_text(body) if fields is None else _from_fields(fields)
    if outcome == "ok" and disposition in ("none", "unknown"):  # it did not run, or nobody saw it end
        outcome = "interrupted"
    fields = fields or {}
    display = next((value for key in ("error", "output", "message") if (value := string(fields.get(key)))), "")
    changed = fields.get("files_modified") if outcome == "ok" else None
    paths = tuple(path for path in changed if isinstance(path, str)) if isinstance(changed, list) else ()
    return ToolMessage(call.id, call.name, text, outcome, display, string(fields.get("diff")), paths)


def _first_object(text: str) -> Json | None:
    """Hints and warnings may follow the JSON."""
    try:
        value = json.JSONDecoder(strict=False).raw_decode(text)[0]
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _from_text(text: str) -> Outcome:
    if text.startswith(_CUT_SHORT):
        return "interrupted"
    if text.startswith("BLOCKED"):
        return "denied"
    return "failed" if _FAILED.match(text) or _PREVIEWED_FAILURE.match(text) else "ok"


def _from_fields(fields: Json, *, nested: bool = False) -> Outcome:
    if (worded := _from_text(string(fields.get("error")))) in ("interrupted", "denied"):
        return worded
    if status := _STATUSES.get(string(fields.get("status"))):
        return status
    if fields.get("exit_code") == 130 and "[Command interrupted" in string(fields.get("output")):
        return "interrupted"
    if fields.get("error") or fields.get("success") is False or fields.get("exit_code") not in (0, None):
        return "failed"
    # Fetching pages and delegating tasks fail one item at a time.
    items = fields.get("results")
    if nested or not isinstance(items, list) or not items:
        return "ok"
    worked = any(not isinstance(item, dict) or _from_fields(item, nested=True) == "ok" for item in items)
    return "ok" if worked else "failed"
