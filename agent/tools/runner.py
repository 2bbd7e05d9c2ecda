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
from agent.policy.actions import Action, Denied, Refused
from agent.tools.arguments import checked, preview
from agent.tools.base import Tool, ToolContext, ToolResult
from agent.tools.output import fit, result_limit
from agent.tools.repeats import Repeats
from agent.tools.workspace import Workspace

Permit = Callable[[ToolCall, Action], Awaitable[None]]
LATEST_OUTPUT_CHARACTERS = 6000
Ask = Callable[[str, Sequence[str]], Awaitable[str | None]]
Record = Callable[[Message], Awaitable[None]]
Limit = Callable[[], int]  # bytes of result. It is asked late, since the window may only just have become known
MAX_PARALLEL = 8
_SKIPPED = "Skipped, since the user denied an earlier call in this reply."
logger = logging.getLogger(__name__)


class RunningCall:
    def __init__(self, call: ToolCall, shown: ToolCall, limit: Limit, emit: Emit, permit: Permit) -> None:
        self.call = call  # as the model made it
        self.shown = shown  # as events, hooks and approvals know it
        self.limit = limit
        self.latest_output = ""
        self._emit = emit
        self._permit = permit
        self._started = time.monotonic()

    async def permit(self, action: Action) -> None:
        asked = time.monotonic()
        try:
            await self._permit(self.shown, action)
        finally:
            self._started += time.monotonic() - asked  # the user's thinking is not the tool's time

    def emit(self, event: Event) -> None:
        if isinstance(event, ToolOutput) and event.call_id == self.shown.id:
            self.latest_output = (self.latest_output + event.text)[-LATEST_OUTPUT_CHARACTERS:]
        self._emit(event)

    def message(self, outcome: Outcome, result: ToolResult, text: str) -> ToolMessage:
        return ToolMessage(
            call_id=self.shown.id,
            name=self.shown.name,
            text=well_formed(text),
            outcome=outcome,
            display=well_formed(result.display),
            diff=well_formed(result.diff),
            paths=tuple(well_formed(change.path) for change in result.changes),
            duration=time.monotonic() - self._started,
            images=result.images,
        )


