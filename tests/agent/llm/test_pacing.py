import asyncio
import select
import socket
import sys

import httpcore2
import pytest

from agent.llm import exchange
from agent.llm.exchange import BACKLOG_BYTES, UNPACED_READS, paced

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="streams are paced on Linux alone")


@pytest.fixture
async def trickle(monkeypatch):
    """A connection past its first, unpaced reads, whose every trickle counts as fast. Gives both of its ends."""
    monkeypatch.setattr(exchange, "TICK_SECONDS", 3600)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        stream = await httpcore2.AnyIOBackend().connect_tcp(*listener.getsockname())
        server, _ = listener.accept()
    stream.is_flowing = True
    with server, paced(stream, lambda: stream.is_flowing):
        for _ in range(UNPACED_READS + 1):
            server.sendall(b"x")
            assert await stream.read(65536) == b"x"
        yield server, stream
    await stream.aclose()


async def held_back(server, stream):
    """A read that has a byte to take, and is not woken for it."""
    reading = asyncio.create_task(stream.read(65536))
    await asyncio.sleep(0)
    server.sendall(b"a")
    assert not is_woken(stream)
    return reading


def is_woken(stream):
    return bool(select.select([stream.get_extra_info("socket")], [], [], 0)[0])


async def test_a_burst_ends_the_wait_and_so_does_the_end_of_the_connection(trickle):
    server, stream = trickle
    reading = await held_back(server, stream)
    server.sendall(b"b" * BACKLOG_BYTES)
    assert await reading == b"a" + b"b" * BACKLOG_BYTES
    reading = await held_back(server, stream)
    server.close()
    assert await reading == b"a"


async def test_a_stream_that_stalls_is_read_after_a_tick(trickle, monkeypatch):
    server, stream = trickle
    monkeypatch.setattr(exchange, "TICK_SECONDS", 0.3)
    assert await (await held_back(server, stream)) == b"a"


async def test_nothing_is_held_back_after_a_cancelled_read_or_once_the_reply_has_ended(trickle):
    server, stream = trickle
    (reading := await held_back(server, stream)).cancel()
    await asyncio.wait([reading])
    stream.is_flowing = False
    assert await stream.read(65536) == b"a"


async def test_what_has_left_the_socket_waits_for_nothing(trickle):
    """TLS hands over one record for each read, however many have come."""
    server, stream = trickle
    server.sendall(b"c" * BACKLOG_BYTES)
    assert [await stream.read(1) for _ in range(100)] == [b"c"] * 100
