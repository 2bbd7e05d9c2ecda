"""A stored history's tool activity, told again as the events that it once was."""

from collections.abc import Iterator, Sequence

from agent.events import Event, TodosChanged, ToolCompleted, ToolStarted, UserSpoke
from agent.messages import AssistantMessage, Message, ToolMessage, UserMessage
from agent.tools.arguments import preview
from agent.tools.todo import todos_in

RECENT_MESSAGES = 200


def replay(messages: Sequence[Message]) -> Iterator[Event]:
    """The recent calls, every earlier result that changed a file, the notices (a revert is one), and the to-do list."""
    first_recent = len(messages) - RECENT_MESSAGES
    for position, message in enumerate(messages):
        if isinstance(message, ToolMessage) and (message.paths or position >= first_recent):
            yield ToolCompleted(message)
        elif isinstance(message, AssistantMessage) and position >= first_recent:
            yield from (ToolStarted(call.id, call.name, preview(call), call.parsed()) for call in message.calls)
        elif isinstance(message, UserMessage) and message.origin == "notice":
            yield UserSpoke(message)
    yield TodosChanged(todos_in(messages))
