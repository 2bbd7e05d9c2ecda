"""Going from one live session to another, and keeping an eye on those that are out of sight."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from agent.common.text import one_line
from agent.errors import UserError
from agent.events import Notice, Status
from agent.handle.base import Opened, SessionHandle
from hermes_tui.hosting import foreground
from hermes_tui.hosting.host import idle_seconds
from hermes_tui.screens.chat.base import Chat
from hermes_tui.screens.chat.dialogs import Dialogs
from hermes_tui.screens.chat.intake import give_back
from hermes_tui.screens.chat.open_sessions import OpenSessions
from hermes_tui.screens.chat.other_screens import open_screen
from hermes_tui.screens.chat.screen import short_folder
from hermes_tui.screens.chat.side_thread import SideThread
from hermes_tui.screens.chat.status import git_branch

if TYPE_CHECKING:
    from hermes_tui.screens.picker import Item

_NEW = "new"
_SIGNS = {"needs you": ("! ", "bold $text-warning"), "working": ("● ", "$text-accent"), "done": ("✓ ", "$text-success")}


class WholeChat(Chat, Protocol):
    """The controller with its parts. The parts themselves know it only as a `Chat`."""

    dialogs: Dialogs
    last_pressed: dict[str, float]
    sessions: OpenSessions
    side: SideThread
    detaching: bool

    async def attach(self, session: SessionHandle) -> None: ...
    def complain(self, error: BaseException) -> None: ...


def title_of(status: Status) -> str:
    return one_line(status.title, 60) or "Untitled"


async def show(chat: WholeChat, opened: Opened, *, takes_draft: bool = True) -> None:
    """The session on the screen goes on out of sight. Without `takes_draft`, what is in the prompt stays with it."""
    screen, left = chat.screen, chat.sessions.get(chat.status.session_id)
    folder = Path(screen.folder if chat.status.audience else chat.status.cwd)
    if (session := await chat.sessions.open(opened, folder)) is left:
        return
    if left:
        left.bookmark, left.side_draft = screen.transcript.bookmark, chat.side.draft
        if not takes_draft:
            left.draft, screen.prompt.text = screen.prompt.text, ""
    await chat.attach(session.handle)
    screen.transcript.bookmark = session.bookmark
    if session.draft:
        give_back(chat, session.draft)
        session.draft = ""
    if session.side_draft is not None:
        await chat.side.reopen(session.side_draft)
    if left and left.status.state != "done":
        doing = "waits for you" if left.status.needs_user else "goes on working"
        screen.activity.flash(f"“{title_of(left.status)}” {doing}. /switch leads back.")
    elif left and not (left.status.stored or left.draft or left.status.jobs):  # nothing has happened there
        _tell(chat, await chat.sessions.close(left))


async def choose(chat: WholeChat, argument: str) -> None:
    from hermes_tui.hosting.remote import live_sessions
    from hermes_tui.screens.picker import Item, Picker

    live, problems = await live_sessions(chat.runtime.settings.home)
    for problem in problems:
        chat.screen.transcript.show(Notice(problem, "warning"))
    statuses = {each.status.session_id: each.status for each in (*chat.sessions, *live)}
    # The one on the screen comes last, so that Enter goes to whichever needs the user, or back to the one before.
    ordered = sorted(
        statuses.values(), key=lambda each: (each.session_id == chat.status.session_id, not each.needs_user)
    )
    ours = {conversation.id for conversation in chat.runtime.conversations}
    items = await asyncio.to_thread(lambda: [_item(chat, each, is_ours=each.session_id in ours) for each in ordered])
    items.append(Item(_NEW, "New session", "beside these", ("+ ", "")))

    async def search(query: str) -> list[Item]:
        return [each for each in items if all(word in " ".join(each[:3]).lower() for word in query.lower().split())]

    if chosen := await open_screen(chat, Picker("Live sessions", search, two_rows=True)):
        opened = await chat.session.start_afresh("") if chosen == _NEW else Opened(chosen)
        await chat.show_session(opened, takes_draft=False)


async def close(chat: WholeChat, argument: str) -> None:
    closing = chat.sessions.get(chat.status.session_id)
    if closing and closing.is_ours and chat.status.busy:
        raise UserError("The agent is working. Stop it with Esc first.")
    other = next((each for each in chat.sessions if each is not closing), None)
    await chat.show_session(Opened(other.status.session_id) if other else await chat.session.start_afresh(""))
    if closing and closing in chat.sessions:
        _tell(chat, await chat.sessions.close(closing))


async def carry_on_alone(chat: WholeChat) -> None:
    """The session on the screen has ended in the process that held it."""
    ended = chat.status
    if session := chat.sessions.get(ended.session_id):
        await chat.sessions.close(session)
    # A room's or a client's session is not taken over: that would lock its server out of it.
    resumes = ended.stored and not ended.audience
    await chat.show_session(Opened(ended.session_id if resumes else ""))
    now = "so it has been resumed" if resumes else "so this is a new one"
    chat.screen.transcript.show(Notice(f"The process that held “{title_of(ended)}” has let it go, {now}.", "warning"))


async def detach(chat: WholeChat, argument: str) -> None:
    idle_seconds(chat.runtime)  # a mistake in that setting must show now, while there is a terminal
    ours = [each.status for each in chat.sessions if each.is_ours]
    chat.detaching = any(status.stored or status.busy or status.jobs for status in ours)
    if chat.detaching and (problem := chat.screen.hosting_problem or foreground.why_it_cannot_detach()):
        chat.detaching = False
        raise UserError(f"Cannot detach. {problem}")
    chat.screen.app.exit()


def _tell(chat: WholeChat, text: str) -> None:
    if text:
        chat.screen.transcript.show(Notice(text))


def _item(chat: WholeChat, status: Status, *, is_ours: bool) -> "Item":
    from hermes_tui.screens.picker import Item

    folder = short_folder(Path(status.cwd), chat.runtime.settings.environ.get("HOME", ""))
    where = "" if is_ours else f"serving {status.audience}" if status.audience else "elsewhere"
    shown = "on the screen" if status.session_id == chat.status.session_id else ""
    facts = (status.state, shown, where, folder, git_branch(Path(status.project)))
    return Item(status.session_id, title_of(status), " · ".join(filter(None, facts)), _SIGNS[status.state])
