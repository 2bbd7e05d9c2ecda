"""Where things are kept: the user's home for hermes-tui, and the project around a folder."""

import os
from collections.abc import Mapping
from pathlib import Path

from agent.errors import UserError


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.yaml"
        self.dotenv = path / ".env"
        self.database = path / "sessions.db"
        self.soul = path / "SOUL.md"
        self.memories = path / "memories"
        self.skills = path / "skills"
        self.templates = path / "session-templates"
        self.logs = path / "logs"
        self.locks = path / "locks"
        self.spill = path / "tool-output"
        self.prompt_history = path / "prompt-history.jsonl"

    @classmethod
    def find(cls, environ: Mapping[str, str] = os.environ) -> "Home":
        name = environ.get("HERMES_TUI_HOME") or "~/.hermes-tui"
        try:
            return cls(Path(name).expanduser().absolute())
        except RuntimeError:
            raise UserError(f"Cannot tell whose home {name} is in. Set HERMES_TUI_HOME to a full path.") from None

    def for_scope(self, scope: str) -> "Home":
        """As a chat room's tools see it: their long outputs lie apart from the operator's and from other rooms'."""
        home = Home(self.path)
        if scope:
            home.spill = self.path / "room-output" / _digest(scope)
        return home

    def create(self) -> None:
        """Make the home, private to its owner."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self.path.stat().st_mode & 0o077 and self.path.stat().st_uid == os.getuid():
                self.path.chmod(0o700)
        except OSError as error:
            raise UserError(
                f"Cannot create {self.path}: {error.strerror}. Point HERMES_TUI_HOME at a folder that you can write."
            ) from error

    def project_state(self, project: Path) -> Path:
        """Our folder for what we remember about a project, where the project's own files cannot reach."""
        return self.path / "projects" / f"{project.name[:40]}-{_digest(str(project))}"


def _digest(name: str) -> str:
    import hashlib

    return hashlib.sha256(os.fsencode(name)).hexdigest()[:12]


def project_root(folder: Path) -> Path:
    """The enclosing git work tree, or else the folder itself."""
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), folder)
