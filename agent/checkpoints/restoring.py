"""Takes recorded changes back, around whatever the user has edited since. These block."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from agent.checkpoints.disk import Reader, is_file, put
from agent.checkpoints.merge import merge
from agent.checkpoints.preview import Kept
from agent.checkpoints.shadow import ABSENT, FOLDER, UNSAVED, Change, Shadow, State, Transaction
from agent.common.diffs import unified_diff
from agent.common.text import well_formed
from agent.tools.files.text_file import looks_binary, unix_text

MAX_DIFF_CHARACTERS = 2_000_000
Namer = Callable[[Path], str]


@dataclass(frozen=True)
class Step:
    path: Path
    name: str
    found: State
    wanted: State
    content: bytes
    change_ids: tuple[int, ...]
    changes: tuple[Change, ...] = ()  # the same, whole, so that a redo can put them back

    @property
    def shown(self) -> bool:
        return self.found != self.wanted and not {self.found, self.wanted} <= {ABSENT, FOLDER}


@dataclass(frozen=True)
class Restore:
    steps: tuple[Step, ...] = ()
    kept: tuple[Kept, ...] = ()  # left alone
    diff: str = ""  # from the files as they are to the files as they will be
    backup: Path | None = None  # once carried out: the folder with a copy of each file that was replaced or removed
    unsure: tuple[Step, ...] = ()  # perhaps another session's, so not among `steps` until the user ticks them

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(step.name for step in self.steps if step.shown)

    def including(self, names: Container[str]) -> "Restore":
        """With these of the unsure files, and the unsure folders that may be empty without them."""
        ticked = [step for step in self.unsure if step.name in names]
        folders = {parent for step in ticked for parent in step.path.parents}
        ticked += [step for step in self.unsure if not step.shown and step.path in folders]
        return replace(self, steps=tuple(sorted((*self.steps, *ticked), key=lambda step: step.path)), unsure=())


def plan(shadow: Shadow, message: int, name: Namer, only: str = "") -> Restore:
    """Work out how to undo the changes since `message`. `only` limits that to one file and its folders."""
    if not shadow.path.exists():
        return Restore()
    steps: list[Step] = []
    unsure: list[Step] = []
    kept = []
    with shadow.transaction() as store:
        for path, changes, found, wanted in _reversals(store, message):
            label = _label(name(path))
            is_its_folder = only.startswith(f"{label}/") and {found, wanted} <= {ABSENT, FOLDER}
            if only not in ("", label) and not is_its_folder:
                continue
            if wanted.startswith(UNSAVED):
                kept.append(Kept(label, wanted.removeprefix(UNSAVED)))
            else:
                content = b"" if wanted in (ABSENT, FOLDER, found) else store.content(wanted)
                step = Step(path, label, found, wanted, content, tuple(each.id for each in changes), tuple(changes))
                (unsure if any(change.origin == "unsure" for change in changes) else steps).append(step)
        diff = _diff(store, [(step.name, step.found, step.wanted) for step in (*steps, *unsure)])
    return Restore(tuple(steps), tuple(kept), diff, unsure=tuple(unsure))


def take_back(shadow: Shadow, done: Restore) -> Restore:
    """Undo a restore that was carried out. A file that has changed since then is kept."""
    if not done.steps:
        return Restore()
    with shadow.transaction() as store:
        steps = []
        for step in done.steps:
            content = b"" if step.found in (ABSENT, FOLDER, step.wanted) else store.content(step.found)
            steps.append(Step(step.path, step.name, step.wanted, step.found, content, (), step.changes))
    redone = carry_out(shadow, Restore(tuple(steps)))
    with shadow.transaction() as store:
        store.put_back(change for step in redone.steps for change in step.changes)
    return redone


def carry_out(shadow: Shadow, restore: Restore) -> Restore:
    if not restore.steps:
        return restore
    backup = shadow.backups / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(2).hex()}"
    failed: dict[Path, str] = {}
    with shadow.transaction() as store:
        steps = [step for step in restore.steps if step.found != step.wanted]
        # The way is cleared from the leaves up, then filled from the root down: a folder may have become a file.
        for step in reversed(steps):
            try:
                if Reader(store).state(str(step.path)) != step.found:
                    failed[step.path] = (
                        "it has changed since the preview" if step.change_ids else "it has changed since"
                    )
                elif step.found != ABSENT:
                    _clear(step, store, backup)
            except OSError as error:
                failed[step.path] = f"it could not be replaced ({error.strerror})"
        for step in steps:
            try:
                if step.path not in failed and step.wanted != ABSENT:
                    put(step.path, step.wanted, step.content)
            except OSError as error:
                failed[step.path] = f"it could not be written ({error.strerror})"
        done = tuple(step for step in restore.steps if step.path not in failed)
        store.forget(number for step in done for number in step.change_ids)
        for step in steps:
            if step.path not in failed:
                store.record_restore(str(step.path), step.found, step.wanted)
    kept = (Kept(step.name, failed[step.path]) for step in steps if step.path in failed and step.shown)
    return replace(restore, steps=done, kept=(*restore.kept, *kept), backup=backup if backup.exists() else None)


def session_diff(shadow: Shadow, name: Namer) -> str:
    """The session's changes as they stand now, without the user's own where the two can be told apart."""
    if not shadow.path.exists():
        return ""
    with shadow.transaction() as store:
        pairs = []
        for path, changes, found, wanted in _reversals(store, 0):
            before, after = (changes[0].before, changes[-1].after) if wanted.startswith(UNSAVED) else (wanted, found)
            pairs.append((_label(name(path)), before, after))
        return _diff(store, pairs)


def _label(name: str) -> str:
    """A file's name as a diff's heading has it, which is one line."""
    return well_formed(name).replace("\n", "\\n")


def _reversals(store: Transaction, message: int) -> Iterator[tuple[Path, list[Change], State, State]]:
    """Each changed path, parents first, with its state now and its state without those changes."""
    by_path: dict[Path, list[Change]] = defaultdict(list)
    for change in store.changes_since(message):
        by_path[Path(change.path)].append(change)
    reader = Reader(store)
    for path, changes in sorted(by_path.items()):
        runs: list[tuple[State, State]] = []  # changes with no edit of the user's between them count as one
        for change in changes:
            joined = runs and runs[-1][1] == change.before
            runs.append((runs.pop()[0] if joined else change.before, change.after))
        found = wanted = reader.state(str(path))
        for before, after in reversed(runs):
            wanted = _undo(store, wanted, before, after)
        yield path, changes, found, wanted


def _undo(store: Transaction, now: State, before: State, after: State) -> State:
    if unsaved := next((state for state in (before, after, now) if state.startswith(UNSAVED)), None):
        return unsaved
    if now in (before, after) or before == after:
        return before if now == after else now
    if now == ABSENT:
        return f"{UNSAVED}you have deleted it since"
    if not all(map(is_file, (now, before, after))):
        return f"{UNSAVED}you have changed it since"
    if (merged := merge(store.content(after), store.content(now), store.content(before))) is None:
        return f"{UNSAVED}you have edited the same lines since"
    old_mode, new_mode, mode = (state.partition(":")[0] for state in (before, after, now))
    return f"{old_mode if mode == new_mode else mode}:{store.keep(merged)}"


def _clear(step: Step, store: Transaction, backup: Path) -> None:
    if step.found == FOLDER:
        step.path.rmdir()
        return
    if is_file(step.found):
        put(Path(os.path.realpath(backup), *step.path.parts[1:]), step.found, store.content(step.found))
    if not (is_file(step.found) and is_file(step.wanted)):  # else it is replaced in one step
        step.path.unlink()


def _diff(store: Transaction, pairs: list[tuple[str, State, State]]) -> str:
    parts, size = [], 0
    for name, before, after in pairs:
        part = file_diff(store, name, before, after, brief=size > MAX_DIFF_CHARACTERS)
        parts.append(part)
        size += len(part)
    return "".join(parts)


def file_diff(store: Transaction, name: str, before: State, after: State, *, brief: bool) -> str:
    def note(text: str) -> str:
        line = name.replace("\n", "\\n")
        return f"--- a/{line}\n+++ b/{line}\n\\ {text}\n"

    if unsaved := next((state for state in (before, after) if state.startswith(UNSAVED)), None):
        return note(f"Not shown: {unsaved.removeprefix(UNSAVED)}")
    if before == after or {before, after} <= {ABSENT, FOLDER}:
        return ""
    old, new = (None if state in (ABSENT, FOLDER) else store.content(state) for state in (before, after))
    verb = "added" if old is None else "removed" if new is None else "changed"
    if looks_binary(old or b"") or looks_binary(new or b""):
        return note(f"Binary file {verb}")
    if old == new:
        return note(f"Mode {before.partition(':')[0]} becomes {after.partition(':')[0]}")
    texts = [None if data is None else unix_text(data.decode(errors="replace")) for data in (old, new)]
    if brief or len(diff := unified_diff(name, texts[0], texts[1])) > MAX_DIFF_CHARACTERS:
        return note(f"File {verb}; the diff is too long to show")
    return diff or note("Line ends or encoding changed")
