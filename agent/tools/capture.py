"""A child's output in bounded memory, and its live copy for the screen at a bounded rate."""

import asyncio
import codecs
from collections.abc import Callable

from agent.common.text import printable

KEPT_BYTES = 3_000_000  # of the head, and again of the tail
LIVE_BYTES = 8_000  # for each update
LIVE_SECONDS = 0.05
LATEST_BYTES, LATEST_SECONDS = 600, 0.5  # for a background job, which may print all day


class Capture:
    def __init__(self, on_output: Callable[[str], None] | None = None) -> None:
        self.size = 0
        self.latest = ""  # the end of the output, once it is followed
        self._head = bytearray()
        self._tail = bytearray()
        self._on_output = on_output
        self._seconds = LIVE_SECONDS
        self._shown = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._timer: asyncio.TimerHandle | None = None

    def add(self, data: bytes) -> None:
        self.size += len(data)
        room = KEPT_BYTES - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-KEPT_BYTES]
        if self._on_output and not self._timer:
            self._timer = asyncio.get_running_loop().call_later(self._seconds, self._show)

    def since(self, start: int) -> bytes:
        tail_start = self.size - len(self._tail)
        lost = tail_start - max(start, len(self._head))
        gap = f"\n[… {lost:,} bytes not kept …]\n".encode() if lost > 0 else b""
        return b"".join((self._head[start:], gap, self._tail[max(0, start - tail_start) :]))

    async def text(self, start: int = 0) -> str:
        return await asyncio.to_thread(_as_a_terminal_shows, self.since(start))

    def follow(self, on_change: Callable[[], None]) -> None:
        """Keep `latest` up to date from now on, in place of the live copy."""

        def update(_: str = "") -> None:
            self.latest = _as_a_terminal_shows(self.since(max(self.size - LATEST_BYTES, 0)))
            on_change()

        self._on_output, self._seconds = update, LATEST_SECONDS
        update()

    def end_live(self) -> None:
        """Show what is left, and nothing after it."""
        if self._timer:
            self._timer.cancel()
            self._show()
        self._on_output = None

    def _show(self) -> None:
        start = max(self._shown, self.size - LIVE_BYTES)
        text = ("\n…\n" if start > self._shown else "") + self._decoder.decode(self.since(start))
        self._timer, self._shown = None, self.size
        if self._on_output and text:
            self._on_output(text)


def _as_a_terminal_shows(data: bytes) -> str:
    """Without colours, and with only the last state of a line that was redrawn, such as a progress bar."""
    text = data.decode(errors="replace")
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    return printable(text).rstrip("\n")
