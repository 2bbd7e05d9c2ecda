"""Gives a conversation the tools of its MCP servers. Without any server, nothing else of this package loads."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from agent.extension import Extension
from agent.tools.base import Tool

if TYPE_CHECKING:
    from agent.extensions.mcp_group import Group


class McpTools(Extension):
    group: "Group | None" = None

    async def open(self) -> None:
        conversation = self.conversation
        project_file = path if (path := conversation.project / ".mcp.json").exists() else None
        if project_file or conversation.options.mcp_servers or conversation.settings.config.get("mcp_servers"):
            from agent.extensions.mcp_group import Group
            from agent.tools.mcp.server import Servers

            self.group = Group(conversation, await conversation.runtime.shared(Servers), project_file)
            await self.group.open()

    async def tools(self) -> Sequence[Tool]:
        return await self.group.tools() if self.group else ()

    async def close(self) -> None:
        if self.group:
            await self.group.close()
