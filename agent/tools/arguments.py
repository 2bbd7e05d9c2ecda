"""Checks a call's arguments against its tool's schema, and says what to send instead."""

import json
import math
import re
from itertools import chain
from typing import Any

from agent.common.text import counted, one_line
from agent.errors import ToolError
from agent.messages import Json, ToolCall

_TYPES: dict[str, type | tuple[type, ...]] = {
    "string": str,
    "integer": int,
    "number": (int, float),
    "boolean": bool,
    "array": list,
    "object": dict,
}
_TARGETS = (
    *("command", "code", "pattern", "path", "query", "question", "goal", "urls", "url", "name"),
    *("content", "old_text", "action"),
)
_PATCHED_FILE = re.compile(r"^\*\*\* *\w+ File: *(\S.*)", re.MULTILINE | re.IGNORECASE)


def preview(call: ToolCall) -> str:
    """What the call is aimed at, in a few words."""
    return one_line(_target(call.parsed()), 200)


def _target(arguments: Json) -> str:
    if isinstance(todos := arguments.get("todos"), list):
        begun = [todo for todo in todos if isinstance(todo, dict) and todo.get("status") == "in_progress"]
        size = counted(len(todos), "update" if arguments.get("merge") else "item")
        return str((begun and begun[0].get("content")) or size)
    if isinstance(patch := arguments.get("patch"), str) and (files := _PATCHED_FILE.findall(patch)):
        return ", ".join(dict.fromkeys(name.strip() for name in files))
    if isinstance(tasks := arguments.get("tasks"), list) and tasks:
        return "; ".join(str(task.get("goal", "") if isinstance(task, dict) else task) for task in tasks)
    named = (arguments[name] for name in _TARGETS if arguments.get(name))
    target = next(chain(named, arguments.values()), "")
    return " ".join(map(str, target)) if isinstance(target, list) else str(target)


def checked(arguments: Json, schema: Json, inside: str = "") -> Json:
    """Small models quote numbers and send null for what they leave out; both are read as they were meant."""
    properties, required = schema.get("properties") or {}, schema.get("required") or []
    given = {name: value for name, value in arguments.items() if value is not None or _nullable(properties.get(name))}
    if missing := [inside + name for name in required if name not in given]:
        raise ToolError(f"Missing required argument: {', '.join(missing)}. The arguments are: {', '.join(properties)}.")
    return {name: _value(value, properties.get(name), inside + name) for name, value in given.items()}


def _nullable(schema: Any) -> bool:
    return isinstance(schema, dict) and not isinstance(schema.get("type"), str)


def _value(value: Any, schema: Any, name: str) -> Any:
    if not isinstance(schema, dict) or not isinstance(kind := schema.get("type"), str) or kind not in _TYPES:
        return value
    wrong = ToolError(f"Argument {name} must be of type {kind}, not {one_line(json.dumps(value), 60)}.")
    if isinstance(value, str) and kind != "string":
        try:
            value = json.loads(value.lower() if kind == "boolean" else value)
        except (ValueError, RecursionError):
            raise wrong from None
    if isinstance(value, float) and not math.isfinite(value):
        raise wrong
    if kind == "integer" and isinstance(value, float) and value.is_integer():
        value = int(value)
    if kind == "string" and type(value) is int:
        value = str(value)
    if not isinstance(value, _TYPES[kind]) or (isinstance(value, bool) and kind != "boolean"):
        raise wrong
    if "enum" in schema and value not in schema["enum"]:
        raise ToolError(f"Argument {name} must be one of: {', '.join(map(str, schema['enum']))}.")
    if isinstance(value, list):
        return [_value(item, schema.get("items"), f"{name}[{n}]") for n, item in enumerate(value)]
    return checked(value, schema, f"{name}.") if isinstance(value, dict) else value
