"""What screens are told, kept so that one which attaches late can catch up."""

from collections.abc import Iterator
from itertools import groupby

from agent import events
from agent.events import Event
from agent.session.broadcast import MAX_WAITING_OUTPUT, Broadcast, Subscription

Delta = events.TextDelta | events.ReasoningDelta | events.SideAnswerDelta


class Feed:
    """A screen is drawn from the messages before `start`, then from `recent()`, then from a subscription.

    `start` moves up as each turn begins, so what is kept here grows with one turn and not with the session.
    """

    def __init__(self) -> None:
        self.start = 0
        self._broadcast = Broadcast(keeps_early=False)
        self._statuses = Broadcast(keeps_early=False)
        self._events: list[Event] = []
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

    def recent(self) -> tuple[Event, ...]:
        output = (events.ToolOutput(call_id, text) for call_id, text in self._output.items() if text)
        return (*_merged(self._events), *output)

    def partial_reply(self) -> list[Event]:
        """The deltas of the reply that is streaming now."""
        ends = events.RequestStarted | events.Retrying | events.ReplyCompleted
        deltas: list[Event] = []
        for event in reversed(self._events):
            if isinstance(event, ends):
                break
            if isinstance(event, events.TextDelta | events.ReasoningDelta):
                deltas.append(event)
        return list(_merged(deltas[::-1]))

    def restart(self, start: int) -> None:
        """The messages before `start` now tell all that has happened, but for what is still going on."""
        self.start = start
        self._events = [event for event in self._events if self._goes_on(event)]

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
            self._events = [kept for kept in self._events if getattr(kept, "request_id", "") != event.request_id]
        elif isinstance(event, events.StatusChanged):
            if not event.status.busy:  # a compaction that failed has no event for its end
                self._events = [kept for kept in self._events if not isinstance(kept, events.CompactionStarted)]
        elif not isinstance(event, events.Rewound):
            if isinstance(event, events.ToolStarted):
                self._output[event.call_id] = ""
            elif isinstance(event, events.ToolCompleted):
                self._output.pop(event.result.call_id, None)
            elif isinstance(event, events.InboxChanged):
                self._events = [kept for kept in self._events if not isinstance(kept, events.InboxChanged)]
            elif isinstance(event, events.RequestStarted | events.ReplyCompleted | events.SideQuestionAsked):
                self._events = list(_merged(self._events))
            self._events.append(event)


def _merged(stream: list[Event]) -> Iterator[Event]:
    """The same events, with each run of deltas as one."""
    for kind, run in groupby(stream, type):
        if issubclass(kind, Delta):
            yield kind("".join(delta.text for delta in run if isinstance(delta, Delta)))
        else:
            yield from run
