"""A tool's stored JSON result as text for a model, which then has no escapes to undo when it quotes a file."""

import json
import re
from collections.abc import Iterator
from typing import Any

_ALWAYS_PLAIN = {"terminal", "process", "execute_code", "read_file", "search_files"}
_BODIES = ("content", "output", "diff", "result")  # the field that is the result itself, and needs no label
_OF_NO_USE = {"tool_calls_made", "duration_seconds", "file_size", "success", "task_index", "files_modified"}
_REMOVED_RUN = re.compile(r"(?m)(?:^-(?!-- ).*\n){4,}")
_decode_start = json.JSONDecoder().raw_decode


def plain_text(tool: str, stored: str) -> str:
    """The body as it stands, then each other field in brackets. A result with nothing escaped in it may stay JSON."""
    has_output = tool in _ALWAYS_PLAIN and not stored.startswith('{"error"')
    if not stored.startswith("{") or not (has_output or "\\" in stored):
        return stored
    try:
        fields, end = _decode_start(stored)
        body = next((name for name in _BODIES if isinstance(fields.get(name), str)), None)
        if tool == "patch" and body == "diff":
            fields["diff"] = _without_removed_lines(fields["diff"])
        lines = [fields.pop(body) or f"(no {body})"] if body else []
        if "hint" in fields:
            fields.pop("truncated", None)  # the hint says so, and what to do about it
        for name, value in fields.items():
            if _tells_something(name, value) or (name == "success" and value is False):
                lines.append(_field(name, value, bracketed=bool(body)))
    except (ValueError, RecursionError):
        return stored  # an extension has put something else in its place
    return "\n".join(lines) + stored[end:] if lines else stored


def _without_removed_lines(diff: str) -> str:
    """The model has just quoted them. What it needs is how the file reads now."""
    return _REMOVED_RUN.sub(lambda run: f"-[{len(run[0].splitlines())} lines removed]\n", diff).rstrip("\n")


def _tells_something(name: str, value: Any) -> bool:
    return (
        name not in _OF_NO_USE and value is not None and (name, value) not in (("exit_code", 0), ("truncated", False))
    )


def _field(name: str, value: Any, *, bracketed: bool = False) -> str:
    text = "\n".join(_lines(value))
    if "\n" in text or (value and isinstance(value, dict | list)):
        return f"{name}:\n{text}"
    return f"[{name}: {text}]" if bracketed else f"{name}: {text}"


def _lines(value: Any) -> Iterator[str]:
    """Nothing is indented, since a model copies what it sees."""
    match value:
        case str():
            yield value
        case {"path": str(path), "line": int(line), "content": str(content)} if len(value) == 3:
            yield f"{path}:{line}:{content}"  # a match, as grep prints it
        case {"path": str(path), "line": int(line), "context": str(context)}:
            yield f"{path}:{line}\n{context}"
        case dict() if value:
            yield from (_field(name, item) for name, item in value.items() if item is not None)
        case list() if value:
            items = ["\n".join(_lines(item)) for item in value]
            yield ("\n---\n" if any("\n" in item for item in items) else "\n").join(items)
        case _:
            yield json.dumps(value)
