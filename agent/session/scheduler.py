"""Runs one thing at a time on a conversation's history: its turns in order, and the changes made between them."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from agent.common.tasks import Tasks
from agent.errors import UserError
from agent.events import TurnCancelled, TurnStarted
from agent.session.feed import Feed
from agent.session.inbox import Waiting
from agent.session.turn import Turn, TurnHost

Result = TypeVar("Result")


class Scheduler:
    def __init__(self, conversation: TurnHost, feed: Feed, tasks: Tasks, on_change: Callable[[], None]) -> None:
        """`on_change` is called when `busy` changes and no event says so."""
        self.turn: Turn | None = None
        self.lock = asyncio.Lock()  # held by whatever may write to the history
        self._conversation = conversation
        self._inbox = conversation.inbox
        self._feed = feed
        self._tasks = tasks
        self._on_change = on_change
        self._work: asyncio.Task[Any] | None = None  # what Esc cancels

    @property
    def busy(self) -> bool:
        return self._work is not None or bool(self._inbox)

    @property
    def waits_for_model(self) -> bool:
        return self.turn is not None and not (self.turn.runner and self.turn.runner.latest_output)

    def add(self, waiting: Waiting, *, may_steer: bool) -> None:
        steers = may_steer and self.turn is not None
        self._inbox.add(waiting, steers=steers, starts_now=not (self._inbox or self.lock.locked()))
        self._tasks.spawn(self._next_turn())

    def cancel(self, cause: str | None) -> None:
        if self._work and not self._work.cancelling():
            self._work.cancel(cause)

    async def until_idle(self) -> None:
        while self.busy:
            async with self.lock:
                await asyncio.sleep(0)  # lets a turn that is about to start get in line

    async def exclusively(self, work: Callable[[], Coroutine[Any, Any, Result]]) -> Result:
        if self.busy:
            raise UserError("The agent is working. Wait for it, or interrupt it first.")
        async with self.lock:
            self._work = task = asyncio.create_task(work())
            self._on_change()
            try:
                await asyncio.wait([task])
            finally:
                self._work = None
                task.cancel()
                self._on_change()
        if task.cancelled():
            raise UserError("Interrupted.")
        return task.result()

    async def _next_turn(self) -> None:
        conversation = self._conversation
        async with self.lock:
            if not (waiting := self._inbox.next_turn()):
                return  # it steered an earlier turn, or was withdrawn
            self.turn = turn = Turn(conversation, waiting.message)
            self._work = task = asyncio.create_task(turn.run())
            self._feed.restart(len(conversation.history))
            conversation.emit(TurnStarted(turn.message))
            await asyncio.wait([task])
            end = await turn.tidy(TurnCancelled() if task.cancelled() else task.result())
            self.turn = self._work = None
            conversation.emit(end)
            await conversation.extensions.each(lambda extension: extension.after_turn(turn.message, end))
            waiting.end(end)
