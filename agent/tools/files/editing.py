"""Applies an edit: plans it, asks for approval, checks that the files are unchanged, and writes all or nothing."""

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
from agent.tools.look_alikes import suggestion
from agent.tools.workspace import Workspace

MAX_UNSEEN_CHARACTERS = 1000


class PendingEdits:
    """Changes to some files, not yet on disk. Its methods block."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.originals: dict[Path, TextFile] = {}
        self.contents: dict[Path, bytes | None] = {}
        self.made_folders = False
        self.replaced_unseen: dict[Path, str] = {}  # what the model overwrites without having read it
        self._rewritten: set[Path] = set()
        self._modes: dict[Path, int] = {}
        self._moved_from: dict[Path, Path] = {}
        self._resolved: dict[str, Path] = {}

    def open(self, name: str) -> TextFile:
        """The file with the changes so far."""
        path = self._resolved[name] = self.workspace.resolve(name)
        if path not in self.originals:
            file = self.originals[path] = TextFile.load(path)
            if file.raw is not None:
                if not os.access(path, os.W_OK):
                    raise ToolError(f"{name} is read-only.")
                self._modes[path] = stat.S_IMODE(path.stat().st_mode)
            self.contents[path] = file.raw
        return TextFile(path, self.contents[path])

    def text(self, name: str) -> str:
        if (file := self.open(name)).text is None:
            raise ToolError(f"{name} does not exist.{suggestion(file.path)}")
        return file.text

    def overwrite(self, name: str, text: str) -> None:
        """Nothing is lost unseen: a short file's old text comes back with the result, and a long one is refused."""
        file = self.open(name)
        self._refuse_if_changed(name)
        known = file.path in self.workspace.seen and file.path not in self.workspace.seen_up_to
        if file.text and file.text.strip() and file.text != text and not known:
            if len(file.text) > MAX_UNSEEN_CHARACTERS:
                raise ToolError(f"{name} exists, and you have not read all of it. Read it first, or use patch.")
            self.replaced_unseen[file.path] = well_formed(file.text)
        self._rewritten.add(file.path)
        self.write(name, text)

    def write(self, name: str, text: str) -> None:
        file = self.open(name)
        self.contents[file.path] = data = file.encode(text)
        if len(data) > MAX_EDIT_BYTES:
            raise ToolError(f"{name} would be over the limit of {MAX_EDIT_BYTES >> 20} MB for an edit.")

    def delete(self, name: str) -> None:
        self._refuse_if_changed(name)
        self._remove(name)

    def _remove(self, name: str) -> None:
        self.text(name)
        if (self.workspace.cwd / os.path.expanduser(name)).is_symlink():
            raise ToolError(f"{name} is a symbolic link. Remove or move it with the terminal.")
        self.contents[self.open(name).path] = None

    def move(self, name: str, new_name: str) -> None:
        source, target = self.open(name), self.open(new_name)
        if source.path != target.path:
            if target.raw is not None:
                raise ToolError(f"{new_name} already exists.")
            self._remove(name)
            self._moved_from[target.path] = source.path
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
        for path in self.contents:
            self._note_as_seen(path)

    def _is_as_seen(self, path: Path) -> bool:
        return self.workspace.seen.get(path) == hash(self.originals[path].raw)

    def _refuse_if_changed(self, name: str) -> None:
        """A patch needs no such guard: it names the text that it replaces."""
        path = self.open(name).path
        if self.originals[path].raw is not None and path in self.workspace.seen and not self._is_as_seen(path):
            raise ToolError(f"{name} has changed since you read it. Read it again, then redo the edit.")

    def _note_as_seen(self, path: Path) -> None:
        is_new = self.originals[path].raw is None and path not in self._moved_from
        if (data := self.contents[path]) is None:
            self.workspace.seen.pop(path, None)
        elif is_new or path in self._rewritten:
            self.workspace.seen[path] = hash(data)
            self.workspace.seen_up_to.pop(path, None)
        elif self._is_as_seen(path):
            self.workspace.seen[path] = hash(data)

    def _put(self, path: Path, data: bytes | None) -> None:
        if data is None:
            path.unlink()
        else:
            self.made_folders |= not path.parent.exists()
            write_atomically(path, data, self._modes.get(path, 0o666), like=self._moved_from.get(path))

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
    await permit_reading({change.path for change in action.changes} - set(map(str, draft.replaced_unseen)))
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
