"""Stored sessions and their messages."""

import asyncio
import hashlib
import json
import os
import shlex
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import BinaryIO

from agent.common.text import one_line, well_formed
from agent.configuration.home import Home
from agent.errors import UserError
from agent.events import Purpose
from agent.messages import Message, Prefix, Usage
from agent.store.database import Database
from agent.store.locks import is_held, passing_lock
from agent.store.rows import INSERT_MESSAGE, MESSAGE_COLUMNS, from_row, to_row


@dataclass(frozen=True)
class Session:
    id: str
    title: str
    source: str
    scope: str
    cwd: str
    project: str
    model: str
    parent_id: str | None
    created_at: float
    updated_at: float
    message_count: int = 0

    def folder(self, otherwise: Path) -> Path:
        """Where to carry on: where the session ran, unless that folder is gone."""
        return Path(self.cwd) if os.path.isdir(self.cwd) else otherwise


SESSION_COLUMNS = ", ".join(f"sessions.{field.name}" for field in fields(Session))
INSERT_SESSION = f"INSERT INTO sessions VALUES ({', '.join('?' * len(fields(Session)))})"


class SessionBusy(UserError):
    """Another live conversation holds the session."""

    session_id = ""


class UnknownSession(UserError):
    pass


def new_session_id() -> str:
    return f"{time.strftime('%Y%m%d_%H%M%S')}_{os.urandom(3).hex()}"


