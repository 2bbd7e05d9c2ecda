"""The paths that `@` completes. Nothing is run to list them, because a repository's config can name commands."""

import os
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from agent.errors import UserError
from agent.files import read_text
from agent.home import project_root
from hermes_tui.widgets.prompt.menu import subsequence

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

MAX_PATHS = 300_000
MAX_MATCHES = 50
_FRESH_SECONDS = 10
_IGNORE_FILES = (".git/info/exclude", ".gitignore", ".ignore")
Rules = tuple[tuple[int, "GitIgnoreSpec"], ...]  # each with the length of its folder's path; the deepest first


class FileIndex:
    """`build` and `search` block, and may run at once: a search sees what has been listed so far."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.cancelled = False
        self._paths: list[tuple[str, str, str]] = []  # as it is, in lower case, and its last part; shallow first
        self._stale_at = 0.0

    @property
    def is_built(self) -> bool:
        return self._stale_at > 0

    @property
    def is_stale(self) -> bool:
        return time.monotonic() >= self._stale_at

    def build(self) -> None:
        started = time.monotonic()
        paths = [] if self._paths else self._paths
        for path in islice(self._walk(), MAX_PATHS):
            lower = path if (lower := path.lower()) == path else lower
            paths.append((path, lower, lower[lower.rfind("/", 0, -1) + 1 :]))
        self._paths = paths
        self._stale_at = time.monotonic() + max(_FRESH_SECONDS, 20 * (time.monotonic() - started))

    def search(self, query: str) -> list[str]:
        wanted, paths = query.lower(), self._paths
        fuzzy = subsequence(wanted).match
        best_first = chain(
            self._typed(query),
            (path for path, _, name in paths if name.startswith(wanted)),
            (path for path, lower, _ in paths if wanted in lower),
            _name_matches_first(((path, name) for path, lower, name in paths if fuzzy(lower)), wanted),
        )
        matches: dict[str, None] = {}
        for path in best_first:
            matches[path] = None
            if len(matches) == MAX_MATCHES:
                break
        return list(matches)

    def _typed(self, query: str) -> Iterator[str]:
        """A path that exists counts even if it is ignored, and one that leaves the folder completes as in a shell."""
        if os.path.isfile(self.folder / os.path.expanduser(query)):
            yield query
        if query.startswith(("/", "~/", "./", "../")):
            parent, _, start = query.rpartition("/")
            for entry in _entries(self.folder / os.path.expanduser(parent + "/")):
                if entry.name.startswith(start):
                    yield f"{parent}/{entry.name}{'/' if os.path.isdir(entry) else ''}"

    def _walk(self) -> Iterator[str]:
        folder = self.folder.absolute()
        root = project_root(folder)
        rules: Rules = ()
        for parent in reversed(folder.parents):
            if parent.is_relative_to(root):
                rules = _with_rules(rules, os.path.join(parent, ""))
        top = os.path.join(folder, "")
        waiting = deque([(top, rules)])
        while waiting and not self.cancelled:
            directory, rules = waiting.popleft()
            entries = _entries(directory)
            if any(entry.name in (".git", *_IGNORE_FILES) for entry in entries):
                rules = _with_rules(rules, directory)
            for entry in entries:
                path = directory + entry.name + "/" * entry.is_dir(follow_symlinks=False)
                if entry.name != ".git" and not _is_ignored(path, rules):
                    yield path[len(top) :]
                    if path.endswith("/"):
                        waiting.append((path, rules))


def _name_matches_first(matches: Iterator[tuple[str, str]], wanted: str) -> Iterator[str]:
    fuzzy = subsequence(wanted).match
    for path, _ in sorted(islice(matches, 2000), key=lambda match: (not fuzzy(match[1]), len(match[0]))):
        yield path


def _entries(directory: str | Path) -> "list[os.DirEntry[str]]":
    try:
        with os.scandir(directory) as entries:
            return sorted((e for e in entries if e.name.isprintable()), key=lambda e: (e.name[0] == ".", e.name))
    except OSError:  # a folder that cannot be read has nothing to complete
        return []


def _with_rules(rules: Rules, directory: str) -> Rules:
    from pathspec import GitIgnoreSpec

    for name in _IGNORE_FILES:
        with suppress(UserError, ValueError):  # there is none, or it cannot be used
            lines = read_text(Path(directory, name)).splitlines()
            rules = ((len(directory), GitIgnoreSpec.from_lines(lines)), *rules)
    return rules


def _is_ignored(path: str, rules: Rules) -> bool:
    for start, spec in rules:
        if (ignored := spec.check_file(path[start:]).include) is not None:
            return ignored
    return False
