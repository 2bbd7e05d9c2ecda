import asyncio

from agent.llm.exchange import UNPACED_READS, paced


class Stream:
    async def read(self, max_bytes, timeout=None):
        return b"x" * max_bytes


async def test_only_a_fast_trickle_that_has_not_ended_waits(monkeypatch):
    monkeypatch.setattr("agent.llm.exchange.TICK_SECONDS", 3600)
    stream, flowing = Stream(), True

    async def waits(size):
        reading = asyncio.create_task(stream.read(size))
        await asyncio.sleep(0)
        return reading.cancel()

    with paced(stream, lambda: flowing):
        assert [await waits(1) for _ in range(UNPACED_READS + 2)] == [False] * (UNPACED_READS + 1) + [True]
        flowing = False
        assert not await waits(60_000)
        flowing = True
        assert not await waits(1)  # the read before it left a backlog
    assert not await waits(1)
