"""Admits runs, sees each to its one final event, and finds them again."""

import asyncio
import logging
import os
import sqlite3
from dataclasses import replace

from agent.conversation import Conversation
from agent.errors import UserError
from agent.events import Learned, TurnCancelled, TurnEnd, TurnFailed
from agent.handle.pool import ConversationPool
from agent.options import Options
from agent.runtime import Runtime
from agent.session.broadcast import Subscription
from hermes_tui.gateways.runs_api.archive import Archive, Feed, Handover, Record
from hermes_tui.gateways.runs_api.bodies import Order
from hermes_tui.gateways.runs_api.guards import ApiError, run_not_found
from hermes_tui.gateways.runs_api.run import Run, prepare, take_turn
from hermes_tui.gateways.runs_api.settings import DEFAULT_MODEL_NAME, ApiSettings

logger = logging.getLogger(__name__)


class Runs:
    def __init__(self, runtime: Runtime, options: Options, api: ApiSettings, archive: Archive) -> None:
        self.live: dict[str, Run] = {}  # until they are archived
        self._runtime = runtime
        self._api = api
        self._archive = archive
        self._options = replace(
            options,
            source="api_server",
            can_answer_questions=False,
            approval_timeout=runtime.settings.approval_timeout,
        )
        self._pool = ConversationPool(runtime, job_seconds=api.keep_seconds)
        self._keys: dict[str, Run] = {}
        self._active: set[Run] = set()
        self._tasks: dict[Run, asyncio.Task[None]] = {}
        # For each session, the ended run that still listens for what the review learns.
        self._listening: dict[str, tuple[Run, Subscription]] = {}
        self._draining = False

    async def find(self, run_id: str) -> tuple[Record, Feed]:
        if run := self.live.get(run_id):
            return run.record, run.feed
        if record := await self._archive.run(run_id):
            return record, Feed(run_id, self._archive, record.events)
        raise run_not_found(run_id)

    async def start(self, order: Order) -> tuple[str, bool]:
        """The run's id, and whether an earlier request had started it."""
        session_id = order.session_id or await self._session_of(order.previous_run_id)
        stored = await self._runtime.store.sessions.get(session_id) if session_id else None
        if (key := order.idempotency_key) and (earlier := await self._with_key(key)):
            if earlier.fingerprint != order.fingerprint:
                raise ApiError(409, "This Idempotency-Key was used for another request.", "idempotency_key_conflict")
            return earlier.status["run_id"], True
        # Nothing is awaited from here on, so that neither a key nor the last free place is given twice.
        if self._draining:
            raise ApiError(503, "The server is stopping. Try again shortly.", "gateway_draining")
        if 0 < self._api.max_runs <= len(self._active):
            raise ApiError(429, f"Too many concurrent runs (max {self._api.max_runs})", "rate_limit_exceeded")
        run_id = f"run_{os.urandom(16).hex()}"
        model = order.model or self._api.model_name
        self.live[run_id] = run = Run(
            run_id, session_id or run_id, model, Feed(run_id, self._archive), order.fingerprint
        )
        options = replace(
            self._options,
            cwd=stored.folder(self._options.cwd) if stored else self._options.cwd,
            model="" if model in (self._api.model_name, DEFAULT_MODEL_NAME) else model,
            instructions=order.instructions,
        )
        if key:
            self._keys[key] = run
        self._active.add(run)
        run.work = asyncio.create_task(self._work(run, order, options))
        self._tasks[run] = asyncio.create_task(self._see_through(run, run.work, key))
        return run_id, False

    async def close(self) -> None:
        """End every run with its final event, and give up the sessions."""
        self._draining = True
        for run in self._active:
            run.stop()
        await asyncio.gather(*(run.work for run in self._active if run.work), return_exceptions=True)
        await self._pool.close()
        await asyncio.gather(*self._tasks.values())

    async def _session_of(self, run_id: str) -> str:
        """Hermes Agent, too, ignores a `previous_response_id` that it does not know."""
        if run := self.live.get(run_id):
            return run.session_id
        record = await self._archive.run(run_id) if run_id else None
        return record.status["session_id"] if record else ""

    async def _with_key(self, key: str) -> Record | None:
        archived = None if key in self._keys else await self._archive.run_with_key(key)
        return self._keys[key].record if key in self._keys else archived

    async def _work(self, run: Run, order: Order, options: Options) -> TurnEnd:
        async with self._pool.use(run.session_id, options, order.history) as conversation:
            await conversation.scheduler.until_idle()  # an attached operator may be having a turn
            with conversation.subscribe() as subscription:
                handover = await self._take_over(run, conversation)
                message = await prepare(conversation, order, options.model)
                run.begin(conversation)
                for summary in handover.learned:
                    run.show(Learned(summary))
                following = asyncio.create_task(_follow(run, subscription))
                try:
                    end = await take_turn(run, conversation, message)
                finally:
                    run.conversation = None
                    run.handover = Handover(rules=list(conversation.approvals.policy.session_rules))
                    self._listening[run.session_id] = run, conversation.subscribe()
            await following
            return end

    async def _take_over(self, run: Run, conversation: Conversation) -> Handover:
        if listening := self._listening.get(run.session_id):
            listening[1].close()
            await asyncio.wait([self._tasks[listening[0]]])
        handover = await self._archive.handover(run.session_id) if conversation.history else Handover()
        await conversation.approvals.policy.remember(handover.rules, forever=False)
        return handover

    async def _see_through(self, run: Run, work: asyncio.Task[TurnEnd], key: str) -> None:
        await asyncio.wait([work])
        run.end(_end_of(work))
        run.work = None
        self._active.remove(run)
        if run.handover:
            await _follow(run, self._listening[run.session_id][1])
        kept = await self._store(run, key)

        def forget() -> None:
            del self.live[run.id]
            self._keys.pop(key, None)

        if kept:
            forget()
        else:
            asyncio.get_running_loop().call_later(self._api.keep_seconds, forget)
        if run.handover:
            del self._listening[run.session_id]
        del self._tasks[run]

    async def _store(self, run: Run, key: str) -> bool:
        try:
            if spilled := await run.feed.spill():
                await self._archive.add_run(run.record, key, run.handover)
        except sqlite3.Error as error:
            logger.error("Cannot write to the temporary folder, so %s stays in memory: %s", run.id, error)
            return False
        return spilled


async def _follow(run: Run, subscription: Subscription) -> None:
    async for event in subscription:
        run.show(event)
        await run.feed.spill()


def _end_of(work: asyncio.Task[TurnEnd]) -> TurnEnd:
    if work.cancelled():
        return TurnCancelled()
    if (error := work.exception()) is None:
        return work.result()
    if isinstance(error, UserError):
        return TurnFailed(str(error))
    logger.error("A run crashed", exc_info=error)
    return TurnFailed(f"hermes-tui failed: {error!r}. The details are in the log.")
