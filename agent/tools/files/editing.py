"""The road that every edit takes: plan it, show it for approval, check that it still holds, write all or nothing."""

import asyncio
import os
import stat
from collections.abc import Callable, Container
from pathlib import Path

from agent.common.diffs import unified_diff
from agent.common.files import write_atomically
from agent.common.text import well_formed
from agent.errors import ToolError
from agent.events import FileChange
from agent.policy.actions import EditFiles, ReadPath
from agent.tools.base import ToolContext
from agent.tools.files.text_file import MAX_EDIT_BYTES, TextFile, unix_text
from agent.tools.workspace import Workspace


class PendingEdits:
    """Changes to some files, not yet on disk. Its methods block."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.originals: dict[Path, TextFile] = {}
        self.contents: dict[Path, bytes | None] = {}
        self.made_folders = False
        self._modes: dict[Path, int] = {}
        self._resolved: dict[str, Path] = {}

    def open(self, name: str) -> TextFile:
        """The file with the changes so far."""
        path = self._resolved[name] = self.workspace.resolve(name)
        if path not in self.originals:
            file = self.originals[path] = TextFile.load(path)
            if file.raw is not None:
                if self.workspace.seen.get(path, hash(file.raw)) != hash(file.raw):
                    raise ToolError(f"{name} has changed since you read it. Read it again, then redo the edit.")
                if not os.access(path, os.W_OK):
                    raise ToolError(f"{name} is read-only.")
                self._modes[path] = stat.S_IMODE(path.stat().st_mode)
            self.contents[path] = file.raw
        return TextFile(path, self.contents[path])

    def text(self, name: str) -> str:
        if (text := self.open(name).text) is None:
            raise ToolError(f"{name} does not exist.")
        return text

    def write(self, name: str, text: str) -> None:
        file = self.open(name)
        self.contents[file.path] = data = file.encode(text)
        if len(data) > MAX_EDIT_BYTES:
            raise ToolError(f"{name} would be over the limit of {MAX_EDIT_BYTES >> 20} MB for an edit.")

    def delete(self, name: str) -> None:
        self.text(name)
        if (self.workspace.cwd / os.path.expanduser(name)).is_symlink():
            raise ToolError(f"{name} is a symbolic link. Remove or move it with the terminal.")
        self.contents[self.open(name).path] = None

    def move(self, name: str, new_name: str) -> None:
        source, target = self.open(name), self.open(new_name)
        if source.path != target.path:
            if target.raw is not None:
                raise ToolError(f"{new_name} already exists.")
            self.delete(name)
            self.contents[target.path] = source.raw
            self._modes[target.path] = self._modes.get(source.path, 0o666)

    def action(self) -> EditFiles:
        changes = [
            FileChange(str(path), _shown(self.originals[path].raw), _shown(data))
            for path, data in self.contents.items()
            if data != self.originals[path].raw
        ]
        diffs = (unified_diff(self.workspace.name(Path(c.path)), c.before, c.after) for c in changes)
        return EditFiles(tuple(changes), well_formed("".join(diffs)))

    def commit(self) -> None:
        for name, path in self._resolved.items():
            if self.workspace.resolve(name) != path or TextFile.load(path) != self.originals[path]:
                raise ToolError(f"{name} has changed while the edit waited. Read it again, then redo the edit.")
        changed = [path for path, data in self.contents.items() if data != self.originals[path].raw]
        changed.sort(key=lambda path: self.contents[path] is None)  # deletions last: a cut-off move loses nothing
        for count, path in enumerate(changed):
            try:
                self._put(path, self.contents[path])
            except OSError as error:
                raise ToolError(f"Cannot write {path}: {error.strerror}. {self._undo(changed[:count])}") from error
        for path, data in self.contents.items():
            if data is None:
                self.workspace.seen.pop(path, None)
            else:
                self.workspace.seen[path] = hash(data)

    def _put(self, path: Path, data: bytes | None) -> None:
        if data is None:
            path.unlink()
        else:
            self.made_folders |= not path.parent.exists()
            write_atomically(path, data, self._modes.get(path, 0o666))

    def _undo(self, paths: list[Path]) -> str:
        for path in paths:
            try:
                self._put(path, self.originals[path].raw)
            except OSError as error:
                return f"The edit is half done, since {path} could not be put back: {error.strerror}."
        return "Nothing was changed."


async def edit(context: ToolContext, plan: Callable[[PendingEdits], None]) -> tuple[PendingEdits, EditFiles]:
    """Let `plan` change files in a draft, and write that once it is permitted."""
    draft = PendingEdits(context.workspace)

    async def permit_reading(changed: Container[str] = ()) -> None:
        # Even "not found" or "already so" tells the model something about a file's contents.
        for path in draft.originals:
            if str(path) not in changed:
                await context.permit(ReadPath(path))

    try:
        await asyncio.to_thread(plan, draft)
    except ToolError:
        await permit_reading()
        raise
    action = await asyncio.to_thread(draft.action)
    await permit_reading({change.path for change in action.changes})
    if action.changes:
        await context.permit(action)
        await asyncio.to_thread(draft.commit)
    return draft, action


def summary(action: EditFiles) -> str:
    if not action.changes:
        return "No change"
    marks = [line[:1] for line in action.diff.split("\n")]
    headers = sum(change.before != change.after for change in action.changes)
    return f"+{marks.count('+') - headers:,} −{marks.count('-') - headers:,}"


def _shown(raw: bytes | None) -> str | None:
    return None if raw is None else unix_text(raw.decode("utf-8-sig", "replace"))
