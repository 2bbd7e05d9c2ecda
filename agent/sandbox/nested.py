"""Finds the repositories inside a project, whose hooks and settings git also runs. This blocks."""

import itertools
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from agent.sandbox.protected import git_folders, git_output

MAX_FOLDERS = 200  # those nearest the root; each costs every command a system call
MAX_ENTRIES = 2000  # of one folder
MAX_INDEX_BYTES = 64 * 1024 * 1024  # a larger one is left to git
_BULKY = ("node_modules", "venv", "target", "build", "dist", "__pycache__")
_TICK_NS = 20_000_000  # two changes within one tick of the kernel's clock get the same time


class NestedRepositories:
    """Each listing is kept until what it was read from has changed."""

    def __init__(self, project: Path) -> None:
        self._project = project
        self._listings: dict[str, tuple[int, list[str]]] = {}

    def settings(self) -> set[Path]:
        """They need not exist."""
        trees = {*self._on_disk(), *self._listed(str(git_folders(self._project)[0] / "index"), self._in_index)}
        pairs = (git_folders(Path(tree)) for tree in trees - {str(self._project)})
        folders = {folder for pair in pairs if os.path.lexists(pair[0] / "HEAD") for folder in pair}  # as git checks
        inside = (folder for folder in folders if folder.is_relative_to(self._project))
        return {folder / name for folder in inside for name in ("config", "config.worktree", "hooks")}

    def _on_disk(self) -> Iterator[str]:
        folders = [str(self._project)]
        for folder in itertools.islice(folders, MAX_FOLDERS):
            for path in self._listed(folder, _worth_a_look):
                if path.endswith("/.git"):
                    yield folder
                else:
                    folders.append(path)

    def _in_index(self, index: str) -> list[str]:
        """Wherever these lie, a plain `git status` in the project runs git in them too."""
        if not _may_list_a_repository(Path(index)):
            return []
        rows = git_output(self._project, os.environ, "-c", "core.fsmonitor=false", "ls-files", "-sz").split("\0")
        return [str(self._project / row.partition("\t")[2]) for row in rows if row.startswith("160000 ")]

    def _listed(self, path: str, read: Callable[[str], list[str]]) -> list[str]:
        try:
            changed = os.lstat(path).st_ctime_ns
            known, listing = self._listings.get(path, (None, []))
            if changed != known:
                is_settled = time.time_ns() - changed > _TICK_NS
                self._listings[path] = changed * is_settled, (listing := read(path))
        except OSError:
            return []  # it has gone, or git could not read it either
        return listing


def _may_list_a_repository(index: Path) -> bool:
    """Git takes far longer to list a large index than we take to look for the mode of such an entry."""
    if not index.is_file():
        return False
    is_plain = index.stat().st_size < MAX_INDEX_BYTES and not any(index.parent.glob("sharedindex.*"))
    return not is_plain or (0o160000).to_bytes(4) in index.read_bytes()


def _worth_a_look(folder: str) -> list[str]:
    with os.scandir(folder) as entries:
        found = [
            entry.path
            for entry in itertools.islice(entries, MAX_ENTRIES)
            if entry.is_dir(follow_symlinks=False) and not entry.name.startswith(".") and entry.name not in _BULKY
        ]
    return [*found, f"{folder}/.git"] if os.path.lexists(f"{folder}/.git") else found
