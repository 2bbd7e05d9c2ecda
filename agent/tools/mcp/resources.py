"""A server's resources, as two more of its tools, under Hermes Agent's names."""

import json
from collections.abc import Awaitable, Callable

from agent.messages import Json
from agent.tools.base import parameters
from agent.tools.mcp.server import Server

Ask = Callable[[Json, Callable[[str], None]], Awaitable[Json]]  # from arguments, and a sink for progress, to a result
_SHOWN = ("uri", "uriTemplate", "name", "description", "mimeType")


def abilities(server: Server) -> list[tuple[Json, Ask]]:
    async def list_resources(arguments: Json, output: Callable[[str], None]) -> Json:
        cursor = arguments.get("cursor") or None
        page = await server.ask(lambda client: client.list_resources(cursor=cursor))
        entries = [*page["resources"], *(() if cursor else server.templates)]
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
