"""How many lines each file has gained and lost over a session's edits."""

from collections import Counter
from functools import lru_cache

from hermes_tui.rendering.diffs import diff_rows, rows_by_file


class ChangedFile:
    def __init__(self, path: str) -> None:
        self.path = path
        self.call_id = ""  # of the last call that changed it
        self._unread: list[str] = []  # a diff is read only once the file's row is in view
        self._added: Counter[int] = Counter()
        self._removed: Counter[int] = Counter()
        self._counts = (0, 0)

    def add(self, call_id: str, diff: str) -> None:
        self.call_id = call_id
        self._unread.append(diff)

    def counts(self) -> tuple[int, int]:
        """A line that one edit adds and a later one removes counts as neither."""
        while self._unread:
            files = _lines_by_file(self._unread.pop(0))
            if names := [name for name in files if self.path == name or self.path.endswith(f"/{name}")]:
                added, removed = files[max(names, key=len)]
                self._added, self._removed = (
                    (self._added - removed) + (added - self._removed),
                    (self._removed - added) + (removed - self._added),
                )
                self._counts = self._added.total(), self._removed.total()
        return self._counts


@lru_cache(maxsize=4)
def _lines_by_file(diff: str) -> dict[str, tuple[Counter[int], Counter[int]]]:
    def hashes(rows: list[tuple[str, str]], sign: str) -> Counter[int]:
        return Counter(hash(text[1:]) for _, text in rows if text[0] == sign)

    return {name: (hashes(rows, "+"), hashes(rows, "-")) for name, rows in rows_by_file(diff_rows(diff))}
