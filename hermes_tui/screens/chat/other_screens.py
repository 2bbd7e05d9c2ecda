"""Trips from the chat to other screens, each loaded on first use, and what is done with their answers."""

import asyncio
import time
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

from textual.screen import Screen

from agent.checkpoints.extension import Checkpoints
from agent.commands import registry
from agent.commands.base import Command
from agent.commands.model import model_choices
from agent.commands.session import start_afresh
from agent.common.text import counted
from agent.errors import UserError
from agent.events import Notice
from agent.tools.arguments import preview
from hermes_tui.screens.chat.intake import run_command
from hermes_tui.screens.chat.screen import short_folder

if TYPE_CHECKING:
    from hermes_tui.screens.chat.controller import Controller
    from hermes_tui.screens.picker import Item
    from hermes_tui.widgets.transcript.view import Transcript

Answer = TypeVar("Answer")
MAX_SESSIONS_LISTED = 200
PREVIEW_MESSAGES = 30


async def open_screen(chat: "Controller", screen: Screen[Answer | None]) -> Answer | None:
    app = chat.screen.app
    if app.screen is not chat.screen:
        return None  # the key was pressed twice before the first screen had opened
    answer: asyncio.Future[Answer | None] = asyncio.get_running_loop().create_future()
    app.push_screen(screen, lambda result: None if answer.done() else answer.set_result(result))
    return await answer


async def read(chat: "Controller", title: str, markdown: str) -> None:
    """A page of help, with the keys below it."""
    from hermes_tui.screens.help import HelpScreen, keys_markdown

    await open_screen(chat, HelpScreen(title, f"{markdown}\n\n{keys_markdown(chat.screen.app._keymap)}".strip()))


async def changes(chat: "Controller", argument: str) -> None:
    from hermes_tui.screens.changes import ChangesScreen

    if diff := await chat.conversation.extension(Checkpoints).session_diff():
        await open_screen(chat, ChangesScreen(diff))
    else:
        chat.say("This session has changed no files.")


async def resume(chat: "Controller", argument: str) -> None:
    from hermes_tui.screens.picker import Item, Picker

    store, home = chat.conversation.runtime.store, chat.conversation.settings.environ.get("HOME", "")

    async def search(query: str) -> list[Item]:
        if query.strip():
            sessions = [hit.session for hit in await store.search.sessions(query, limit=MAX_SESSIONS_LISTED)]
        else:
            here = await store.sessions.list(project=str(chat.conversation.project), limit=MAX_SESSIONS_LISTED)
            sessions = list(dict.fromkeys([*here, *await store.sessions.list(limit=MAX_SESSIONS_LISTED)]))
        return [
            Item(
                session.id,
                session.title,
                f"{time.strftime('%d %b %H:%M', time.localtime(session.updated_at))} · "
                f"{counted(session.message_count, 'message')} · {short_folder(Path(session.cwd), home)}",
            )
            for session in sessions
            if session.id != chat.conversation.id
        ]

    async def show(item: "Item", pane: "Transcript") -> None:
        pane.load(await store.sessions.last_messages(item.key, PREVIEW_MESSAGES), preview)

    if chosen := await open_screen(chat, Picker("Resume a session", search, show, empty="No other session matches.")):
        await run_command(chat, _command("resume"), chosen)


async def model(chat: "Controller", argument: str) -> None:
    from hermes_tui.screens.picker import Item, Picker

    listing = asyncio.ensure_future(model_choices(chat.conversation))
    current = chat.conversation.model.endpoint.model

    async def search(query: str) -> list[Item]:
        typed = [Item(query.strip(), query.strip(), "as typed")] if query.strip() else []
        try:
            names = await asyncio.shield(listing)
        except UserError as error:
            if not typed:
                raise UserError(f"{error}\nYou can still type a model's name.") from error
            return typed
        found = [
            Item(n, n, "in use" * (n == current)) for n in names if all(w in n.lower() for w in query.lower().split())
        ]
        return found + [item for item in typed if item.key not in names]

    try:
        chosen = await open_screen(chat, Picker("Choose a model", search))
    finally:
        listing.cancel()
    if chosen:
        await run_command(chat, _command("model"), chosen)


async def theme(chat: "Controller", name: str) -> None:
    from hermes_tui.screens.picker import Item, Picker

    app = chat.screen.app
    names = list(dict.fromkeys(["dark", "light", *sorted(app.available_themes)]))

    async def search(query: str) -> list[Item]:
        return [Item(name, name, "in use" * (name == app.theme)) for name in names if query.lower().strip() in name]

    if not (chosen := name.lower() or await open_screen(chat, Picker("Choose a theme", search))):
        return
    if chosen not in names:
        raise UserError(f"There is no theme {name!r}. The themes are {', '.join(names)}.")
    app.theme = chosen
    await asyncio.to_thread(_save_theme, chat.conversation.settings.home.config, chosen)


def _save_theme(config: Path, name: str) -> None:
    from agent.configuration import config_edit

    config_edit.save(config, config_edit.with_value(config_edit.text_of(config), ("display", "theme"), name))


async def templates(chat: "Controller", argument: str) -> None:
    from hermes_tui.screens.templates.browser import TemplatesScreen

    if name := await open_screen(chat, TemplatesScreen(chat.conversation.runtime, chat.conversation.project)):
        await chat.switch(await start_afresh(chat.conversation, name))


async def extract(chat: "Controller", argument: str) -> None:
    from hermes_tui.screens.templates.extract import ExtractScreen

    if not chat.conversation.history.stored:
        raise UserError("There is nothing to extract yet. A template is made from tool calls that worked.")
    conversation = chat.conversation
    await open_screen(
        chat, ExtractScreen(conversation.runtime, conversation.id, lambda text: conversation.emit(Notice(text)))
    )


async def learning(tab: Literal["learned", "memory", "skills"], chat: "Controller", argument: str) -> None:
    from hermes_tui.screens.learning import LearningScreen

    await open_screen(chat, LearningScreen(chat.conversation.runtime, chat.conversation.cwd, tab))
    await chat.refresh_commands()


def _command(name: str) -> Command:
    return registry.find(name, registry.BUILT_IN)
