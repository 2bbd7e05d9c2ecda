"""The paths that `@` completes. Nothing is run to list them, because a repository's config can name commands."""

import os
import time
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from hermes_tui.widgets.prompt.menu import subsequence

MAX_PATHS = 300_000
MAX_MATCHES = 50
_MOST_RANKED = 2000
_FRESH_SECONDS = 10


class FileIndex:
    """`build` and `search` block, and may run at once: the first search sees what has been listed so far."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.cancelled = False
        self._paths: list[tuple[str, str, str]] = []  # as it is, in lower case, and its last part
        self._stale_at = 0.0

    @property
    def is_built(self) -> bool:
        return self._stale_at > 0

    @property
    def is_stale(self) -> bool:
        return time.monotonic() >= self._stale_at

    def build(self) -> None:
        started = time.monotonic()
        paths = [] if self.is_built else self._paths
        for path in islice(self._walk(), MAX_PATHS):
            lower = path if (lower := path.lower()) == path else lower
            paths.append((path, lower, lower[lower.rfind("/", 0, -1) + 1 :]))
        # With the likeliest first, a search can stop as soon as it has enough.
        self._paths = sorted(paths, key=lambda path: path[0].count("/", 0, -1) + 100 * path[0].startswith("."))
        self._stale_at = time.monotonic() + max(_FRESH_SECONDS, 20 * (time.monotonic() - started))

    def search(self, query: str) -> list[str]:
        wanted, paths = query.lower(), self._paths
        best_first = chain(
            self._typed(query),
            (path for path, _, name in paths if name.startswith(wanted)),
            (path for path, lower, _ in paths if wanted in lower),
            self._fuzzy(wanted),
        )
        matches: dict[str, None] = {}
        for path in best_first:
            matches[path] = None
            if len(matches) == MAX_MATCHES:
                break
        return list(matches)

    def _fuzzy(self, wanted: str) -> Iterator[str]:
        matches = subsequence(wanted).match
        found = ((not matches(name), len(path), path) for path, lower, name in self._paths if matches(lower))
        for _, _, path in sorted(islice(found, _MOST_RANKED)):
            yield path

    def _typed(self, query: str) -> Iterator[str]:
        """A file that exists counts even if it is ignored, and a path out of the folder completes as in a shell."""
        if os.path.isfile(self.folder / os.path.expanduser(query)):
            yield query
        if query.startswith(("/", "~/", "./", "../")):
            parent, _, start = query.rpartition("/")
            _, folders, files = next(os.walk(self.folder / os.path.expanduser(parent + "/")), ("", [], []))
            for name in sorted([*(f"{name}/" for name in folders), *files], key=lambda name: (name[0] == ".", name)):
                if name.startswith(start) and name.isprintable():
                    yield f"{parent}/{name}"

    def _walk(self) -> Iterator[str]:
        from agent.tools.files.walk import walk

        top = os.path.join(self.folder.absolute(), "")
        folders = {""}
        for entry in walk(Path(top)):
            if self.cancelled:
                return
            if (path := entry.path[len(top) :]).isprintable():
                folder = path
                while (folder := folder.rpartition("/")[0]) not in folders:
                    folders.add(folder)
                    yield f"{folder}/"
                yield path
