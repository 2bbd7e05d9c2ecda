"""Hands each event to every subscriber without ever waiting for one."""

import asyncio
from collections import deque
from collections.abc import Iterable

from agent.events import Event, ReasoningDelta, SideAnswerDelta, TextDelta, ToolOutput

MAX_WAITING_OUTPUT = 64_000  # characters of one call's output held for a subscriber that lags
_MERGE_BEYOND = 256
_MAX_EARLY = 100


class Subscription:
    """An async iterator of events, which ends when it or its conversation is closed.

    Once a subscriber is far behind, neighbouring deltas merge, so its backlog grows with the messages and not
    with the tokens.
    """

    def __init__(self, subscribers: set["Subscription"]) -> None:
        self._subscribers = subscribers
        self._events: deque[Event] = deque()
        self._arrived = asyncio.Event()
        subscribers.add(self)

    def __enter__(self) -> "Subscription":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __aiter__(self) -> "Subscription":
        return self

    async def __anext__(self) -> Event:
        while not self._events:
            if self not in self._subscribers:
                raise StopAsyncIteration
            self._arrived.clear()
            await self._arrived.wait()
        return self._events.popleft()

    def close(self) -> None:
        """Take no more events. Those already waiting can still be read."""
        self._subscribers.discard(self)
        self._arrived.set()

    def put(self, event: Event) -> None:
        self._arrived.set()
        if len(self._events) <= _MERGE_BEYOND or not self._merge(event):
            self._events.append(event)

    def _merge(self, event: Event) -> bool:
        last = self._events[-1]
        if isinstance(event, TextDelta | ReasoningDelta | SideAnswerDelta) and isinstance(last, type(event)):
            self._events[-1] = type(event)(last.text + event.text)
            return True
        if isinstance(event, ToolOutput):
            # Parallel calls take turns, so look past the output of the others.
            for back, earlier in enumerate(reversed(self._events), 1):
                if not isinstance(earlier, ToolOutput):
                    break
                if earlier.call_id == event.call_id:
                    self._events[-back] = ToolOutput(event.call_id, (earlier.text + event.text)[-MAX_WAITING_OUTPUT:])
                    return True
        return False


class Broadcast:
    def __init__(self, *, keeps_early: bool = True) -> None:
        self._subscribers: set[Subscription] = set()
        self._early: deque[Event] | None = deque(maxlen=_MAX_EARLY) if keeps_early else None

    @property
    def has_subscribers(self) -> bool:
        return bool(self._subscribers)

    def subscribe(self, missed: Iterable[Event] = ()) -> Subscription:
        """It starts with `missed` or, for the first subscriber, with what happened while the conversation opened."""
        subscription = Subscription(self._subscribers)
        early = list(self._early or ())
        if len(early) == _MAX_EARLY:  # some were dropped, so the reply among them may lack its start
            early = [*(event for event in early if not isinstance(event, TextDelta | ReasoningDelta)), *missed]
        for event in early or missed:
            subscription.put(event)
        self._early = None
        return subscription

    def publish(self, event: Event) -> None:
        if self._early is not None:
            self._early.append(event)
        for subscriber in self._subscribers:
            subscriber.put(event)

    def close(self) -> None:
        for subscriber in list(self._subscribers):
            subscriber.close()
