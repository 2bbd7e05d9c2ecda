"""The one way out: all that a screen knows of a session. Only data passes, so it may be in another process."""

from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import Protocol

from agent.checkpoints.preview import RestorePreview
from agent.commands.base import Command, Say
from agent.events import NO_REMARKS, Choice, Event, Remarks, Status
from agent.messages import Message
from agent.settings import Mode


@dataclass(frozen=True)
class Snapshot:
    """Enough to draw the chat screen: load the messages, then show the events."""

    status: Status
    messages: tuple[Message, ...]  # up to the latest turn
    events: tuple[Event, ...]  # since then: the partial reply, running calls, what waits for an answer, the inbox
    ages: tuple[float, ...] = field(compare=False)  # how many seconds ago each of them happened


@dataclass(frozen=True)
class ScreenAction:
    """The text was a command that the screen carries out itself."""

    name: str
    argument: str = ""


@dataclass(frozen=True)
class Opened:
    """The screen should show another session. If no process holds it yet, the screen's own opens it."""

    session_id: str  # empty for a new one
    template: str = ""  # to seed a new one with


@dataclass(frozen=True)
class Interrupted:
    was_working: bool
    unsent: tuple[str, ...]  # the messages that were waiting


class Events(Protocol):
    def __aiter__(self) -> AsyncIterator[Event]: ...
    def close(self) -> None: ...


class SessionHandle(Protocol):
    """Any method may raise `UserError`."""

    async def attach(self) -> tuple[Snapshot, Events]:
        """The session now, and every event after that. After a `Rewound`, attach again."""

    async def watch(self) -> tuple[Status, Events]:
        """For a session that is not on the screen: its status now, and each `StatusChanged` after that."""

    async def submit(self, text: str) -> Say | ScreenAction | Opened | None:
        """Act on what the user typed. Returns once a message is accepted, or a command has ended."""

    async def interrupt(self) -> Interrupted:
        """Stop the turn and the user's `!` commands."""

    async def take_back(self) -> tuple[str, ...]:
        """Withdraw the messages that wait for the model. The turn goes on."""

    async def record_command(self, command: str, status: int, output: str, seconds: float, *, share: bool) -> None:
        """Show a `!` command that the screen ran on its own terminal. With `share`, the model reads it too."""

    async def answer(self, request_id: str, choice: Choice, remarks: Remarks = NO_REMARKS) -> bool:
        """Answer an approval. False when it is no longer waiting."""

    async def skip_question(self, request_id: str) -> bool: ...

    async def set_mode(self, mode: Mode) -> None: ...

    async def ask_aside(self, question: str) -> bool:
        """Start a side question, whose answer comes as events. False while another is being answered."""

    async def cancel_aside(self) -> None: ...

    async def commands(self) -> tuple[Command, ...]:
        """The commands that `submit` takes, each without its `run`."""

    async def messages(self) -> tuple[Message, ...]: ...

    async def models(self) -> tuple[str, ...]: ...

    async def diff(self) -> str:
        """All that the session has changed in files."""

    async def preview_revert(self, path: str) -> RestorePreview:
        """What taking back the session's changes to one file of `diff` would do."""

    async def revert(self, path: str) -> None:
        """Carry out the last preview, which was of that file, and tell the model."""

    async def preview_restore(self, position: int) -> RestorePreview: ...

    async def rewind(self, position: int, *, restore_files: bool, ticked: tuple[str, ...] = ()) -> None:
        """Go back to before the message at `position`.

        The files restored are those of the last preview, with the `ticked` ones among those of unsure owner.
        """

    async def start_afresh(self, template: str) -> Opened: ...

    async def close(self) -> str:
        """End the session, or only leave it if another process holds it. Returns what became of its worktree."""
