"""Puts back protected files that a confined command has changed. This blocks.

No mount can guard a file that does not exist without leaving a stray one, and Landlock guards nothing inside a folder
that it lets a command write. A mount in a nested repository would stop that from being moved or deleted.
"""

import os
import re
import shutil
import stat
import subprocess
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from agent.common.programs import git_program
from agent.sandbox.nested import NestedRepositories
from agent.sandbox.protected import real

MAX_FILE_BYTES = 64 * 1024 * 1024
# What `git init`, `clone` and `checkout` write. None of it names a program.
_PLAIN_GIT_SETTING = re.compile(
    rb"(core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf"
    rb"|eol|sparsecheckout(cone)?)|extensions\.(objectformat|refstorage|partialclone|worktreeconfig)|index\.sparse"
    rb"|user\.(name|email)|(branch|advice)\..*|remote\..*\.(url|fetch|tagopt|promisor|partialclonefilter)"
    rb"|submodule\.(.*\.)?(url|active)|lfs\.repositoryformatversion)\n|(commit|tag)\.gpgsign\nfalse$"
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

    def shown(self) -> str:
        """The path, then the lines that differ."""
        from difflib import unified_diff

        old, new = (
            each.data.decode(errors="replace").splitlines() if each else [] for each in (self.before, self.after)
        )
        lines = list(unified_diff(old, new, lineterm=""))[3:]
        return "\n".join([f"{self.path}{' (removed)' * (not self.after)}", *lines])


class Watch:
    def __init__(self, project: Path) -> None:
        self.expected: set[Path] = set()  # the user has agreed to the next change of each
        self._project = project
        self._nested = NestedRepositories(project)
        self._born = time.time_ns()
        self._known: dict[Path, Entry] = {}
        self._roots: set[Path] = set()
        self._nested_roots: set[Path] = set()
        self._protected: set[Path] = set()  # whether the mechanism guards them, or we do
        self._mounted: dict[Path, int] = {}  # when each was last changed

    def __bool__(self) -> bool:
        return bool(self._protected)

    def begin(self, protected: Iterable[Path], unguarded: Iterable[Path], mounted: Iterable[Path]) -> None:
        """A command starts. `unguarded` and `mounted` are those of `protected` that its mechanism names so."""
        self._protected.update(protected)
        self._mounted = {path: _changed_at(path) for path in mounted} | self._mounted
        self._known = self._add({*unguarded, *self._find_nested()}) | self._known

    def end(self) -> None:
        for each in (self.expected, self._known, self._roots, self._nested_roots, self._protected, self._mounted):
            each.clear()

    def put_back(self) -> list[Change]:
        """Returns what it has taken back."""
        # Git saves its config by replacing the file. When the user's git does, running commands lose their mount.
        self._known |= self._add({path for path, then in self._mounted.items() if _changed_at(path) != then})
        # A repository may only have been moved, or have come into view.
        for path, entry in self._add(self._find_nested()).items():
            if _changed_at(path) < self._born or entry in self._known.values():
                self._known[path] = entry

        now, changes = _read(self._roots), []
        for path in sorted(now.keys() | self._known.keys()):
            before, after = self._known.get(path), now.get(path)
            if before == after:
                continue
            if path in self.expected or self._is_harmless(change := Change(path, before, after)):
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

    def _add(self, roots: set[Path]) -> dict[Path, Entry]:
        """Returns what the new ones hold."""
        fresh = roots - self._roots
        self._roots |= fresh
        return _read(fresh)

    def _find_nested(self) -> set[Path]:
        self._nested_roots |= self._nested.settings() - self._protected
        return self._nested_roots

    def _is_harmless(self, change: Change) -> bool:
        path, after = change.path, change.after
        if after is None:  # its repository or work tree is gone, or may be going
            owner = path.parent.parent if path.parent.name in ("hooks", ".claude") else path.parent
            return not os.path.lexists(owner) or not self._nested_roots.isdisjoint((path, path.parent))
        if path.name not in ("config", "config.worktree") or not stat.S_ISREG(after.mode):
            return False
        return self._telling_settings(path, after) == self._telling_settings(path, change.before)

    def _telling_settings(self, path: Path, config: Entry | None) -> list[bytes]:
        def is_plain(setting: bytes) -> bool:
            key, _, value = os.fsdecode(setting).partition("\n")
            if key == "core.worktree":  # as a submodule's has
                tree = real(path.parent / value)
                return self._project in tree.parents and ".git" not in tree.parts
            return bool(_PLAIN_GIT_SETTING.match(setting))

        command = [git_program(), "config", "--file", "-", "--list", "-z"]
        done = subprocess.run(command, input=config.data if config else b"", cwd="/", capture_output=True, timeout=10)
        return [*(setting for setting in done.stdout.split(b"\0") if setting and not is_plain(setting)), done.stderr]


def _changed_at(path: Path) -> int:
    try:
        return os.lstat(path).st_ctime_ns
    except OSError:
        return 0


def _read(roots: Iterable[Path]) -> dict[Path, Entry]:
    """No link is followed, not even above a root: a command could aim one at a file that we would then remove."""
    links = {parent for parent in {parent for root in roots for parent in root.parents} if os.path.islink(parent)}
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
