"""Compares files before and after a call, and stores the difference. This blocks."""

import contextlib
import os
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from agent.checkpoints.disk import Reader, Scanner
from agent.checkpoints.shadow import ABSENT, UNSAVED, Baseline, Change, Origin, Shadow, State, Transaction, differing
from agent.common.programs import Watcher
from agent.configuration.home import Home
from agent.errors import UserError

MAX_PATHS = 30_000
MAX_PROJECT_BYTES = 256 * 1024 * 1024
_CUT_OFF = f"{UNSAVED}it changed after its checkpoint was cut off, so the change may be yours"


class Recorder:
    def __init__(self, home: Home, project: Path, session: str) -> None:
        folder = home.checkout_state(project)
        self.shadow = Shadow(folder, session)
        self._project = project
        self._death_mark = self._death_mark_of(session)
        # From `begin` to `end`, it waits to note when we die. That parts a cut-off call's changes from the user's.
        self._witness: Watcher | None = None
        self._scanner = Scanner(project, skip=os.path.realpath(home.path))
        self._baseline: Baseline | None = None  # the stored one, while the witness lives
        self._generation = 0
        self._warned = False
        self._lock = threading.RLock()  # a cancelled caller leaves its thread running

    def begin(self, message: int, paths: Sequence[str] | None) -> str:
        """Note the state of `paths`, or with None of the project. Returns a warning, at most once, or ""."""
        with self._lock:
            if not self._witness:
                self.end()
            with self._transaction() as store:
                baseline = self._current(store) or Baseline(message, last_change=store.last_change())
                gap = self._cover_project(store, baseline) if paths is None and not baseline.whole else ""
                reader = Reader(store)
                for path in paths or ():
                    for place in (path, *(str(parent) for parent in Path(path).parents if not parent.exists())):
                        baseline.named.append(place)
                        if place not in baseline.files:
                            unseen = baseline.whole and self._would_list(place, set(baseline.hidden))
                            baseline.files[place] = (ABSENT, "") if unseen else reader.read(place)
                store.set_baseline(self.shadow.session, baseline, self._scanner.listing if baseline.whole else None)
                self._baseline = baseline
                self._witness = self._witness or Watcher('read -r _ || : >"$0"', self._death_mark)
            if not gap or self._warned:
                return ""
            self._warned = True
            return f"{gap} Edits by write_file and patch can always be undone. List bulky folders in .ignore."

    def end(self) -> None:
        """Record what has changed since `begin`, be that in this process or in one that was killed."""
        with self._lock:
            try:
                if self.shadow.path.exists():
                    with self._transaction() as store:
                        if baseline := self._current(store):
                            self._compare(store, baseline)
                            store.set_baseline(self.shadow.session, None)
            except UserError:
                self._dismiss_witness(as_if_killed=True)  # a later try must not count what the user does next
                raise
            self._dismiss_witness(as_if_killed=False)
            self._death_mark.unlink(missing_ok=True)

    def beyond_cover(self, paths: Collection[Path]) -> str:
        """Why what is deleted now, at or below `paths` at least, could not be brought back. Empty when it could."""
        with self._lock, self._transaction() as store:
            scan = self._scan(store)
        if not scan or not scan.whole:
            return "This project is too large for checkpoints."
        unsaved = (Path(path) for path, (state, _) in scan.files.items() if state.startswith(UNSAVED))
        doomed = (path for path in unsaved if path.is_file() and any(map(path.is_relative_to, paths)))
        return next((f"Checkpoints keep no copy of {path.relative_to(self._project)}." for path in doomed), "")

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[Transaction]:
        """What is held in memory counts only as long as the contents that it names are in the store."""
        committed = False
        try:
            with self.shadow.transaction() as store:
                if (generation := store.generation()) != self._generation:
                    self._baseline = None
                    self._scanner.forget()
                yield store
            committed = True
        finally:
            self._generation = generation if committed else 0

    def _current(self, store: Transaction) -> Baseline | None:
        return self._baseline or store.baseline(self.shadow.session)

    def _cover_project(self, store: Transaction, baseline: Baseline) -> str:
        """Returns what cannot be covered, as a sentence."""
        if (scan := self._scan(store)) is None:
            reason = f"{UNSAVED}it holds over {MAX_PATHS:,} files, so what commands changed was not recorded"
            store.record(baseline.message, str(self._project), reason, reason)
            return f"This folder holds over {MAX_PATHS:,} files, so /undo cannot take back what commands change."
        baseline.files, baseline.hidden, baseline.whole = scan.files | baseline.files, scan.hidden, True
        if scan.whole:
            return ""
        return (
            f"This folder holds over {MAX_PROJECT_BYTES >> 20} MB, so /undo covers only a part of what commands change."
        )

    def _scan(self, store: Transaction) -> Baseline | None:
        return self._scanner.scan(store, MAX_PATHS, MAX_PROJECT_BYTES)

    def _compare(self, store: Transaction, baseline: Baseline) -> None:
        scan = self._scan(store) if baseline.whole else Baseline()
        if scan is None:
            reason = f"{UNSAVED}it grew past {MAX_PATHS:,} files, so the new ones were not recorded"
            store.record(baseline.message, str(self._project), reason, reason)
        now = scan.files if scan else {}
        reader, hidden = Reader(store, baseline.files, MAX_PROJECT_BYTES), set(baseline.hidden)
        owners = None  # most calls change nothing, and need not ask
        for path in sorted(differing(baseline.files, now), key=now.__contains__):  # first what is gone
            if path not in baseline.files and not self._would_list(path, hidden):
                continue  # it is not new: an ignore rule has stopped hiding it
            before, old_stamp = baseline.files.get(path, (ABSENT, ""))
            after, stamp = now.get(path) or reader.read(path)
            if before.startswith(UNSAVED) or after.startswith(UNSAVED):
                changed = old_stamp.removeprefix("fresh ") != stamp.removeprefix("fresh ")
            else:
                changed = before != after
            if not changed:
                continue
            if not (self._witness or self._changed_before_death(path)):
                store.record(baseline.message, path, before, _CUT_OFF)
            elif before == after:  # no copy was kept
                store.record(baseline.message, path, before, after)
            else:
                owners = owners or Owners(store, baseline, lambda other: not self._death_mark_of(other).exists())
                for step in owners.ours(path, before, after):
                    store.record(baseline.message, path, *step)

    def _death_mark_of(self, session: str) -> Path:
        return self.shadow.path.with_name(f"killed-{session.encode().hex()[:100]}")

    def _would_list(self, path: str, hidden: set[str]) -> bool:
        """Whether a scan that found `hidden` ignored would have listed `path`, had it existed."""
        place = Path(path)
        return place.is_relative_to(self._project) and not any(str(p) in hidden for p in (place, *place.parents))

    def _dismiss_witness(self, *, as_if_killed: bool) -> None:
        if self._witness:
            self._witness.dismiss(as_if_killed=as_if_killed)
        self._witness = self._baseline = None

    def _changed_before_death(self, path: str) -> bool:
        if not self._death_mark.exists():
            return False  # the machine went down with us
        # Bringing a deleted file back overwrites nothing, whoever deleted it.
        return not os.path.lexists(path) or os.lstat(path).st_ctime_ns < self._death_mark.stat().st_mtime_ns


