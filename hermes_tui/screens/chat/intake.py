"""Hands each line from the prompt to the session, in order, and shows what comes of it."""

import asyncio
from typing import Protocol

from agent.commands import registry
from agent.commands.base import Command, Say
from agent.handle.base import Opened, ScreenAction
from hermes_tui.screens.chat.base import Chat
from hermes_tui.screens.chat.dialogs import Dialogs

# What is typed after `/new` must reach the new session, but a long `/compact` must not hold up `/btw`.
COMMAND_HEAD_START_SECONDS = 2
SLOW_COMMAND_SECONDS = 0.4


class Taker(Chat, Protocol):
    dialogs: Dialogs


async def take_input(chat: Taker) -> None:
    while True:
        text = await chat.screen.submitted.get()
        command = _command_in(chat, text)
        if not (command and command.name == "btw"):  # a side question is never written down
            chat.screen.prompt.remember(text)
        head_start = None if not command else COMMAND_HEAD_START_SECONDS if command.switches else 0.1
        await asyncio.wait([chat.spawn(_take(chat, text))], timeout=head_start)
        chat.screen.submitted.task_done()


async def _take(chat: Taker, text: str) -> None:
    if not await chat.dialogs.take_as_reason(text):
        await submit(chat, text)


def give_back(chat: Chat, *texts: str) -> None:
    """Put text into the prompt, ahead of whatever is being typed there."""
    prompt = chat.screen.prompt
    prompt.text = "\n\n".join(filter(None, [*texts, prompt.text]))


async def submit(chat: Chat, text: str) -> None:
    command, activity = _command_in(chat, text), chat.screen.activity

    def show_that_it_runs() -> None:
        if command and not activity.doing:
            activity.do(f"Running /{command.name}")

    slow = asyncio.get_running_loop().call_later(SLOW_COMMAND_SECONDS, show_that_it_runs)
    try:
        result = await chat.session.submit(text)
    except Exception:
        if not command:
            give_back(chat, text)
        raise
    finally:
        slow.cancel()
        if command:
            activity.rest()
    match result:
        case Say(markdown):
            chat.say(markdown, asked=text)
        case ScreenAction(name, argument):
            chat.act(name, argument)
        case Opened():
            await chat.show_session(result)
        case None if not chat.screen.transcript.viewport.following:
            chat.screen.transcript.scroll_end()


def _command_in(chat: Chat, text: str) -> Command | None:
    return registry.named(registry.name_in(text), (*registry.BUILT_IN, *chat.commands))
