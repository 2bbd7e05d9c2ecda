"""What is stored for chat rooms: the posts of ambient channels, and the answers that wait to be posted."""

import os
import re
import sqlite3
import time
from collections.abc import Sequence
from typing import NamedTuple

from agent.store.database import Database

MAX_SEARCH_WORDS = 12


class Overheard(NamedTuple):
    post_id: str
    channel: str
    root_id: str
    created_at: float
    sender_id: str
    sender_name: str
    content: str  # [username]: text


_COLUMNS = ", ".join(Overheard._fields)


class Archive:
    """Reading leaves out what has expired, so the retention holds even while no bot runs to delete it."""

    def __init__(self, database: Database, retention_days: float) -> None:
        self._database = database
        self._retention_seconds = retention_days * 86_400

    @property
    def oldest_kept(self) -> float:
        return time.time() - self._retention_seconds

    async def add(self, posts: Sequence[Overheard]) -> None:
        async with self._database.transaction() as transaction:
            await transaction.executemany(
                f"INSERT OR IGNORE INTO room_posts ({_COLUMNS}) VALUES (?,?,?,?,?,?,?)", posts
            )

    async def replace(self, post: Overheard) -> None:
        await self._database.execute(f"REPLACE INTO room_posts ({_COLUMNS}) VALUES (?,?,?,?,?,?,?)", post)

    async def forget(self, post_ids: Sequence[str], *, with_replies: bool = False) -> None:
        sql = "DELETE FROM room_posts WHERE post_id = ?1" + " OR root_id = ?1" * with_replies
        async with self._database.transaction() as transaction:
            await transaction.executemany(sql, [(post_id,) for post_id in post_ids])

    async def expire(self) -> None:
        await self._database.execute("DELETE FROM room_posts WHERE created_at < ?", (self.oldest_kept,))

    async def get(self, post_ids: Sequence[str]) -> list[Overheard]:
        rows = await self._database.fetch(
            f"SELECT {_COLUMNS} FROM room_posts WHERE post_id IN ({','.join('?' * len(post_ids))})", post_ids
        )
        return list(map(_post, rows))

    async def posts(self, channel: str, limit: int = -1) -> list[Overheard]:
        """Oldest first."""
        return list(map(_post, await self._select(channel, "ORDER BY created_at, revision LIMIT ?", [limit])))

    async def newer_than(self, channel: str, revision: int, limit: int) -> tuple[list[Overheard], int]:
        """The newest posts made or edited after a revision, newest first, and the revision that they bring one to."""
        rows = await self._select(
            channel, "AND revision > ? ORDER BY created_at DESC, revision DESC LIMIT ?", [revision, limit]
        )
        return list(map(_post, rows)), max((row["revision"] for row in rows), default=revision)

    async def search(self, channel: str, query: str, limit: int, before: float) -> list[Overheard]:
        """Posts with the most of the words first, then the newest. With no words, simply the newest.

        A scan of one channel is quick enough, finds text that has no spaces, and leaves no index to hold deleted words.
        """
        words = list(dict.fromkeys(re.findall(r"\w{1,100}", query)))[:MAX_SEARCH_WORDS]
        # LIKE folds the case of ASCII only, and GLOB is slower.
        patterns = [f"%{word}%" if word.isascii() else f"*{''.join(map(_any_case, word))}*" for word in words]
        score = "+".join(f"(content {'LIKE' if word.isascii() else 'GLOB'} ?)" for word in words) or "TRUE"
        clauses = f"AND created_at < ? AND {score} ORDER BY {score} DESC, created_at DESC LIMIT ?"
        return list(map(_post, await self._select(channel, clauses, [before, *patterns, *patterns, limit])))

    async def _select(self, channel: str, clauses: str, values: Sequence[str | float]) -> list[sqlite3.Row]:
        sql = f"SELECT {_COLUMNS}, revision FROM room_posts WHERE channel = ? AND created_at >= ? {clauses}"
        return await self._database.fetch(sql, [channel, self.oldest_kept, *values])


def _post(row: sqlite3.Row) -> Overheard:
    return Overheard(*row[: len(Overheard._fields)])


def _any_case(letter: str) -> str:
    return f"[{letter}{letter.lower()[0]}{letter.upper()[0]}]"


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
