"""A template, and its JSON form."""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Any, Literal, get_args

from agent.errors import UsageError
from agent.messages import Json

TaskType = Literal["code", "file", "research", "terminal", "browser", "general"]
TYPES: tuple[TaskType, ...] = get_args(TaskType)
MAX_EXAMPLES = 200
MAX_DEPTH = 32
_LAST_DATE = 32_503_680_000  # the year 3000


@dataclass(frozen=True)
class Example:
    tool_name: str
    arguments: Any  # a JSON object, unless another program wrote the file
    result: str
    turn_index: int = 0  # the position in its session of the reply that made the call
    purpose: str = ""  # such as "test". With one, the model gets only the gist of the result
    turned_green: bool = False  # it failed, and passed after a change
    replaced: str = ""  # a command that was tried for the same end, and failed
    asked: str = ""  # the request that it served, unless the call before it served the same

    def to_json(self) -> Json:
        optional = ("purpose", "turned_green", "replaced", "asked")
        return {key: value for key, value in asdict(self).items() if value or key not in optional}


@dataclass(frozen=True)
class Template:
    name: str
    task_type: TaskType
    examples: tuple[Example, ...]
    description: str = ""
    source_session: str = ""
    created_at: float = 0.0
    project: str = ""  # empty when the file does not say
    opening_request: str = ""
    extra: Mapping[str, Any] = field(default_factory=dict)  # fields that we do not know, kept when we save

    def summary(self) -> Json:
        """The JSON form without the examples."""
        return {
            "name": self.name,
            "task_type": self.task_type,
            "description": self.description,
            "source_session": self.source_session,
            "created_at": self.created_at,
            "project": self.project,
            "opening_request": self.opening_request,
            "example_count": len(self.examples),
        }

    def to_json(self) -> Json:
        return {**self.summary(), **self.extra, "examples": [example.to_json() for example in self.examples]}


def task_type(word: str) -> TaskType:
    for known in TYPES:
        if known == word.strip().lower():
            return known
    raise UsageError(f"There is no template type {word!r}. Use one of {', '.join(TYPES)}.")


def from_json(data: Any, stem: str, modified: float) -> Template:
    """Raises `ValueError` with the fault. The file's name and date stand in for fields that it lacks."""
    if not isinstance(data, dict):
        raise ValueError("expected a JSON object with `name`, `task_type` and `examples`")
    if too_deep(data):
        raise ValueError(f"nested over {MAX_DEPTH} deep")
    fields = {key.lower(): value for key, value in data.items()}
    prefix, _, rest = stem.partition("_")
    typed_stem = prefix.lower() in TYPES and rest
    kind = _text(fields, "task_type").lower() or (prefix.lower() if typed_stem else "general")
    if kind not in TYPES:
        raise ValueError(f"`task_type` is {kind!r}, not one of {', '.join(TYPES)}")
    examples = fields.get("examples")
    if not isinstance(examples, list) or not 0 < len(examples) <= MAX_EXAMPLES:
        raise ValueError(f"`examples` must be a list of 1 to {MAX_EXAMPLES} calls")
    ours = {*Template("", "general", ()).to_json()}
    return Template(
        name=_text(fields, "name") or (rest if typed_stem else stem),
        task_type=task_type(kind),
        examples=tuple(_example(example, number) for number, example in enumerate(examples, 1)),
        description=_text(fields, "description"),
        source_session=_text(fields, "source_session"),
        created_at=_timestamp(_text(fields, "created_at") or str(modified)),
        project=_text(fields, "project"),
        opening_request=_text(fields, "opening_request"),
        extra={key: value for key, value in data.items() if key.lower() not in ours},
    )


def too_deep(value: Any, depth: int = 0) -> bool:
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return depth > MAX_DEPTH or any(too_deep(child, depth + 1) for child in children)


def _example(data: Any, number: int) -> Example:
    fields = {key.lower(): value for key, value in data.items()} if isinstance(data, dict) else {}
    if not (tool := _text(fields, "tool_name")):
        raise ValueError(f"example {number} has no `tool_name`")
    result, turn = fields.get("result", ""), fields.get("turn_index")
    return Example(
        tool,
        fields.get("arguments") or {},
        result if isinstance(result, str) else json.dumps(result, ensure_ascii=False),
        int(place[1]) if (place := re.fullmatch(r"(\d{1,9})(\.0*)?", str(turn))) else 0,
        _text(fields, "purpose"),
        _text(fields, "turned_green").lower() == "true",
        _text(fields, "replaced"),
        _text(fields, "asked"),
    )


def _text(fields: Json, key: str) -> str:
    if isinstance(value := fields.get(key), dict | list):
        raise ValueError(f"`{key}` must be a single value")
    return "" if value is None else str(value).strip()


def _timestamp(text: str) -> float:
    try:
        seconds = float(text) if text.replace(".", "", 1).isdigit() else datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        seconds = -1
    if not 0 <= seconds < _LAST_DATE:
        raise ValueError(f"`created_at` is {text!r}, neither Unix seconds nor a date such as 2026-03-31T09:30:00")
    return seconds
