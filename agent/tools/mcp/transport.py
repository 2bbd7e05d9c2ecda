"""The streams to a server: a child process, streamable HTTP, or the older SSE."""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, TextIO

import httpx2
from mcp import StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from agent.tools.mcp.oauth import auth_for, http_client
from agent.tools.mcp.specs import ServerSpec

MAX_EVENT_BYTES = 16_000_000
# Beside the few that the SDK passes on: what a package runner needs behind a proxy.
_INHERITED = (
    *("LANG", "LC_ALL", "TMPDIR"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"),
)


@asynccontextmanager
async def streams(spec: ServerSpec, errors: TextIO, on_end: Callable[[], None]) -> AsyncIterator[Any]:
    async with AsyncExitStack() as stack:
        if spec.command:
            env = {name: value for name, value in os.environ.items() if name.upper() in _INHERITED} | dict(spec.env)
            process = StdioServerParameters(command=spec.command[0], args=[*spec.command[1:]], env=env, cwd=spec.cwd)
            transport = stdio_client(process, errors)
        else:
            auth = await auth_for(spec) if spec.oauth else None
            http = http_client(
                spec.url,
                headers=spec.headers,
                auth=auth,
                timeout=httpx2.Timeout(30, read=86_400),  # a stream of notifications may be silent for long
                event_hooks={"response": [] if auth else [_check_access]},
            )
            if spec.sse:
                transport = sse_client(
                    spec.url, httpx_client_factory=lambda *_, **__: http, max_sse_event_size=MAX_EVENT_BYTES
                )
            else:
                await stack.enter_async_context(http)
                transport = streamable_http_client(spec.url, http_client=http, max_sse_event_size=MAX_EVENT_BYTES)
        incoming, outgoing = await stack.enter_async_context(transport)
        yield _Watched(incoming, on_end), outgoing


async def _check_access(response: httpx2.Response) -> None:
    if response.status_code == 401:
        raise PermissionError("HTTP 401: it refuses the Authorization under its headers. Mend or remove that")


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
