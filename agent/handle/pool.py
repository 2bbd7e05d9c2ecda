"""Conversations by session id, for front ends that serve many: the runs API and the chat bot."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

from agent.conversation import Conversation
from agent.errors import UserError
from agent.messages import Message
from agent.options import Options
from agent.runtime import Runtime
from agent.store.sessions import SessionBusy

BUSY_SECONDS = 30  # how long to wait for a session that another process holds
_POLL_SECONDS = 0.2
logger = logging.getLogger(__name__)


@dataclass
class _Entry:
    turns: asyncio.Lock = field(default_factory=asyncio.Lock)
    users: int = 0
    conversation: Conversation | None = None
    closer: asyncio.Task[None] | None = None


class ConversationPool:
    """An open conversation locks its session against other processes, so each is closed soon after its last use."""

    def __init__(self, runtime: Runtime, *, idle_seconds: float = 0, job_seconds: float) -> None:
        """Closing ends a conversation's background commands, so while one runs it stays open for `job_seconds`."""
        self._runtime = runtime
        self._idle_seconds = idle_seconds
        self._job_seconds = job_seconds
        self._entries: dict[str, _Entry] = {}

    @property
    def conversations(self) -> list[Conversation]:
        """The conversations that are open now."""
        held = (entry.conversation for entry in self._entries.values())
        return [conversation for conversation in held if conversation and not conversation.closed]

    @asynccontextmanager
    async def use(
        self, session_id: str, options: Options, history: Sequence[Message] = ()
    ) -> AsyncIterator[Conversation]:
        """Resume the session, or start it with `history`. Users of one session take turns, in order of arrival."""
        entry = self._entries.setdefault(session_id, _Entry())
        entry.users += 1
        try:
            async with entry.turns:
                if entry.closer:
                    entry.closer.cancel()
                if entry.conversation is None or entry.conversation.closed:
                    entry.conversation = await self._open(session_id, options, history)
                yield entry.conversation
        finally:
            entry.users -= 1
            if not entry.users:
                entry.closer = asyncio.create_task(self._close_when_idle(session_id, entry))

    async def close(self) -> None:
        for session_id, entry in list(self._entries.items()):
            if entry.closer and not entry.turns.locked():
                entry.closer.cancel()
            elif entry.closer:
                await asyncio.wait([entry.closer])
            await self._close(session_id, entry)

    async def _open(self, session_id: str, options: Options, history: Sequence[Message]) -> Conversation:
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                if await self._runtime.store.sessions.get(session_id):
                    return await self._runtime.resume(session_id, options)
                return await self._runtime.start(replace(options, session_id=session_id), history)
            except SessionBusy:
                if time.monotonic() > deadline:
                    raise
                await asyncio.sleep(_POLL_SECONDS)

    async def _close_when_idle(self, session_id: str, entry: _Entry) -> None:
        await asyncio.sleep(self._idle_seconds)
        worked_at = time.monotonic()
        while conversation := entry.conversation:
            if conversation.has_background_work or conversation.feed.is_watched:
                worked_at = time.monotonic()
            elif not conversation.workspace.running_jobs or time.monotonic() > worked_at + self._job_seconds:
                break
            await asyncio.sleep(_POLL_SECONDS)
        async with entry.turns:
            await self._close(session_id, entry)

    async def _close(self, session_id: str, entry: _Entry) -> None:
        conversation, entry.conversation = entry.conversation, None
        try:
            if conversation:
                await conversation.close()
        except UserError as error:
            logger.error("Session %s: %s", session_id, error)
        if not entry.users and self._entries.get(session_id) is entry:
            del self._entries[session_id]
