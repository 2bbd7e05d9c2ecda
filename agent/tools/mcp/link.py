"""One connection to an MCP server, from its start to its end, through the official SDK."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TextIO

import anyio
from mcp import Client
from mcp.client.oauth import AuthorizationRequiredError, Challenge, OAuthError
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError

from agent.common.tasks import Tasks
from agent.errors import ToolError
from agent.messages import Json
from agent.tools.mcp import listing
from agent.tools.mcp.specs import Extras, ServerSpec
from agent.tools.mcp.transport import streams

RELIST_SECONDS = 10
Question = Callable[[Client], Awaitable[Any]]
logger = logging.getLogger(__name__)


class Link:
    def __init__(self, spec: ServerSpec) -> None:
        self.ended = asyncio.Event()
        self.extras = Extras()
        self.challenge: Challenge | None = None  # how the server last asked for a sign-in
        self._spec = spec
        self._client: Client | None = None
        self._scope = anyio.CancelScope()
        self._on_listed: Callable[[list[Json]], None] = lambda tools: None
        self._told_of_change = False  # since the lists were last taken in
        self._listing = asyncio.Lock()
        self._tasks = Tasks()

    async def run(self, errors: TextIO, on_ready: Callable[[list[Json]], None]) -> None:
        """Returns when the connection ends. `on_ready` gets the tools, and again whenever they are listed anew.

        The SDK must be entered and left in one task, which is this one.
        """
        self._on_listed = on_ready
        with self._scope:
            self._scope.deadline = anyio.current_time() + self._spec.connect_timeout
            faults: list[BaseException] = []
            for spec in _ways_to_reach(self._spec):
                try:
                    await self._hold(spec, errors)
                    break
                except Exception as error:
                    faults.append(fault := _first_cause(error))
                    if isinstance(fault, AuthorizationRequiredError):
                        raise PermissionError(self._ask_for_sign_in(fault)) from error
                    if self._client or not isinstance(fault, MCPError):
                        raise faults[0] from error
            else:
                raise faults[0]
        if self._scope.cancelled_caught and not self.ended.is_set():
            raise TimeoutError(f"no answer in {self._spec.connect_timeout:g} s (connect_timeout)")

    def end(self) -> None:
        self.ended.set()
        if self._client is None:
            self._scope.cancel()  # unlike cancelling the task, this lets the SDK stop the server's process

    async def call(self, tool: str, arguments: Json, output: Callable[[str], None]) -> Json | None:
        async def show(progress: float, total: float | None, message: str | None) -> None:
            output(f"{message or (f'{progress:g} of {total:g}' if total else f'{progress:g}')}\n")

        result = await self.ask(lambda client: client.call_tool(tool, arguments, self._spec.timeout, show))
        await self._catch_up()  # the model's next request is to know of the tools that this call brought
        if self._spec.command:
            self._list_soon()  # a new server that was greeted with the old handshake may not tell of changes
        return result

    async def ask(self, question: Question) -> Json | None:
        """The result, in the protocol's form. None: the server has forgotten this connection, and ran nothing."""
        assert self._client
        try:
            async with asyncio.timeout(self._spec.timeout):
                result = await question(self._client)
        except SessionNotFoundError:
            self.end()
            return None
        except ConnectionClosedError:
            self.end()
            raise ToolError("The MCP server went away during the call, which may have run. It is restarting.") from None
        except (RequestTimeoutError, TimeoutError):
            raise ToolError(f"The MCP server gave no result in {self._spec.timeout:g} s.") from None
        except AuthorizationRequiredError as error:
            raise ToolError(f"The MCP server refused: {self._ask_for_sign_in(error)}.") from None
        except (MCPError, OAuthError, RuntimeError, ValueError) as error:  # the last two: a result of the wrong form
            raise ToolError(f"The MCP server failed: {error}") from error
        answer: Json = result.model_dump(mode="json", by_alias=True, exclude_none=True)
        return answer

    async def _hold(self, spec: ServerSpec, errors: TextIO) -> None:
        async with Client(
            streams(spec, errors, self._lost),
            mode="legacy" if spec.legacy or spec.sse else "auto",
            cache=None,
            message_handler=self._notified,
            middleware=[listing.mend_tools],
            validate_tool_results=False,  # a result that strays from its schema is still of use to the model
        ) as client:
            tools, self.extras = await listing.list_all(client)
            self._scope.deadline, self._client = math.inf, client
            self._on_listed(tools)
            self._tasks.spawn(self._listen(client))
            try:
                await self.ended.wait()
            finally:
                with anyio.CancelScope(shield=True):
                    await self._tasks.close()

    async def _listen(self, client: Client) -> None:
        """Under the newest protocol a server tells of changes only when asked. Under the older ones it just does."""
        with suppress(ListenNotSupportedError, MCPError, OAuthError, SubscriptionLost):
            async with client.listen(tools_list_changed=True, prompts_list_changed=True) as changes:
                async for _ in changes:
                    self._told_of_change = True
                    self._list_soon()
        await self._catch_up()

    async def _notified(self, message: object) -> None:
        if getattr(message, "method", "").endswith("/list_changed"):
            self._told_of_change = True
            if self._client:
                self._list_soon()

    def _list_soon(self) -> None:
        if len(self._tasks) < 3 and not self.ended.is_set():  # the listener, one that lists and one that waits
            self._tasks.spawn(self._list_again())

    async def _catch_up(self) -> None:
        if self._told_of_change and not self.ended.is_set():
            await self._list_again()

    async def _list_again(self) -> None:
        assert self._client
        try:
            async with asyncio.timeout(RELIST_SECONDS), self._listing:
                tools, self.extras = await listing.list_all(self._client)
                self._on_listed(tools)
                self._told_of_change = False
        except (MCPError, OAuthError, ValueError, TimeoutError) as error:
            logger.warning("The MCP server %s keeps its old list of tools: %r", self._spec.name, error)

    def _ask_for_sign_in(self, error: AuthorizationRequiredError) -> str:
        self.challenge = error.challenge
        return f"it wants a sign-in (HTTP 401 or 403). Type `/mcp login {self._spec.name}`"

    def _lost(self) -> None:
        if self._client:
            self.ended.set()


def _first_cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def _ways_to_reach(spec: ServerSpec) -> list[ServerSpec]:
    """To be tried in turn. A program gets the handshake first: many exit or hang on anything before it."""
    if spec.sse or (spec.legacy and spec.command):
        return [spec]
    return [replace(spec, legacy=True), spec] if spec.command else [spec, replace(spec, sse=True)]
