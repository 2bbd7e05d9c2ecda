"""`/mcp`: the state of each MCP server, its tools, a restart and signing in."""

import asyncio
from importlib import import_module
from typing import TYPE_CHECKING

from agent.commands.base import Command, Result, Say
from agent.common.text import counted, fenced, one_line
from agent.conversation import Conversation
from agent.errors import UserError
from agent.extensions.mcp import McpTools

if TYPE_CHECKING:
    from agent.extensions.mcp_group import Group
    from agent.tools.mcp.server import Server

_USAGE = "[NAME|restart [NAME]|login NAME|logout NAME]"


async def _mcp(conversation: Conversation, argument: str) -> Result:
    if group := conversation.extension(McpTools).group:
        await group.follow_trust()
    if not group or not (group.servers or group.mistakes or group.untrusted):
        return Say("No MCP server is in use. Add one under `mcp_servers` in config.yaml.")
    verb, _, rest = argument.partition(" ")
    if verb.lower() in ("login", "logout") and argument not in group.servers:
        name, _, address = (rest, "", "") if rest in group.servers else rest.strip().partition(" ")
        server = _named(group, name)
        # A starting server may be loading the SDK. Entering its import circle at a second point would fail.
        await asyncio.to_thread(import_module, "agent.tools.mcp.link")
        sign_in = await asyncio.to_thread(import_module, "agent.commands.mcp_sign_in")
        if verb.lower() == "logout":
            return Say(await sign_in.log_out(server))
        return Say(await (sign_in.finish(server, address) if address else sign_in.begin(conversation, group, server)))
    if verb.lower() == "restart":
        servers = [_named(group, rest.strip())] if rest else list(group.servers.values())
        await asyncio.gather(*(server.restart() for server in servers))
    elif argument:
        server = _named(group, argument)
        tools = [one_line(f"{tool['name']}: {tool.get('description') or ''}", 100) for tool in server.tools]
        return Say(fenced("\n".join([_state(group, server), *tools])))
    lines = [*(_state(group, server) for server in group.servers.values()), *group.mistakes]
    parts = [fenced("\n".join(lines))] if lines else []
    if group.untrusted:
        parts.append("The servers in this project's `.mcp.json` start only after `/trust`.")
    return Say("\n\n".join(parts))


def prompt_commands(conversation: Conversation) -> list[Command]:
    """A command for each prompt of the servers that have started."""
    if not (group := conversation.extension(McpTools).group):
        return []
    from agent.commands.mcp_prompts import command_for

    return [command_for(server, prompt) for server in group.servers.values() for prompt in server.extras.prompts]


def _named(group: "Group", name: str) -> "Server":
    in_lower_case = {key.lower(): server for key, server in group.servers.items()}
    if server := group.servers.get(name) or in_lower_case.get(name.lower()):
        return server
    raise UserError(f"No MCP server is named {name!r}. /mcp lists them. Usage: /mcp {_USAGE}")


def _state(group: "Group", server: "Server") -> str:
    state = f"failed: {server.problem}" if server.state == "failed" else server.state
    if server.state == "ready":
        state = f"connected, {counted(len(server.tools), 'tool')}"
        state += f", {counted(len(server.extras.prompts), 'prompt')}" if server.extras.prompts else ""
        state += ", resources" if server.extras.has_resources else ""
        state += "" if group.in_session(server.spec.name) or not server.tools else " (offered after /new)"
    transport = "stdio" if server.spec.command else "sse" if server.spec.sse else "http"
    return f"{one_line(server.spec.name)} ({transport}): {state}"


COMMANDS = (Command("mcp", "Show, restart or sign in to the MCP servers", _mcp, _USAGE, operator_only=True),)
