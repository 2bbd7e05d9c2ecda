"""Prepares a conversation for a run, and takes the run's turn."""

from dataclasses import replace

from agent.conversation import Conversation
from agent.events import TurnCompleted, TurnEnd
from agent.messages import UserMessage
from hermes_tui.gateways.runs_api.bodies import Order
from hermes_tui.gateways.runs_api.history import adopt
from hermes_tui.gateways.runs_api.run import Run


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
