"""Takes stdin and stdout for the protocol alone, so that no library and no child can read or write them."""

import asyncio
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

from agent.errors import UsageError
from hermes_tui.console import note

MAX_LINE_BYTES = 50 * 1024 * 1024
LAST_ANSWERS_SECONDS = 0.3  # for requests that came just before the end of the input


async def claim_stdio() -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """The reader ends when the client closes either pipe."""
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(MAX_LINE_BYTES)
    sys.stdout.flush()
    source, sink = os.dup(0), os.dup(1)
    os.dup2(2, 1)
    os.dup2(nothing := os.open(os.devnull, os.O_RDONLY), 0)
    os.close(nothing)
    ended = False

    def feed(line: bytes) -> None:
        nonlocal ended
        if ended:
            return
        if ended := not line:
            loop.call_later(LAST_ANSWERS_SECONDS, reader.feed_eof)
        else:
            reader.feed_data(line)

    class Output(asyncio.StreamReaderProtocol):
        def connection_lost(self, error: Exception | None) -> None:
            super().connection_lost(error)
            feed(b"")

    try:
        transport, protocol = await loop.connect_write_pipe(
            lambda: Output(asyncio.StreamReader()), os.fdopen(sink, "wb")
        )
    except ValueError:
        raise UsageError("acp cannot write to a file. Give it a pipe, such as `| tee FILE`.") from None
    # A thread can read a file or /dev/null too, which the event loop cannot watch.
    deliver = lambda line: loop.call_soon_threadsafe(feed, line)  # noqa: E731
    threading.Thread(target=_read_lines, args=(source, deliver), daemon=True).start()
    return reader, asyncio.StreamWriter(transport, protocol, None, loop)


def _read_lines(descriptor: int, deliver: Callable[[bytes], object]) -> None:
    with suppress(RuntimeError), open(descriptor, "rb") as source:  # RuntimeError: the loop has closed
        try:
            while line := source.readline(MAX_LINE_BYTES):
                if len(line) == MAX_LINE_BYTES and not line.endswith(b"\n"):
                    while line and not line.endswith(b"\n"):
                        line = source.readline(MAX_LINE_BYTES)
                    note(f"A message of over {MAX_LINE_BYTES >> 20} MB was refused.")
                    line = b"too long\n"  # which the SDK answers with a parse error
                deliver(line)
        finally:
            deliver(b"")
