"""`tool_search` and `tool_call`: the way to tools that are not in a session's prefix, being many, late or changed."""

import json
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from difflib import get_close_matches

from agent.common.text import counted, one_line
from agent.errors import ToolError
from agent.messages import Json, ToolCall
from agent.tools.arguments import checked
from agent.tools.base import Tool, ToolContext, ToolResult, parameters

SEARCH, CALL = "tool_search", "tool_call"  # as in Hermes Agent
MAX_FOUND = 5
MAX_NAMED = 50
_CALL_PARAMETERS = parameters("name", name={"type": "string"}, arguments={"type": "object"})


def search_tools(tools: Callable[[], Sequence[Tool]], instructions: Callable[[Sequence[Tool]], Json]) -> list[Tool]:
    """`tools` gives those that exist now, and `instructions` what their servers say of them."""

    async def search(arguments: Json, context: ToolContext) -> ToolResult:
        matches = ranked(arguments["query"], everything := tools())
        found, others = matches[:MAX_FOUND], matches[MAX_FOUND:] if matches else everything
        data: Json = {"matches": [tool.definition for tool in found], "total_available": len(everything)}
        if others:
            data["others"] = [tool.name for tool in others[:MAX_NAMED]]
        if told := instructions(found):
            data["server_instructions"] = told
        return ToolResult(data, "\n".join(tool.name for tool in found) or f"None of {counted(len(everything), 'tool')}")

    def leads_to(call: ToolCall) -> tuple[Tool, ToolCall] | None:
        if call.name == CALL:
            try:
                inner = checked(call.parsed(), _CALL_PARAMETERS)
            except ToolError:
                return None  # the call fails with this error when it runs
            call = replace(call, name=inner["name"], arguments=json.dumps(inner.get("arguments", {})))
        if not call.name.startswith("mcp__"):
            return None
        return next(((tool, call) for tool in tools() if tool.name == call.name), None)

    async def unknown(arguments: Json, context: ToolContext) -> ToolResult:
        near = get_close_matches(arguments["name"], [tool.name for tool in tools()], cutoff=0.5)
        advice = f"Did you mean {', '.join(near)}?" if near else f"Find one with {SEARCH}."
        raise ToolError(f"No MCP tool is named {one_line(arguments['name'])!r}. {advice}")

    description = "Find MCP tools that are not listed here, by keywords or name. Returns their parameters."
    return [
        Tool(SEARCH, description, parameters("query", query={"type": "string"}), search, "search", parallel=True),
        Tool(CALL, f"Run a tool that {SEARCH} found.", _CALL_PARAMETERS, unknown, leads_to=leads_to),
    ]


def ranked(query: str, tools: Sequence[Tool]) -> list[Tool]:
    """Best first. A rare word counts for more than a common one, and one in the name for more than one elsewhere."""
    if exact := [tool for tool in tools if query.strip() == tool.name]:
        return exact
    names = [_words(tool.name.removeprefix("mcp__")) for tool in tools]
    texts = [_words(" ".join([tool.name, tool.description, *tool.parameters["properties"]])) for tool in tools]
    scores = [0.0] * len(tools)
    for word in _words(query[:1000]):
        holders = [index for index, text in enumerate(texts) if word in text]
        for index in holders:
            weight = 2 + 1 / len(names[index]) if word in names[index] else 1
            scores[index] += weight * math.log(1 + len(tools) / len(holders))
    return [tools[index] for index in sorted(range(len(tools)), key=lambda index: -scores[index]) if scores[index]]


def _words(text: str) -> set[str]:
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", text)
    return {word.removesuffix("s") for word in re.findall(r"[^\W_]+", spaced.lower())}
