"""Puts back protected files that a confined command has changed. This blocks.

No mount can guard a file that does not exist without leaving a stray one, and Landlock guards nothing inside a folder
that it lets a command write.
"""

import os
import re
import shutil
import stat
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from agent.common.programs import git_program
from agent.sandbox.protected import real

MAX_FILE_BYTES = 64 * 1024 * 1024
# What `git init`, `clone` and `checkout` write. None of it names a program.
_PLAIN_GIT_SETTING = re.compile(
    rb"(core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks)"
    rb"|extensions\.(objectformat|refstorage)|user\.(name|email)|branch\..*|remote\..*\.(url|fetch)"
    rb"|submodule\.(.*\.)?(url|active))\n"
)


@dataclass(frozen=True)
class Entry:
    mode: int
    data: bytes  # of a link, its target


@dataclass(frozen=True)
class Change:
    path: Path
    before: Entry | None
    after: Entry | None


class Watch:
    def __init__(self) -> None:
        self.expected: set[Path] = set()  # the user has agreed to the next change of each
        self._roots: set[Path] = set()
        self._known: dict[Path, Entry] = {}

    def __bool__(self) -> bool:
        return bool(self._roots)

    def add(self, paths: Iterable[Path]) -> None:
        fresh = set(paths) - self._roots
        self._roots |= fresh
        self._known = _read(fresh) | self._known

    def end(self) -> None:
        self._roots, self._known, self.expected = set(), {}, set()

    def put_back(self) -> list[Change]:
        """Returns what it has taken back."""
        now, changes = _read(self._roots), []
        for path in sorted(now.keys() | self._known.keys()):
            before, after = self._known.get(path), now.get(path)
            if before == after:
                continue
            if path in self.expected or _is_harmless(change := Change(path, before, after)):
                self.expected.discard(path)
                self._accept(path, after)
            else:
                _write(path, before)
                changes.append(change)
        return changes

    def allow(self, changes: Iterable[Change]) -> None:
        """Make again what was taken back."""
        for change in changes:
            _write(change.path, change.after)
            self._accept(change.path, change.after)

    def _accept(self, path: Path, entry: Entry | None) -> None:
        self._known.pop(path, None)
        if entry:
            self._known[path] = entry


def _read(roots: Iterable[Path]) -> dict[Path, Entry]:
    """No link is followed, not even above a root: a command could aim one at a file that we would then remove."""
    links = {parent for parent in {parent for root in roots for parent in root.parents} if parent.is_symlink()}
    starts = {next((above for above in reversed(root.parents) if above in links), root) for root in roots}
    return dict(entry for start in starts for entry in _entries(start))


def _entries(path: Path) -> Iterator[tuple[Path, Entry]]:
    try:
        mode = os.lstat(path).st_mode
        if stat.S_ISDIR(mode):
            for name in os.listdir(path):
                if not name.endswith(".sample"):
                    yield from _entries(path / name)
        elif stat.S_ISLNK(mode):
            yield path, Entry(mode, os.fsencode(os.readlink(path)))
        elif stat.S_ISREG(mode):
            with path.open("rb") as file:
                yield path, Entry(mode, file.read(MAX_FILE_BYTES))
        else:
            yield path, Entry(mode, b"")
    except (FileNotFoundError, NotADirectoryError):
        return
    except PermissionError:
        yield path, Entry(0, b"")  # git can still run a hook from a folder that cannot be listed


def _write(path: Path, entry: Entry | None) -> None:
    if real(path.parent) != path.parent:
        return  # the link above it is a change of its own
    if path.is_dir() and not path.is_symlink():
        path.chmod(0o700)
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.parent.chmod(path.parent.stat().st_mode | stat.S_IWUSR)
        path.unlink()
    if entry:
        path.parent.mkdir(parents=True, exist_ok=True)
        if stat.S_ISLNK(entry.mode):
            path.symlink_to(os.fsdecode(entry.data))
        else:
            with path.open("xb") as file:
                file.write(entry.data)
                os.fchmod(file.fileno(), stat.S_IMODE(entry.mode))


def _is_harmless(change: Change) -> bool:
    path, after = change.path, change.after
    if after is None:  # its whole repository or work tree is gone
        owner = path.parent.parent if path.parent.name in ("hooks", ".claude") else path.parent
        return not os.path.lexists(owner)
    if path.name != "config" or not stat.S_ISREG(after.mode):
        return False
    return _telling_settings(after) == _telling_settings(change.before)


def _telling_settings(config: Entry | None) -> list[bytes]:
    command = [git_program(), "config", "--file", "-", "--list", "-z"]
    done = subprocess.run(command, input=config.data if config else b"", cwd="/", capture_output=True, timeout=10)
    settings = [entry for entry in done.stdout.split(b"\0") if entry and not _PLAIN_GIT_SETTING.match(entry)]
    return [*settings, done.stderr]
