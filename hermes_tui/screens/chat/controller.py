"""Joins the chat screen to a conversation: events go to the widgets, and input goes to `intake` and `actions`."""

import asyncio
import logging
from collections.abc import Coroutine
from importlib import import_module
from typing import Any

from agent import events
from agent.commands import registry
from agent.commands.base import Command
from agent.common.text import counted
from agent.conversation import Conversation
from agent.errors import UserError
from agent.session.broadcast import Subscription
from agent.session.replay import replay
from agent.session.user_shell import SHELL_CALL
from agent.tools.arguments import preview
from hermes_tui.screens.chat import intake
from hermes_tui.screens.chat.actions import ACTIONS
from hermes_tui.screens.chat.dialogs import Dialogs
from hermes_tui.screens.chat.screen import IDLE_HINT, ChatScreen
from hermes_tui.screens.chat.side_thread import SideThread
from hermes_tui.screens.chat.status import StatusKeeper
from hermes_tui.terminal import desktop

LONG_TURN_SECONDS = 30
_BUSY_HINT = "Enter steers the agent · /btw asks aside · /queue waits"
_HINTS: dict[type, str] = {
    events.QuestionAsked: "Type your answer",
    **dict.fromkeys((events.TurnStarted, events.QuestionAnswered), _BUSY_HINT),
    **dict.fromkeys((events.TurnCompleted, events.TurnFailed, events.TurnCancelled), IDLE_HINT),
}
logger = logging.getLogger(__name__)


class Controller:
    def __init__(self, screen: ChatScreen, conversation: Conversation) -> None:
        self.screen: ChatScreen = screen
        self.conversation = conversation
        self.commands: list[Command] = []
        self.dialogs = Dialogs(self)
        self.side = SideThread(self)
        self.shell_commands: set[asyncio.Task[None]] = set()
        self.last_pressed: dict[str, float] = {}  # for the keys that mean more when pressed twice
        self._status = StatusKeeper(screen.status_bar)
        self._subscription: Subscription | None = None
        self._actions: set[asyncio.Task[None]] = set()
        self._tasks: set[asyncio.Task[None]] = set()

    def start(self) -> None:
        self.screen.controller = self
        self._attach()
        self.spawn(intake.take_input(self))
        self.spawn(self._check_keymap())
        for action in self.screen.early_actions:
            self.act(action)

    async def close(self) -> None:
        self.screen.controller = None
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self.conversation.close()

    async def switch(self, conversation: Conversation) -> None:
        left, self.conversation = self.conversation, conversation
        if unsent := left.interrupt():
            intake.give_back(self, *(message.text for message in unsent))
        await self.side.forget()
        self.dialogs.clear()
        for task in self.shell_commands:
            task.cancel()
        self._attach()
        if jobs := len(left.workspace.running_jobs):
            self._notice(f"Leaving the last session stopped its {counted(jobs, 'background job')}.")
        await left.close()

    def act(self, action: str, argument: str = "") -> None:
        self._actions.add(task := self.spawn(ACTIONS[action](self, argument)))
        task.add_done_callback(self._actions.discard)

    async def settled(self) -> None:
        while self._actions and self.screen.app.screen is self.screen:
            await asyncio.wait(self._actions, timeout=0.005)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run something beside the screen. If it fails the user is told, and the app goes on."""

        def report(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self.complain(error)

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(report)
        return task

    def complain(self, error: BaseException) -> None:
        if not isinstance(error, UserError):
            logger.error("The chat screen failed", exc_info=error)
            error = UserError(
                f"hermes-tui failed: {error!r}. The details are in {self.conversation.settings.home.logs}."
            )
        self.screen.transcript.show(events.Notice(str(error), "error"))

    def say(self, markdown: str) -> None:
        self.screen.transcript.add_markdown(markdown)
        self.screen.transcript.scroll_end()

    async def refresh_commands(self) -> None:
        self.commands = await registry.commands_for(self.conversation, screen=True, switching=True)
        self.screen.prompt.commands = [
            *((command.name, command.usage, command.summary) for command in self.commands),
            *(
                (alias, command.usage, f"Same as /{command.name}")
                for command in self.commands
                for alias in command.aliases
            ),
        ]

    def _attach(self) -> None:
        if self._subscription:
            self._subscription.close()
        self._subscription = self.conversation.subscribe()
        self.screen.prompt.folder = self.conversation.cwd
        self.screen.activity.reset()
        self._show_history()
        self.screen.prompt.placeholder = IDLE_HINT
        self.spawn(self._follow(self._subscription))
        self.spawn(self._look_around())

    def _show_history(self) -> None:
        screen, log = self.screen, self.conversation.history
        screen.transcript.load(log, preview)
        screen.sidebar.clear()
        screen.sidebar.folder = str(self.conversation.cwd)
        for event in replay(log):
            screen.sidebar.show(event)
        screen.place_sidebar()
        self._status.update(self.conversation)

    async def _look_around(self) -> None:
        """A turn may have switched branch or written a skill."""
        await self._status.read_branch(self.conversation)
        await self.refresh_commands()

    async def _check_keymap(self) -> None:
        if (moved := self.conversation.settings.config.section("keymap")).values:
            keymap = await asyncio.to_thread(import_module, "hermes_tui.terminal.keymap")
            for problem in await asyncio.to_thread(list, keymap.problems(moved)):
                self.screen.transcript.show(events.Notice(problem, "warning"))

    async def _follow(self, subscription: Subscription) -> None:
        async for event in subscription:
            if subscription is not self._subscription:
                return
            try:
                self._show(event)
            except Exception as error:  # noqa: BLE001 (one event that cannot be drawn must not blind the screen)
                self.complain(error)

    def _show(self, event: events.Event) -> None:
        screen = self.screen
        if isinstance(event, events.UserSpoke) and event.message.origin == "shell":
            return  # it has been shown as it ran
        took = screen.activity.seconds
        screen.transcript.show(event)
        screen.activity.show(event)
        if isinstance(event, events.TextDelta | events.ReasoningDelta):
            return
        screen.sidebar.show(event)
        self.dialogs.show(event)
        if hint := _HINTS.get(type(event)):
            screen.prompt.placeholder = hint
        match event:
            case events.ToolStarted():
                screen.place_sidebar()
            case events.ToolCompleted(result) if result.call_id.startswith(SHELL_CALL):
                screen.transcript.unfold(result.call_id)
            case events.ToolCompleted() if self.conversation.workspace.background:
                self.spawn(self._status.follow_jobs(self.conversation, self._notice))
            case events.ApprovalRequested() | events.QuestionAsked():
                self._call_user("the agent needs your answer")
            case events.UsageReported() | events.SessionChanged() | events.Compacted():
                self._status.update(self.conversation)
            case events.Rewound():
                self._show_history()
            case events.TurnCompleted() | events.TurnFailed() | events.TurnCancelled():
                self.spawn(self._look_around())
                if not screen.app.app_focus or (took > LONG_TURN_SECONDS and event != events.TurnCancelled()):
                    self._call_user("the turn has ended")

    def _notice(self, text: str) -> None:
        self.screen.transcript.show(events.Notice(text))

    def _call_user(self, text: str) -> None:
        if self.screen.notifies:
            desktop.call_user(self.screen.app, text)
