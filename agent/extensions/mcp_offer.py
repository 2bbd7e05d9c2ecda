"""What the model is told of a conversation's MCP servers: their tools or a search, their instructions, and changes."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress

from agent.common.text import counted, estimate_tokens, one_line
from agent.extension import Host
from agent.messages import Json
from agent.tools.base import Tool
from agent.tools.mcp.adapter import name_start, tools_of
from agent.tools.mcp.search import CALL, SEARCH, search_tools
from agent.tools.mcp.server import Server

# OpenAI and Groq take 128 tools, ours among them. It holds for every provider, as a session can change its own.
MAX_OFFERED = 100
WINDOW_SHARE = 0.1
MAX_INSTRUCTIONS = 4000
MAX_INDEX = 900
PROBE_SECONDS = 2


class Offer:
    def __init__(self, conversation: Host, servers: Mapping[str, Server]) -> None:
        self._conversation = conversation
        self._servers = servers
        self._by_search = False
        self._told: dict[str, list[Json]] = {}  # each server's list of tools, when the model last heard of it

    async def tools(self) -> list[Tool]:
        conversation, tools = self._conversation, self._current()
        if conversation.options.tools is not None:
            return tools  # `--tools` names each one
        search = search_tools(self._current, self._unsent_instructions)
        if conversation.history.prefix is None:
            self._by_search = len(tools) > MAX_OFFERED or (bool(tools) and await self._crowd_the_window(tools))
        return search if self._by_search else [*tools, *search]

    def prompt_section(self) -> str:
        self._told = {name: server.tools for name, server in self._servers.items()}
        if not self._by_search:
            told = {name: _instructions(server) for name, server in self._servers.items()}
            return "\n\n".join(f"The MCP server {name} says:\n{text}" for name, text in told.items() if text)
        serving = [server for server in self._servers.values() if server.tools]
        lines = [one_line(_summary(server), max(20, MAX_INDEX // len(serving))) for server in serving]
        index = "\n".join(lines).encode()[:MAX_INDEX].decode(errors="ignore")
        return f"These MCP servers have more tools for you. Find them with {SEARCH} and run them with {CALL}.\n{index}"

    def tell_of_changes(self) -> None:
        conversation, prefix = self._conversation, self._conversation.history.prefix
        if not prefix or not conversation.toolbox.get(CALL) or all(tool["name"] != CALL for tool in prefix.tools):
            return
        for name, server in self._servers.items():
            if server.state != "ready" or (told := self._told.get(name)) == server.tools:
                continue
            self._told[name] = server.tools
            now = {tool.name: tool.definition for tool in tools_of([server])}
            given = {tool["name"]: tool for tool in prefix.tools if tool["name"].startswith(name_start(name))}
            if told is None and now == given:
                continue  # a resumed session, and nothing has changed
            known = {tool["name"]: tool for tool in told or ()}
            present = {tool["name"]: tool for tool in server.tools}
            fresh = [tool for tool, listed in present.items() if known.get(tool) != listed]
            gone = [tool for tool in known if tool not in present] if told else list(given.keys() - now.keys())
            parts = [f"The MCP server {name} has {counted(len(present), 'tool')} now."]
            if fresh:
                parts.append(f"Use {SEARCH}, then {CALL}, for: {one_line(', '.join(fresh), 500)}.")
            if gone:
                parts.append(f"Gone: {one_line(', '.join(sorted(gone)), 500)}.")
            conversation.notices.add(" ".join(parts))

    def _current(self) -> list[Tool]:
        return tools_of(self._servers.values())

    def _unsent_instructions(self, found: Sequence[Tool]) -> Json:
        prefix = self._conversation.history.prefix
        return {
            name: _instructions(server)
            for name, server in self._servers.items()
            if any(tool.name.startswith(name_start(name)) for tool in found)
            and _instructions(server) not in (prefix.system if prefix else "")
        }

    async def _crowd_the_window(self, tools: Sequence[Tool]) -> bool:
        model = self._conversation.model
        with suppress(TimeoutError):  # the best figure known will do
            await asyncio.wait_for(model.probe(), PROBE_SECONDS)
        instructions = [_instructions(server) for server in self._servers.values()]
        text = json.dumps([*(tool.definition for tool in tools), *instructions], ensure_ascii=False)
        return estimate_tokens(text) > model.context_window * WINDOW_SHARE


def _instructions(server: Server) -> str:
    return server.extras.instructions[:MAX_INSTRUCTIONS]


def _summary(server: Server) -> str:
    about = server.extras.instructions or ", ".join(tool["name"] for tool in server.tools)
    return f"- {server.spec.name} ({counted(len(server.tools), 'tool')}): {about}"
