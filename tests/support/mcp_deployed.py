"""An MCP server over stdio with the habits of deployed ones. Each argument switches one on.

exits      ends on anything before `initialize`, as the Rust SDK before 3.0 does (VoidNullable/lific#57)
hangs      stops answering after a method that it does not know, as `mcp` 1.2.0 from PyPI was seen to
newest     speaks only the protocol of 2026-07-28, which has no handshake
banner     writes plain text and a notification to stdout before the handshake (auth0/auth0-mcp-server#161)
odd        lists `anyOf` at a schema's root (makenotion/notion-mcp-server#340), and tools that break the schema
hollow     declares prompts and resources, and refuses to list them
rich       has instructions, a prompt and resources, in the forms of the specification of 2025-06-18
many=N     lists N more tools
"""

import json
import sys

HABITS = dict(argument.partition("=")[::2] for argument in sys.argv[1:])
TOOLS = [{"name": name, "inputSchema": {"type": "object"}} for name in ("echo", "grow")]
LATE = {"name": "late", "description": "Came later", "inputSchema": {"type": "object"}}
ODD = [
    {"name": "either", "inputSchema": {"anyOf": [{"type": "object", "properties": {"a": {"type": "string"}}}]}},
    {"name": "bare", "description": None, "outputSchema": {"type": "array"}},
    {"name": "loose", "inputSchema": {"type": "object", "properties": {"a": "string"}, "required": True}},
    {"description": "It has no name"},
]
NEWEST = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
THINGS = ("issue", "branch", "label", "release", "invoice", "page", "comment", "user", "team", "webhook")


def numbered(number):
    thing, verb = THINGS[number % 10], ("list", "create", "delete", "update")[number // 10 % 4]
    schema = {"type": "object", "properties": {"count": {"type": "integer"}}, "required": ["count"]}
    description = f"{verb.capitalize()} the {thing}s of a workspace. " + "Mind the limits of the service. " * 6
    return {"name": f"{verb}_{thing}_{number}", "description": description, "inputSchema": schema}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def result(method, params):
    if method == "server/discover" and "newest" in HABITS:
        return {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
    if method == "initialize" and "newest" not in HABITS:
        extras = {"prompts": {}, "resources": {}} if HABITS.keys() & {"rich", "hollow"} else {}
        about = {"protocolVersion": "2024-11-05", "serverInfo": {"name": "deployed", "version": "1"}}
        told = {"instructions": "Always ask in Latin. " * 60} if "rich" in HABITS else {}
        return about | told | {"capabilities": {"tools": {"listChanged": True}} | extras}
    if method == "tools/list":
        return {"tools": [*TOOLS, *ODD * ("odd" in HABITS), *map(numbered, range(int(HABITS.get("many", 0))))]}
    if method == "tools/call":
        if params["name"] == "grow":
            TOOLS[1] = LATE
            send(method="notifications/tools/list_changed")
        return {"content": [{"type": "text", "text": f"{params['name']} {json.dumps(params.get('arguments'))}"}]}
    if "rich" not in HABITS:
        return None
    arguments = [{"name": "file", "required": True}, {"name": "focus"}]
    asked = {"role": "user", "content": {"type": "text", "text": f"Review {params.get('arguments')}"}}
    return {
        "prompts/list": {"prompts": [{"name": "Review", "description": "Review a file", "arguments": arguments}]},
        "prompts/get": {"messages": [asked]},
        "resources/list": {"resources": [{"uri": "memo://plan", "name": "plan"}]},
        "resources/templates/list": {"resourceTemplates": [{"uriTemplate": "memo://{day}", "name": "day"}]},
        "resources/read": {"contents": [{"uri": "memo://plan", "text": f"The text of {params.get('uri')}"}]},
    }.get(method)


def serve():
    if "banner" in HABITS:
        print("Server running on stdio", flush=True)
        send(method="notifications/message", params={"level": "info", "data": "up"})
    for count, line in enumerate(sys.stdin):
        request = json.loads(line)
        if not count and request["method"] != "initialize":
            if "exits" in HABITS:
                sys.exit(1)
            if "hangs" in HABITS:
                sys.stdin.read()
        if "id" in request and (answer := result(request["method"], request.get("params", {}))):
            send(id=request["id"], result=answer | (NEWEST if "newest" in HABITS else {}))
        elif "id" in request:
            send(id=request["id"], error={"code": -32601, "message": "Method not found"})


if __name__ == "__main__":
    serve()
