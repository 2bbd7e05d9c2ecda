"""Draws a session on the chat screen: first its snapshot, then each event that follows."""

import asyncio
from pathlib import Path

from agent import events
from agent.handle.base import Events, SessionHandle
from agent.session.replay import replay
from agent.session.user_shell import SHELL_CALL
from agent.tools.arguments import preview
from hermes_tui.screens.chat import switching
from hermes_tui.screens.chat.screen import IDLE_HINT
from hermes_tui.screens.chat.status import bar_status, git_branch, window_title
from hermes_tui.terminal import desktop
from hermes_tui.widgets import clock
from hermes_tui.widgets.prompt.box import REQUEST_HEAD_START_SECONDS

LONG_TURN_SECONDS = 30
_BUSY_HINT = "Enter steers the agent · /btw asks aside · /queue waits"
_TOLD_TO_A_ROOM = "This is a chat room's session: the answer to what you send will be posted there."
_HINTS: dict[type, str] = {
    events.QuestionAsked: "Type your answer",
    events.ApprovalRequested: "Answer above, or type a message",
    **dict.fromkeys((events.TurnStarted, events.QuestionAnswered), _BUSY_HINT),
    **dict.fromkeys((events.TurnCompleted, events.TurnFailed, events.TurnCancelled), IDLE_HINT),
}


class Display:
    def __init__(self, chat: switching.WholeChat) -> None:
        self._chat = chat
        self._screen = chat.screen
        self._branch = ""
        self._title = ""
        self._events: Events | None = None

    def close(self) -> None:
        if self._events:
            self._events.close()
        self._events = None

    async def attach(self, session: SessionHandle) -> None:
        """Draw the whole screen from a snapshot, then follow the events after it."""
        screen = self._screen
        self.close()
        self._chat.session = session
        await self._chat.side.forget()
        snapshot, self._events = await session.attach()
        self._show_status(snapshot.status)
        self._chat.dialogs.clear()
        screen.prompt.folder = Path(self._chat.status.cwd)
        self._hint(IDLE_HINT)
        screen.activity.reset()
        screen.transcript.load(snapshot.messages, preview)
        screen.sidebar.clear()
        screen.sidebar.folder = self._chat.status.cwd
        for event in replay(snapshot.messages):
            screen.sidebar.show(event)
        screen.place_sidebar()
        for event, age in zip(snapshot.events, snapshot.ages, strict=True):
            with clock.turned_back(age):
                self._draw(event)
        if audience := self._chat.status.audience:
            told = _TOLD_TO_A_ROOM if "room" in audience else f"A steer joins the turn, whose answer {audience} reads."
            screen.transcript.show(events.Notice(f"{told} /btw stays private.", "warning"))
        self._chat.spawn(self._follow(self._events))
        self._chat.spawn(self._refresh_branch_and_commands())

    def _show_status(self, status: events.Status) -> None:
        self._chat.status = status
        self._screen.sidebar.show(events.StatusChanged(status))
        others = [each.status.state for each in self._chat.sessions if each.status.session_id != status.session_id]
        shown = bar_status(status, self._branch, self._chat.runtime.settings.environ.get("HOME", ""))
        shown = shown._replace(others_working=others.count("working"), others_waiting=others.count("needs you"))
        if shown != self._screen.status_bar.status:
            self._screen.status_bar.update(shown)
        if (title := window_title(status, others)) != self._title:
            self._title = title
            desktop.set_title(self._screen.app, title)

    def _hint(self, hint: str) -> None:
        audience = self._chat.status.audience
        self._screen.prompt.placeholder = (
            f"{hint.partition(' · ')[0]} · {audience} may read the answer" if audience else hint
        )

    def hear_of(self, before: events.Status, after: events.Status) -> None:
        """Tell the user when a session that is out of sight needs them, or is done."""
        if self._screen.controller and after.session_id != self._chat.status.session_id:
            self._show_status(self._chat.status)
            if after.state not in (before.state, "working"):
                news = f"“{switching.title_of(after)}” {'needs you' if after.needs_user else 'is done'}"
                self._screen.activity.flash(f"{news}. /switch leads there.")
                self._notify(news)

    async def _refresh_branch_and_commands(self) -> None:
        """A turn may have switched branch or written a skill."""
        self._branch = await asyncio.to_thread(git_branch, Path(self._chat.status.project))
        self._show_status(self._chat.status)
        await self._chat.refresh_commands()

    async def _follow(self, stream: Events) -> None:
        async for event in stream:
            if isinstance(event, events.TurnStarted):
                await asyncio.sleep(REQUEST_HEAD_START_SECONDS)
            if stream is not self._events:
                return
            if isinstance(event, events.Rewound):
                await self.attach(self._chat.session)
                return
            try:
                self._react(event)
                self._draw(event)
            except Exception as error:  # noqa: BLE001 (one event that cannot be drawn must not blind the screen)
                self._chat.complain(error)
        if stream is self._events:
            await switching.carry_on_alone(self._chat)

    def _draw(self, event: events.Event) -> None:
        screen = self._screen
        if isinstance(event, events.TextDelta | events.ReasoningDelta):
            screen.transcript.show(event)
            screen.activity.show(event)
        elif isinstance(event, events.StatusChanged):
            self._show_status(event.status)
        elif isinstance(event, events.InboxChanged):
            screen.activity.show(event)
        elif isinstance(event, events.SideEvent):
            self._chat.spawn(self._chat.side.show(event))
        elif not (isinstance(event, events.UserSpoke) and event.message.origin == "shell"):  # that was shown as it ran
            for part in (screen.transcript, screen.activity, screen.sidebar):
                part.show(event)
            if isinstance(event, events.AskEvent):
                self._chat.dialogs.show(event)
            if hint := _HINTS.get(type(event)):
                self._hint(hint)
            elif isinstance(event, events.ApprovalAnswered):  # a background job can ask between turns
                self._hint(_BUSY_HINT if self._chat.status.busy else IDLE_HINT)
            if isinstance(event, events.ToolStarted | events.HookRan | events.TodosChanged):
                screen.place_sidebar()
            elif isinstance(event, events.ToolCompleted) and event.result.call_id.startswith(SHELL_CALL):
                screen.transcript.unfold(event.result.call_id)

    def _react(self, event: events.Event) -> None:
        """What is done only as an event happens, and not when it is drawn from a snapshot."""
        if isinstance(event, events.ApprovalRequested | events.QuestionAsked):
            self._notify("the agent needs your answer")
        elif isinstance(event, events.TurnEnd):
            self._chat.spawn(self._refresh_branch_and_commands())
            was_long = self._screen.activity.seconds > LONG_TURN_SECONDS and event != events.TurnCancelled()
            if was_long or not self._screen.app.app_focus:
                self._notify("the turn has ended")

    def _notify(self, text: str) -> None:
        if self._screen.notifies:
            desktop.call_user(self._screen.app, text)
