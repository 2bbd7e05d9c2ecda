"""The chats whose conversations are open."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial

from agent.handle.pool import ConversationPool
from agent.rooms.keys import SessionKey
from hermes_tui.gateways.mattermost.chat import Chat
from hermes_tui.gateways.mattermost.context import Context
from hermes_tui.gateways.mattermost.deliveries import Deliveries

IDLE_SECONDS = 2  # an open conversation locks the runs API out of its session
JOB_SECONDS = 3600


class Chats:
    def __init__(self, bot: Context, deliveries: Deliveries) -> None:
        self._bot = bot
        self._deliveries = deliveries
        self._pool = ConversationPool(bot.runtime, idle_seconds=IDLE_SECONDS, job_seconds=JOB_SECONDS)

    def __iter__(self) -> Iterator[Chat]:
        return (conversation.extension(Chat) for conversation in self._pool.conversations)

    @asynccontextmanager
    async def use(self, key: SessionKey) -> AsyncIterator[Chat]:
        """Users of one chat take turns, in order of arrival."""
        options = replace(self._bot.options, extensions=(partial(Chat, self._bot, self._deliveries, key),))
        async with self._pool.use(key.id, options) as conversation:
            yield conversation.extension(Chat)

    async def close(self) -> None:
        # All at once: a turn that waits for a slot must not get the one that another gives up.
        await asyncio.gather(*(chat.conversation.close() for chat in self), return_exceptions=True)
        await self._pool.close()
