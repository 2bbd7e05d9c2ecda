"""One tool call from its start to its end: its clock, its latest output and the events that show it."""

import time
from collections.abc import Awaitable, Callable

from agent.common.text import well_formed
from agent.events import Emit, Event, ToolOutput
from agent.messages import Outcome, ToolCall, ToolMessage
from agent.policy.actions import Action
from agent.tools.base import ToolResult

Permit = Callable[[ToolCall, Action], Awaitable[None]]
LATEST_OUTPUT_CHARACTERS = 6000


class RunningCall:
    def __init__(self, call: ToolCall, shown: ToolCall, limit: int, emit: Emit, permit: Permit) -> None:
        self.call = call  # as the model made it
        self.shown = shown  # as events, hooks and approvals know it
        self.limit = limit  # bytes of result
        self.latest_output = ""
        self._emit = emit
        self._permit = permit
        self._started = time.monotonic()

    async def permit(self, action: Action) -> None:
        asked = time.monotonic()
        try:
            await self._permit(self.shown, action)
        finally:
            self._started += time.monotonic() - asked  # the user's thinking is not the tool's time

    def emit(self, event: Event) -> None:
        if isinstance(event, ToolOutput) and event.call_id == self.shown.id:
            self.latest_output = (self.latest_output + event.text)[-LATEST_OUTPUT_CHARACTERS:]
        self._emit(event)

    def message(self, outcome: Outcome, result: ToolResult, text: str) -> ToolMessage:
        return ToolMessage(
            call_id=self.shown.id,
            name=self.shown.name,
            text=well_formed(text),
            outcome=outcome,
            display=well_formed(result.display),
            diff=well_formed(result.diff),
            paths=tuple(well_formed(change.path) for change in result.changes),
            duration=time.monotonic() - self._started,
            images=result.images,
        )
