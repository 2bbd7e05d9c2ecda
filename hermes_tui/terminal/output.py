"""Writes to the terminal at once where that cannot block, and leaves only the rest to Textual's writing thread.

That thread needs the interpreter's lock several times for each frame, so a frame would wait while the app has work.
"""

import os
import threading
from collections import deque
from contextlib import suppress
from typing import TextIO


class Output:
    """To the thread, this is the file. Each of its `write`s sends what one `offer` has left."""

    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._direct: int | None = None
        self._left: deque[bytes] = deque()
        self._lock = threading.RLock()  # the thread that reads keys writes too, and so do signal handlers

    def open(self) -> None:
        """The terminal is opened anew, since the shell shares the blocking mode of the descriptor that we got."""
        self.close()
        with suppress(OSError):  # it is another user's, or no terminal, so the thread does it all
            self._direct = os.open(os.ttyname(self._file.fileno()), os.O_WRONLY | os.O_NONBLOCK | os.O_NOCTTY)

    def close(self) -> None:
        with self._lock:
            direct, self._direct = self._direct, None
        if direct is not None:
            os.close(direct)

    def offer(self, text: str) -> bool:
        """Whether all of it has gone out."""
        data = text.encode(self._file.encoding, "backslashreplace")
        with self._lock:
            if self._direct is not None and not self._left:
                with suppress(OSError):  # it is full, or has closed, which the thread will find
                    data = data[os.write(self._direct, data) :]
            if data:
                self._left.append(data)
        return not data

    def write(self, _: str) -> None:
        self._file.buffer.write(self._left[0])
        self._file.buffer.flush()
        self._left.popleft()  # only now may a later text go out directly

    def flush(self) -> None:
        """`write` has."""
