"""The registry's commands as a chat types them, and the few that only a chat needs."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Protocol

from agent.commands import registry
from agent.commands.base import Command, Result, Say
from agent.conversation import Conversation
from agent.errors import UserError
from agent.events import Choice
from agent.learning.prompt_files import find_prompts
from agent.learning.skills import find_skills
from agent.rooms.keys import SessionKey
from agent.store.sessions import new_session_id
from hermes_tui.gateways.mattermost.approvals import ChatApprovals
from hermes_tui.gateways.mattermost.context import Context
from hermes_tui.gateways.mattermost.ledger import Call


class CommandHost(Protocol):
    conversation: Conversation
    key: SessionKey
    approvals: ChatApprovals


async def _decide(choice: Choice, bot: Context, chat: CommandHost, call: Call) -> Result:
    words = call.command[1] if call.command else ""
    if choice == "once" and words.strip().lower() == "session":
        choice = "session"
    if not await chat.approvals.answer_by_command(call.post, call.sender, choice, words if choice == "deny" else ""):
        raise UserError("Nothing is waiting for approval here.")
    return None


async def _leave(bot: Context, chat: CommandHost, call: Call) -> Result:
    if chat.key.tail not in bot.ledger.followed_in(chat.key.channel):
        raise UserError("I am not following this thread.")
    await bot.ledger.leave(chat.key.channel, chat.key.tail)
    return Say("I have stopped following this thread. Mention me to bring me back.")


async def _new(bot: Context, chat: CommandHost, call: Call) -> Result:
    """A chat's session id is fixed, so the old messages move to another id, where they can still be searched."""
    conversation, sessions = chat.conversation, bot.runtime.store.sessions
    if conversation.busy:
        raise UserError("The agent is working. Wait for it, or send /stop first.")
    await conversation.close()
    if log := conversation.history:
        await sessions.create(replace(log.session, id=new_session_id()), list(log), log.prefix)
        await sessions.delete(conversation.id)
    return Say("The next message starts a new session.")


_OWN: dict[Command, Callable[[Context, CommandHost, Call], Awaitable[Result]]] = {
    Command("approve", "Allow what is waiting: once, or for this session", usage="[session]"): partial(_decide, "once"),
    Command("deny", "Refuse it, and say why", usage="[REASON]"): partial(_decide, "deny"),
    Command("leave", "Stop following this thread"): _leave,
    Command("new", "Start a new session", aliases=("clear", "reset")): _new,
}
NAMES = frozenset({"help"}.union(*({c.name, *c.aliases} for c in (*_OWN, *(c for c in registry.BUILT_IN if c.run)))))
_OPERATORS = "|".join(command.name for command in registry.BUILT_IN if command.operator_only)
_OPERATOR_ADVICE = re.compile(rf"(?<!\S)[A-Z][^.\n]{{0,200}} /(?:{_OPERATORS})\.")


async def is_command(bot: Context, name: str) -> bool:
    """A command calls the bot with no mention. Any other word after `!` is just a post."""
    if name in NAMES:
        return True
    settings, cwd = bot.runtime.settings, bot.options.cwd
    prompts, _ = await asyncio.to_thread(find_prompts, settings.home, cwd)
    catalogue = await asyncio.to_thread(find_skills, settings, cwd)
    return name in catalogue.skills or any(prompt.name == name for prompt in prompts)


async def offered(bot: Context, chat: CommandHost, call: Call) -> list[Command]:
    async def run_own(command: Command, conversation: Conversation, argument: str) -> Result:
        return await _OWN[command](bot, chat, call)

    async def show_help(conversation: Conversation, argument: str) -> Result:
        return Say(registry.help_table(commands, "!"))

    shared = await registry.commands_for(chat.conversation)
    commands = [replace(command, run=partial(run_own, command)) for command in _OWN]
    commands += [replace(command, run=show_help) if command.name == "help" else command for command in shared]
    return commands


def without_operator_advice(text: str) -> str:
    """An error's advice may name a command that a chat is not offered."""
    return _OPERATOR_ADVICE.sub("If it goes on, tell the bot's operator.", text)


def as_typed_here(text: str, commands: Sequence[Command] = ()) -> str:
    """Clients swallow a leading slash, so never tell anybody to type one."""
    names = NAMES | {command.name for command in commands}
    return re.sub(
        r"(?<![^\s`(])/([\w-]+)(?![\w/])", lambda found: f"!{found[1]}" if found[1] in names else found[0], text
    )
