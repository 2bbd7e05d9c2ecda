"""Which paths are free to read and which are guarded. Every path here has had its links resolved."""

import os
from collections.abc import Container
from functools import cached_property
from pathlib import Path

from agent.configuration.home import Home

_READING = "reading: "


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))


class Places:
    def __init__(self, home: Home, project: Path) -> None:
        self.home = home
        self._project = project

    @cached_property
    def project(self) -> Path:
        return real(self._project)

    @cached_property
    def private(self) -> Path:
        """Our home, which holds keys and every session, and may lie inside the project."""
        return real(self.home.path)

    def objection_to_reading(self, path: Path) -> str:
        if any(path.is_relative_to(real(folder)) for folder in (self.home.spill, self.home.skills)):
            return ""
        if self._is_ours(path):
            return f"{path} is in hermes-tui's own home."
        return "" if path.is_relative_to(self.project) else f"{path} is outside the project."

    def objection_to_editing(self, path: Path) -> str:
        """Why an edit is asked about whatever has been allowed: it could run a command or change the rules."""
        if self._is_ours(path):
            return f"{path} is in hermes-tui's own home."
        parts = [part.lower() for part in path.parts]
        gits = ".git" in parts or parts[-1] == ".gitconfig" or parts[-3:] == [".config", "git", "config"]
        if gits or path.is_relative_to(real(self.project / ".git")):
            return f"{path} belongs to git, which can run commands from there."
        if parts[-1] == ".mcp.json" or parts[-2:] in ([".claude", "settings.json"], [".claude", "settings.local.json"]):
            return f"{path} names hooks or servers, which run commands."
        return ""

    def reading_rules(self, path: Path) -> tuple[str, ...]:
        """A file's whole folder, unless that is as wide as the user's home."""
        if self._is_ours(path):
            return ()
        folder = path if os.path.isdir(path) else path.parent
        wide = len(folder.parts) <= 2 or real(Path.home()).is_relative_to(folder)
        return () if wide and folder == path else (f"{_READING}{path if wide else folder}",)

    def granted_reading(self, path: Path, granted: Container[str]) -> bool:
        return not self._is_ours(path) and any(f"{_READING}{place}" in granted for place in (path, *path.parents))

    def holds_home(self, folder: Path) -> bool:
        return self.private.is_relative_to(folder)

    def _is_ours(self, path: Path) -> bool:
        if path in (real(self.home.config), real(self.home.dotenv)):
            return True
        # A project inside the home, such as a bot's working folder, is still a project.
        nested = self.project.parent.is_relative_to(self.private) and path.is_relative_to(self.project)
        return Path(str(path).lower()).is_relative_to(str(self.private).lower()) and not nested
