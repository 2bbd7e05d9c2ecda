"""Where the repository stands, in a few lines for the model. This blocks."""

import os
import subprocess
from contextlib import suppress
from pathlib import Path

from agent.common.programs import git_program
from agent.common.text import printable
from agent.policy.git import objection_to_git
from agent.policy.places import Places

MAX_STATUS_LINES = 12
COMMITS = 4
LARGE_INDEX_BYTES = 500_000  # about 5,000 files
_LINE_CHARACTERS = 90
_SETTINGS = ("-c", "core.quotepath=off", "-c", "core.fsmonitor=false")


def git_state(folder: Path, places: Places) -> str:
    """Its first line starts with "Git", and the others are indented."""
    try:
        if (branch := _git(folder, "branch", "--show-current")) is None:
            return "Git: this is not a repository."
        lead = _lead(branch)
        if objection_to_git(folder, places):
            return f"{lead} Its status was not read."
        status = _git(folder, "status", "--short", "--no-branch", "--ignore-submodules")
        commits = _git(folder, "log", f"-{COMMITS}", "--no-show-signature", "--format=%h %s")
    except FileNotFoundError:
        return "Git: not installed."
    except (OSError, subprocess.TimeoutExpired):
        return "Git: it did not answer."
    changed = ["(not known)"] if status is None else status[:MAX_STATUS_LINES] or ["(clean)"]
    if status and len(status) > MAX_STATUS_LINES:
        changed.append(f"… and {len(status) - MAX_STATUS_LINES:,} more")
    sections = (["Status as of this message:", *changed], ["Last commits:", *(commits or ["(none)"])])
    return "\n ".join([lead, *("\n  ".join(lines) for lines in sections)])


def branch_if_large(folder: Path) -> str:
    """The branch alone, in a repository whose status would keep the user waiting. Elsewhere, nothing."""
    top = next((place for place in (folder, *folder.parents) if os.path.lexists(place / ".git")), None)
    with suppress(OSError, subprocess.TimeoutExpired):  # `git_state` tells of these
        index = top and _git(top, "rev-parse", "--git-path", "index", width=None)
        if top and index and (top / index[0]).stat().st_size > LARGE_INDEX_BYTES:
            return f"{_lead(_git(folder, 'branch', '--show-current'))} Its status follows."
    return ""


def _lead(branch: list[str] | None) -> str:
    return f"Git branch: {branch[0] if branch else 'none (detached HEAD)'}."


def _git(folder: Path, *arguments: str, width: int | None = _LINE_CHARACTERS) -> list[str] | None:
    # Without the optional lock, this never gets in the way of the user's own git.
    command = [git_program(), "--no-optional-locks", *_SETTINGS, *arguments]
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=10)
    lines = printable(done.stdout.decode(errors="replace")).splitlines()
    return None if done.returncode else [line[:width] for line in lines]
