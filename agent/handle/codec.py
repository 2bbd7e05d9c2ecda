"""Everything that passes through a `SessionHandle`, as JSON and back with nothing lost.

A dataclass is an object with its name under "type" and the fields that differ from their defaults. A tuple is a list,
and a mapping is kept whole under "json".
`events.to_json` is another thing: the short public form that `-p --json` and the runs API send.
"""

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

from agent import events, messages
from agent.checkpoints import preview
from agent.commands.base import Command, Say
from agent.errors import UserError
from agent.handle import base

VERSION = 1  # raise it when a type or a field that has been released is removed or changes its meaning
_DEFINED = [each for module in (events, messages, preview, base) for each in vars(module).values()]
_TYPES = {kind.__name__: kind for kind in (Command, Say, *_DEFINED) if isinstance(kind, type) and is_dataclass(kind)}
_DEFAULTS: dict[type, list[tuple[str, object]]] = {
    kind: [(field.name, field.default) for field in fields(kind)] for kind in _TYPES.values()
}


class CodecError(UserError):
    """The line was not written by a version of hermes-tui that this one understands."""


def encode(value: object) -> str:
    """One line of ASCII."""
    return json.dumps({"version": VERSION, "value": _flatten(value)})


def decode(line: str | bytes) -> Any:
    try:
        document = json.loads(line)
        if document["version"] == VERSION:
            return _rebuild(document["value"])
        cause = f"it is in format {document['version']}, and this version reads {VERSION}"
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = repr(error)
    raise CodecError(f"Cannot read what the session sent: {cause}. Use the same version of hermes-tui on both sides.")


def _flatten(value: object) -> object:
    if isinstance(value, str | int | float | None):
        return value
    if is_dataclass(value):
        given = ((name, getattr(value, name), default) for name, default in _DEFAULTS[type(value)])
        return {"type": type(value).__name__} | {name: _flatten(it) for name, it, default in given if it != default}
    if isinstance(value, tuple):
        return [_flatten(item) for item in value]
    return {"json": dict(value)} if isinstance(value, Mapping) else value


def _rebuild(value: Any) -> Any:
    if isinstance(value, list):
        return tuple(map(_rebuild, value))
    if not isinstance(value, dict):
        return value
    if "json" in value:
        return value["json"]
    kind = _TYPES[value.pop("type")]
    return kind(**{name: _rebuild(item) for name, item in value.items()})