class ToolHooks(Protocol):
    async def before_tool(self, call: ToolCall) -> ToolCall: ...
    async def after_tool(self, call: ToolCall, result: ToolMessage) -> ToolMessage: ...
    async def before_storing(self, result: ToolMessage) -> ToolMessage: ...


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
        self._tools = {tool.name: tool for tool in tools}
        self._workspace = workspace
        self._emit = emit
        self._permit = permit
        self._ask = ask
        self._parent_id = parent_id
        self._id_prefix = id_prefix
        self._hooks = hooks
        self._slots = asyncio.Semaphore(MAX_PARALLEL)
        self._running: dict[str, RunningCall] = {}
        self._repeats = Repeats()
        self._refused = False  # the user has said no to a call of this reply
        self._permitting = asyncio.Lock()

    @property
    def latest_output(self) -> dict[str, str]:
        """The end of the output of each running call, by its id."""
        return {call_id: running.latest_output for call_id, running in self._running.items()}

    async def run(self, calls: Sequence[ToolCall], record: Record) -> None:
        """Run the calls in order. Neighbours that change nothing run together."""
        self._refused = False

        def limit() -> int:
            return result_limit(self._workspace.free_tokens(), len(calls))

        for parallel, neighbours in groupby([self._as_meant(call) for call in calls], self._is_parallel):
            if not parallel:
                for call in neighbours:
                    await self._run_one(call, limit, record)
                continue
            # Waiting for every one, even when cancelled, lets each record its result.
            runs = (self._run_one(call, limit, record) for call in neighbours)
            if error := next(filter(None, await asyncio.gather(*runs, return_exceptions=True)), None):
                raise error
        self._repeats.end_reply()

    def _is_parallel(self, call: ToolCall) -> bool:
        return call.name in self._tools and self._tools[call.name].parallel

    def _as_meant(self, call: ToolCall) -> ToolCall:
        """So that screens, hooks and approvals see the real tool, and not the one that leads to it."""
        for tool in self._tools.values():
            if tool.leads_to and not call.fault and (found := tool.leads_to(call)):
                self._tools[found[0].name] = found[0]
                return found[1]
        return call

    async def _run_one(self, call: ToolCall, limit: Limit, record: Record) -> None:
        async with self._slots:
            shown = replace(call, id=self._id_prefix + call.id)
            permit = self._permit_in_order if self._is_parallel(call) else self._permit
            running = self._running[call.id] = RunningCall(call, shown, limit, self._emit, permit)
            self._emit(ToolStarted(shown.id, shown.name, preview(shown), shown.parsed(), self._parent_id))
            try:
                outcome, result = await self._attempt(running)
            except asyncio.CancelledError as cancelled:
                cause = str(cancelled) or "Interrupted by the user."
                data = {"error": cause, "status": "interrupted", "output": running.latest_output}
                await self._finish(running, "interrupted", ToolResult(data, running.latest_output), record)
                raise
            if warning := self._repeats.note(call, outcome, result.display):
                result = replace(result, data={**result.data, "warning": warning})
            await self._finish(running, outcome, result, record)

    async def _permit_in_order(self, call: ToolCall, action: Action) -> None:
        """Calls that run together wait here, so that a no to one also stops those behind it."""
        async with self._permitting:
            if self._refused:
                raise Denied(_SKIPPED)
            try:
                await self._permit(call, action)
            except Refused:
                self._refused = True
                raise

    async def _finish(self, running: RunningCall, outcome: Outcome, result: ToolResult, record: Record) -> None:
        """The tool has done its work, so its result is kept even if Esc comes now. Only a slow hook is cut short."""
        fitting = asyncio.create_task(fit(result.data, self._workspace, running.limit()))
        message = None
        try:
            message = running.message(outcome, result, await asyncio.shield(fitting))
            if self._hooks and outcome != "interrupted":
                message = await self._hooks.after_tool(running.shown, message)
        finally:
            message = message or running.message(outcome, result, await fitting)
            keeping = asyncio.create_task(self._keep(running, message, result, record))
            try:
                await asyncio.shield(keeping)
            finally:
                await keeping

    async def _keep(self, running: RunningCall, message: ToolMessage, result: ToolResult, record: Record) -> None:
        try:
            if self._hooks:
                message = await self._hooks.before_storing(message)
            await record(replace(message, call_id=running.call.id))
        finally:
            del self._running[running.call.id]
            self._emit(ToolCompleted(message, result.changes, self._parent_id))

    async def _attempt(self, running: RunningCall) -> tuple[Outcome, ToolResult]:
        call = running.shown
        try:
            if self._refused:
                raise Denied(_SKIPPED)
            if call.fault:
                raise ToolError(call.fault)
            if not (tool := self._tools.get(call.name)):
                raise ToolError(f"No tool named {call.name!r} can run here. Available: {', '.join(self._tools)}.")
            if self._hooks:
                call = await self._hooks.before_tool(call)
            context = ToolContext(
                running.shown.id, self._workspace, running.emit, running.permit, self._ask, running.limit()
            )
            result = await tool.run(checked(call.parsed(), tool.parameters), context)
            return "ok" if result.ok else "failed", result
        except Denied as denial:
            self._refused |= isinstance(denial, Refused)
            told = f"{denial} {denial.advice}".strip()
            return "denied", ToolResult({"error": told, "status": "blocked"}, str(denial))
        except (ToolError, UserError, OSError) as error:
            return "failed", ToolResult({"error": str(error)}, str(error))
        except Exception as error:
            logger.exception("The tool %s crashed", call.name)
            crash = f"The tool crashed: {type(error).__name__}: {error}"
            return "failed", ToolResult({"error": crash}, crash)
