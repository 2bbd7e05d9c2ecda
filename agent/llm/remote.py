"""A model behind an HTTP endpoint: retries, corrections to the dialect, and what is known of the server."""

import asyncio
import logging
import random
from dataclasses import replace
from typing import TYPE_CHECKING

from agent.common import safe_json
from agent.configuration.endpoints import Endpoint
from agent.events import Emit, Notice, Retrying
from agent.llm import catalogue, discovery, explain
from agent.llm.base import LOCAL_SLOTS, Reply, Request
from agent.llm.corrections import losses
from agent.llm.dialect import Dialect, first_guess
from agent.llm.exchange import stream_reply
from agent.llm.failure import PATIENT_ATTEMPTS, Failure
from agent.llm.fitting import bound
from agent.llm.negotiation import Negotiation, Preparer
from agent.llm.network import is_local
from agent.llm.outcome import CallIds, TruncationWatch, estimated_input, reply_from
from agent.llm.partial_reply import PartialReply
from agent.llm.wire import wire_format

if TYPE_CHECKING:
    from agent.llm.connection import Connection

FIRST_DELAY = 0.5
LONGEST_DELAY = 30  # of our own choosing
LONGEST_WAIT = 90  # that a server may ask for
SMALL_WINDOW = 8192
log = logging.getLogger(__name__)


class RemoteModel:
    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._local = is_local(endpoint.host)
        dialect = first_guess(endpoint)
        self._wire = wire_format(dialect)
        self._preparer = self._preparer_for(dialect)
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
        return known or discovery.DEFAULT_WINDOW

    @property
    def slots(self) -> int | None:
        return LOCAL_SLOTS if self.endpoint.provider == "local" else self._facts.slots

    async def reply(self, request: Request, emit: Emit) -> Reply:
        cap = self.endpoint.max_tokens
        negotiation, attempt = Negotiation(self._preparer, request, cap, self._preparer_for), 1
        while True:
            draft = PartialReply(emit)
            sent, body = await negotiation.current()
            try:
                await stream_reply(await self._connect(), self._wire, body, draft, local=self._local)
                reply = self._finish(draft, sent, emit)
            except Failure as failure:
                log.info("Attempt %d failed: %s", attempt, explain.reason(failure, self.endpoint))
                if not draft.size and await negotiation.correct(failure, self._accepts):
                    if request.retry or request.correct:
                        continue
                    if negotiation.dialect is not negotiation.started and not negotiation.is_guessing:
                        self._adopt(negotiation, emit)
                        failure.advice = "The next request will allow for that: ask again."
                if failure.is_overflow:
                    self._stated_window = failure.window or self._stated_window
                attempts = self._attempts(failure) if request.retry else 1
                if attempt >= attempts:
                    raise explain.error_for(failure, self.endpoint) from None
                delay = _delay(failure, attempt)
                attempt += 1
                emit(Retrying(attempt, attempts, delay, explain.reason(failure, self.endpoint)))
            else:
                self._adopt(negotiation, emit)
                self._name_missing_tools(request, sent, emit)
                return reply
            await asyncio.sleep(delay)

    async def probe(self) -> None:
        async with self._probing:
            if self._facts.settled:
                return
            try:
                facts = await discovery.discover(await self._connect(), self.endpoint.model, local=self._local)
            except Failure as failure:  # the next request reports it
                log.info("No probe: %s", explain.reason(failure, self.endpoint))
                return
            self._facts = replace(facts, settled=False)  # the server's word counts while the catalogue is read
            await catalogue.fill_in(facts, self.endpoint, local=self._local)
            self._facts = facts

    async def list_models(self) -> list[str]:
        try:
            connection = await self._connect()
            document = await connection.fetch(connection.models_path)
            if document is None:
                advice = "Check the address, which usually ends in /v1."
                raise Failure("the answer is not a list of models", advice=advice)
        except Failure as failure:
            raise explain.error_for(failure, self.endpoint) from None
        return discovery.model_names(document)

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.close()

    async def _connect(self) -> "Connection":
        async with self._connecting:
            self._connection = self._connection or await asyncio.to_thread(connection_to, self.endpoint)
            return self._connection

    def _preparer_for(self, dialect: Dialect) -> Preparer:
        return Preparer(dialect, self._wire.writer(self.endpoint, dialect))

    async def _accepts(self, body: bytes) -> bool:
        try:
            draft = PartialReply(lambda event: None)
            await stream_reply(await self._connect(), self._wire, body, draft, local=self._local)
        except Failure as failure:
            log.info("A trial request failed: %s", explain.reason(failure, self.endpoint))
            return False
        return True

    def _attempts(self, failure: Failure) -> int:
        if (failure.retry_after or 0) > LONGEST_WAIT:
            return 1
        outage = failure.status >= 500 and failure.attempts > 1 and failure.retry_after is None
        return PATIENT_ATTEMPTS if outage and not self._local else failure.attempts  # a host has others to mend it

    def _adopt(self, negotiation: Negotiation, emit: Emit) -> None:
        if negotiation.dialect is not negotiation.started:
            self._preparer = negotiation.preparer
            for loss in losses(negotiation.started, negotiation.dialect):
                self._warn_once(loss, emit)

    def _name_missing_tools(self, request: Request, sent: Request, emit: Emit) -> None:
        if len(sent.prefix.tools) == len(request.prefix.tools):
            return
        dialect, offered = self._preparer.dialect, {tool["name"] for tool in sent.prefix.tools}
        missing = [tool["name"] for tool in request.prefix.tools if tool["name"] not in offered]
        if refused := [name for name in missing if name in dialect.refused_tools]:
            self._warn_once(f"The endpoint refuses the definition of {_some(refused)}, so that is left out.", emit)
        if surplus := [name for name in missing if name not in refused]:
            self._warn_once(f"The endpoint takes {dialect.max_tools} tools at most. Left out: {_some(surplus)}.", emit)

    def _finish(self, draft: PartialReply, request: Request, emit: Emit) -> Reply:
        if not draft.size:
            sent = safe_json.count(draft.usage.get("prompt_tokens")) or estimated_input(request)
            if sent >= self.context_window * 0.95:
                raise Failure("the prompt is too long, and left no room for a reply")
        prices = {**self._facts.prices, **self.endpoint.prices}
        dialect = self._preparer.dialect
        reply = reply_from(draft, request, dialect.origin, prices, self._call_ids, emit)
        if dialect.binds_thinking:
            reply = replace(reply, message=bound(reply.message, request))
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


def connection_to(endpoint: Endpoint) -> "Connection":
    """This blocks."""
    if endpoint.token_file:
        from agent.llm.plan import PlanConnection

        return PlanConnection(endpoint, endpoint.token_file)
    from agent.llm.connection import Connection

    return Connection(endpoint)


def _delay(failure: Failure, attempt: int) -> float:
    if failure.retry_after is not None:
        return max(failure.retry_after, FIRST_DELAY)
    return round(min(FIRST_DELAY * 2.0 ** (attempt - 1), LONGEST_DELAY) * random.uniform(1, 1.25), 2)


def _some(names: list[str], shown: int = 10) -> str:
    return ", ".join(names[:shown]) + (f" and {len(names) - shown} more" if len(names) > shown else "")
