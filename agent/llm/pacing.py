"""Reading a fast stream in batches. Waking for a chunk costs about four times what parsing it does."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

TICK_SECONDS = 0.010
UNPACED_READS = 8  # the first words show at once
BACKLOG_BYTES = 16_000  # after a read this large, more is waiting


@contextmanager
def paced(stream: Any, flowing: Callable[[], bool]) -> Iterator[None]:
    """`stream` is a response's `network_stream`. Only there can one tell that all chunks so far are handled."""
    now, reads, due = asyncio.get_running_loop().time, 0, 0.0

    async def read(max_bytes: int, timeout: float | None = None) -> bytes:
        nonlocal reads, due
        if due > now() and flowing():
            await asyncio.sleep(due - now())
        started = now()
        data: bytes = await type(stream).read(stream, max_bytes, timeout)
        reads += 1
        fast = reads > UNPACED_READS and len(data) < BACKLOG_BYTES and now() - started < TICK_SECONDS / 2
        due = now() + TICK_SECONDS if fast else 0.0
        return data

    stream.read = read
    try:
        yield
    finally:
        if vars(stream).get("read") is read:  # else the connection already serves another request
            del stream.read
