"""A small MCP server in plain JSON-RPC, which starts at once and can misbehave. As a script, it speaks over stdio."""

import json
import os
import sys

PAGES = [
    [
        {"name": "echo", "inputSchema": {"type": "object", "properties": {"content": {"type": "array"}}}},
        {"name": "about", "description": "Its process", "annotations": {"readOnlyHint": True}},
    ],
    [{"name": name} for name in ("die", "hang", "refuse", "a.b", "a-b", "long" * 20)],
]


def answers(request):
    method, params = request["method"], request.get("params", {})
    if "id" not in request:
        return
    reply = {"jsonrpc": "2.0", "id": request["id"]}
    if method == "initialize":
        about = {"protocolVersion": "2025-06-18", "serverInfo": {"name": "plain", "version": "1"}}
        yield reply | {"result": about | {"capabilities": {"tools": {}}}}
    elif method == "tools/list":
        tools = [{"inputSchema": {"type": "object"}} | tool for tool in PAGES[int(params.get("cursor", 0))]]
        yield reply | {"result": {"tools": tools, "nextCursor": "1"}}  # the last page names itself again
    elif method != "tools/call" or params["name"] == "refuse":
        yield reply | {"error": {"code": -32601, "message": "Not here"}}
    elif params["name"] == "die":
        os._exit(1)
    elif params["name"] == "hang":
        progress = {"progressToken": params["_meta"]["progressToken"], "progress": 1, "total": 2}
        yield {"jsonrpc": "2.0", "method": "notifications/progress", "params": progress}
    elif params["name"] == "echo":
        yield reply | {"result": params["arguments"]}
    else:
        about = {"tool": params["name"], "pid": os.getpid(), "env": dict(os.environ), "argv": sys.argv[1:]}
        yield reply | {"result": {"content": [{"type": "text", "text": json.dumps(about)}]}}


if __name__ == "__main__":
    print("noise on stderr", file=sys.stderr, flush=True)
    for line in sys.stdin:
        for answer in answers(json.loads(line)):
            print(json.dumps(answer), flush=True)
