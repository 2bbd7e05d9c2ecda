"""The journal's entries in the database."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from agent.errors import UserError
from agent.learning.edits import Edit
from agent.learning.entry import Entry, Status
from agent.store.database import Database

_PLAIN_COLUMNS = ("kind", "action", "author", "reason", "session_id", "scope", "status", "created_at", "evidence")


class JournalRows:
    """Paths inside the home are kept relative to it, so that a home that is moved or copied undoes its own files."""

    def __init__(self, database: Database, home: Path) -> None:
        self._database = database
        self._home = home

    async def get(self, number: int, scope: str | None = None) -> Entry:
        if 0 < number < 2**63 and (
            found := await self._select("id = ? AND scope = coalesce(?, scope)", [number, scope])
        ):
            return found[0]
        raise UserError(f"The journal has no entry {number}. `learned list` or /learned shows them.")

    async def last_applied(self, scope: str | None = None) -> Entry:
        if found := await self._select("status = 'applied' AND scope = coalesce(?, scope)", [scope], limit=1):
            return found[0]
        raise UserError("There is nothing to undo.")

    async def newest(self, scope: str | None, limit: int) -> list[Entry]:
        return (await self._select("scope = coalesce(?, scope)", [scope], limit))[::-1]

    async def with_status(self, status: Status) -> list[Entry]:
        return await self._select("status = ?", [status])

    async def applied_at(self, location: Path) -> list[Entry]:
        return await self._select("location = ? AND status = 'applied'", [self._stored(location)])

    async def save(self, entry: Entry) -> Entry:
        """Add an entry, or replace the one with its id."""
        values = [entry.id or None, self._stored(entry.location), *(getattr(entry, name) for name in _PLAIN_COLUMNS)]
        async with self._database.transaction() as transaction:
            await transaction.execute("DELETE FROM learning_journal WHERE id = ?", [entry.id])
            [(number,)] = await transaction.execute_fetchall(
                f"INSERT INTO learning_journal (id, location, {', '.join(_PLAIN_COLUMNS)})"
                f" VALUES ({', '.join('?' * len(values))}) RETURNING id",
                values,
            )
            edits = [(number, self._stored(edit.path), edit.before, edit.after, edit.mode) for edit in entry.edits]
            await transaction.executemany("INSERT INTO learning_edits VALUES (?, ?, ?, ?, ?)", edits)
        return replace(entry, id=number)

    async def mark(self, entry: Entry, status: Status) -> Entry:
        await self._database.execute("UPDATE learning_journal SET status = ? WHERE id = ?", (status, entry.id))
        return replace(entry, status=status)

    async def delete(self, number: int) -> None:
        await self._database.execute("DELETE FROM learning_journal WHERE id = ?", (number,))

    async def _select(self, condition: str, values: Sequence[object], limit: int = -1) -> list[Entry]:
        """The last `limit` entries that meet the condition, oldest first."""
        rows = await self._database.fetch(
            f"""SELECT * FROM (SELECT * FROM learning_journal WHERE {condition} ORDER BY id DESC LIMIT ?)
            JOIN learning_edits ON entry_id = id ORDER BY id, path""",
            (*values, limit),
        )
        entries = []
        for number, group in groupby(rows, lambda row: row["id"]):
            files = list(group)
            edits = tuple(Edit(self._home / row["path"], row["before"], row["after"], row["mode"]) for row in files)
            plain = {name: files[0][name] for name in _PLAIN_COLUMNS}
            entries.append(Entry(id=number, location=self._home / files[0]["location"], edits=edits, **plain))
        return entries

    def _stored(self, path: Path) -> str:
        return str(path.relative_to(self._home) if path.is_relative_to(self._home) else path)
