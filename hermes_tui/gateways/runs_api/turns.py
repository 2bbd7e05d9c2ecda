"""Prepares a conversation for a run, and takes the run's turn."""

from collections.abc import Sequence
from dataclasses import replace

from agent.conversation import Conversation
from agent.events import TurnCompleted, TurnEnd
from agent.messages import AssistantMessage, Message, UserMessage
from agent.store.history import StoredHistory
from hermes_tui.gateways.runs_api.bodies import Order
from hermes_tui.gateways.runs_api.run import Run

_REPLACED = "[The client has replaced the conversation so far with the messages that follow.]"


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
