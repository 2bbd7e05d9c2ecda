"""Joins the chat screen to a session's handle: events go to `display`, and input goes to `intake` and `actions`."""

import asyncio
import logging
from collections.abc import Coroutine
from importlib import import_module
from typing import Any

from textual.widget import Widget

from agent import events
from agent.commands.base import Command
from agent.common.tasks import Tasks
from agent.errors import UserError
from agent.handle.base import Opened, SessionHandle
from agent.options import Options
from agent.runtime import Runtime
from hermes_tui.screens.chat import intake, switching
from hermes_tui.screens.chat.actions import ACTIONS
from hermes_tui.screens.chat.dialogs import Dialogs
from hermes_tui.screens.chat.display import Display
from hermes_tui.screens.chat.open_sessions import OpenSessions
from hermes_tui.screens.chat.screen import ChatScreen
from hermes_tui.screens.chat.side_thread import SideThread

DRAFT_COPY_SECONDS = 1.0
logger = logging.getLogger(__name__)


class ChatController:
    status: events.Status  # from `begin` on

    def __init__(self, screen: ChatScreen, session: SessionHandle, runtime: Runtime, options: Options) -> None:
        """`options` are for the sessions that the user opens later."""
        self.screen: ChatScreen = screen
        self.session = session
        self.runtime = runtime
        self.display = Display(self)
        self.sessions = OpenSessions(runtime, options, self.display.hear_of)
        self.detaching = False  # the app is ending, and its sessions go on
        self.commands: tuple[Command, ...] = ()
        self.dialogs = Dialogs(self)
        self.side = SideThread(self)
        self.last_pressed: dict[str, float] = {}  # for the keys that mean more when pressed twice
        self._switching = asyncio.Lock()
        self._actions = Tasks(self.complain)
        self._tasks = Tasks(self.complain)

    @property
    def approval(self) -> Widget | None:
        return self.dialogs.approval

    async def begin(self) -> None:
        first = await self.sessions.add(self.session)
        await self.attach(self.session)
        if first.draft:
            intake.give_back(self, first.draft)
            first.draft = ""
        self.screen.controller = self
        self.spawn(intake.take_input(self))
        self.spawn(self._check_keymap())
        self.spawn(self._copy_drafts())
        for action in self.screen.early_actions:
            self.act(action)

    async def close(self) -> list[str]:
        """Returns what is still to be said to the user."""
        self.screen.controller = None
        await self._actions.close()
        await self._tasks.close()
        self.display.close()
        if shown := next((each for each in self.sessions if each.handle is self.session), None):
            shown.draft = self.screen.prompt.text
            if not (shown.status.stored or shown.has_side_question):  # there is no session to keep it with
                self.screen.prompt.remember(shown.draft)
        return await self.sessions.close_all(keep_ours=self.detaching)

    async def show_session(self, opened: Opened, *, takes_draft: bool = True) -> None:
        async with self._switching:
            await switching.show(self, opened, takes_draft=takes_draft)

    def act(self, action: str, argument: str = "") -> None:
        self._actions.spawn(ACTIONS[action](self, argument))

    async def settled(self) -> None:
        while self._actions and self.screen.app.screen is self.screen:
            await asyncio.wait(self._actions, timeout=0.005)

    def spawn(self, work: Coroutine[Any, Any, object]) -> asyncio.Task[object]:
        """Run something beside the screen. If it fails the user is told, and the app goes on."""
        return self._tasks.spawn(work)

    def complain(self, error: BaseException) -> None:
        if not isinstance(error, UserError):
            logger.error("The chat screen failed", exc_info=error)
            error = UserError(f"hermes-tui failed: {error!r}. The details are in {self.runtime.settings.home.logs}.")
        self.screen.transcript.show(events.Notice(str(error), "error"))

    def say(self, markdown: str, *, asked: str = "") -> None:
        self.screen.transcript.add_markdown(markdown, asked=asked)
        self.screen.transcript.scroll_end()

    async def refresh_commands(self) -> None:
        self.commands = await self.session.commands()
        self.screen.prompt.commands = [
            *((command.name, command.usage, command.summary) for command in self.commands),
            *(
                (alias, command.usage, f"Same as /{command.name}")
                for command in self.commands
                for alias in command.aliases
            ),
        ]

    async def attach(self, session: SessionHandle) -> None:
        await self.display.attach(session)

    async def _copy_drafts(self) -> None:
        prompt = self.screen.prompt
        while await prompt.touched.wait():
            await asyncio.sleep(DRAFT_COPY_SECONDS)
            prompt.touched.clear()
            async with self._switching:
                await self.sessions.copy_drafts(self.session, prompt.text)

    async def _check_keymap(self) -> None:
        if (moved := self.runtime.settings.config.section("keymap")).values:
            keymap = await asyncio.to_thread(import_module, "hermes_tui.keymap")
            for problem in await asyncio.to_thread(list, keymap.problems(moved)):
                self.screen.transcript.show(events.Notice(problem, "warning"))
