"""Tool calls that arrive as text, because the server's parser for them is off or failed."""

import json
import re
from collections.abc import Sequence
from typing import Any

from agent.common import safe_json
from agent.llm.calls import MAX_CALLS
from agent.messages import Json, ToolCall

_MARKS = r"```+|~~~+|`[^`\n]*`|<tool_call>|<function="


def recover_calls(text: str, tools: Sequence[Json]) -> tuple[str, list[ToolCall]]:
    """Take out the whole blocks that stand outside code and name an offered tool. Returns what is left, and them."""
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
