"""The interface that an outside memory service implements.

Subclass `MemoryProvider`, and install your package beside hermes-tui with an entry point. Its name is then a value for
`memory.provider`:

    [project.entry-points."hermes_tui.memory_providers"]
    notebook = "my_package:Notebook"

One instance serves every user and chat room of the process, so keep each `Turn.user_id` apart.
"""

from dataclasses import dataclass

from agent.settings import Settings

ENTRY_POINT_GROUP = "hermes_tui.memory_providers"


@dataclass(frozen=True)
class Turn:
    """Something that a person said."""

    text: str
    session_id: str
    user_id: str  # whose memory: the operator's, or one chat room's. Letters, digits, `_` and `-`


class MemoryProvider:
    """Made once a process, in a thread. Its methods run on the event loop and must not block it.

    Whatever a method raises is shown to the user once, and the conversation goes on without the service.
    """

    start_seconds = 0.0  # how long after launch a turn may wait for `start`, where it is known to be slow

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    async def start(self) -> None:
        """Get ready, in the background, while the user types. The other methods wait for this."""

    async def turn_started(self, turn: Turn) -> None:
        """A turn begins. Called just before `recall`, within the same time limit."""

    async def recall(self, turn: Turn) -> str:
        """What is worth knowing for this turn; empty for nothing."""
        return ""

    async def sync(self, turn: Turn, answer: str) -> None:
        """Keep a finished turn. Called in the background, one turn at a time, in order."""

    async def shutdown(self) -> None:
        """The process is ending, and no call is running."""


def bullets(facts: list[str | None]) -> str:
    return "\n".join(f"- {fact}" for fact in dict.fromkeys(facts) if fact)
