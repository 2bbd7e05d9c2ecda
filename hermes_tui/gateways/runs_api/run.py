"""One run: its status, which of a conversation's events reach its feed, and how it takes its turn."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import replace

from agent import events
from agent.conversation import Conversation
from agent.events import TurnCompleted, TurnEnd
from agent.messages import OPERATOR, AssistantMessage, Json, Message, UserMessage
from agent.store.history import StoredHistory
from hermes_tui.gateways.runs_api.archive import Feed, Handover, Record
from hermes_tui.gateways.runs_api.bodies import Order

MAX_OUTPUT_CHARACTERS = 100_000  # of one call's `tool.output` events
_REPLACED = "[The client has replaced the conversation so far with the messages that follow.]"


class Run:
    def __init__(self, run_id: str, session_id: str, model: str, feed: Feed, fingerprint: str) -> None:
        self.id = run_id
        self.session_id = session_id
        self.feed = feed
        self.conversation: Conversation | None = None  # while it is this run's turn
        self.settled = asyncio.Event()  # it has left the queue
        self.handover: Handover | None = None  # None: it never had the session
        self.work: asyncio.Task[events.TurnEnd] | None = None
        self._fingerprint = fingerprint
        self._in_operators_turn = False  # which is none of this run's business
        self._room: dict[str, int] = {}  # how much more output to pass on, for each call that is shown
        self._status: Json = {"object": "hermes.run", "run_id": run_id, "session_id": session_id, "model": model}
        self._update(status="queued", created_at=time.time())

    @property
    def record(self) -> Record:
        return Record(self._status, self.feed.last_id, self._fingerprint)

    @property
    def stopping(self) -> bool:
        return bool(self._status["status"] == "stopping")

    def begin(self, conversation: Conversation) -> None:
        self.conversation = conversation
        self._update(status="running")
        self.settled.set()

    def stop(self) -> None:
        if self.stopping or self.feed.ended:
            return
        self._update(status="stopping", last_event="run.stopping")
        if self.conversation and self._in_operators_turn:
            self.conversation.inbox.clear(self.conversation.options.source)
        elif self.conversation:
            self.conversation.interrupt(source=self.conversation.options.source)
        elif self.work and not self.settled.is_set():
            self.work.cancel()

    def steer(self, text: str) -> bool:
        if not self.conversation or self.stopping:
            return False
        (self.conversation.queue if self._in_operators_turn else self.conversation.send)(text)
        self._publish({"event": "run.steered", "run_id": self.id, "timestamp": time.time(), "accepted": True})
        return True

    def show(self, event: events.Event) -> None:
        if isinstance(event, events.Learned):
            self._update(learned=[*self._status.get("learned", []), event.summary])
            if self.feed.ended and self.handover:
                self.handover.learned.append(event.summary)
        if self.feed.ended or not (shown := self._shown(event)) or not (fields := events.to_json(shown, self.id)):
            return
        self._publish(fields)
        if isinstance(event, events.ApprovalRequested) and not self.stopping:
            self._update(status="waiting_for_approval", approval=fields)
        elif isinstance(event, events.ApprovalAnswered):
            self._status.pop("approval", None)
            self._update(status="stopping" if self.stopping else "running")

    def end(self, end: events.TurnEnd) -> None:
        fields = events.to_json(events.TurnCancelled() if self.stopping else end, self.id)
        assert fields
        outcome = {name: fields[name] for name in ("output", "usage", "error") if name in fields}
        self._publish(fields, last=True)
        self._update(status=fields["event"].removeprefix("run."), **outcome)
        self.settled.set()

    def _shown(self, event: events.Event) -> events.Event | None:
        if isinstance(event, events.TurnStarted):
            self._in_operators_turn = event.message.source == OPERATOR
        if self._in_operators_turn:
            return None
        if isinstance(event, events.ToolStarted):
            if event.tool.startswith("_"):  # Hermes Agent's mark of an internal tool
                return None
            self._room[event.call_id] = MAX_OUTPUT_CHARACTERS
        elif isinstance(event, events.ToolOutput):
            if not (text := event.text[: self._room.get(event.call_id, 0)]):
                return None
            self._room[event.call_id] -= len(text)
            return events.ToolOutput(event.call_id, text)
        elif isinstance(event, events.ToolCompleted) and self._room.pop(event.result.call_id, None) is None:
            return None
        return None if isinstance(event, events.TurnEnd) else event  # a run may take more than one turn

    def _publish(self, fields: Json, *, last: bool = False) -> None:
        self.feed.append(fields, last=last)
        self._update(last_event=fields["event"])

    def _update(self, **fields: object) -> None:
        self._status.update(fields, updated_at=time.time())


async def prepare(conversation: Conversation, order: Order, model: str) -> UserMessage:
    """Set what may differ from the session's last run, and give the message to send."""
    conversation.options = replace(conversation.options, memory_key=order.memory_key)
    if (endpoint := conversation.runtime.endpoint_named(model)) != conversation.model.endpoint:
        await conversation.set_model(endpoint)
    await adopt(conversation.history, order.history)
    prefix = conversation.history.prefix
    if order.instructions in (prefix.system if prefix else conversation.options.instructions):
        return order.message
    # A session's system prompt never changes.
    return replace(order.message, context=f"Instructions for this turn:\n{order.instructions}")


async def take_turn(run: Run, conversation: Conversation, message: UserMessage) -> TurnEnd:
    end = await conversation.ask(message)
    # Steering that just missed the turn was accepted all the same, so it is answered within this run.
    # What an attached operator has queued stays, for a turn of its own.
    ours = conversation.options.source
    while (late := conversation.inbox.clear(ours)) and isinstance(end, TurnCompleted) and not run.stopping:
        spent, end = end.usage, await conversation.ask("\n\n".join(each.text for each in late))
        if isinstance(end, TurnCompleted):
            end = replace(end, usage=spent + end.usage)
    return end


async def adopt(log: StoredHistory, history: Sequence[Message]) -> None:
    """A mere retelling changes nothing, so the tool calls and the provider's cache are kept."""
    if _retells(history, log):
        return
    if log:  # as after a compaction, the older messages stay stored and the model no longer gets them
        await log.append(UserMessage(_REPLACED, origin="summary", keeps_from=len(log)))
    for message in history:
        await log.append(message)


def _retells(history: Sequence[Message], stored: Sequence[Message]) -> bool:
    """Whether both end alike and each given message is stored, in order. A client seldom knows every step."""
    if not history:
        return True
    spoken = [m for m in stored if isinstance(m, UserMessage) or (isinstance(m, AssistantMessage) and m.text.strip())]
    remaining = iter(spoken)
    found = all(any(_same(given, message) for message in remaining) for given in history)
    return found and _same(history[-1], spoken[-1])


def _same(given: Message, stored: Message) -> bool:
    if isinstance(given, AssistantMessage) and isinstance(stored, AssistantMessage):
        # A client that joins the deltas also has what was said between the tool calls.
        return given.text.strip() == stored.text.strip() or (
            not stored.calls and given.text.rstrip().endswith(stored.text.strip())
        )
    return type(given) is type(stored) and given.text.strip() == stored.text.strip()
