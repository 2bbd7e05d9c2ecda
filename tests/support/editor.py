"""An ACP client made of plain JSON lines. With ACP_SCHEMA set, it holds every line that it gets to that schema."""

import asyncio
import itertools
import json
import os
import socket
from contextlib import AsyncExitStack, asynccontextmanager
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator

from agent.runtime import Runtime
from agent.settings import load_settings
from hermes_tui.gateways.acp.server import serve
from tests.support.waiting import SECONDS, until

SCHEMA = os.environ.get("ACP_SCHEMA")


@cache
def _validator(method, kind):
    """The schema's top level takes any extension message, so each line is held to its own method's definition."""
    definitions = json.loads(Path(SCHEMA).read_text())["$defs"]
    [name] = [
        name
        for name, definition in definitions.items()
        if name == kind or (method and definition.get("x-method") == method and name.endswith(kind))
    ]
    return Draft202012Validator({"$ref": f"#/$defs/{name}", "$defs": definitions})


def validate(message, asked):
    """`asked` gives the method of each of the client's requests, by id."""
    assert message["jsonrpc"] == "2.0"
    if not SCHEMA:
        return
    if "method" in message:
        _validator(message["method"], "Request" if "id" in message else "Notification").validate(message["params"])
    elif "error" in message:
        _validator(None, "Error").validate(message["error"])
    else:
        _validator(asked[message["id"]], "Response").validate(message["result"])


class Refused(Exception):
    def __init__(self, error):
        super().__init__(error["message"])
        self.code = error["code"]


class Editor:
    def __init__(self, reader, writer, cwd):
        self.cwd = str(cwd)
        self.session_id = None
        self.lines = []
        self.permission = lambda params: None  # gives the id of the option to pick; None leaves the request open
        self._reader, self._writer = reader, writer
        self._ids = itertools.count(100)
        self._asked = {}
        self._reading = asyncio.create_task(self._read())

    async def close(self):
        self._writer.close()
        await asyncio.wait_for(self._reading, SECONDS)
        for line in self.lines:
            validate(line, self._asked)

    def write(self, **message):
        self._writer.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")

    def request(self, method, **params):
        """Sent at once; await it for the result."""
        self._asked[number := next(self._ids)] = method
        session = {"sessionId": self.session_id} if self.session_id else {}
        self.write(id=number, method=method, params=session | params)
        return self._result(number)

    async def new(self, **params):
        result = await self.request("session/new", **{"cwd": self.cwd, "mcpServers": []} | params)
        self.session_id = result["sessionId"]
        return result

    def prompt(self, *blocks, **params):
        blocks = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
        return self.request("session/prompt", prompt=blocks, **params)

    def cancel(self):
        self.write(method="session/cancel", params={"sessionId": self.session_id})

    def received(self, method):
        return [line for line in self.lines if line.get("method") == method]

    def updates(self, *kinds):
        updates = [line["params"]["update"] for line in self.received("session/update")]
        return [update for update in updates if update["sessionUpdate"] in kinds]

    def text(self, kind="agent_message_chunk"):
        return "".join(update["content"].get("text", "") for update in self.updates(kind))

    def calls(self):
        """Each tool call as an editor now shows it, by id."""
        calls = {}
        for update in self.updates("tool_call", "tool_call_update"):
            if update["sessionUpdate"] == "tool_call":
                calls[update["toolCallId"]] = {}
            calls[update["toolCallId"]] |= update
        return calls

    async def _result(self, number):
        [line] = await until(lambda: [m for m in self.lines if m.get("id") == number and "method" not in m])
        if "error" in line:
            raise Refused(line["error"])
        return line["result"]

    async def _read(self):
        while line := await self._reader.readline():
            self.lines.append(message := json.loads(line))
            if message.get("method") == "session/request_permission" and (picked := self.permission(message["params"])):
                self.write(id=message["id"], result={"outcome": {"outcome": "selected", "optionId": picked}})


@asynccontextmanager
async def editor_on_agent(environ, project, **capabilities):
    """An editor on an agent of its own, in this process."""

    async def agent(connection):
        reader, writer = await asyncio.open_connection(sock=connection)
        try:
            async with Runtime(load_settings(environ)) as runtime:
                await serve(runtime, None, reader, writer)
        finally:
            writer.close()

    ours, theirs = socket.socketpair()
    serving = asyncio.create_task(agent(theirs))
    editor = Editor(*await asyncio.open_connection(sock=ours, limit=2**24), project)
    async with AsyncExitStack() as stack:
        stack.push_async_callback(editor.close)
        stack.push_async_callback(asyncio.wait_for, serving, SECONDS)
        stack.callback(ours.shutdown, socket.SHUT_WR)
        editor.about = await editor.request("initialize", protocolVersion=1, clientCapabilities=capabilities)
        yield editor
