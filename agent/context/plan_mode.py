"""Tells the model about plan mode. The system prompt never changes, so the word rides on the user's message."""

from collections.abc import Sequence

from agent.messages import Message, UserMessage
from agent.settings import Mode

_ON = "[Plan mode: look and plan, but change nothing. Edits and commands that change things are refused.]"
_OFF = "[Plan mode has ended: you may make changes.]"


def note(mode: Mode, earlier: Sequence[Message]) -> str:
    """What must lead the next message's context, if anything."""
    if mode == "plan":
        return _ON
    told = (m.context for m in reversed(earlier) if isinstance(m, UserMessage) and m.context.startswith((_ON, _OFF)))
    return _OFF if next(told, "").startswith(_ON) else ""


def without_note(context: str) -> str:
    return context.removeprefix(_ON).removeprefix(_OFF).lstrip("\n")
