"""Takes stdin and stdout for the protocol alone, so that no library and no child can read or write them."""

import asyncio
import os
import sys
import threading
from contextlib import suppress
from typing import Any

from agent.errors import UsageError
from hermes_tui.console import note

MAX_LINE_BYTES = 50 * 1024 * 1024
LAST_ANSWERS_SECONDS = 0.2


class Input(asyncio.StreamReader):
    def __init__(self) -> None:
        super().__init__(MAX_LINE_BYTES)
        self.ended = asyncio.Event()  # the client has closed either pipe

    def feed(self, line: bytes) -> None:
        """An empty line is the end."""
        if not line:
            self.ended.set()
            self.feed_eof()
        elif not self.ended.is_set():
            self.feed_data(line)

    async def readuntil(self, separator: Any = b"\n") -> bytes:
        try:
            return await super().readuntil(separator)
        except asyncio.IncompleteReadError:
            await asyncio.sleep(LAST_ANSWERS_SECONDS)  # the SDK drops every open request once it sees the end
            raise


async def claim_stdio() -> tuple[Input, asyncio.StreamWriter]:
    loop, reader = asyncio.get_running_loop(), Input()
    sys.stdout.flush()
    source, sink = os.dup(0), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    os.dup2(nothing := os.open(os.devnull, os.O_RDONLY), 0)
    os.close(nothing)

    class Output(asyncio.StreamReaderProtocol):
        def connection_lost(self, error: Exception | None) -> None:
            super().connection_lost(error)
            reader.feed(b"")

    try:
        transport, protocol = await loop.connect_write_pipe(lambda: Output(asyncio.StreamReader()), sink)
    except ValueError:
        raise UsageError("acp cannot write to a file. Give it a pipe, such as `| tee FILE`.") from None
    # A thread can read a file or /dev/null too, which the event loop cannot watch.
    threading.Thread(target=_read_lines, args=(source, loop, reader), daemon=True).start()
    return reader, asyncio.StreamWriter(transport, protocol, None, loop)


def _read_lines(descriptor: int, loop: asyncio.AbstractEventLoop, reader: Input) -> None:
    with suppress(RuntimeError), open(descriptor, "rb") as source:  # RuntimeError: the loop has closed
        try:
            while line := source.readline(MAX_LINE_BYTES):
                if len(line) == MAX_LINE_BYTES and not line.endswith(b"\n"):
                    while line and not line.endswith(b"\n"):
                        line = source.readline(MAX_LINE_BYTES)
                    note(f"A message of over {MAX_LINE_BYTES >> 20} MB was refused.")
                    line = b"too long\n"  # which the SDK answers with a parse error
                loop.call_soon_threadsafe(reader.feed, line)
        finally:
            loop.call_soon_threadsafe(reader.feed, b"")