class Sessions:
    def __init__(self, database: Database, home: Home) -> None:
        self._database = database
        self._home = home

    async def lock(self, session_id: str) -> BinaryIO:
        """The right to write a session, held until the returned file is closed."""
        try:
            return await asyncio.to_thread(passing_lock, self._lock_path(session_id))
        except BlockingIOError:
            busy = SessionBusy(
                f"Session {session_id} is open in another hermes-tui. Leave it there first, "
                f"or join it: hermes-tui attach {shlex.quote(session_id)}"
            )
            busy.session_id = session_id
            raise busy from None

    async def live(self, session_ids: Iterable[str]) -> set[str]:
        """The ids of the sessions that a process holds now."""
        return await asyncio.to_thread(lambda: {each for each in session_ids if is_held(self._lock_path(each))})

    def _lock_path(self, session_id: str) -> Path:
        return self._home.locks / f"{hashlib.sha256(session_id.encode(errors='replace')).hexdigest()[:24]}.lock"

    async def create(self, session: Session, messages: Sequence[Message] = (), prefix: Prefix | None = None) -> None:
        """Store a session whole or not at all."""
        rows = (to_row(session.id, n, session.updated_at, message) for n, message in enumerate(messages))
        values = [well_formed(value) if isinstance(value, str) else value for value in astuple(session)]
        async with self._database.transaction() as transaction:
            await transaction.execute(INSERT_SESSION, values)
            await transaction.executemany(INSERT_MESSAGE, rows)
            if prefix:
                await transaction.execute(_SET_PREFIX, _prefix_row(session.id, prefix))

    async def append(self, session_id: str, position: int, message: Message) -> None:
        await self._database.execute(INSERT_MESSAGE, to_row(session_id, position, time.time(), message))

    async def set_prefix(self, session_id: str, prefix: Prefix) -> None:
        await self._database.execute(_SET_PREFIX, _prefix_row(session_id, prefix))

    async def update(self, session: Session) -> None:
        await self._database.execute(
            "UPDATE sessions SET title = ?, model = ? WHERE id = ?", (session.title, session.model, session.id)
        )

    async def rewind(self, session_id: str, position: int) -> Sequence[int]:
        """Returns the ids of the rows that have left the session, for `bring_back`."""
        later, values = "session_id = ? AND position >= ? AND undone = 0", (session_id, position)
        rows = await self._database.fetch(f"SELECT id FROM messages WHERE {later}", values)
        async with self._database.transaction() as transaction:
            await transaction.execute(f"UPDATE messages SET undone = 1 WHERE {later}", values)
            await transaction.execute("UPDATE sessions SET message_count = ? WHERE id = ?", (position, session_id))
        return [row[0] for row in rows]

    async def bring_back(self, session_id: str, rows: Sequence[int]) -> None:
        async with self._database.transaction() as transaction:
            await transaction.executemany("UPDATE messages SET undone = 0 WHERE id = ?", [(row,) for row in rows])
            await transaction.execute(
                "UPDATE sessions SET message_count = message_count + ? WHERE id = ?", (len(rows), session_id)
            )

    async def delete(self, session_id: str) -> None:
        with await self.lock(session_id):
            await self._database.execute("DELETE FROM sessions WHERE id = ?", (session_id,))

    async def get(self, session_id: str) -> Session | None:
        return next(iter(await self._select("id = ?", [session_id], 1)), None)

    async def find(self, id_or_title: str) -> Session:
        """Find a session by its id, else the newest with that title, else by the start of one id."""
        name = well_formed(id_or_title.strip())
        if session := await self.get(name):
            return session
        if titled := await self._select("title = ? COLLATE NOCASE", [name], 1):
            return titled[0]
        near = await self._select("instr(id, ?) = 1 OR instr(lower(title), lower(?))", [name, name], 5) if name else []
        if len(near) == 1 and near[0].id.startswith(name):
            return near[0]
        hint = "".join(f"\n  {session.id}  {one_line(session.title, 60)}" for session in near)
        advice = f"Did you mean one of these?{hint}" if near else "`hermes-tui sessions list` shows them all."
        raise UnknownSession(f"No session has the id or title {one_line(name)!r}. {advice}")

    async def messages(self, session_id: str, limit: int = -1) -> Sequence[Message]:
        """In order, compacted ones included. With a limit, the first so many."""
        return await self._messages(session_id, "position", limit)

    async def last_messages(self, session_id: str, count: int) -> Sequence[Message]:
        return (await self._messages(session_id, "position DESC", count))[::-1]

    async def _messages(self, session_id: str, order: str, limit: int) -> Sequence[Message]:
        query = f"SELECT {MESSAGE_COLUMNS} FROM messages WHERE session_id = ? AND undone = 0 ORDER BY {order} LIMIT ?"
        rows = await self._database.fetch(query, (session_id, limit))
        with self._database.decoding():
            return await asyncio.to_thread(lambda: [from_row(row) for row in rows])

    async def prefix(self, session_id: str) -> Prefix | None:
        rows = await self._database.fetch("SELECT * FROM prefixes WHERE session_id = ?", (session_id,))
        with self._database.decoding():
            for row in rows:
                return Prefix(row["system_prompt"], tuple(json.loads(row["tools"])), bool(row["plain_results"]))
        return None

    async def usage(self, session_id: str) -> dict[Purpose, Usage]:
        rows = await self._database.fetch("SELECT * FROM usage WHERE session_id = ?", (session_id,))
        return {row[1]: Usage(row[2], row[3], row[4], row[5], bool(row[6])) for row in rows}

    async def add_usage(self, session_id: str, spent: Mapping[Purpose, Usage]) -> None:
        """Needs no lock on the session. Does nothing if it is not stored."""
        for purpose, usage in spent.items():
            await self._database.execute(
                """INSERT INTO usage SELECT id, ?, ?, ?, ?, ?, ? FROM sessions WHERE id = ?
                ON CONFLICT DO UPDATE SET
                    input_tokens = input_tokens + excluded.input_tokens,
                    output_tokens = output_tokens + excluded.output_tokens,
                    cached_tokens
                        = coalesce(cached_tokens + excluded.cached_tokens, cached_tokens, excluded.cached_tokens),
                    cost = coalesce(cost + excluded.cost, cost, excluded.cost),
                    estimated = estimated OR excluded.estimated""",
                (purpose, *astuple(usage), session_id),
            )

    async def list(
        self,
        *,
        cwd: str | None = None,
        project: str | None = None,
        scope: str | None = None,
        limit: int = -1,
        offset: int = 0,
    ) -> Sequence[Session]:
        """Newest first. A filter that is None lets everything through."""
        given = {"cwd": cwd, "project": project, "scope": scope}
        filters = {name: value for name, value in given.items() if value is not None}
        condition = " AND ".join(f"{name} = ?" for name in filters) or "1"
        return await self._select(condition, [*filters.values()], limit, offset)

    async def _select(self, condition: str, values: Sequence[str], limit: int, offset: int = 0) -> Sequence[Session]:
        rows = await self._database.fetch(
            f"SELECT {SESSION_COLUMNS} FROM sessions WHERE {condition} ORDER BY updated_at DESC LIMIT ? OFFSET ?",
            (*map(well_formed, values), limit, offset),
        )
        return [Session(*row) for row in rows]


_SET_PREFIX = "INSERT OR REPLACE INTO prefixes VALUES (?, ?, ?, ?)"


def _prefix_row(session_id: str, prefix: Prefix) -> tuple[str, str, str, bool]:
    return session_id, prefix.system, json.dumps(prefix.tools), prefix.plain_results
