"""A client may name a stored session and send a history too. What it sends is what the model must see."""

from collections.abc import Sequence

from agent.messages import AssistantMessage, Message, UserMessage
from agent.store.history import StoredHistory

_REPLACED = "[The client has replaced the conversation so far with the messages that follow.]"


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
