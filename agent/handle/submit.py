"""The one way in: what typed text means, in every front end."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from agent.commands import registry
from agent.commands.base import Command, Say, Send, Switch
from agent.common.names import namesakes
from agent.conversation import Conversation
from agent.errors import UsageError, UserError
from agent.handle.base import ScreenAction
from agent.messages import UserMessage
from agent.session.attachments import with_attachments
from agent.session.user_shell import run_user_command


@dataclass(frozen=True)
class FrontEnd:
    """The ways in which front ends differ."""

    commands: Callable[[Conversation], Awaitable[Sequence[Command]]] = registry.commands_for
    deliver: Callable[[Send], Awaitable[object]] | None = None  # in place of sending the message and returning
    has_screen: bool = False  # a person at this machine is typing, so `!` runs a shell command
    attaches_files: bool = True


async def submit(conversation: Conversation, text: str, front_end: FrontEnd) -> Say | Switch | ScreenAction | None:
    """Run a command, or give the model a message. Raises `UserError`, for a mistyped command too."""
    if named := await _command_in(text, conversation, front_end):
        command, argument = named
        if front_end.has_screen and command.action and not (argument and command.run):
            return ScreenAction(command.action, argument)
        assert command.run
        result = await command.run(conversation, argument)
        if not isinstance(result, Send):
            return result
        result = replace(result, message=replace(result.message, typed=text))
    elif front_end.has_screen and text.startswith("!") and (line := text.removeprefix("!").removeprefix("!").strip()):
        from agent.session.interactive import wants_terminal

        if wants_terminal(line):
            return ScreenAction("terminal", text)
        conversation.user_commands.spawn(run_user_command(conversation, line, share=not text.startswith("!!")))
        return None
    elif conversation.questions.answer_with(text) or conversation.approvals.answer_with(text):
        return None
    else:
        result = Send(UserMessage(text))

    if front_end.attaches_files:
        # From what was typed alone: a project's prompt file must not be able to name the user's private files.
        files = await with_attachments(text, conversation)
        result = replace(result, message=result.message.with_more(files.context, files.images))
    if front_end.deliver:
        await front_end.deliver(result)
    elif result.after_turn:
        conversation.queue(result.message)
    else:
        conversation.send(result.message)
    return None


async def _command_in(text: str, conversation: Conversation, front_end: FrontEnd) -> tuple[Command, str] | None:
    if not (typed := registry.parse(text)):
        return None
    name, argument = typed
    if name.startswith("mcp__"):
        await conversation.refresh_tools()  # waits for the servers, whose prompts these commands are
    commands = await front_end.commands(conversation)
    try:
        return registry.find(name, commands), argument
    except UserError as error:
        if registry.named(name, registry.BUILT_IN):
            raise UsageError(f"/{name} works only in the app.") from None
        names = [command.name for command in commands]
        # In the app the text comes back to be mended. A script's "/health returns 500" would just fail.
        is_sentence = not front_end.has_screen and len(argument.split()) > 1 and not _is_typo(name, names)
        if text[0].isspace() or (not namesakes(name, names) and (is_sentence or await starts_with_a_path(text))):
            return None
        raise UsageError(str(error)) from None


def _is_typo(name: str, names: Sequence[str]) -> bool:
    from difflib import get_close_matches

    return bool(get_close_matches(name, names, cutoff=0.75))


async def starts_with_a_path(text: str) -> bool:
    """Then it is a message, such as "/tmp is full", and no mistyped command."""
    return text.startswith("/") and await asyncio.to_thread(os.path.exists, text.split()[0])
