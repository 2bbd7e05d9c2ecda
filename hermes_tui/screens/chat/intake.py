"""What a line from the prompt is: a command, a shell command, an answer, or a message for the model."""

import asyncio
import os
from typing import TYPE_CHECKING

from agent.commands import registry
from agent.commands.base import Command, Say, Send, Switch
from agent.errors import UserError
from agent.session.attachments import with_attachments
from agent.session.user_shell import run_user_command

if TYPE_CHECKING:
    from hermes_tui.screens.chat.controller import Controller

# What is typed after `/new` must reach the new session, but a long `/compact` must not hold up `/btw`.
COMMAND_HEAD_START_SECONDS = 2


async def take_input(chat: "Controller") -> None:
    while True:
        text = await chat.screen.submitted.get()
        try:
            await _take(chat, text)
        except Exception as error:  # noqa: BLE001 (whatever went wrong, the prompt must go on working)
            chat.complain(error)
            give_back(chat, text)
        finally:
            chat.screen.submitted.task_done()


def give_back(chat: "Controller", *texts: str) -> None:
    """Put text into the prompt, ahead of whatever is being typed there."""
    prompt = chat.screen.prompt
    prompt.text = "\n\n".join(filter(None, [*texts, prompt.text]))


async def _take(chat: "Controller", text: str) -> None:
    screen = chat.screen
    command, argument = await _command_in(chat, text)
    if command and command.name == "btw":
        await chat.side.open(argument)  # and never into the prompt's history
        return
    screen.prompt.remember(text)
    if command and command.action and not (argument and command.run):
        chat.act(command.action, argument)
    elif command:
        running = chat.spawn(run_command(chat, command, argument))
        await asyncio.wait([running], timeout=COMMAND_HEAD_START_SECONDS if command.switches else 0.1)
    elif text.startswith("!") and (line := text.removeprefix("!").removeprefix("!").strip()):
        running = chat.spawn(run_user_command(chat.conversation, line, share=not text.startswith("!!")))
        chat.shell_commands.add(running)
        running.add_done_callback(chat.shell_commands.discard)
        screen.transcript.scroll_end()
    elif not chat.dialogs.answer_question(text):
        chat.conversation.send(await with_attachments(text, chat.conversation))
        screen.transcript.scroll_end()


async def _command_in(chat: "Controller", text: str) -> tuple[Command | None, str]:
    if not (typed := registry.parse(text)):
        return None, ""
    name, argument = typed
    if not any(name in (command.name, *command.aliases) for command in chat.commands):
        await chat.refresh_commands()
    try:
        return registry.find(name, chat.commands), argument
    except UserError:
        if text[0].isspace() or await asyncio.to_thread(os.path.exists, text.split()[0]):
            return None, ""  # such as "/tmp is full"
        raise


async def run_command(chat: "Controller", command: Command, argument: str) -> None:
    assert command.run
    try:
        result = await command.run(chat.conversation, argument)
    finally:
        chat.screen.activity.rest()
    match result:
        case Say(markdown):
            chat.say(markdown)
        case Send(message, after_turn=True):
            chat.conversation.queue(await with_attachments(message.text, chat.conversation))
            chat.screen.transcript.scroll_end()
        case Send(message):
            chat.conversation.send(message)
            chat.screen.transcript.scroll_end()
        case Switch(conversation):
            await chat.switch(conversation)
