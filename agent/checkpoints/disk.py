"""Reads the state of a path or of a whole project, and puts one back: exact bytes, modes and links. These block."""

import os
import stat
import time
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from agent.checkpoints.shadow import ABSENT, FOLDER, LAST_SCAN, UNSAVED, Baseline, Listing, State, Transaction
from agent.common.files import write_atomically
from agent.tools.files.text_file import MAX_EDIT_BYTES

if TYPE_CHECKING:
    from agent.tools.files.walk import Verdicts

_SETTLED_NANOSECONDS = 2 * 10**9  # some file systems keep times no finer than this
MAX_DIFFERENCES = 500  # from the stored listing, before a new one is stored


class Reader:
    """Reads states, saving the contents that the store lacks."""

    def __init__(
        self, store: Transaction, known: dict[str, tuple[State, str]] | None = None, room: int = 2**62
    ) -> None:
        self.room = room  # how many more bytes of files it may cover
        self._store = store
        self._known = known or {}
        self._real_folders: dict[str, bool] = {}

    def state(self, path: str) -> State:
        return self.read(path)[0]

    def read_listed(self, entries: Iterable[os.DirEntry[str]]) -> dict[str, tuple[State, str]]:
        """`read` for each entry of a survey, with the least work for a known file that has not changed."""
        found = {}
        for entry in entries:
            path = entry.path
            known = self._known.get(path)
            if entry.is_dir(follow_symlinks=False):
                found[path] = FOLDER, ""
            elif known and known[0][:1] != UNSAVED and (status := _status(path)) and _stamp(status) == known[1]:
                self.room -= status.st_size
                found[path] = known
            else:
                found[path] = self.read(path)
        return found

    def read(self, path: str) -> tuple[State, str]:
        """The state, and a stamp that changes with it."""
        folder = os.path.dirname(path)
        if folder not in self._real_folders:
            self._real_folders[folder] = os.path.realpath(folder) == folder
        if not self._real_folders[folder]:
            return ABSENT, ""  # a link has taken a folder's place, and what lies behind it is another file
        try:
            status = os.lstat(path)
            if stat.S_ISDIR(status.st_mode):
                return FOLDER, ""
            stamp = _stamp(status)
            if stat.S_ISLNK(status.st_mode):
                return f"link:{self._store.keep(os.fsencode(os.readlink(path)))}", ""
            if not stat.S_ISREG(status.st_mode):
                return f"{UNSAVED}it is not a regular file", ""
            if status.st_size > MAX_EDIT_BYTES:
                return f"{UNSAVED}it is over {MAX_EDIT_BYTES >> 20} MB, so no copy was kept", stamp
            known_state, known_stamp = self._known.get(path, (UNSAVED, ""))
            self.room -= status.st_size
            if known_stamp == stamp and not known_state.startswith(UNSAVED):
                return known_state, stamp
            if self.room < 0:
                return f"{UNSAVED}the project is too large for a copy of every file", stamp
            with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW), "rb") as file:
                content = file.read(status.st_size)  # asking for more would set that much memory aside for each file
                content += file.read(MAX_EDIT_BYTES - len(content)) if file.peek(1) else b""
            state = f"{stat.S_IMODE(status.st_mode):o}:{self._store.keep(content)}"
            # A file this fresh could change again and keep its stamp.
            return state, stamp if time.time_ns() - status.st_ctime_ns > _SETTLED_NANOSECONDS else f"fresh {stamp}"
        except (FileNotFoundError, NotADirectoryError):
            return ABSENT, ""
        except OSError as error:
            return f"{UNSAVED}it could not be read ({error.strerror})", ""


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def _stamp(status: os.stat_result) -> str:
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def is_file(state: State) -> bool:
    return state[:1].isdigit()


def put(path: Path, state: State, content: bytes) -> None:
    """Write a file or a link, or make a folder. Whatever else was there has been removed."""
    if Path(os.path.realpath(path.parent)) != path.parent:
        raise OSError(0, "its folder is now a symbolic link")
    path.parent.mkdir(parents=True, exist_ok=True)
    if state == FOLDER:
        path.mkdir(exist_ok=True)
    elif is_file(state):
        write_atomically(path, content)
        path.chmod(int(state.partition(":")[0], 8))
    else:
        path.symlink_to(os.fsdecode(content))


class Scanner:
    """Reads a whole project, again and again, for little more than one `lstat` a file.

    No watcher of the system is used: one misses what is written through a hard link, a memory map or a network share.
    """

    def __init__(self, project: Path, skip: str) -> None:
        self._latest: Baseline | None = None
        self.listing: Listing | None = None  # it is in the store, and close to the latest scan
        self._project = project
        self._skip = {skip}
        self._verdicts: Verdicts = {}
        self._too_many = False

    def scan(self, store: Transaction, max_paths: int, max_bytes: int) -> Baseline | None:
        """None when there are too many files. The result is `whole` unless there were too many bytes."""
        from agent.tools.files.walk import survey

        if self._too_many:
            return None
        listed: list[os.DirEntry[str]] = []
        scan = Baseline()
        for entry, ignored in survey(self._project, self._skip, self._verdicts):
            if ignored:
                scan.hidden.append(entry.path)
            else:
                listed.append(entry)
            if len(listed) > max_paths or len(scan.hidden) > 10 * max_paths:
                self._too_many, self._verdicts = True, {}
                self.forget()
                return None
        listing = self.listing or store.listing(store.listing_of(LAST_SCAN))
        reader = Reader(store, (self._latest or listing).files, max_bytes)
        scan.files = reader.read_listed(listed)
        scan.whole = reader.room >= 0
        if not listing.digest or len(listing.differences(scan.files)) > MAX_DIFFERENCES:
            listing = store.keep_listing(scan.files)
            store.set_baseline(LAST_SCAN, Baseline(files=scan.files), listing)
        self._latest, self.listing = scan, listing
        return scan

    def forget(self) -> None:
        self._latest = self.listing = None
