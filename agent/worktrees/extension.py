"""Keeps a session's worktree from being removed while it is open, and tidies it away afterwards."""

import asyncio
from typing import TYPE_CHECKING, BinaryIO

from agent.errors import UserError
from agent.events import Notice
from agent.extension import Extension

if TYPE_CHECKING:
    from agent.worktrees.worktree import Worktree


class InWorktree(Extension):
    worktree: "Worktree | None" = None
    outcome = ""  # what became of it, once the session has closed
    _held: BinaryIO | None = None

    async def open(self) -> None:
        conversation = self.conversation
        if (earlier := conversation.history.session.cwd) != str(conversation.cwd):
            conversation.notices.add(f"[The working folder is now {conversation.cwd}, and no longer {earlier}.]")
        if conversation.project.parent.name == ".worktrees":
            from agent.worktrees.worktree import Worktree

            if worktree := await asyncio.to_thread(Worktree.around, conversation.project):
                self.worktree, self._held = worktree, await asyncio.to_thread(worktree.hold)
                conversation.emit(Notice(f"Working in {worktree.path}, on {worktree.branch}. {worktree.how_to_merge}"))

    async def close(self) -> None:
        if self.worktree and self._held:
            await self.conversation.workspace.close()  # its jobs would count as using the worktree
            self._held.close()
            try:
                await asyncio.to_thread(self.worktree.remove)
                self.outcome = f"Removed the worktree {self.worktree.name}, which held nothing new."
            except UserError as reason:
                self.outcome = str(reason)
            self.conversation.emit(Notice(self.outcome))
