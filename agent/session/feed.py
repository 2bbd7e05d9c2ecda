"""What screens are told, kept so that one which attaches late can catch up."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from time import monotonic

from agent import events
from agent.events import Event
from agent.session.broadcast import MAX_WAITING_OUTPUT, Broadcast, Subscription

Delta = events.TextDelta | events.ReasoningDelta | events.SideAnswerDelta


@dataclass
class _Kept:
    event: Event
    at: float


class Feed:
    """A screen is drawn from the messages before `start`, then from `recent()`, then from a subscription.

    `start` moves up as each turn begins, so what is kept here grows with one turn and not with the session.
    """

    def __init__(self) -> None:
        self.start = 0
        self._broadcast = Broadcast(keeps_early=False)
        self._statuses = Broadcast(keeps_early=False)
        self._kept: list[_Kept] = []
        self._output: dict[str, str] = {}  # the latest of each call that is running

    @property
    def is_watched(self) -> bool:
        return self._broadcast.has_subscribers or self._statuses.has_subscribers

    def subscribe(self) -> Subscription:
        return self._broadcast.subscribe()

    def subscribe_to_status(self) -> Subscription:
        return self._statuses.subscribe()

    def close(self) -> None:
        self._broadcast.close()
        self._statuses.close()

    def recent(self) -> tuple[tuple[Event, float], ...]:
        """Each event, with how many seconds ago it happened."""
        now = monotonic()
        output = ((events.ToolOutput(call_id, text), 0.0) for call_id, text in self._output.items() if text)
        return (*((kept.event, now - kept.at) for kept in _merged(self._kept)), *output)

    def partial_reply(self) -> list[Event]:
        """The deltas of the reply that is streaming now."""
        ends = events.RequestStarted | events.Retrying | events.ReplyCompleted
        deltas: list[_Kept] = []
        for kept in reversed(self._kept):
            if isinstance(kept.event, ends):
                break
            if isinstance(kept.event, events.TextDelta | events.ReasoningDelta):
                deltas.append(kept)
        return [kept.event for kept in _merged(deltas[::-1])]

    def restart(self, start: int) -> None:
        """The messages before `start` now tell all that has happened, but for what is still going on."""
        self.start = start
        self._drop(lambda event: not self._goes_on(event))

    def publish(self, event: Event) -> None:
        self._keep(event)
        self._broadcast.publish(event)
        if isinstance(event, events.StatusChanged):
            self._statuses.publish(event)

    def _goes_on(self, event: Event) -> bool:
        if isinstance(event, events.ToolStarted):
            return event.call_id in self._output  # a `!` command
        return isinstance(event, events.InboxChanged | events.SideEvent)

    def _keep(self, event: Event) -> None:
        if isinstance(event, events.ToolOutput):
            if event.call_id in self._output:
                self._output[event.call_id] = (self._output[event.call_id] + event.text)[-MAX_WAITING_OUTPUT:]
        elif isinstance(event, events.ApprovalAnswered | events.QuestionAnswered):
            self._discount_wait(event.request_id)
            self._drop(lambda earlier: getattr(earlier, "request_id", "") == event.request_id)
        elif isinstance(event, events.StatusChanged):
            if not event.status.busy:  # a compaction that failed has no event for its end
                self._drop(lambda earlier: isinstance(earlier, events.CompactionStarted))
        elif not isinstance(event, events.Rewound):
            if isinstance(event, events.ToolStarted):
                self._output[event.call_id] = ""
            elif isinstance(event, events.ToolCompleted):
                self._output.pop(event.result.call_id, None)
            elif isinstance(event, events.InboxChanged):
                self._drop(lambda earlier: isinstance(earlier, events.InboxChanged))
            elif isinstance(event, events.RequestStarted | events.ReplyCompleted | events.SideQuestionAsked):
                self._kept = list(_merged(self._kept))
            self._kept.append(_Kept(event, monotonic()))

    def _drop(self, is_over: Callable[[Event], bool]) -> None:
        self._kept = [kept for kept in self._kept if not is_over(kept.event)]

    def _discount_wait(self, request_id: str) -> None:
        """The time that a call waited for its approval is no part of how long it has run."""
        starts = {kept.event.call_id: kept for kept in self._kept if isinstance(kept.event, events.ToolStarted)}
        for kept in self._kept:
            match kept.event:
                case events.ApprovalRequested(asked, call_id) if asked == request_id and call_id in starts:
                    start = starts[call_id]
                    start.at += monotonic() - max(kept.at, start.at)


def _merged(stream: list[_Kept]) -> Iterator[_Kept]:
    """The same events, with each run of deltas as one."""
    for kind, run in groupby(stream, lambda kept: type(kept.event)):
        if issubclass(kind, Delta):
            deltas = list(run)
            text = "".join(kept.event.text for kept in deltas if isinstance(kept.event, Delta))
            yield _Kept(kind(text), deltas[0].at)
        else:
            yield from run
