"""What a tool is about to do, in the terms that approvals judge."""

from dataclasses import dataclass
from pathlib import Path

from agent.events import FileChange


@dataclass(frozen=True)
class ReadPath:
    path: Path


@dataclass(frozen=True)
class EditFiles:
    changes: tuple[FileChange, ...]
    diff: str


@dataclass(frozen=True)
class Confinement:
    """The sandbox in which a command will run."""

    read_only: bool = False  # it cannot write the project either
    unguarded: tuple[str, ...] = ()  # keys of `agent.sandbox.mechanisms.GAPS`


@dataclass(frozen=True)
class RunCommand:
    command: str
    folder: Path
    confinement: Confinement | None = None
    leaves_sandbox: str = ""  # why it asks to run unconfined, when it does


@dataclass(frozen=True)
class Learn:
    """A write to memory or a skill. The journal can undo it, so only plan mode stops it."""


@dataclass(frozen=True)
class Opaque:
    """Something that we cannot judge from outside, such as Python code, an MCP call or a private address."""

    description: str
    detail: str  # shown exactly
    rule: str = ""  # what "always" remembers; empty when it cannot be remembered
    read_only: bool = False  # plan mode asks about it instead of refusing it
    confinement: Confinement | None = None
    from_sandbox: bool = False  # it is about what a running command has tried, which the call itself does not show


Action = ReadPath | EditFiles | RunCommand | Learn | Opaque


class Denied(Exception):
    """The action may not go ahead. The message says why; `advice` is added for the model alone."""

    def __init__(self, reason: str, advice: str = "") -> None:
        super().__init__(reason)
        self.advice = advice


class Refused(Denied):
    """A person said no, so the calls that the model wrote after this one are skipped."""
