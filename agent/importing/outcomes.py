"""Works out how a tool call ended from its stored result, since Hermes Agent keeps no record of that."""

import json
import re

from agent.common.safe_json import string
from agent.messages import Json, Outcome, ToolCall, ToolMessage

_WRAPPER = re.compile(r"\s*<(?:untrusted_tool_result\b.*?\n\n|persisted-output>.*?\n(?=\{))", re.DOTALL)
_PREVIEWED_FAILURE = re.compile(r'\{\s*"(?:error":\s*"[^"]|success":\s*false|status":\s*"(?:error|timeout))')
_CUT_SHORT = ("[Tool execution cancelled", "[Tool execution skipped", "Tool execution cancelled", "[Result unavailable")
_FAILED = re.compile(r"Error executing tool|Error during|Error: |Skipped: |Tool '[^']*' does not exist")
_STATUSES: dict[str, Outcome] = {
    **dict.fromkeys(("blocked", "denied", "pending_approval", "approval_required"), "denied"),
    **dict.fromkeys(("interrupted", "cancelled"), "interrupted"),
    **dict.fromkeys(("error", "failed", "timeout", "not_found"), "failed"),
}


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
