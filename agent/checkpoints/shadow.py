"""A project's checkpoint store: one SQLite file under the home, with each distinct content kept once. This blocks."""

import contextlib
import hashlib
import json
import os
import shutil
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from agent.errors import UserError

KEPT_SECONDS = 30 * 24 * 3600
NAMED_SECONDS = 365 * 24 * 3600
MAX_STORE_BYTES = 1024 * 1024 * 1024
_SCHEMA = """
PRAGMA auto_vacuum = FULL;
CREATE TABLE IF NOT EXISTS contents (digest TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS baselines (session TEXT PRIMARY KEY, at REAL NOT NULL, data BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT NOT NULL, message INTEGER NOT NULL, at REAL NOT NULL,
    path BLOB NOT NULL, before TEXT NOT NULL, after TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS changes_by_session ON changes (session, message);
CREATE TABLE IF NOT EXISTS origins (change INTEGER PRIMARY KEY, origin TEXT NOT NULL);
"""
LAST_SCAN = ""  # the baseline under this name belongs to no session. It spares the next scan from reading every file.

# What is at a path: one of these, "link:DIGEST", "MODE:DIGEST" for a file, or UNSAVED and then the reason.
State = str
ABSENT, FOLDER, UNSAVED = "", "folder", "?"
# named: its call named the file. scanned: it changed while a command ran. unsure: another session's command ran too.
Origin = Literal["named", "scanned", "unsure"]


@dataclass
class Baseline:
    """Files as they were before a call. It stays in the store until the call's changes are recorded."""

    message: int = 0  # the id of the session's last message at the time
    files: dict[str, tuple[State, str]] = field(default_factory=dict)  # each with its stamp of size and times
    whole: bool = False  # the project was scanned, so a path that is missing here did not exist, unless it is hidden
    hidden: list[str] = field(default_factory=list)
    named: list[str] = field(default_factory=list)  # the paths that a file tool is changing
    last_change: int | None = None  # the id of the newest change, of any session, at the time


@dataclass(frozen=True)
class Listing:
    """A project's files, stored once among the contents. A baseline then stores only where it differs from them."""

    digest: str = ""
    files: dict[str, tuple[State, str]] = field(default_factory=dict)

    def differences(self, files: dict[str, tuple[State, str]]) -> dict[str, tuple[State, str] | None]:
        """None stands for a path that `files` lacks."""
        return {path: files.get(path) for path in differing(self.files, files)}


def differing(before: dict[str, tuple[State, str]], after: dict[str, tuple[State, str]]) -> list[str]:
    """The paths that are gone, new or changed, in order."""
    return sorted({path for path, _ in before.items() ^ after.items()})


@dataclass(frozen=True)
class Change:
    id: int
    path: str
    before: State
    after: State
    origin: Origin = "scanned"
    message: int = 0


class Shadow:
    def __init__(self, folder: Path, session: str) -> None:
        self.path = folder / "checkpoints.db"
        self.backups = folder / "rewound"
        self.session = session

    @contextlib.contextmanager
    def transaction(self) -> Iterator["Transaction"]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with contextlib.closing(sqlite3.connect(self.path, timeout=120, isolation_level=None)) as database:
                if not database.execute("SELECT 1 FROM sqlite_master WHERE name = 'origins'").fetchone():
                    database.executescript(_SCHEMA)
                database.execute("BEGIN IMMEDIATE")
                yield Transaction(database, self.session)
                database.execute("COMMIT")
        except (OSError, sqlite3.OperationalError) as error:
            raise UserError(f"Cannot use the checkpoints in {self.path}: {error}. /undo may miss changes.") from error
        except (sqlite3.DatabaseError, zlib.error) as error:
            raise UserError(f"{self.path} is damaged ({error}). Move it away to get checkpoints again.") from error

    def sweep(self) -> None:
        """Drop what is too old, in any project, and the older half when this store is too large."""
        oldest = time.time() - KEPT_SECONDS
        with self.transaction() as store:
            store.sweep(oldest, halve=self.path.stat().st_size > MAX_STORE_BYTES)
        projects = self.path.parent.parent
        for path in (*projects.glob(f"*/{self.backups.name}/*"), *projects.glob(f"*/{self.path.name}")):
            with contextlib.suppress(FileNotFoundError):  # another process is sweeping
                if path != self.path and path.stat().st_mtime < oldest:
                    shutil.rmtree(path) if path.is_dir() else path.unlink()


