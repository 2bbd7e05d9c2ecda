"""Joins the chat screen to a session's handle: events go to the widgets, and input goes to `intake` and `actions`."""

import asyncio
import logging
from collections.abc import Coroutine
from importlib import import_module
from pathlib import Path
from typing import Any

from textual.widget import Widget

from agent import events
from agent.commands.base import Command
from agent.common.tasks import Tasks
from agent.errors import UserError
from agent.handle.base import Events, Opened, SessionHandle
from agent.options import Options
from agent.runtime import Runtime
from agent.session.replay import replay
from agent.session.user_shell import SHELL_CALL
from agent.tools.arguments import preview
from hermes_tui.screens.chat import intake, switching
from hermes_tui.screens.chat.actions import ACTIONS
from hermes_tui.screens.chat.dialogs import Dialogs
from hermes_tui.screens.chat.open_sessions import OpenSessions
from hermes_tui.screens.chat.screen import IDLE_HINT, ChatScreen
from hermes_tui.screens.chat.side_thread import SideThread
from hermes_tui.screens.chat.status import bar_status, git_branch, window_title
from hermes_tui.terminal import desktop

LONG_TURN_SECONDS = 30
REQUEST_HEAD_START_SECONDS = 0.010  # the request leaves first, and the turn's start is then drawn in one go
_BUSY_HINT = "Enter steers the agent · /btw asks aside · /queue waits"
_TOLD_TO_A_ROOM = "This is a chat room's session: the answer to what you send will be posted there."
_HINTS: dict[type, str] = {
    events.QuestionAsked: "Type your answer",
    **dict.fromkeys((events.TurnStarted, events.QuestionAnswered), _BUSY_HINT),
    **dict.fromkeys((events.TurnCompleted, events.TurnFailed, events.TurnCancelled), IDLE_HINT),
}
logger = logging.getLogger(__name__)


