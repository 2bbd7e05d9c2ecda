"""What each way of confining a command must offer, and what some cannot guard."""

import os
import socket
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from agent.sandbox.caches import Caches
from agent.sandbox.gate import Gate
from agent.sandbox.layout import Layout
from agent.settings import Settings

# `policy/confined.py` asks about the commands that these leave open.
GAPS = {
    "settings": "git's and the project's hooks and settings (a change is put back, then asked about)",
    "new": "hooks and settings that are new, or a nested repository's (a change is put back, then asked about)",
    "late": "a Unix socket or a credential file that appears after a command has started",
    "permissions": "the permissions of files outside the project",
    "listening": "a server that listens beyond this machine",
    "signals": "signals to your other programs",
    "loopback": "services on this machine's loopback",
    "secrets": "hidden files that lie inside the project",
    "home": "your own start-up files, since the project holds your home folder or /tmp",
}
USUAL_GAPS = {"new", "late"}  # those of the best mechanism, so no cause for a warning


class Unavailable(Exception):
    """A mechanism does not work here. The message says why."""


class Mechanism(ABC):
    """One for each conversation. Its commands share a loopback and a temporary folder."""

    name: str
    gaps: tuple[str, ...] = ()

    def __init__(self, settings: Settings, folder: Path, gate: Gate) -> None:
        """`folder` is private, and lasts as long as this does."""
        self.settings = settings
        self.folder = folder
        self.gate = gate
        self.temporary = folder / "tmp"
        self.temporary_name = self.temporary  # as commands know it
        self.redirection = ""  # for the shell that starts each command
        self.covered: list[Path] = []  # the real caches that lie under a layer

    @property
    def busy(self) -> bool:
        """Whether a confined process is left that could change a watched file."""
        return False

    @abstractmethod
    async def start(self, caches: Caches) -> None:
        """Raises `Unavailable` or `OSError`."""

    @abstractmethod
    def command(self, arguments: Sequence[str], folder: Path, layout: Layout) -> list[str]:
        """What runs `arguments` confined. This blocks."""

    @abstractmethod
    def unguarded(self, layout: Layout) -> list[Path]:
        """The protected paths that a command can change nonetheless. This blocks."""

    def mounted_files(self, layout: Layout) -> list[Path]:
        """The protected files that are guarded only until the user replaces them. This blocks."""
        return []

    @abstractmethod
    async def connect(self, port: int) -> socket.socket:
        """Connect to a loopback port as a confined command would, question and all."""

    async def proxy_socket(self) -> socket.socket:
        """A socket that listens where confined commands can reach it."""
        return socket.create_server(("127.0.0.1", 0))

    async def refresh(self) -> None:  # noqa: B027
        """Called around each command, and a few times a second."""

    async def close(self) -> None:  # noqa: B027
        """Also called after a failed start."""


def own_script(name: str) -> list[str]:
    """Runs a script of this package so that no environment, and no virtual one in the project, has a say in it."""
    return [os.path.realpath(sys.executable), "-I", "-S", str(Path(__file__).with_name(name))]
