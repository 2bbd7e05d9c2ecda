"""Finds the command that a line of input names."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from agent.commands import (
    agents,
    hooks,
    jobs,
    learning,
    mcp,
    model,
    permissions,
    rewind,
    screen,
    session,
    templates,
    worktree,
)
from agent.commands import conversation as conversation_commands
from agent.commands.base import Command, Result, Say
from agent.common.names import namesakes
from agent.conversation import Conversation
from agent.errors import UserError

_LINE = re.compile(r"\s*/([\w][\w.:-]*)(?:\s+(.*))?", re.DOTALL)
HELP = Command("help", "List the commands", action="help")
BUILT_IN: tuple[Command, ...] = (
    *conversation_commands.COMMANDS,
    *session.COMMANDS,
    *rewind.COMMANDS,
    *worktree.COMMANDS,
    *model.COMMANDS,
    *templates.COMMANDS,
    *learning.COMMANDS,
    *permissions.COMMANDS,
    permissions.SANDBOX,
    *hooks.COMMANDS,
    *agents.COMMANDS,
    *mcp.COMMANDS,
    *jobs.COMMANDS,
    *screen.COMMANDS,
)


def parse(text: str) -> tuple[str, str] | None:
    """The name and argument, if `text` has the form of a command. A path such as `/etc/hosts` has not."""
    found = _LINE.fullmatch(text)
    return (found[1].lower(), (found[2] or "").strip()) if found else None


async def commands_for(conversation: Conversation, *, screen: bool = False, switching: bool = False) -> list[Command]:
    """What this conversation's front end offers: `/help`, the built-in commands, then skills and prompts."""
    taken = {name for command in (HELP, *BUILT_IN) for name in (command.name, *command.aliases)}
    added = await learning.skill_commands(conversation, taken)
    offered = [
        command
        for command in (*BUILT_IN, *added, *mcp.prompt_commands(conversation))
        if (command.run or screen)
        and (switching or not command.switches)
        and not (command.operator_only and conversation.options.scope and not screen)
    ]

    async def show_help(conversation: Conversation, argument: str) -> Result:
        return Say(help_table(offered))

    return [replace(HELP, run=show_help), *offered]


def name_in(text: str) -> str:
    """Empty unless `text` has the form of a command."""
    return (parse(text) or ("", ""))[0]


def named(name: str, commands: Iterable[Command]) -> Command | None:
    return next((command for command in commands if name in (command.name, *command.aliases)), None)


def find(name: str, commands: Sequence[Command]) -> Command:
    if command := named(name, commands):
        return command
    from difflib import get_close_matches

    names = [command.name for command in commands]
    near = " or /".join(namesakes(name, names) or get_close_matches(name, names, 1))
    raise UserError(f"There is no /{name}. " + (f"Did you mean /{near}?" if near else "/help lists the commands."))


def help_table(commands: Iterable[Command], prefix: str = "/") -> str:
    rows = ["| Command | What it does |", "|---|---|"]
    for command in commands:
        cells = (f"`{f'{prefix}{command.name} {command.usage}'.strip()}`", command.description(prefix))
        rows.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return "\n".join(rows)
