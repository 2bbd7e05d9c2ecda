"""One connection to an MCP server, from its start to its end, through the official SDK."""

import asyncio
import math
import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, TextIO

import anyio
import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError

from agent.errors import ToolError
from agent.llm.network import is_loopback
from agent.messages import Json
from agent.tools.mcp.specs import ServerSpec

MAX_TOOLS = 1000
MAX_EVENT_BYTES = 16_000_000
# Beside the few that the SDK passes on: what a package runner needs behind a proxy.
_INHERITED = (
    "LANG",
    "LC_ALL",
    "TMPDIR",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "NO_PROXY",
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
)


class Link:
    def __init__(self, spec: ServerSpec) -> None:
        self.ended = asyncio.Event()
        self._spec = spec
        self._client: Client | None = None
        self._scope = anyio.CancelScope()

    async def run(self, errors: TextIO, on_ready: Callable[[list[Json]], None]) -> None:
        """Returns when the connection ends. The SDK must be entered and left in one task, which is this one."""
        mode = "legacy" if self._spec.legacy or self._spec.sse else "auto"
        with self._scope:
            self._scope.deadline = anyio.current_time() + self._spec.connect_timeout
            async with Client(self._transport(errors), mode=mode, cache=None) as client:
                tools = await _list_tools(client)
                self._scope.deadline, self._client = math.inf, client
                on_ready(tools)
                await self.ended.wait()
        if self._scope.cancelled_caught and not self.ended.is_set():
            raise TimeoutError(f"no answer in {self._spec.connect_timeout:g} s (connect_timeout)")

    def end(self) -> None:
        self.ended.set()
        if self._client is None:
            self._scope.cancel()  # unlike cancelling the task, this lets the SDK stop the server's process

    async def call(self, tool: str, arguments: Json, output: Callable[[str], None]) -> Json | None:
        """The result, in the protocol's form. None: the server has forgotten this connection, and ran nothing."""

        async def show(progress: float, total: float | None, message: str | None) -> None:
            output(f"{message or (f'{progress:g} of {total:g}' if total else f'{progress:g}')}\n")

        assert self._client
        try:
            result = await self._client.call_tool(tool, arguments, self._spec.timeout, show)
        except SessionNotFoundError:
            self.end()
            return None
        except ConnectionClosedError:
            self.end()
            raise ToolError("The MCP server went away during the call, which may have run. It is restarting.") from None
        except RequestTimeoutError:
            raise ToolError(f"The MCP server gave no result in {self._spec.timeout:g} s.") from None
        except (MCPError, RuntimeError, ValueError) as error:  # the last two: a result that breaks its schema
            raise ToolError(f"The MCP server failed: {error}") from error
        return result.model_dump(mode="json", by_alias=True, exclude_none=True)

    @asynccontextmanager
    async def _transport(self, errors: TextIO) -> AsyncIterator[Any]:
        spec = self._spec
        async with AsyncExitStack() as stack:
            if spec.command:
                env = {name: value for name, value in os.environ.items() if name.upper() in _INHERITED} | dict(spec.env)
                process = StdioServerParameters(
                    command=spec.command[0], args=[*spec.command[1:]], env=env, cwd=spec.cwd
                )
                transport = stdio_client(process, errors)
            elif spec.sse:
                transport = sse_client(spec.url, dict(spec.headers), 30, 86_400, max_sse_event_size=MAX_EVENT_BYTES)
            else:
                timeout = httpx2.Timeout(30, read=max(300, spec.timeout))
                http = httpx2.AsyncClient(
                    headers=spec.headers,
                    timeout=timeout,
                    trust_env=not is_loopback(httpx2.URL(spec.url).host),
                    event_hooks={"response": [_check_access]},
                )
                transport = streamable_http_client(
                    spec.url, http_client=await stack.enter_async_context(http), max_sse_event_size=MAX_EVENT_BYTES
                )
            incoming, outgoing = await stack.enter_async_context(transport)
            yield _Watched(incoming, self._lost), outgoing

    def _lost(self) -> None:
        if self._client:
            self.ended.set()


class _Watched:
    """The SDK's incoming stream. Its end is the only sign that an idle server has died."""

    def __init__(self, stream: Any, on_end: Callable[[], None]) -> None:
        self._stream = stream
        self._on_end = on_end

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def __aiter__(self) -> "_Watched":
        return self

    async def __anext__(self) -> Any:
        try:
            return await anext(self._stream)
        except StopAsyncIteration:
            self._on_end()
            raise

    async def __aenter__(self) -> "_Watched":
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._stream.aclose()


async def _check_access(response: httpx2.Response) -> None:
    if response.status_code == 401:
        raise PermissionError("HTTP 401: the server wants a valid token. Set Authorization under its headers")


async def _list_tools(client: Client) -> list[Json]:
    tools: list[Json] = []
    cursors: list[str | None] = [None]
    while client.server_capabilities.tools is not None and len(tools) <= MAX_TOOLS:
        page = await client.list_tools(cursor=cursors[-1])
        tools += [tool.model_dump(mode="json", by_alias=True, exclude_unset=True) for tool in page.tools]
        if not page.next_cursor or page.next_cursor in cursors:
            break
        cursors.append(page.next_cursor)
    if len(tools) > MAX_TOOLS:
        raise ValueError(f"it lists more than {MAX_TOOLS:,} tools")
    return list({tool["name"]: tool for tool in tools}.values())
