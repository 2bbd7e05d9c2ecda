"""What was queued or half typed when a session was closed or killed. It returns to the prompt when that is opened."""

import asyncio
import os
from collections.abc import Iterable

from agent.common.text import well_formed
from agent.store.database import Database

_INSERT = "INSERT INTO unsent (session_id, text, holder) SELECT id, ?, ? FROM sessions WHERE id = ?"


class Copy:
    """The stored copy of a text that is still in a prompt or an inbox, in case this process is killed."""

    def __init__(self, database: Database, session_id: str) -> None:
        self._database, self._session_id = database, session_id
        self._holder = os.urandom(8).hex()
        self._text = ""  # as stored
        self._updating = asyncio.Lock()

    async def update(self, text: str) -> None:
        await asyncio.shield(self._write(text))  # else it would be unknown what is stored

    async def _write(self, text: str) -> None:
        async with self._updating:
            if text == self._text:
                return
            async with self._database.transaction() as connection:
                await connection.execute("DELETE FROM unsent WHERE holder = ?", (self._holder,))
                if text.strip():
                    await connection.execute(_INSERT, (well_formed(text), self._holder, self._session_id))
            self._text = text


async def keep(database: Database, session_id: str, texts: Iterable[str]) -> None:
    """Does nothing if the session is not stored."""
    for text in filter(str.strip, texts):
        await database.execute(_INSERT, (well_formed(text), "", session_id))


async def take(database: Database, session_id: str, *, with_copies: bool) -> list[str]:
    """In the order in which they were kept, and only once. Ask for copies only when their holders must be gone."""
    if not await database.fetch("SELECT 1 FROM unsent WHERE session_id = ?", (session_id,)):
        return []  # the usual case, which need not wait for other writers
    rows = await database.execute(
        "DELETE FROM unsent WHERE session_id = ? AND (holder = '' OR ?) RETURNING id, text", (session_id, with_copies)
    )
    return [text for _, text in sorted(map(tuple, rows))]
