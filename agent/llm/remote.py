"""A model behind an HTTP endpoint: retries, corrections to the dialect, and what is known of the server."""

import asyncio
import logging
import random
from typing import TYPE_CHECKING

from agent.common import safe_json
from agent.configuration.endpoints import Endpoint
from agent.events import Emit, Notice, Retrying
from agent.llm import discovery, explain
from agent.llm.base import LOCAL_SLOTS, Reply, Request
from agent.llm.dialect import Dialect, corrections, first_guess, losses
from agent.llm.exchange import stream_reply
from agent.llm.failure import Failure
from agent.llm.network import is_local
from agent.llm.outcome import CallIds, TruncationWatch, estimated_input, reply_from
from agent.llm.partial_reply import PartialReply
from agent.llm.wire import wire_format
from agent.llm.wire.base import Writer

if TYPE_CHECKING:
    from agent.llm.connection import Connection

FIRST_DELAY = 0.5
LONGEST_WAIT = 90
MAX_CORRECTIONS = 6
SMALL_WINDOW = 8192
log = logging.getLogger(__name__)


class RemoteModel:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._local = is_local(endpoint.host)
        self._dialect = first_guess(endpoint)
        self._wire = wire_format(self._dialect)
        self._writers: dict[Dialect, Writer] = {}
        self._connection: Connection | None = None
        self._connecting, self._probing = asyncio.Lock(), asyncio.Lock()
        self._facts = discovery.Facts(settled=False)
        self._stated_window = 0
        self._truncation = TruncationWatch()
        self._told: set[str] = set()
        self._call_ids = CallIds()

    @property
    def context_window(self) -> int:
        known = self.endpoint.context_length or self._stated_window or self._facts.window
        return known or discovery.usual_window(self.endpoint.model)

    @property
    def slots(self) -> int | None:
        return LOCAL_SLOTS if self.endpoint.provider == "local" else self._facts.slots

    async def reply(self, request: Request, emit: Emit) -> Reply:
        started = dialect = self._dialect
        cap = request.max_tokens or self.endpoint.max_tokens
        refused: list[bytes] = []
        attempt = 1
        while True:
            draft = PartialReply(emit)
            body = self._writer(dialect).body(request, cap)
            try:
                await stream_reply(await self._connect(), self._wire, body, draft, local=self._local)
                reply = self._finish(draft, request, emit)
            except Failure as failure:
                log.info("Attempt %d failed: %s", attempt, explain.reason(failure, self.endpoint))
                correctable = not draft.size and len(refused) < MAX_CORRECTIONS
                if correctable and (corrected := self._corrected(failure, request, dialect, cap, [*refused, body])):
                    dialect, cap = corrected
                    refused.append(body)
                    if request.retry:
                        continue
                    if dialect is not started:
                        self._adopt(started, dialect, emit)
                        failure.advice = "The next request will allow for that: ask again."
                if failure.is_overflow:
                    self._stated_window = failure.window or self._stated_window
                if not request.retry or attempt >= failure.attempts or (failure.retry_after or 0) > LONGEST_WAIT:
                    raise explain.error_for(failure, self.endpoint) from None
                delay = failure.retry_after or round(FIRST_DELAY * 2 ** (attempt - 1) * random.uniform(0.75, 1.25), 2)
                attempt += 1
                emit(Retrying(attempt, failure.attempts, delay, explain.reason(failure, self.endpoint)))
            else:
                self._adopt(started, dialect, emit)
                return reply
            await asyncio.sleep(delay)

    async def probe(self) -> None:
        async with self._probing:
            if self._facts.settled:
                return
            try:
                self._facts = await discovery.discover(await self._connect(), self.endpoint.model, local=self._local)
            except Failure as failure:  # the next request reports it
                log.info("No probe: %s", explain.reason(failure, self.endpoint))

    async def list_models(self) -> list[str]:
        try:
            document = await (await self._connect()).fetch("models")
            if document is None:
                advice = "Check the address, which usually ends in /v1."
                raise Failure("the answer is not a list of models", advice=advice)
        except Failure as failure:
            raise explain.error_for(failure, self.endpoint) from None
        names = (safe_json.string(entry.get("id") or entry.get("name")) for entry in discovery.listed(document))
        return [safe_json.repaired(name) for name in dict.fromkeys(names) if name]

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.close()

    async def _connect(self) -> "Connection":
        def connect() -> "Connection":
            from agent.llm.connection import Connection

            return Connection(self.endpoint)

        async with self._connecting:
            self._connection = self._connection or await asyncio.to_thread(connect)
            return self._connection

    def _writer(self, dialect: Dialect) -> Writer:
        if dialect not in self._writers:
            self._writers[dialect] = self._wire.writer(self.endpoint, dialect)
        return self._writers[dialect]

    def _corrected(
        self, failure: Failure, request: Request, dialect: Dialect, cap: int, refused: list[bytes]
    ) -> tuple[Dialect, int] | None:
        """A dialect and cap that give a request which has not been refused yet."""
        options = [] if failure.is_overflow else [(other, cap) for other in corrections(dialect, failure)]
        if failure.status in (400, 422) and failure.mentions("max_(completion_|output_)?tokens|completion|output tok"):
            options += [(dialect, 0)] if failure.is_overflow or failure.mentions("too large|at most|range") else []
        return next((each for each in options if self._writer(each[0]).body(request, each[1]) not in refused), None)

    def _adopt(self, started: Dialect, dialect: Dialect, emit: Emit) -> None:
        if dialect is not started:
            self._dialect, self._writers = dialect, {dialect: self._writer(dialect)}
            for loss in losses(started, dialect):
                self._warn_once(loss, emit)

    def _finish(self, draft: PartialReply, request: Request, emit: Emit) -> Reply:
        if not draft.size:
            sent = safe_json.count(draft.usage.get("prompt_tokens")) or estimated_input(request)
            if sent >= self.context_window * 0.95:
                raise Failure("the prompt is too long, and left no room for a reply")
        prices = {**self._facts.prices, **self.endpoint.prices}
        reply = reply_from(draft, request, self._dialect.origin, prices, self._call_ids, emit)
        enlarge = self._facts.enlarge or "Give the server a larger window (for Ollama, OLLAMA_CONTEXT_LENGTH)."
        if self._local and self._truncation.was_cut(request, reply.usage):
            warning = "The server cut the prompt to fit its context window, so the model missed part."
            self._warn_once(f"{warning} {enlarge}", emit)
        elif self._facts.enlarge and (window := self._facts.window or SMALL_WINDOW) < SMALL_WINDOW:
            self._warn_once(f"The model's context window is only {window:,} tokens. {enlarge}", emit)
        return reply

    def _warn_once(self, text: str, emit: Emit) -> None:
        if text not in self._told:
            self._told.add(text)
            emit(Notice(text, "warning"))
