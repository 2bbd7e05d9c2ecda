"""The notices that tell the model about plan mode."""

from collections.abc import Sequence

from agent.messages import Message, UserMessage
from agent.settings import Mode

_ON = "[Plan mode: look and plan, but change nothing. Edits and commands that change things are refused.]"
_PRESENT = "\n[When your plan is ready, reply with it under the heading `## Plan`. The user can then approve it.]"
_OFF = "[Plan mode has ended: you may make changes.]"


def note(mode: Mode, earlier: Sequence[Message]) -> str:
    """What must lead the context of the message that opens a turn, if anything."""
    return _ON + _PRESENT if mode == "plan" else change(mode, earlier)


def change(mode: Mode, earlier: Sequence[Message]) -> str:
    """The notice that plan mode has begun or ended since the model last heard of it, if it has."""
    said = (m.text if m.origin == "notice" else m.context for m in reversed(earlier) if isinstance(m, UserMessage))
    was_planning = next((text for text in said if text.startswith((_ON, _OFF))), "").startswith(_ON)
    if was_planning == (mode == "plan"):
        return ""
    return _OFF if was_planning else _ON + _PRESENT


def without_note(context: str) -> str:
    return context.removeprefix(_ON).removeprefix(_PRESENT).removeprefix(_OFF).lstrip("\n")
