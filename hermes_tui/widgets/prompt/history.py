"""What was typed before, shared by every process on one home."""

import json
import os
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path

from agent.common.text import one_line
from hermes_tui.widgets.prompt.menu import Choice

MAX_ENTRIES = 1000
_MAX_BYTES_READ = 4 * 1024 * 1024


class History:
    """One JSON string a line. Appends are single writes, so processes need no lock. `save` and `read` block."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._unsaved: deque[str] = deque()
        self._lock = threading.Lock()

    def add(self, text: str) -> None:
        self._unsaved.append(text)

    def save(self) -> None:
        with self._lock:
            while self._path and self._unsaved:
                # The line end comes first too, so that a write cut short by a crash spoils no later entry.
                line = f"\n{json.dumps(self._unsaved[0])}\n".encode()
                with open(os.open(self._path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab", 0) as file:
                    file.write(line)
                self._unsaved.popleft()

    def read(self) -> list[str]:
        """Newest first, each text once."""
        with self._lock:
            entries = [*self._stored(), *self._unsaved.copy()]
        return list(dict.fromkeys(reversed(entries)))[:MAX_ENTRIES]

    def _stored(self) -> list[str]:
        if self._path is None or not self._path.is_file():
            return []
        with self._path.open("rb") as file:
            file.seek(max(self._path.stat().st_size - _MAX_BYTES_READ, 0))
            lines = [line for line in file.read().splitlines() if line.startswith(b'"')]
        entries = []
        for line in lines[-5 * MAX_ENTRIES :]:
            with suppress(ValueError):  # a line that a crash cut short
                entries.append(json.loads(line))
        return entries


def search(entries: list[str], query: str) -> list[Choice]:
    words = query.lower().split()
    return [Choice(entry, one_line(entry, 200)) for entry in entries if all(map(entry.lower().__contains__, words))]
