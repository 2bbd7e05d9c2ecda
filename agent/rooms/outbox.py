"""Answers that wait to be posted. Any process may add one; the bot removes it once the server has it."""

import os
from typing import NamedTuple

from agent.store.database import Database


class Letter(NamedTuple):
    key: str
    session_id: str
    text: str

    @classmethod
    def to(cls, session_id: str, text: str) -> "Letter":
        return cls(os.urandom(12).hex(), session_id, text)


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def add(self, letter: Letter) -> None:
        await self._database.execute("INSERT INTO room_outbox VALUES (?, ?, ?)", letter)

    async def waiting(self) -> list[Letter]:
        return [Letter(*row) for row in await self._database.fetch("SELECT * FROM room_outbox ORDER BY rowid")]

    async def remove(self, letter: Letter) -> None:
        await self._database.execute("DELETE FROM room_outbox WHERE key = ?", (letter.key,))
