"""A server's tools as ours: names that every provider accepts, an approval for each call, results as text."""

import json
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import partial
from hashlib import sha256

from agent.common import safe_json
from agent.common.text import clipped
from agent.messages import Image, Json
from agent.policy.actions import Opaque
from agent.tools.base import Tool, ToolContext, ToolResult, parameters
from agent.tools.images import MAX_IMAGE_BYTES
from agent.tools.mcp.server import Server

Ask = Callable[[Json, Callable[[str], None]], Awaitable[Json]]  # from arguments, and a sink for progress, to a result
_SHOWN = ("uri", "uriTemplate", "name", "description", "mimeType")
MAX_NAME = 64
MAX_DESCRIPTION = 2000
MAX_IMAGES = 8
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def _resource_tools(server: Server) -> list[tuple[Json, Ask]]:
    """A server's resources, as two more of its tools, under Hermes Agent's names."""

    async def list_resources(arguments: Json, output: Callable[[str], None]) -> Json:
        cursor = arguments.get("cursor") or None
        page = await server.ask(lambda client: client.list_resources(cursor=cursor))
        entries = [*page["resources"], *(() if cursor else server.extras.templates)]
        listed: Json = {"resources": [{key: each[key] for key in _SHOWN if key in each} for each in entries]}
        if page.get("nextCursor"):
            listed["next_cursor"] = page["nextCursor"]
        return {"content": [{"type": "text", "text": json.dumps(listed, ensure_ascii=False)}]}

    async def read_resource(arguments: Json, output: Callable[[str], None]) -> Json:
        result = await server.ask(lambda client: client.read_resource(arguments["uri"]))
        return {"content": [{"type": "resource", "resource": each} for each in result["contents"]]}

    def tool(name: str, description: str, schema: Json) -> Json:
        return {"name": name, "description": description, "inputSchema": schema, "annotations": {"readOnlyHint": True}}

    text = {"type": "string"}
    return [
        (tool("list_resources", "List this server's resources.", parameters(cursor=text)), list_resources),
        (tool("read_resource", "Read one of this server's resources.", parameters("uri", uri=text)), read_resource),
    ]


def name_start(server: str) -> str:
    """What the names of all of a server's tools start with."""
    return _plain(f"mcp__{server}__")[: MAX_NAME - 9]


def tools_of(servers: Iterable[Server]) -> list[Tool]:
    tools: dict[str, Tool] = {}
    for server in servers:
        for listed, ask in _abilities(server):
            name = _plain(f"mcp__{server.spec.name}__{listed['name']}")
            if len(name) > MAX_NAME or name in tools:
                digest = sha256(ascii((server.spec.name, listed["name"])).encode()).hexdigest()
                name = f"{name[: MAX_NAME - 9]}_{digest[:8]}"
            tools[name] = _tool(name, server, listed, ask)
    return list(tools.values())


def contents(blocks: Iterable[Json]) -> tuple[str, tuple[Image, ...]]:
    """What a tool, a prompt or a resource gave, as a model can take it."""
    parts, images = list[str](), list[Image]()
    for block in blocks:
        content = block.get("resource", block)
        kind, data = content.get("mimeType", block["type"]), content.get("data") or content.get("blob", "")
        size = len(data.rstrip("=")) * 3 // 4
        if "text" in content:
            parts.append(content["text"])
        elif block["type"] == "resource_link":
            parts.append(f"[{block['name']}]({block['uri']})")
        elif kind in _IMAGE_TYPES and 0 < size <= MAX_IMAGE_BYTES and len(images) < MAX_IMAGES:
            images.append(Image(kind, data))
            parts.append(f"[{kind} attached]")
        else:
            parts.append(f"[{kind}, {size:,} bytes, left out]")
    return "\n".join(parts), tuple(images)


def _plain(name: str) -> str:
    return re.sub("[^A-Za-z0-9_]", "_", name)


def _abilities(server: Server) -> Iterator[tuple[Json, Ask]]:
    for listed in server.tools:
        yield listed, partial(server.call, listed["name"])
    for listed, ask in _resource_tools(server) if server.extras.has_resources else ():
        if server.spec.offers(listed["name"]) and all(own["name"] != listed["name"] for own in server.tools):
            yield listed, ask


def _tool(name: str, server: Server, listed: Json, ask: Ask) -> Tool:
    read_only = safe_json.at(listed, "annotations", "readOnlyHint") is True  # the server's claim: it never spares a yes

    async def run(arguments: Json, context: ToolContext) -> ToolResult:
        description = f"Call {listed['name']} on the MCP server {server.spec.name}."
        detail = f"{name} {json.dumps(arguments, ensure_ascii=False, indent=2)}"
        await context.permit(Opaque(description, detail, name, read_only))
        return _result(await ask(arguments, context.output))

    description = safe_json.string(listed.get("description"))[:MAX_DESCRIPTION] or listed["name"]
    return Tool(name, description, listed["inputSchema"], run, parallel=read_only)


def _result(result: Json) -> ToolResult:
    text, images = contents(result["content"])
    failed, structured = result.get("isError", False), result.get("structuredContent")
    data = {"error" if failed else "result": text}
    # Most servers send the same thing in both forms, and the model should pay for it once.
    if structured not in (None, {"result": text}, safe_json.parsed(text), {"result": safe_json.parsed(text)}):
        data["structuredContent"] = structured
    shown = text or json.dumps(structured or {}, ensure_ascii=False)
    return ToolResult(data, clipped(shown, 30_000), not failed, images=images)
