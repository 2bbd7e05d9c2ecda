"""Putting tool calls together from streamed fragments or from text, and judging whether each may run."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from agent.common import safe_json
from agent.llm.failure import Failure
from agent.messages import Json, ToolCall

MAX_CALLS = 500
KEPT_OF_BAD_ARGUMENTS = 2000
CUT_OFF = "The call was cut off before its arguments ended, so it was not run. Send it again, in smaller parts."
NOT_JSON = "The arguments were not a valid JSON object, so the call was not run. Send it again with valid JSON."
_MARKS = r"```+|~~~+|`[^`\n]*`|<tool_call>|<function="


@dataclass
class _Open:
    index: int | None
    id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    extra: Json = field(default_factory=dict)


class Calls:
    def __init__(self) -> None:
        self._calls: list[_Open] = []

    def add(self, index: int | None, call_id: str, name: str, arguments: str, extra: Json | None = None) -> None:
        """Add one streamed fragment to its call. Empty fields are ignored."""
        call = self._continued(index, call_id, name, arguments)
        if call is None:
            if not (call_id or name or arguments or extra):
                return
            if len(self._calls) >= MAX_CALLS:
                raise Failure(f"the reply has more than {MAX_CALLS} tool calls", attempts=1)
            call = _Open(index)
            self._calls.append(call)
        call.id = call.id or call_id
        call.name = name if name.startswith(call.name) else call.name + name
        call.pieces += [arguments] if arguments else []
        call.extra |= extra or {}

    def _continued(self, index: int | None, call_id: str, name: str, arguments: str) -> _Open | None:
        placed = [call for call in self._calls if index is None or call.index in (index, None)]
        if call_id:
            # A named fragment at another index is another call, even if the server reuses the id.
            if same := [call for call in (placed if name else placed or self._calls) if call.id == call_id]:
                placed = same
            elif placed and placed[-1].id and (name or not arguments):
                return None
        if not placed:
            return None
        call = placed[-1]
        return None if name and call.name and name != call.name and (call.pieces or arguments == "{}") else call

    def finish(self, whole: bool) -> list[ToolCall]:
        """`whole` says that the stream ended properly, so that a call without arguments is meant that way."""
        return [made for call in self._calls for made in _finished(call, whole or call is not self._calls[-1])]


def _finished(call: _Open, whole: bool) -> Iterator[ToolCall]:
    text = safe_json.repaired("".join(call.pieces)).strip()
    name = re.sub(r"[^A-Za-z0-9_.-]", "_", call.name.strip())[:64] or "unnamed"
    made = ToolCall(safe_json.repaired(call.id), name, "{}", replay=safe_json.storable(call.extra) or {})
    objects = ["{}"] if whole and text in ("", "null") else _objects(text)
    if not objects:
        cut = not whole or (text.startswith("{") and not text.endswith("}"))
        raw = json.dumps({"raw": text[:KEPT_OF_BAD_ARGUMENTS]}, ensure_ascii=False)
        yield replace(made, arguments=raw, fault=CUT_OFF if cut else NOT_JSON)
        return
    if call.id:  # one call, whose arguments a gateway repeated or opened with an empty object
        objects = [each for each in dict.fromkeys(objects) if each != "{}"] or ["{}"]
    yield replace(made, arguments=objects[0])
    yield from (ToolCall("", name, arguments) for arguments in objects[1:])


def _objects(text: str) -> list[str]:
    """The JSON objects that stand back to back in `text`, each in strict form; none unless all of it parses."""
    if text.startswith('"'):  # encoded twice
        text = safe_json.repaired(safe_json.string(safe_json.parsed(text))).strip()
    decoder, objects = json.JSONDecoder(strict=False), list[str]()
    while text and len(objects) < MAX_CALLS:
        try:
            value, end = decoder.raw_decode(text)
            strict = safe_json.repaired(json.dumps(value, ensure_ascii=False, allow_nan=False))
        except (ValueError, RecursionError):
            return []
        if not isinstance(value, dict):
            return []
        # The model's own spelling keeps a local server's cache, unless a strict parser could refuse it.
        objects.append(strict if re.search(r"[\x00-\x1f]|\\u[dD]", text[:end]) else text[:end])
        text = text[end:].lstrip()
    return [] if text else objects


def recover_calls(text: str, tools: Sequence[Json]) -> tuple[str, list[ToolCall]]:
    """Split `text` into prose and the calls written in it: whole blocks outside code that name an offered tool."""
    schemas = {tool["name"]: safe_json.at(tool, "parameters", "properties") for tool in tools}
    marks, prose, calls = re.compile(_MARKS), list[str](), list[ToolCall]()
    fence, kept, position = "", 0, 0
    while len(calls) < MAX_CALLS and (mark := marks.search(text, position)):
        position = mark.end()
        if mark[0].startswith(("```", "~~~")):
            fence = ("" if mark[0].startswith(fence) else fence) if fence else mark[0]
        elif not fence and mark[0].startswith("<"):
            closer = "</tool_call>" if mark[0] == "<tool_call>" else "</function>"
            if (end := text.find(closer, position)) < 0:
                break
            position = end + len(closer)
            if call := _call(text[mark.start() : end].removeprefix("<tool_call>").strip(), schemas):
                calls.append(call)
                prose.append(text[kept : mark.start()])
                kept = position
    return "".join((*prose, text[kept:])).strip() if calls else text, calls


def _call(block: str, schemas: Json) -> ToolCall | None:
    arguments: Any
    if block.startswith("<function="):
        head, *parameters = block.split("<parameter=")
        name, arguments = head.removeprefix("<function=").partition(">")[0], {}
        for parameter in parameters:
            key, _, rest = parameter.partition(">")
            value, closed, _ = rest.partition("</parameter>")
            if not closed:
                return None
            value = value.removeprefix("\n").removesuffix("\n")
            typed = None if safe_json.at(schemas, name, key, "type") in ("string", None) else safe_json.parsed(value)
            arguments[key] = value if typed is None else typed
    else:
        fields = safe_json.mapping(safe_json.parsed(block))
        name, given = safe_json.string(fields.get("name")), fields.get("arguments", fields.get("parameters", {}))
        arguments = safe_json.parsed(given) if isinstance(given, str) else given
    if name not in schemas or not isinstance(arguments := safe_json.storable(arguments), dict):
        return None
    return ToolCall("", name, json.dumps(arguments, ensure_ascii=False))