class Transaction:
    def __init__(self, database: sqlite3.Connection, session: str) -> None:
        self._run = database.execute
        self._session = session

    def keep(self, data: bytes) -> str:
        digest = hashlib.sha256(data).hexdigest()[:32]
        if not self._run("SELECT 1 FROM contents WHERE digest = ?", (digest,)).fetchone():
            self._run("INSERT INTO contents VALUES (?, ?)", (digest, zlib.compress(data, 1)))
        return digest

    def content(self, state: State) -> bytes:
        row = self._run("SELECT data FROM contents WHERE digest = ?", (state.partition(":")[2],)).fetchone()
        return zlib.decompress(row[0])

    def baseline(self, name: str) -> Baseline | None:
        if not (stored := self._stored_baseline(name)):
            return None
        files = self.listing(stored.pop("listing", "")).files | stored.pop("files")
        return Baseline(files={path: (now[0], now[1]) for path, now in files.items() if now}, **stored)

    def _stored_baseline(self, name: str) -> dict[str, Any]:
        row = self._run("SELECT data FROM baselines WHERE session = ?", (name,)).fetchone()
        return json.loads(zlib.decompress(row[0])) if row else {}

    def listing_of(self, name: str) -> str:
        """The digest of the listing that a baseline builds on, if any."""
        return str(self._stored_baseline(name).get("listing", ""))

    def listing(self, digest: str) -> Listing:
        stored = json.loads(self.content(f":{digest}")) if digest else {}
        return Listing(digest, {path: (state, stamp) for path, (state, stamp) in stored.items()})

    def keep_listing(self, files: dict[str, tuple[State, str]]) -> Listing:
        return Listing(self.keep(json.dumps(files).encode()), files)

    def generation(self) -> int:
        """It changes with each sweep, after which what a process remembers of the contents may be untrue."""
        return int(self._run("PRAGMA user_version").fetchone()[0]) or self._new_generation()

    def _new_generation(self) -> int:
        number = 1 + int.from_bytes(os.urandom(4)) // 4  # not a count, since the store may be deleted and begun again
        self._run(f"PRAGMA user_version = {number}")
        return number

    def set_baseline(self, name: str, baseline: Baseline | None, listing: Listing | None = None) -> None:
        self._run("DELETE FROM baselines WHERE session = ?", (name,))
        if baseline:
            shared = {"listing": listing.digest, "files": listing.differences(baseline.files)} if listing else {}
            data = zlib.compress(json.dumps(vars(baseline) | shared).encode(), 1)
            self._run("INSERT INTO baselines VALUES (?, ?, ?)", (name, time.time(), data))

    def others_baselines(self, wanted: Callable[[str], bool]) -> list[Baseline]:
        """The baselines of the other sessions whose ids `wanted` accepts."""
        names = self._run("SELECT session FROM baselines WHERE session NOT IN (?, ?)", (self._session, LAST_SCAN))
        return [baseline for (name,) in names.fetchall() if wanted(name) and (baseline := self.baseline(name))]

    def record(self, message: int, path: str, before: State, after: State, origin: Origin = "scanned") -> None:
        self._insert(self._session, Change(0, path, before, after, origin, message))

    def record_restore(self, path: str, before: State, after: State) -> None:
        """Note a restored file, so that another session's running command does not take the change for its own."""
        self._insert(f"restored by {self._session}", Change(0, path, before, after, "named"))

    def put_back(self, changes: Iterable[Change]) -> None:
        for change in changes:
            self._insert(self._session, change)

    def last_change(self) -> int:
        newest: int = self._run("SELECT coalesce(max(id), 0) FROM changes").fetchone()[0]
        return newest

    def changes_since(self, message: int) -> list[Change]:
        return self._changes("session = ? AND message >= ?", message)

    def others_changes_after(self, change_id: int) -> list[Change]:
        return self._changes("session != ? AND id > ?", change_id)

    def forget(self, ids: Iterable[int]) -> None:
        for number in ids:
            self._run("DELETE FROM changes WHERE id = ?", (number,))

    def _insert(self, session: str, change: Change) -> None:
        row = (change.id or None, session, change.message, time.time(), os.fsencode(change.path))
        added = self._run("INSERT INTO changes VALUES (?, ?, ?, ?, ?, ?, ?)", (*row, change.before, change.after))
        self._run("INSERT OR REPLACE INTO origins VALUES (?, ?)", (added.lastrowid, change.origin))

    def _changes(self, condition: str, limit: int) -> list[Change]:
        rows = self._run(
            "SELECT id, path, before, after, coalesce(origin, 'scanned'), message"
            f" FROM changes LEFT JOIN origins ON change = id WHERE {condition} ORDER BY id",
            (self._session, limit),
        )
        return [Change(number, os.fsdecode(path), *rest) for number, path, *rest in rows]

    def sweep(self, oldest: float, *, halve: bool) -> None:
        # An expired change keeps its row for a while, so that a restore can say why it leaves the file alone.
        (middle,) = self._run("SELECT (min(at) + max(at)) / 2 FROM changes WHERE before NOT LIKE '?%'").fetchone()
        expired = f"{UNSAVED}its checkpoint has expired"
        limit = max(oldest, middle) if halve and middle else oldest
        self._run("UPDATE changes SET before = ?1, after = ?1 WHERE at < ?2 AND before != ?1", (expired, limit))
        self._run("DELETE FROM changes WHERE at < ?", (time.time() - NAMED_SECONDS,))
        self._run("DELETE FROM origins WHERE change NOT IN (SELECT id FROM changes)")
        self._run("DELETE FROM baselines WHERE at < ?", (oldest,))
        states = {state for row in self._run("SELECT before, after FROM changes") for state in row}
        for (name,) in self._run("SELECT session FROM baselines").fetchall():
            states.update(state for state, _ in (self.baseline(name) or Baseline()).files.values())
            states.add(f":{self.listing_of(name)}")
        used = {state.partition(":")[2] for state in states}
        for (digest,) in self._run("SELECT digest FROM contents").fetchall():
            if digest not in used:
                self._run("DELETE FROM contents WHERE digest = ?", (digest,))
        self._new_generation()
