"""The process's one link to its memory provider: keeps a slow or broken service from holding anything up."""

import asyncio
import logging
import re
import time
from collections.abc import Callable, Coroutine
from importlib.metadata import entry_points
from typing import Any

from agent.common.redaction import known_secrets, redact
from agent.common.tasks import Tasks
from agent.common.text import clipped, counted, one_line
from agent.errors import UserError
from agent.extension import Host, Services
from agent.learning.memory import room_name
from agent.learning.providers.base import ENTRY_POINT_GROUP, MemoryProvider, Turn

Warn = Callable[[str], None]
MAX_RECALLED_CHARACTERS = 4000
MAX_SENT_CHARACTERS = 24_000
MAX_PENDING = 1000
SHUTDOWN_SECONDS = 3
logger = logging.getLogger(__name__)


class ProviderLink:
    def __init__(self, runtime: Services) -> None:
        self._settings = runtime.settings
        config = runtime.settings.config.section("memory")
        self.name = config.text("provider").lower()
        self._recall_seconds = config.number("recall_timeout", 2, minimum=0.01)
        self._flush_seconds = config.number("flush_timeout", 10, minimum=0.01)
        self._user_id = re.sub(r"[^A-Za-z0-9_-]", "-", config.text("user_id", default="hermes-user"))
        self._provider: MemoryProvider | None = None
        self._reported = False
        self._pending = Tasks()
        self._in_order = asyncio.Lock()
        self._launched = time.monotonic()
        self._starting = asyncio.create_task(self._start())

    @property
    def _age(self) -> float:
        return time.monotonic() - self._launched

    def outgoing(self, text: str) -> str:
        """Text as it may leave this machine. Slow for a long text, so call it in a thread."""
        masked = redact(text, known_secrets(self._settings.environ, self._settings.dotenv))[0]
        return clipped(masked, MAX_SENT_CHARACTERS)

    def turn(self, text: str, conversation: Host) -> Turn:
        scope = conversation.options.scope or conversation.options.memory_key
        user_id = f"{self._user_id}-{room_name(scope)}" if scope else self._user_id
        return Turn(self.outgoing(text), conversation.id, user_id)

    async def recall(self, turn: Turn, warn: Warn) -> str:
        recalled = ""

        async def ask(provider: MemoryProvider) -> None:
            nonlocal recalled
            await provider.turn_started(turn)
            recalled = (await provider.recall(turn) or "").strip()[:MAX_RECALLED_CHARACTERS]

        is_early = not self._starting.done()
        asking = asyncio.create_task(self._guarded(ask, warn))
        try:
            await asyncio.wait([asking], timeout=self._recall_seconds)
            # Otherwise a one-shot run, whose only turn comes at once, would never get to recall anything.
            if is_early and self._provider and (left := self._provider.start_seconds - self._age) > 0:
                await asyncio.wait([asking], timeout=left)
        finally:
            # Not awaited: a provider that is slow to stop must not add to the delay.
            asking.cancel()
        if not asking.done():
            self._report(f"No answer within {self._recall_seconds:g} s (memory.recall_timeout).", warn)
        return recalled

    def sync(self, turn: Turn, answer: str, warn: Warn) -> None:
        async def send(provider: MemoryProvider) -> None:
            async with self._in_order:
                await provider.sync(turn, answer)

        if len(self._pending) >= MAX_PENDING:
            self._report(f"{MAX_PENDING:,} turns wait to be sent, so newer ones are left out.", warn)
        else:
            self._pending.spawn(self._guarded(send, warn))

    async def flush(self, warn: Warn) -> None:
        if self._pending and (left := (await asyncio.wait(self._pending, timeout=self._flush_seconds))[1]):
            self._pending.cancel()
            self._pending = Tasks()  # a provider that is slow to stop is not waited for again
            limit = f"{self._flush_seconds:g} s (memory.flush_timeout)"
            self._report(f"{counted(len(left), 'turn')} could not be sent within {limit}.", warn)

    async def close(self) -> None:
        await self.flush(_nobody)
        self._starting.cancel()
        await asyncio.wait([self._starting], timeout=SHUTDOWN_SECONDS)
        if self._provider:
            try:
                await asyncio.wait_for(self._provider.shutdown(), SHUTDOWN_SECONDS)
            except Exception:  # a plug-in may raise anything, and the exit must go on
                logger.exception("The memory provider %s did not shut down", self.name)

    async def _start(self) -> Exception | None:
        try:
            self._provider = await asyncio.to_thread(self._load)
            await self._provider.start()
        except Exception as error:  # noqa: BLE001 - kept for the first turn, which has someone to tell
            return error
        return None

    def _load(self) -> MemoryProvider:
        points = {point.name.lower(): point for point in entry_points(group=ENTRY_POINT_GROUP)}
        if self.name not in points:
            raise UserError(f"It is not installed. Set memory.provider to one of {', '.join(sorted(points))}.")
        provider: MemoryProvider = points[self.name].load()(self._settings)
        return provider

    async def _guarded(self, call: Callable[[MemoryProvider], Coroutine[Any, Any, None]], warn: Warn) -> None:
        try:
            if failure := await asyncio.shield(self._starting):
                raise failure.with_traceback(None)
            assert self._provider
            await call(self._provider)
        except UserError as error:
            self._report(str(error), warn)
        except Exception as error:  # a plug-in may raise anything, and the turn must go on
            logger.exception("The memory provider %s failed", self.name)
            self._report(f"{type(error).__name__}: {error}", warn)

    def _report(self, problem: str, warn: Warn) -> None:
        """The user is told once a process. The log has every time."""
        logger.warning("Memory provider %s: %s", self.name, problem)
        if not self._reported:
            self._reported = True
            warn(f"Going on without the memory provider {self.name}. {one_line(problem, 300)}")


def _nobody(text: str) -> None:
    """At exit no front end listens any more; the log has the report."""
