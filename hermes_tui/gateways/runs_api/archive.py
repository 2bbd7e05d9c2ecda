"""A run's events, and the archive that keeps finished runs and the older events of long ones out of memory.

The archive is a nameless temporary database, which SQLite removes when the process ends in any way.
"""

import asyncio
import json
import logging
import sqlite3
import time
from dataclasses import asdict, dataclass, field

import aiosqlite

from agent.messages import Json

_SCHEMA = """
PRAGMA cache_size = -512;
CREATE TABLE runs (
    id TEXT PRIMARY KEY, session_id TEXT, idempotency_key TEXT, expires REAL, has_handover INTEGER, record TEXT
);
CREATE INDEX runs_by_session ON runs (session_id);
CREATE INDEX runs_by_key ON runs (idempotency_key);
CREATE INDEX runs_by_expiry ON runs (expires);
CREATE TABLE pages (run_id TEXT, last_id INTEGER, frames BLOB, PRIMARY KEY (run_id, last_id));
CREATE TRIGGER sweep_pages AFTER DELETE ON runs BEGIN DELETE FROM pages WHERE run_id = old.id; END;
"""
PAGE_BYTES = 64_000
logger = logging.getLogger(__name__)


@dataclass
class Handover:
    """What a run leaves for the next one on its session."""

    learned: list[str] = field(default_factory=list)  # after its stream had ended
    rules: list[str] = field(default_factory=list)  # approved for the session


@dataclass(frozen=True)
class Record:
    status: Json
    events: int
    fingerprint: str


class Archive:
    def __init__(self, connection: aiosqlite.Connection, keep_seconds: float) -> None:
        self._connection = connection
        self._keep_seconds = keep_seconds

    @classmethod
    async def open(cls, keep_seconds: float) -> "Archive":
        connection = await aiosqlite.connect("", isolation_level=None)
        await connection.executescript(_SCHEMA)
        return cls(connection, keep_seconds)

    async def close(self) -> None:
        await self._connection.close()

    async def add_page(self, run_id: str, last_id: int, frames: bytes) -> None:
        await self._connection.execute_fetchall("INSERT INTO pages VALUES (?, ?, ?)", (run_id, last_id, frames))

    async def page_after(self, run_id: str, event_id: int) -> tuple[int, bytes]:
        """The id of the last event on the page that holds the next one, and its frames from there. 0 once swept."""
        query = "SELECT last_id, frames FROM pages WHERE run_id = ? AND last_id > ? ORDER BY last_id LIMIT 1"
        for last_id, frames in await self._connection.execute_fetchall(query, (run_id, event_id)):
            # JSON holds no raw line break, so only a frame's own first line can match.
            return last_id, frames[frames.find(b"\nid: %d\n" % (event_id + 1)) + 1 :]
        return 0, b""

    async def add_run(self, record: Record, idempotency_key: str, handover: Handover | None) -> None:
        """Also sweeps, so that the file's size follows the rate of runs, and nothing has to tick."""
        await self._connection.execute_fetchall("DELETE FROM runs WHERE expires < ?", (time.time(),))
        names = (record.status["run_id"], record.status["session_id"], idempotency_key or None)
        expires = record.status["updated_at"] + self._keep_seconds
        text = json.dumps([asdict(record), asdict(handover or Handover())])
        row = (*names, expires, handover is not None, text)
        await self._connection.execute_fetchall("INSERT INTO runs VALUES (?, ?, ?, ?, ?, ?)", row)

    async def run(self, run_id: str) -> Record | None:
        return Record(**found[0]) if (found := await self._newest("id = ?", run_id)) else None

    async def run_with_key(self, idempotency_key: str) -> Record | None:
        return Record(**found[0]) if (found := await self._newest("idempotency_key = ?", idempotency_key)) else None

    async def handover(self, session_id: str) -> Handover:
        found = await self._newest("session_id = ? AND has_handover", session_id)
        return Handover(**found[1]) if found else Handover()

    async def _newest(self, condition: str, value: str) -> list[Json]:
        query = f"SELECT record FROM runs WHERE {condition} AND expires >= ? ORDER BY rowid DESC LIMIT 1"
        rows = await self._connection.execute_fetchall(query, (value, time.time()))
        return next((json.loads(row[0]) for row in rows), [])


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
        """Wait until there is an event beyond `after`."""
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
