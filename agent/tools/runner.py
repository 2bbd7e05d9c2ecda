"""Runs the calls of one reply, so that each gets exactly one result whatever happens to it."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Protocol

from agent.common.text import well_formed
from agent.errors import ToolError, UserError
from agent.events import Emit, Event, ToolCompleted, ToolOutput, ToolStarted
from agent.messages import Message, Outcome, ToolCall, ToolMessage
from agent.policy.actions import Action, Denied
from agent.tools.arguments import checked, preview
from agent.tools.base import Tool, ToolContext, ToolResult
from agent.tools.output import fit
from agent.tools.workspace import Workspace

Permit = Callable[[ToolCall, Action], Awaitable[None]]
Ask = Callable[[str, Sequence[str]], Awaitable[str | None]]
Record = Callable[[Message], Awaitable[None]]
MAX_PARALLEL = 8
LATEST_OUTPUT_CHARACTERS = 6000
logger = logging.getLogger(__name__)


class ToolHooks(Protocol):
    async def before_tool(self, call: ToolCall) -> ToolCall: ...
    async def after_tool(self, call: ToolCall, result: ToolMessage) -> ToolMessage: ...


async def ask_nobody(question: str, choices: Sequence[str]) -> None:
    return None


class ToolRunner:
    def __init__(
        self,
        tools: Iterable[Tool],
        workspace: Workspace,
        emit: Emit,
        permit: Permit,
        ask: Ask = ask_nobody,
        parent_id: str | None = None,
        id_prefix: str = "",
        hooks: ToolHooks | None = None,
    ) -> None:
        """A sub-agent's runner gives `parent_id`, and an `id_prefix` that keeps its events apart from its siblings'."""
        self.latest_output: dict[str, str] = {}  # of each call that is running now
        self._tools = {tool.name: tool for tool in tools}
        self._workspace = workspace
        self._emit = emit
        self._permit = permit
        self._ask = ask
        self._parent_id = parent_id
        self._id_prefix = id_prefix
        self._hooks = hooks
        self._slots = asyncio.Semaphore(MAX_PARALLEL)

    async def run(self, calls: Sequence[ToolCall], record: Record) -> None:
        """In order, but neighbours that change nothing run together."""
        calls = [self._as_meant(call) for call in calls]
        for parallel, neighbours in groupby(
            calls, lambda call: call.name in self._tools and self._tools[call.name].parallel
        ):
            if not parallel:
                for call in neighbours:
                    await self._run_one(call, record)
                continue
            # Waiting for every one, even when cancelled, lets each record its result.
            ends = await asyncio.gather(*(self._run_one(call, record) for call in neighbours), return_exceptions=True)
            if error := next(filter(None, ends), None):
                raise error

    def _as_meant(self, call: ToolCall) -> ToolCall:
        """So that screens, hooks and approvals see the real tool, and not the one that leads to it."""
        for tool in self._tools.values():
            if tool.leads_to and not call.fault and (found := tool.leads_to(call)):
                self._tools[found[0].name] = found[0]
                return found[1]
        return call

    async def _run_one(self, call: ToolCall, record: Record) -> None:
        shown = replace(call, id=self._id_prefix + call.id)
        started = time.monotonic()

        async def permit(action: Action) -> None:
            nonlocal started
            asked = time.monotonic()
            try:
                await self._permit(shown, action)
            finally:
                started += time.monotonic() - asked  # the user's thinking is not the tool's time

        def emit(event: Event) -> None:
            if isinstance(event, ToolOutput) and event.call_id == shown.id and call.id in self.latest_output:
                self.latest_output[call.id] = (self.latest_output[call.id] + event.text)[-LATEST_OUTPUT_CHARACTERS:]
            self._emit(event)

        async def as_message(outcome: Outcome, result: ToolResult) -> ToolMessage:
            return ToolMessage(
                shown.id,
                call.name,
                well_formed(await fit(result.data, self._workspace)),
                outcome,
                well_formed(result.display),
                well_formed(result.diff),
                tuple(well_formed(change.path) for change in result.changes),
                time.monotonic() - started,
                result.images,
            )

        async def finish(outcome: Outcome, result: ToolResult) -> None:
            message = await as_message(outcome, result)
            try:
                if self._hooks and not interrupted.done():
                    amending = asyncio.ensure_future(self._hooks.after_tool(shown, message))
                    await asyncio.wait([amending, interrupted], return_when=asyncio.FIRST_COMPLETED)
                    message = message if amending.cancel() else amending.result()
                await record(replace(message, call_id=call.id))
            finally:
                del self.latest_output[call.id]
                self._emit(ToolCompleted(message, result.changes, self._parent_id))

        interrupted: asyncio.Future[ToolMessage] = asyncio.get_running_loop().create_future()
        async with self._slots:
            self.latest_output[call.id] = ""
            self._emit(ToolStarted(shown.id, call.name, preview(call), call.parsed(), self._parent_id))
            try:
                ending = await self._attempt(shown, ToolContext(shown.id, self._workspace, emit, permit, self._ask))
            except asyncio.CancelledError:
                interrupted.cancel()
                output = self.latest_output[call.id]
                data = {"error": "Interrupted by the user.", "status": "interrupted", "output": output}
                await finish("interrupted", ToolResult(data, output))
                raise
            # The tool has done its work, so its result is kept even if Esc comes now. Only a slow hook is cut short.
            finishing = asyncio.ensure_future(finish(*ending))
            try:
                await asyncio.shield(finishing)
            except asyncio.CancelledError:
                interrupted.cancel()
                await finishing
                raise

    async def _attempt(self, call: ToolCall, context: ToolContext) -> tuple[Outcome, ToolResult]:
        try:
            if call.fault:
                raise ToolError(call.fault)
            if not (tool := self._tools.get(call.name)):
                raise ToolError(f"No tool named {call.name!r} can run here. Available: {', '.join(self._tools)}.")
            if self._hooks:
                call = await self._hooks.before_tool(call)
            result = await tool.run(checked(call.parsed(), tool.parameters), context)
            return "ok" if result.ok else "failed", result
        except Denied as denial:
            told = f"{denial} {denial.advice}".strip()
            return "denied", ToolResult({"error": told, "status": "blocked"}, str(denial))
        except (ToolError, UserError, OSError) as error:
            return "failed", ToolResult({"error": str(error)}, str(error))
        except Exception as error:
            logger.exception("The tool %s crashed", call.name)
            crash = f"The tool crashed: {type(error).__name__}: {error}"
            return "failed", ToolResult({"error": crash}, crash)
