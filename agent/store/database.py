"""The SQLite connections: WAL, numbered migrations, and errors in words."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any

import aiosqlite

from agent.configuration.home import Home
from agent.errors import UserError
from agent.store.locks import lock_file

Parameters = Sequence[Any] | Mapping[str, Any]
MIGRATIONS = Path(__file__).with_name("migrations")
BUSY_SECONDS = 60
_DAMAGED = (
    "The database is damaged, and has been left as it is. Move it aside to start afresh; "
    "`sqlite3 FILE .recover` can often rescue its sessions."
)


class StoreError(UserError):
    pass


class Database:
    """One connection writes and another reads, so that a slow search never holds up a turn."""

    def __init__(self, home: Home) -> None:
        self.path = home.database
        self._migration_lock = home.locks / "migration.lock"
        # With no isolation level, each statement outside `transaction` commits by itself.
        self._writer = aiosqlite.connect(self.path, timeout=BUSY_SECONDS, isolation_level=None)
        self._reader = aiosqlite.connect(self.path, timeout=BUSY_SECONDS, isolation_level=None)
        self._writing = asyncio.Lock()

    async def open(self) -> None:
        try:
            with self._explained(), self.decoding():
                await asyncio.to_thread(self._migrate)
                for connection in (self._writer, self._reader):
                    (await connection).row_factory = sqlite3.Row
                # In WAL mode NORMAL loses nothing when a process dies; a power cut may cost the last commits.
                await self._writer.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = NORMAL")
        except BaseException:
            await self.close()
            raise

    async def close(self) -> None:
        await self._reader.close()
        await self._writer.close()

    async def fetch(self, sql: str, parameters: Parameters = ()) -> list[sqlite3.Row]:
        with self._explained():
            return list(await self._reader.execute_fetchall(sql, parameters))

    async def execute(self, sql: str, parameters: Parameters = ()) -> list[sqlite3.Row]:
        """Run and commit one statement; gives the rows of its RETURNING clause."""
        async with self._writing:
            with self._explained():
                return list(await self._writer.execute_fetchall(sql, parameters))

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[aiosqlite.Connection]:
        async with self._writing:
            with self._explained():
                try:
                    # IMMEDIATE waits for other writers. Upgrading a read to a write would fail at once instead.
                    await self._writer.execute("BEGIN IMMEDIATE")
                    yield self._writer
                    await self._writer.commit()
                except BaseException:
                    await asyncio.shield(self._writer.rollback())
                    raise

    @contextmanager
    def decoding(self) -> Iterator[None]:
        """Around reading stored text. SQLite notices damage to its own structure, but not to a value."""
        try:
            yield
        except (ValueError, TypeError) as error:
            raise StoreError(f"Cannot use {self.path}: {error}. {_DAMAGED}") from error

    def _migrate(self) -> None:
        scripts = {int(path.name[:4]): path for path in MIGRATIONS.glob("*.sql")}
        # Two processes that both switch a new file to WAL fail without waiting, hence the lock.
        with lock_file(self._migration_lock, wait=True):
            if not self.path.exists():
                self.path.touch(mode=0o600)
            connection = sqlite3.connect(self.path, timeout=BUSY_SECONDS, isolation_level=None)
            try:
                connection.execute("PRAGMA journal_mode = WAL")
                connection.execute("CREATE TABLE IF NOT EXISTS migrations (number INTEGER PRIMARY KEY)")
                applied = {number for (number,) in connection.execute("SELECT number FROM migrations")}
                if applied - scripts.keys():
                    raise StoreError(f"{self.path} was written by a newer hermes-tui. Upgrade this one to open it.")
                if due := sorted(scripts.keys() - applied):
                    steps = (f"{scripts[n].read_text('utf-8')};\nINSERT INTO migrations VALUES ({n});" for n in due)
                    connection.executescript(f"BEGIN IMMEDIATE;\n{''.join(steps)}COMMIT;")
            finally:
                connection.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"Cannot use {self.path}: {error.strerror}.") from error
        except sqlite3.DatabaseError as error:
            match getattr(error, "sqlite_errorcode", 0) & 0xFF:
                case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB:
                    advice = _DAMAGED
                case 0 if str(error).startswith("Could not decode"):  # and it goes on to quote the whole value
                    raise StoreError(f"Cannot use {self.path}: a value is not text. {_DAMAGED}") from None
                case sqlite3.SQLITE_FULL | sqlite3.SQLITE_IOERR:
                    advice = "The disk is full or failing. Free some space, then try again."
                case sqlite3.SQLITE_BUSY | sqlite3.SQLITE_LOCKED:
                    advice = f"Another program has held it for {BUSY_SECONDS} seconds. Close that one, then try again."
                case sqlite3.SQLITE_CANTOPEN | sqlite3.SQLITE_READONLY | sqlite3.SQLITE_PERM:
                    advice = "Check that you may write the file and its folder, and that the disk has room."
                case _:
                    raise
            raise StoreError(f"Cannot use {self.path}: {error}. {advice}") from error
