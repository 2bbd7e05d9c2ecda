"""Asking a server what it offers. A fault in one tool, or in an optional list, costs nothing else."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any

from mcp import Client
from mcp.client import MCPMessage, SendNext
from mcp.shared.exceptions import MCPError

from agent.common import safe_json
from agent.messages import Json
from agent.tools.mcp.specs import Extras

MAX_TOOLS = 1000
OPTIONAL_SECONDS = 5
logger = logging.getLogger(__name__)


async def list_all(client: Client) -> tuple[list[Json], Extras]:
    """The tools, and the rest. Many servers declare resources and have none, so the first page of those is read."""
    declared = client.server_capabilities
    tools = await _pages(client.list_tools, "tools") if declared.tools is not None else []
    if len(tools) > MAX_TOOLS:
        raise ValueError(f"it lists more than {MAX_TOOLS:,} tools")
    extras = Extras((client.instructions or "").strip())
    if declared.prompts is not None:
        extras.prompts = await _optional(client.list_prompts, "prompts")
    if declared.resources is not None:
        resources = await _optional(client.list_resources, "resources", enough=0)
        extras.templates = await _optional(client.list_resource_templates, "resource_templates")
        extras.has_resources = bool(resources or extras.templates)
    return list({tool["name"]: tool for tool in tools}.values()), extras


async def mend_tools(message: MCPMessage[Any], call_next: SendNext) -> Json:
    """Middleware. The SDK refuses a whole list for one tool that strays from the specification, as real ones do."""
    result = await call_next(message)
    if message.method != "tools/list":
        return result
    named = (tool for tool in safe_json.mappings(result.get("tools")) if safe_json.string(tool.get("name")))
    return result | {"tools": list(map(_mended, named))}


def _mended(tool: Json) -> Json:
    schema = {key: value for key, value in safe_json.mapping(tool.get("inputSchema")).items() if key != "$schema"}
    properties = safe_json.mapping(schema.get("properties"))
    schema |= {"type": "object", "properties": {name: safe_json.mapping(each) for name, each in properties.items()}}
    if not isinstance(required := schema.get("required"), list) or not all(map(safe_json.string, required)):
        schema.pop("required", None)
    return {
        "name": tool["name"],
        "description": safe_json.string(tool.get("description")),
        "inputSchema": schema,
        "annotations": {"readOnlyHint": safe_json.at(tool, "annotations", "readOnlyHint") is True},
    }


async def _optional(ask: Callable[..., Awaitable[Any]], field: str, enough: int = MAX_TOOLS) -> list[Json]:
    try:
        async with asyncio.timeout(OPTIONAL_SECONDS):
            return await _pages(ask, field, enough)
    except (MCPError, ValueError, TimeoutError) as error:
        logger.warning("An MCP server declares %s but does not list them: %r", field, error)
        return []


async def _pages(ask: Callable[..., Awaitable[Any]], field: str, enough: int = MAX_TOOLS) -> list[Json]:
    items: list[Json] = []
    cursors: list[str | None] = [None]
    while len(items) <= enough:
        page = await ask(cursor=cursors[-1])
        items += [item.model_dump(mode="json", by_alias=True, exclude_unset=True) for item in getattr(page, field)]
        if not page.next_cursor or page.next_cursor in cursors:
            break
        cursors.append(page.next_cursor)
    return items
