"""Opens the other screens from the chat, loading each on first use, and acts on what the user chose there."""

import asyncio
import time
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

from textual.screen import Screen

from agent.common.text import counted
from agent.errors import UserError
from agent.events import Notice
from agent.settings import load_settings
from agent.tools.arguments import preview
from hermes_tui.screens.chat.base import Chat
from hermes_tui.screens.chat.intake import submit
from hermes_tui.screens.chat.screen import short_folder
from hermes_tui.terminal.keys import keymap_of
from hermes_tui.widgets.transcript.view import Transcript

if TYPE_CHECKING:
    from hermes_tui.screens.picker import Item

Answer = TypeVar("Answer")
MAX_SESSIONS_LISTED = 200
PREVIEW_MESSAGES = 30


async def open_screen(chat: Chat, screen: Screen[Answer | None]) -> Answer | None:
    app = chat.screen.app
    if app.screen is not chat.screen:
        return None  # the key was pressed twice before the first screen had opened
    answer: asyncio.Future[Answer | None] = asyncio.get_running_loop().create_future()
    app.push_screen(screen, lambda result: None if answer.done() else answer.set_result(result))
    return await answer


async def read(chat: Chat, title: str, markdown: str) -> None:
    """A page of help, with the keys below it."""
    from hermes_tui.screens.chat.help import HelpScreen, key_sections

    await open_screen(chat, HelpScreen(title, markdown, key_sections(keymap_of(chat.screen.app), with_names=True)))


async def list_keys(chat: Chat, argument: str) -> None:
    await read(chat, "Keys", "")


async def list_commands(chat: Chat, argument: str) -> None:
    from hermes_tui.screens.chat.help import HelpScreen, command_sections, key_sections

    keys = {"Keys (/keys has them all)": key_sections(keymap_of(chat.screen.app))["Conversation"]}
    await open_screen(chat, HelpScreen("Commands", "", command_sections(chat.commands) | keys))


async def changes(chat: Chat, argument: str) -> None:
    from hermes_tui.screens.changes import ChangesScreen

    def add_to_prompt(comment: str) -> None:
        chat.screen.prompt.text = "\n\n".join(filter(None, [chat.screen.prompt.text, comment]))

    if diff := await chat.session.diff():
        await open_screen(chat, ChangesScreen(diff, chat.session, add_to_prompt))
    else:
        chat.say("This session has changed no files.")


async def resume(chat: Chat, argument: str) -> None:
    from hermes_tui.screens.picker import Item, Picker

    store, home = chat.runtime.store, chat.runtime.settings.environ.get("HOME", "")

    async def search(query: str) -> list[Item]:
        if query.strip():
            sessions = [hit.session for hit in await store.search.sessions(query, limit=MAX_SESSIONS_LISTED)]
        else:
            here = await store.sessions.list(project=chat.status.project, limit=MAX_SESSIONS_LISTED)
            sessions = list(dict.fromkeys([*here, *await store.sessions.list(limit=MAX_SESSIONS_LISTED)]))
        return [
            Item(
                session.id,
                session.title,
                f"{time.strftime('%d %b %H:%M', time.localtime(session.updated_at))} · "
                f"{counted(session.message_count, 'message')} · {short_folder(Path(session.cwd), home)}",
            )
            for session in sessions
            if session.id != chat.status.session_id
        ]

    async def show(item: "Item", pane: Transcript) -> None:
        pane.load(await store.sessions.last_messages(item.key, PREVIEW_MESSAGES), preview)

    if chosen := await open_screen(chat, Picker("Resume a session", search, show, empty="No other session matches.")):
        await submit(chat, f"/resume {chosen}")


async def model(chat: Chat, argument: str) -> None:
    from hermes_tui.screens.picker import Item, Picker

    listing = asyncio.ensure_future(chat.session.models())
    current = chat.status.model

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
        await submit(chat, f"/model {chosen}")


async def login(chat: Chat, name: str) -> None:
    from hermes_tui.screens.login import LoginScreen

    screen = LoginScreen(await asyncio.to_thread(load_settings, chat.runtime.settings.environ), name)
    if await open_screen(chat, screen):
        await submit(chat, f"/model {screen.chosen}")
        if screen.remark:
            chat.say(screen.remark)


async def theme(chat: Chat, name: str) -> None:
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
    await asyncio.to_thread(_save_theme, chat.runtime.settings.home.config, chosen)


def _save_theme(config: Path, name: str) -> None:
    from agent.configuration import config_edit

    config_edit.save(config, config_edit.with_value(config_edit.text_of(config), ("display", "theme"), name))


async def templates(chat: Chat, argument: str) -> None:
    from hermes_tui.screens.templates.browser import TemplatesScreen

    if name := await open_screen(chat, TemplatesScreen(chat.runtime, Path(chat.status.project))):
        await chat.show_session(await chat.session.start_afresh(name))


async def extract(chat: Chat, argument: str) -> None:
    from hermes_tui.screens.templates.extract import ExtractScreen

    if not chat.status.stored:
        raise UserError("There is nothing to extract yet. A template is made from tool calls that worked.")
    await open_screen(
        chat,
        ExtractScreen(chat.runtime, chat.status.session_id, lambda text: chat.screen.transcript.show(Notice(text))),
    )


async def learning(tab: Literal["learned", "memory", "skills"], chat: Chat, argument: str) -> None:
    from hermes_tui.screens.learning import LearningScreen

    await open_screen(chat, LearningScreen(chat.runtime, Path(chat.status.cwd), tab))
    await chat.refresh_commands()