class Owners:
    """Tells a command's changes from those that other sessions made in the same folder while it ran."""

    def __init__(self, store: Transaction, baseline: Baseline, is_running: Callable[[str], bool]) -> None:
        """`is_running` says whether the session with that id is in a call now, and not one that was killed in it."""
        self._named = set(baseline.named)
        self._under_way = store.others_baselines(is_running)
        self._ended: dict[str, list[Change]] = defaultdict(list)
        for change in store.others_changes_after(baseline.last_change) if baseline.last_change is not None else ():
            self._ended[change.path].append(change)

    def ours(self, path: str, before: State, after: State) -> Iterator[tuple[State, State, Origin]]:
        """The steps from `before` to `after` that no other session's file tool took."""
        if path in self._named:
            yield before, after, "named"
            return
        theirs = [(change.before, change.after) for change in self._ended[path] if change.origin == "named"]
        theirs += [(other.files[path][0], after) for other in self._under_way if path in other.named]
        origin: Origin = "unsure" if self._may_be_their_command(path, after) else "scanned"
        for their_before, their_after in theirs:
            if before not in (their_before, their_after):
                yield before, their_before, origin
            before = their_after
        if before != after:
            yield before, after, origin

    def _may_be_their_command(self, path: str, after: State) -> bool:
        if any(change.origin != "named" for change in self._ended[path]):
            return True
        # A command that began after this change has it in its baseline already.
        return any(other.whole and other.files.get(path, (ABSENT, ""))[0] != after for other in self._under_way)
