"""The journal: every write to memory or a skill goes through it, and can be undone from it."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from agent.errors import UserError
from agent.learning import skill_edits
from agent.learning.edits import Conflict, Edit, entries_in
from agent.learning.entry import Entry, Kind
from agent.learning.journal_rows import JournalRows
from agent.learning.memory import MemoryFile, memory_files, render
from agent.settings import Settings
from agent.store.database import Database
from agent.store.locks import lock_file

LOCK_SECONDS = 10


class Journal:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings = settings
        self.rows = JournalRows(database, settings.home.path)

    @asynccontextmanager
    async def locked(self, kind: Kind, location: Path) -> AsyncIterator[None]:
        """Hold the lock, across processes, for a memory file or for all skills. Hermes Agent's is the same file."""
        path = self._settings.home.locks / "skills.lock" if kind == "skill" else Path(f"{location}.lock")
        with await _lock(path):
            # Its writer held this lock, so an entry still being written belongs to a process that died.
            for entry in await self.rows.with_status("writing"):
                if entry.kind == kind and (kind == "skill" or entry.location == location):
                    await self._finish(entry)
            yield

    async def recover(self) -> None:
        for entry in await self.rows.with_status("writing"):
            async with self.locked(entry.kind, entry.location):
                pass

    async def entries(self, scope: str | None = None, limit: int = -1) -> list[Entry]:
        """Newest first. With `scope`, only those made there."""
        await self.recover()
        return await self.rows.newest(scope, limit)

    async def write(self, entry: Entry) -> Entry:
        """Record the entry and then change its files. The caller holds the lock."""
        recorded = await self.rows.save(replace(entry, status="writing"))
        try:
            await asyncio.to_thread(_write_all, entry.edits, entry.location)
        except UserError:
            await (self.rows.save(entry) if entry.id else self.rows.delete(recorded.id))
            raise
        return await self.rows.mark(recorded, "applied")

    async def undo(self, number: int | None = None) -> Entry:
        """Take back an entry, by default the newest one in force. What was edited since stays."""
        await self.recover()
        found = await (self.rows.last_applied() if number is None else self.rows.get(number))
        async with self._locked_at(found.kind, [edit.path for edit in found.edits]):
            entry = await self.rows.get(found.id)
            if entry.status != "applied":
                raise UserError(f"Entry {entry.id} is {entry.status}, so there is nothing to undo.")
            try:
                edits = await asyncio.to_thread(_rebased, [edit.reversed() for edit in entry.edits], entry.kind)
            except Conflict as error:
                raise Conflict(f"Cannot undo entry {entry.id}: {error} Undo the later change first.") from None
            # Files first: after a crash the entry still counts as applied, and undoing it again finishes the job.
            await asyncio.to_thread(_write_all, edits, entry.location)
            return await self.rows.mark(entry, "undone")

    async def accept(self, number: int) -> Entry:
        """Apply an entry that waits for a yes, or one that was undone or rejected."""
        found = await self.rows.get(number)
        async with self._locked_at(found.kind, [edit.path for edit in found.edits]):
            if (entry := await self.rows.get(number)).status == "applied":
                raise UserError(f"Entry {number} is applied already.")
            edits = await asyncio.to_thread(_rebased, entry.edits, entry.kind)
            if all(edit.before == edit.after for edit in edits):
                raise UserError(f"The change in entry {number} is there already. Reject the entry.")
            if entry.kind != "skill":
                file = replace(memory_files(self._settings, entry.scope)[entry.kind], path=entry.location)
                edit = replace(entry, edits=edits).own_edit
                file.check_fits(entries_in(edit.before), entries_in(edit.after))
            return await self.write(replace(entry, edits=edits))

    async def reject(self, number: int) -> Entry:
        found = await self.rows.get(number)
        async with self.locked(found.kind, found.location):
            if (entry := await self.rows.get(number)).status != "staged":
                raise UserError(f"Entry {number} is {entry.status}; only a staged one can be rejected.")
            return await self.rows.mark(entry, "rejected")

    async def forget(self, file: MemoryFile, fact: str) -> Entry:
        """Remove a fact from one of the operator's memory files, at the user's wish."""
        async with self.locked(file.kind, file.path):
            edit = await asyncio.to_thread(_without, file, fact)
            return await self.write(_by_the_user(file.kind, file.path, "remove", [edit]))

    async def move_fact(self, fact: str, source: MemoryFile, target: MemoryFile) -> Entry:
        async with self._locked_at(target.kind, [source.path, target.path]):
            edits = await asyncio.to_thread(lambda: [_with(target, fact), _without(source, fact)])
            return await self.write(_by_the_user(target.kind, target.path, "move", edits))

    async def move_skill(self, source: Path, target: Path) -> Entry:
        async with self.locked("skill", target):
            edits = await asyncio.to_thread(skill_edits.moved, source, target)
            return await self.write(_by_the_user("skill", target, "move", edits))

    @asynccontextmanager
    async def _locked_at(self, kind: Kind, paths: Sequence[Path]) -> AsyncIterator[None]:
        """A move changes two memory files. Everyone takes their locks in the same order."""
        async with AsyncExitStack() as locks:
            for path in paths[:1] if kind == "skill" else sorted(paths):
                await locks.enter_async_context(self.locked(kind, path))
            yield

    async def _finish(self, entry: Entry) -> None:
        try:
            edits = await asyncio.to_thread(_rebased, entry.edits, entry.kind)
            await asyncio.to_thread(_write_all, edits, entry.location)
        except UserError:
            await self.rows.mark(entry, "staged")  # the user sees it waiting, and is told why on accepting it
        else:
            await self.rows.mark(entry, "applied")


def _by_the_user(kind: Kind, location: Path, action: str, edits: Sequence[Edit]) -> Entry:
    reason = f"{action.title()}d by you"
    return Entry(kind, location, action, "user", reason, "", "", "writing", time.time(), tuple(edits))


def _without(file: MemoryFile, fact: str) -> Edit:
    if fact not in (facts := file.read()):
        raise UserError(f"That entry is no longer in {file.path.name}.")
    return Edit.of(file.path, render([other for other in facts if other != fact]))


def _with(file: MemoryFile, fact: str) -> Edit:
    if fact in (facts := file.read()):
        raise UserError(f"{file.path.name} holds that already. Forget this copy instead.")
    file.check_fits(facts, [*facts, fact])
    return Edit.of(file.path, render([*facts, fact]))


def _rebased(edits: Sequence[Edit], kind: Kind) -> tuple[Edit, ...]:
    return tuple(edit.rebased(is_memory=kind != "skill") for edit in edits)


def _write_all(edits: Sequence[Edit], location: Path) -> None:
    """All of the edits or none. Folders that they leave empty go too."""
    for done, edit in enumerate(edits):
        try:
            edit.write()
        except UserError:
            for written in edits[:done]:
                written.reversed().write()
            raise
    skills = {location, *(edit.path.parent for edit in edits if edit.path.name.lower() == "skill.md")}  # two, in a move
    for folder in (folder for edit in edits if edit.after is None for folder in edit.path.parents):
        ours = any(map(folder.is_relative_to, skills)) and folder.is_dir() and not folder.is_symlink()
        if ours and not any(folder.iterdir()):
            folder.rmdir()


async def _lock(path: Path) -> BinaryIO:
    """Tries again and again, since a thread that blocks on the lock could not be cancelled."""
    for _ in range(LOCK_SECONDS * 50):
        try:
            return lock_file(path, wait=False)
        except BlockingIOError:
            await asyncio.sleep(0.02)
    raise UserError(f"Another process has held {path} for {LOCK_SECONDS} seconds. Try again.")
