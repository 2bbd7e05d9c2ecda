"""The MCP servers of one conversation."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from agent.common.tasks import Tasks
from agent.configuration.config import Section
from agent.errors import UserError
from agent.events import Notice, warn_of_failure
from agent.extension import Host
from agent.extensions.mcp_offer import Offer
from agent.policy.trust import is_trusted
from agent.tools.base import Tool
from agent.tools.environment import child_environment
from agent.tools.mcp.adapter import name_start
from agent.tools.mcp.search import CALL
from agent.tools.mcp.server import Server, Servers
from agent.tools.mcp.specs import ServerSpec, read_project_file, read_specs

QUIET_SECONDS = 2
PATIENCE_SECONDS = 20


class Group:
    def __init__(self, conversation: Host, pool: Servers, project_file: Path | None) -> None:
        self.servers: dict[str, Server] = {}
        self.mistakes: list[str] = []
        self.untrusted = False  # the project lists servers, and may not start them
        self.offer = Offer(conversation, self.servers)
        self.sign_ins = Tasks(warn_of_failure(conversation.emit))  # each waits for a browser
        self._conversation = conversation
        self._tokens = conversation.settings.home.tokens
        self._pool = pool
        self._project_file = project_file
        self._own: dict[str, ServerSpec] = {}
        self._projects: dict[str, ServerSpec] = {}
        self._project_errors: list[UserError] = []
        self._waited: set[str] = set()
        self._told: set[str] = set()
        self._updating = asyncio.Lock()

    async def open(self) -> None:
        conversation = self._conversation
        given = Section(conversation.options.mcp_servers, path="mcp_servers.")
        try:
            configured = conversation.settings.config.section("mcp_servers")
            self._own = read_specs(configured, conversation.cwd, self._warn, self._tokens)
        except UserError as error:
            self._warn(error)
        self._own |= read_specs(given, conversation.cwd, self._warn, self._tokens)
        if self._project_file:
            # Read only now: an edit that the model makes to the file must not start a command in this session.
            await asyncio.to_thread(self._read_project_file, self._project_file)
        await self.follow_trust()

    async def follow_trust(self) -> None:
        """Start or stop the project's servers, as `/trust` now stands."""
        conversation, wanted = self._conversation, self._own
        async with self._updating:
            if self._projects or self._project_errors:
                self.untrusted = not await asyncio.to_thread(
                    is_trusted, conversation.settings.home, conversation.project
                )
                if self.untrusted:
                    self._tell("This project lists MCP servers in .mcp.json. They start only after /trust.")
                else:
                    wanted = self._projects | self._own
                    for error in self._project_errors:
                        self._warn(error)
            for name in self.servers.keys() - wanted.keys():
                await self._pool.leave(self.servers.pop(name), conversation.emit)
            for name, spec in wanted.items():
                if name not in self.servers and self._may_offer(name):
                    self.servers[name] = self._pool.join(spec, conversation.emit)

    async def tools(self) -> Sequence[Tool]:
        await self.follow_trust()
        needed = [name for name in self.servers if name not in self._waited and self.in_session(name)]
        if (slow := await self._starting(needed, QUIET_SECONDS)) is not None:
            self._conversation.emit(Notice(f"Waiting for MCP servers to start: {slow}."))
            if (slow := await self._starting(needed, PATIENCE_SECONDS)) is not None:
                self._tell(f"Going on without these MCP servers, which are still starting: {slow}.")
        self._waited.update(needed)
        for name, server in self.servers.items():
            if server.tools and not self.in_session(name):
                self._tell(f"A session keeps the tools that it began with. Use /new to get those of {name}.")
        return await self.offer.tools() if self.servers or self.untrusted else ()

    def in_session(self, name: str) -> bool:
        """Whether the model has this server's tools, or still can get them."""
        prefix = self._conversation.history.prefix
        return prefix is None or any(tool["name"].startswith((name_start(name), CALL)) for tool in prefix.tools)

    async def close(self) -> None:
        await self.sign_ins.close()
        servers = [self.servers.pop(name) for name in list(self.servers)]
        await asyncio.gather(*(self._pool.leave(server, self._conversation.emit) for server in servers))

    async def _starting(self, names: list[str], patience: float) -> str | None:
        """Wait for these servers. Returns the names of those that took too long."""
        servers = [self.servers[name] for name in names if name in self.servers]
        try:
            async with asyncio.timeout(patience):
                for server in servers:
                    await server.settled.wait()
        except TimeoutError:
            return ", ".join(server.spec.name for server in servers if server.state == "starting")
        return None

    def _may_offer(self, name: str) -> bool:
        only = self._conversation.options.tools
        return only is None or any(tool.startswith(name_start(name)) for tool in only)

    def _read_project_file(self, path: Path) -> None:
        try:
            servers = read_project_file(path, child_environment(self._conversation.settings))
            self._projects = read_specs(servers, path.parent, self._project_errors.append, self._tokens)
        except UserError as error:
            self._project_errors.append(error)

    def _warn(self, error: UserError) -> None:
        if (text := str(error)) not in self.mistakes:
            self.mistakes.append(text)
            self._conversation.emit(Notice(text, "warning"))

    def _tell(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            self._conversation.emit(Notice(text))
