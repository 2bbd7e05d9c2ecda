"""What the memory and skill tools of one conversation, or of one review, work with."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from agent.extension import Services
from agent.learning.memory import memory_files
from agent.learning.skills import Catalogue, find_skills

if TYPE_CHECKING:
    from agent.learning.entry import Entry
    from agent.learning.evidence import Evidence
    from agent.learning.journal import Journal
    from agent.store.sessions import Session


class Learner:
    """It keeps no hold on the conversation, so a review that is given one cannot reach the history."""

    def __init__(
        self, runtime: Services, session: "Session", cwd: Path, author: Literal["turn", "review"], reason: str
    ) -> None:
        self.settings = runtime.settings
        self.cwd = cwd
        self.scope = session.scope
        self.session_id = session.id
        self.author = author
        self.reason = reason  # for a write that gives none of its own
        self.files = {name: file for name, file in memory_files(self.settings, self.scope, cwd).items() if file.enabled}
        self.evidence: Evidence | None = None  # a review's: what its writes are held to
        self.written: list[Entry] = []
        self._database = runtime.store.database

    @property
    def journal(self) -> "Journal":
        from agent.learning.journal import Journal

        return Journal(self.settings, self._database)

    async def skills(self) -> Catalogue:
        return await asyncio.to_thread(find_skills, self.settings, self.cwd)

    async def recover(self) -> None:
        """Finish writes that a crash cut short. It looks first, since the journal's code is seldom needed."""
        if await self._database.fetch("SELECT 1 FROM learning_journal WHERE status = 'writing'"):
            await self.journal.recover()
