"""A handle that lets nothing through but what survives the codec, as one that talks to another process would."""

from contextlib import asynccontextmanager

from agent.handle.base import SessionHandle
from agent.handle.codec import decode, encode
from agent.handle.local import LocalHandle
from hermes_tui.hosting.remote import live_sessions


def copied(value):
    return decode(encode(value))


class CopiedEvents:
    def __init__(self, events):
        self._events, self.close = events, events.close

    async def __aiter__(self):
        async for event in self._events:
            yield copied(event)


class DataOnlyHandle:
    def __init__(self, conversation):
        self.__local = LocalHandle(conversation)

    async def attach(self):
        snapshot, events = await self.__local.attach()
        return copied(snapshot), CopiedEvents(events)

    async def watch(self):
        status, events = await self.__local.watch()
        return copied(status), CopiedEvents(events)

    def __getattr__(self, name):
        getattr(SessionHandle, name)

        async def call(*arguments, **options):
            return copied(await getattr(self.__local, name)(*copied(arguments), **dict(copied(tuple(options.items())))))

        return call


@asynccontextmanager
async def joined(home):
    """A handle, through its socket, on the one session that is live in a home."""
    [live], _ = await live_sessions(home)
    handle = await live.connect()
    try:
        yield handle
    finally:
        await handle.close()
