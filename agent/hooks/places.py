"""Where hooks are configured."""

from contextlib import suppress
from pathlib import Path
from typing import Literal

from agent.common.files import MAX_TEXT_BYTES
from agent.configuration.home import project_identity
from agent.extension import Host

Source = Literal["config", "user", "project"]


def settings_files(conversation: Host) -> dict[Path, Source]:
    """Claude Code's settings, as far as they exist."""
    # Git leaves the local file out of a worktree, where its guards must hold too.
    files: dict[Path, Source] = {project_identity(conversation.project) / ".claude" / "settings.local.json": "project"}
    files |= {
        folder / ".claude" / name: "project"
        for folder in (conversation.project, conversation.cwd)
        for name in ("settings.json", "settings.local.json")
    }
    files[conversation.settings.user_home / ".claude" / "settings.json"] = "user"
    return {path: source for path, source in files.items() if _may_hold_hooks(path)}


def _may_hold_hooks(path: Path) -> bool:
    with suppress(OSError):  # a file that is there and cannot be read is reported by its reader
        if path.is_file():
            with path.open("rb") as file:
                start = file.read(MAX_TEXT_BYTES)
            return b"hooks" in start.lower() or b"\0" in start
        return False
    return True
