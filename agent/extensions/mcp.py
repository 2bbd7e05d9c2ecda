"""Gives a conversation the tools of its MCP servers. Without any server, nothing else of this package loads."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from agent.extension import Extension
from agent.messages import ToolCall, ToolMessage, UserMessage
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

    async def prompt_section(self, first_message: str) -> str:
        return self.group.offer.prompt_section() if self.group else ""

    async def before_turn(self, message: UserMessage) -> str:
        if self.group:
            self.group.offer.tell_of_changes()
        return ""

    async def after_tool(self, call: ToolCall, result: ToolMessage) -> None:
        if self.group:
            self.group.offer.tell_of_changes()

    async def close(self) -> None:
        if self.group:
            await self.group.close()
