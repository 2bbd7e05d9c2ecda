"""Keeping one MCP server running, and sharing it between the conversations of a process."""

import asyncio
import importlib
import logging
import re
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TextIO

from agent.common.text import one_line
from agent.errors import ToolError
from agent.events import Emit, Notice, SessionChanged
from agent.messages import Json
from agent.settings import HasSettings
from agent.tools.mcp.specs import Extras, ServerSpec

if TYPE_CHECKING:
    from mcp.client.oauth import Challenge

    from agent.tools.mcp.link import Link, Question

MAX_DEATHS_A_MINUTE = 3
MAX_LOG_BYTES = 1_000_000
logger = logging.getLogger(__name__)


class Server:
    def __init__(self, spec: ServerSpec, logs: Path) -> None:
        self.spec = spec
        self.state: Literal["starting", "ready", "failed", "stopped"] = "stopped"
        self.problem = ""
        self.tools: list[Json] = []  # as last listed, so that a call can bring a dead server back
        self.extras = Extras()
        self.settled = asyncio.Event()  # it is not starting
        self.users: list[Emit] = []
        self.log = logs / f"mcp-{re.sub('[^A-Za-z0-9_-]', '_', spec.name)[:60]}.log"
        self._link: Link | None = None
        self._owner: asyncio.Task[None] | None = None
        self._stopping = False

    @property
    def challenge(self) -> "Challenge | None":
        return self._link.challenge if self._link else None

    def start(self) -> None:
        if self.state in ("failed", "stopped"):
            self._become("starting")
            self._stopping = False
            self._owner = asyncio.create_task(self._keep_running())

    async def stop(self) -> None:
        self._stopping = True
        if self._link:
            self._link.end()
        if self._owner:
            await asyncio.wait([self._owner])

    async def restart(self) -> None:
        await self.stop()
        self.start()

    async def call(self, tool: str, arguments: Json, output: Callable[[str], None]) -> Json:
        return await self._use(lambda link: link.call(tool, arguments, output))

    async def ask(self, question: "Question") -> Json:
        """Any other request, made with the SDK's client."""
        return await self._use(lambda link: link.ask(question))

    async def _use(self, request: Callable[["Link"], Awaitable[Json | None]]) -> Json:
        self.start()
        for _ in range(2):
            if self.state == "ready" and self._link and self._link.ended.is_set():
                self._become("starting")  # its owner is still clearing up
            await self.settled.wait()
            if self.state != "ready" or not self._link:
                break
            if (result := await request(self._link)) is not None:
                return result
        raise ToolError(f"The MCP server {self.spec.name} is not running: {self.problem or 'it was stopped'}")

    def _become(self, state: Literal["starting", "ready", "failed", "stopped"], problem: str = "") -> None:
        self.state, self.problem = state, problem
        (self.settled.clear if state == "starting" else self.settled.set)()

    async def _keep_running(self) -> None:
        await asyncio.to_thread(importlib.import_module, "agent.tools.mcp.link")
        deaths: list[float] = []
        problem = ""
        while not self._stopping and not (problem := await self._connect()):
            self._become("starting")
            deaths = [when for when in (*deaths, time.monotonic()) if when > time.monotonic() - 60]
            if len(deaths) > MAX_DEATHS_A_MINUTE:
                problem = f"it stopped {len(deaths)} times in a minute. See {self.log}"
                break
        if self._stopping:
            self._become("stopped")
            return
        self._become("failed", problem)
        advice = "" if "/mcp login" in problem else " `/mcp restart` tries again."
        for emit in self.users:
            emit(Notice(f"The MCP server {self.spec.name} failed: {problem}.{advice}", "warning"))

    async def _connect(self) -> str:
        """Run one connection to its end. Returns why it could not be made; nothing if it was."""
        from agent.tools.mcp.link import Link

        was_ready = False

        def ready(tools: list[Json]) -> None:
            nonlocal was_ready
            was_ready, self.tools = True, [tool for tool in tools if self.spec.offers(tool["name"])]
            earlier, self.extras = self.extras, link.extras
            if earlier.prompts != self.extras.prompts:
                for emit in self.users:
                    emit(SessionChanged())  # each is a command
            if not link.ended.is_set():
                self._become("ready")

        self._link = link = Link(self.spec)
        start = None
        try:
            with await asyncio.to_thread(self._open_log) as errors:
                start = errors.tell()
                await link.run(errors, ready)
        except Exception as error:  # the SDK hands on whatever a transport or a stranger's server caused
            logger.info("The MCP server %s ended", self.spec.name, exc_info=True)
            return "" if was_ready else await asyncio.to_thread(self._describe, error, start)
        finally:
            link.ended.set()
        return ""

    def _open_log(self) -> TextIO:
        """A server's stderr must not reach the terminal."""
        self.log.parent.mkdir(parents=True, exist_ok=True)
        return self.log.open("w" if self.log.exists() and self.log.stat().st_size > MAX_LOG_BYTES else "a")

    def _describe(self, error: BaseException, log_start: int | None) -> str:
        said = str(error) or type(error).__name__
        if isinstance(error, FileNotFoundError):
            said = f"{error.filename} was not found. Install it, or give its full path"
        elif log_start is not None and self.log.is_file():
            with self.log.open("rb") as log:
                log.seek(max(log_start, self.log.stat().st_size - 2000))
                last = log.read(2000).decode(errors="replace").strip().rpartition("\n")[2]
            said += f" (its last words: {last}; more in {self.log})" if last else ""
        secrets = [value.removeprefix("Bearer ") for _, value in (*self.spec.env, *self.spec.headers)]
        for secret in (*secrets, self.spec.url.partition("?")[2]):
            said = said.replace(secret, "[hidden]") if len(secret) >= 8 else said
        return one_line(said, 500).rstrip(".")


class Servers:
    """A server runs while some conversation uses it."""

    def __init__(self, runtime: HasSettings) -> None:
        self._logs = runtime.settings.home.logs
        self._running: dict[ServerSpec, Server] = {}

    def join(self, spec: ServerSpec, user: Emit) -> Server:
        server = self._running.setdefault(spec, Server(spec, self._logs))
        server.users.append(user)
        server.start()
        return server

    async def leave(self, server: Server, user: Emit) -> None:
        server.users.remove(user)
        if not server.users:
            await self._running.pop(server.spec).stop()

    async def close(self) -> None:
        await asyncio.gather(*(server.stop() for server in self._running.values()))
