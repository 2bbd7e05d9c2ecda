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
        self.tokens = path / "auth"  # from sign-ins
        self.chatgpt_tokens = self.tokens / "chatgpt.json"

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
        """Our folder for what we remember about a project and its worktrees, where their own files cannot reach."""
        own = self.checkout_state(project)
        if (own / "permissions.json").exists() or (own / "trusted").exists():
            return own  # a worktree keeps what an earlier release stored for it alone
        return self.checkout_state(project_identity(project))

    def checkout_state(self, checkout: Path) -> Path:
        """Our folder for what we remember about one work tree alone."""
        return self.path / "projects" / _folder_name(checkout)

    def project_notes(self, folder: Path) -> Path:
        """The notes on the project that `folder` belongs to."""
        return self.memories / "projects" / _folder_name(project_identity(folder)) / "PROJECT.md"

    def project_skills(self, folder: Path) -> Path:
        """Where the skills that were learned in that project are kept."""
        return self.skills / ".projects" / _folder_name(project_identity(folder))


def _folder_name(checkout: Path) -> str:
    return f"{checkout.name[:40]}-{_digest(str(checkout))}"


def _digest(name: str) -> str:
    import hashlib

    return hashlib.sha256(os.fsencode(name)).hexdigest()[:12]


def project_root(folder: Path) -> Path:
    """The enclosing git work tree, or else the folder itself."""
    return next((parent for parent in (folder, *folder.parents) if (parent / ".git").exists()), folder)


def project_identity(folder: Path) -> Path:
    """The project that a folder belongs to: for a linked git worktree, its main checkout."""
    root = project_root(folder)
    if not (link := root / ".git").is_file():
        return root
    try:
        entry = (root / os.fsdecode(link.read_bytes()).removeprefix("gitdir:").strip()).resolve()
        # The repository must name this worktree too, or any folder could claim a trusted project's rights.
        named = (entry / os.fsdecode((entry / "gitdir").read_bytes()).strip()).resolve()
    except (OSError, ValueError):
        return root  # a submodule, or a worktree whose repository is gone
    if entry.parent.name != "worktrees" or named != root.resolve() / ".git":
        return root
    repository = entry.parent.parent
    return repository.parent if repository.name == ".git" else repository