class ChatController:
    status: events.Status  # from `begin` on

    def __init__(self, screen: ChatScreen, session: SessionHandle, runtime: Runtime, options: Options) -> None:
        """`options` are for the sessions that the user opens later."""
        self.screen: ChatScreen = screen
        self.session = session
        self.runtime = runtime
        self.sessions = OpenSessions(runtime, options, self._hear_of)
        self.detaching = False  # the app is ending, and its sessions go on
        self.commands: tuple[Command, ...] = ()
        self.dialogs = Dialogs(self)
        self.side = SideThread(self)
        self.last_pressed: dict[str, float] = {}  # for the keys that mean more when pressed twice
        self._branch = ""
        self._title = ""
        self._switching = asyncio.Lock()
        self._events: Events | None = None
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
        for action in self.screen.early_actions:
            self.act(action)

    async def close(self) -> list[str]:
        """Returns what is still to be said to the user."""
        self.screen.controller = None
        await self._actions.close()
        await self._tasks.close()
        if self._events:
            self._events.close()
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

    def say(self, markdown: str) -> None:
        self.screen.transcript.add_markdown(markdown)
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
        """Draw the whole screen from a snapshot, then follow the events after it."""
        screen = self.screen
        if self._events:
            self._events.close()
        self.session, self._events = session, None
        await self.side.forget()
        snapshot, self._events = await session.attach()
        self._show_status(snapshot.status)
        self.dialogs.clear()
        screen.prompt.folder = Path(self.status.cwd)
        self._hint(IDLE_HINT)
        screen.activity.reset()
        screen.transcript.load(snapshot.messages, preview)
        screen.sidebar.clear()
        screen.sidebar.folder = self.status.cwd
        for event in replay(snapshot.messages):
            screen.sidebar.show(event)
        screen.place_sidebar()
        for event in snapshot.events:
            self._draw(event)
        if audience := self.status.audience:
            told = _TOLD_TO_A_ROOM if "room" in audience else f"A steer joins the turn, whose answer {audience} reads."
            screen.transcript.show(events.Notice(f"{told} /btw stays private.", "warning"))
        self.spawn(self._follow(self._events))
        self.spawn(self._look_around())

    def _show_status(self, status: events.Status) -> None:
        self.status = status
        self.screen.sidebar.show(events.StatusChanged(status))
        others = [each.status.state for each in self.sessions if each.status.session_id != status.session_id]
        shown = bar_status(status, self._branch, self.runtime.settings.environ.get("HOME", ""))
        shown = shown._replace(others_working=others.count("working"), others_waiting=others.count("needs you"))
        if shown != self.screen.status_bar.status:
            self.screen.status_bar.update(shown)
        if (title := window_title(status, others)) != self._title:
            self._title = title
            desktop.set_title(self.screen.app, title)

    def _hint(self, hint: str) -> None:
        audience = self.status.audience
        self.screen.prompt.placeholder = (
            f"{hint.partition(' · ')[0]} · {audience} may read the answer" if audience else hint
        )

    def _hear_of(self, before: events.Status, after: events.Status) -> None:
        """Of a session that is out of sight."""
        if self.screen.controller and after.session_id != self.status.session_id:
            self._show_status(self.status)
            if after.state not in (before.state, "working"):
                news = f"“{switching.title_of(after)}” {'needs you' if after.needs_user else 'is done'}"
                self.screen.activity.flash(f"{news}. /switch leads there.")
                self._call_user(news)

    async def _look_around(self) -> None:
        """A turn may have switched branch or written a skill."""
        self._branch = await asyncio.to_thread(git_branch, Path(self.status.project))
        self._show_status(self.status)
        await self.refresh_commands()

    async def _check_keymap(self) -> None:
        if (moved := self.runtime.settings.config.section("keymap")).values:
            keymap = await asyncio.to_thread(import_module, "hermes_tui.keymap")
            for problem in await asyncio.to_thread(list, keymap.problems(moved)):
                self.screen.transcript.show(events.Notice(problem, "warning"))

    async def _follow(self, stream: Events) -> None:
        async for event in stream:
            if isinstance(event, events.TurnStarted):
                await asyncio.sleep(REQUEST_HEAD_START_SECONDS)
            if stream is not self._events:
                return
            if isinstance(event, events.Rewound):
                await self.attach(self.session)
                return
            try:
                self._react(event)
                self._draw(event)
            except Exception as error:  # noqa: BLE001 (one event that cannot be drawn must not blind the screen)
                self.complain(error)
        if stream is self._events:
            await switching.carry_on_alone(self)

    def _draw(self, event: events.Event) -> None:
        screen = self.screen
        if isinstance(event, events.TextDelta | events.ReasoningDelta):
            screen.transcript.show(event)
            screen.activity.show(event)
        elif isinstance(event, events.StatusChanged):
            self._show_status(event.status)
        elif isinstance(event, events.SideEvent):
            self.spawn(self.side.show(event))
        elif not (isinstance(event, events.UserSpoke) and event.message.origin == "shell"):  # that was shown as it ran
            for part in (screen.transcript, screen.activity, screen.sidebar):
                part.show(event)
            if isinstance(event, events.AskEvent):
                self.dialogs.show(event)
            if hint := _HINTS.get(type(event)):
                self._hint(hint)
            if isinstance(event, events.ToolStarted | events.HookRan | events.TodosChanged):
                screen.place_sidebar()
            elif isinstance(event, events.ToolCompleted) and event.result.call_id.startswith(SHELL_CALL):
                screen.transcript.unfold(event.result.call_id)

    def _react(self, event: events.Event) -> None:
        """What is done only as an event happens, and not when it is drawn from a snapshot."""
        if isinstance(event, events.ApprovalRequested | events.QuestionAsked):
            self._call_user("the agent needs your answer")
        elif isinstance(event, events.TurnEnd):
            self.spawn(self._look_around())
            was_long = self.screen.activity.seconds > LONG_TURN_SECONDS and event != events.TurnCancelled()
            if was_long or not self.screen.app.app_focus:
                self._call_user("the turn has ended")

    def _call_user(self, text: str) -> None:
        if self.screen.notifies:
            desktop.call_user(self.screen.app, text)
