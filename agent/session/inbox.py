"""What the user has said that the model has not seen yet."""

import asyncio
from collections import deque
from dataclasses import dataclass

from agent.events import Emit, InboxChanged, TurnCancelled, TurnEnd
from agent.messages import UserMessage


@dataclass(frozen=True)
class Waiting:
    message: UserMessage
    ended: asyncio.Future[TurnEnd] | None = None

    def end(self, end: TurnEnd) -> None:
        if self.ended and not self.ended.done():
            self.ended.set_result(end)


class Inbox:
    """Steering joins the running turn at its next step; queued messages each get a turn of their own."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit
        self._steering: deque[Waiting] = deque()
        self._queued: deque[Waiting] = deque()

    def __bool__(self) -> bool:
        return bool(self._steering or self._queued)

    @property
    def typed_in_the_app(self) -> list[str]:
        messages = (waiting.message for waiting in (*self._steering, *self._queued))
        return [message.text for message in messages if message.origin == "user" and message.source == "cli"]

    def add(self, waiting: Waiting, *, steers: bool, starts_now: bool = False) -> None:
        """A message that `starts_now` never shows as waiting."""
        (self._steering if steers else self._queued).append(waiting)
        if not starts_now:
            self._changed()

    def next_steering(self) -> UserMessage | None:
        return self._take(self._steering).message if self._steering else None

    def next_turn(self) -> Waiting | None:
        """Steering that came too late for its turn goes first."""
        return self._take(self._steering or self._queued) if self else None

    def clear(self, source: str = "") -> list[UserMessage]:
        """Take back all that waits, or only what came from one source."""
        dropped: list[Waiting] = []
        for line in (self._steering, self._queued):
            for _ in range(len(line)):
                waiting = line.popleft()
                (dropped if source in ("", waiting.message.source) else line).append(waiting)
        for waiting in dropped:
            waiting.end(TurnCancelled())
        if dropped:
            self._changed()
        return [waiting.message for waiting in dropped]

    def _take(self, line: deque[Waiting]) -> Waiting:
        waiting = line.popleft()
        self._changed()
        return waiting

    def _changed(self) -> None:
        steering, queued = (tuple(w.message.text for w in line) for line in (self._steering, self._queued))
        self._emit(InboxChanged(steering, queued))
