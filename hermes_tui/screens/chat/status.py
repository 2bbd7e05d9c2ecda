"""What the status bar shows of a session."""

from collections.abc import Sequence
from pathlib import Path

from agent import events
from hermes_tui.screens.chat.screen import short_folder
from hermes_tui.widgets.status_bar import Status


def bar_status(status: events.Status, branch: str, home: str) -> Status:
    return Status(
        model=f"{status.model} {status.reasoning_effort}".strip(),
        folder=short_folder(Path(status.cwd), home),
        branch=branch,
        mode=status.mode,
        context=status.context_tokens / status.context_window,
        tokens=status.context_tokens,
        window=status.context_window,
        cost=status.usage.cost,
        jobs=len(status.jobs),
        sandbox=status.sandbox,
    )


def window_title(status: events.Status, states_of_others: Sequence[str]) -> str:
    state = "needs you" if "needs you" in states_of_others else status.state
    return f"{status.title} · {state}" if status.title else f"hermes-tui · {Path(status.cwd).name}"


def git_branch(project: Path) -> str:
    """Read from the files, since running git would run whatever the repository's config names."""
    git = project / ".git"
    try:
        if git.is_file():  # a linked work tree
            git = project / git.read_text(errors="replace").removeprefix("gitdir:").strip()
        head = (git / "HEAD").read_text(errors="replace").strip() if (git / "HEAD").is_file() else ""
    except (OSError, ValueError):
        return ""  # no readable repository, so no branch
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else head[:7]
