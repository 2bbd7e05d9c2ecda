"""One run's events, numbered from 1. A reader is only a position in it, so readers cost the run nothing."""

import asyncio
import json
import logging
import sqlite3

from agent.messages import Json
from hermes_tui.gateways.runs_api.archive import Archive

PAGE_BYTES = 64_000
logger = logging.getLogger(__name__)


class Feed:
    def __init__(self, run_id: str, archive: Archive, archived: int = 0) -> None:
        """`archived` is the number of events of a run that has left memory."""
        self.ended = archived > 0
        self._run_id = run_id
        self._archive = archive
        self._archived = archived
        self._frames: list[bytes] = []
        self._bytes = 0
        self._grown = asyncio.Event()

    @property
    def last_id(self) -> int:
        return self._archived + len(self._frames)

    def append(self, event: Json, *, last: bool = False) -> None:
        self._frames.append(f"id: {self.last_id + 1}\ndata: {json.dumps(event)}\n\n".encode())
        self._bytes += len(self._frames[-1])
        self.ended = last
        self._grown.set()

    async def wait(self, after: int) -> None:
        """Until there is an event beyond `after`."""
        while self.last_id <= after:
            self._grown.clear()
            await self._grown.wait()

    async def read(self, after: int) -> tuple[int, bytes]:
        """The next frames, and the id of the last of them. None are left once the run is swept."""
        if after < self._archived:
            return await self._archive.page_after(self._run_id, after)
        return self.last_id, b"".join(self._frames[after - self._archived :])

    async def spill(self) -> bool:
        """Move a full page, or all of an ended run, to the archive. False when that failed and they stay here."""
        if self._frames and (self._bytes >= PAGE_BYTES or self.ended):
            count, self._bytes = len(self._frames), 0
            try:
                await self._archive.add_page(self._run_id, self.last_id, b"".join(self._frames))
            except sqlite3.Error as error:
                logger.error("Cannot write to the temporary folder, so %s stays in memory: %s", self._run_id, error)
                return False
            self._archived += count
            del self._frames[:count]
        return True
