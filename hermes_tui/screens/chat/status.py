"""Keeps the status bar true to a conversation."""

import asyncio
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from agent.common.text import one_line
from agent.conversation import Conversation
from agent.messages import Usage
from hermes_tui.screens.chat.screen import short_folder
from hermes_tui.widgets.status_bar import Status, StatusBar

if TYPE_CHECKING:
    from agent.tools.shell.job import Job


class StatusKeeper:
    def __init__(self, bar: StatusBar) -> None:
        self._bar = bar
        self._branch = ""
        self._jobs: set[Job] = set()

    def update(self, conversation: Conversation) -> None:
        endpoint, spent = conversation.model.endpoint, sum(conversation.usage.values(), Usage())
        self._bar.update(
            Status(
                f"{endpoint.model} {endpoint.reasoning_effort}".strip(),
                short_folder(conversation.cwd, conversation.settings.environ.get("HOME", "")),
                self._branch,
                conversation.mode,
                conversation.history.tokens / conversation.model.context_window,
                spent.total_tokens,
                spent.cost,
                len(conversation.workspace.running_jobs),
            )
        )

    async def follow_jobs(self, conversation: Conversation, tell: Callable[[str], None]) -> None:
        """Count the background jobs that are new, and say when each ends."""

        async def follow(job: "Job") -> None:
            await job.wait(None)
            self._jobs.remove(job)
            if not conversation.closed:
                self.update(conversation)
                tell(f"A background job ended with {job.state}: {one_line(job.label, 80)}")

        if new := set(conversation.workspace.running_jobs) - self._jobs:
            self._jobs |= new
            self.update(conversation)
            await asyncio.gather(*map(follow, new))

    async def read_branch(self, conversation: Conversation) -> None:
        self._branch = await asyncio.to_thread(git_branch, conversation.project)
        self.update(conversation)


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
