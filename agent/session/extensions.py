"""Calls the hooks of a conversation's extensions, and decides what a hook's failure means."""

import logging
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import replace
from typing import TypeVar

from agent.context import compaction
from agent.errors import UserError
from agent.events import Emit, Notice
from agent.extension import Extension
from agent.llm.base import Model, ModelError
from agent.messages import ToolCall, ToolMessage, UserMessage
from agent.policy.actions import Action, Denied
from agent.policy.rules import Verdict
from agent.store.history import StoredHistory

Result = TypeVar("Result")
logger = logging.getLogger(__name__)


async def call_each(
    extensions: Iterable[Extension],
    hook: Callable[[Extension], Awaitable[Result]],
    emit: Emit,
    *,
    may_deny: bool = False,
) -> list[Result]:
    """One feature's failure is a warning, and stops neither the turn nor the other features."""
    results = []
    for extension in extensions:
        try:
            results.append(await hook(extension))
        except Denied as denial:
            if may_deny:
                raise
            emit(Notice(str(denial), "warning"))
        except (UserError, OSError) as error:
            emit(Notice(str(error), "warning"))
        except Exception as error:
            logger.exception("%s failed", type(extension).__name__)
            emit(Notice(f"{type(extension).__name__} failed: {error!r}. The details are in the log.", "error"))
    return results


class Extensions(list[Extension]):
    """In the hooks that amend, each extension is given what the one before it returned."""

    def __init__(self, emit: Emit) -> None:
        self._emit = emit

    async def each(self, hook: Callable[[Extension], Awaitable[Result]], *, may_deny: bool = False) -> list[Result]:
        return await call_each(self, hook, self._emit, may_deny=may_deny)

    async def on_message(self, message: UserMessage) -> UserMessage:
        return await self._amended(message, lambda extension, it: extension.on_message(it), may_deny=True)

    async def before_tool(self, call: ToolCall) -> ToolCall:
        for extension in self:
            try:
                if amended := await extension.before_tool(call):
                    call = replace(call, arguments=amended.arguments)
            except Denied:
                raise
            except Exception as error:
                name = type(extension).__name__
                logger.exception("%s failed", name)
                raise Denied(f"Denied: {name} has to check each call, and failed: {error!r}.") from error
        return call

    async def before_approval(self, call: ToolCall, action: Action, verdict: Verdict) -> Verdict:
        """A failure here fails the call. Once one extension has denied it, no other can allow it."""
        for extension in self:
            if verdict.decision != "deny":
                verdict = await extension.before_approval(call, action, verdict) or verdict
        return verdict

    async def before_request(self) -> list[str]:
        try:
            return await self.each(lambda extension: extension.before_request(), may_deny=True)
        except Denied as denial:
            raise UserError(str(denial)) from denial

    async def compact(
        self, history: StoredHistory, model: Model, focus: str = "", *, manual: bool = False, overflowed: bool = False
    ) -> bool:
        """Compact the history, unless an extension refuses. False when there is nothing to summarise."""
        try:
            await self.each(lambda extension: extension.before_compaction(focus, manual=manual), may_deny=True)
        except Denied as denial:
            raise ModelError(str(denial)) from denial
        if compacted := await compaction.compact(history, model, self._emit, focus, overflowed=overflowed):
            await self.each(lambda extension: extension.after_compaction(history[-1].text, manual=manual))
        return compacted

    async def after_tool(self, call: ToolCall, result: ToolMessage) -> ToolMessage:
        return await self._amended(result, lambda extension, it: extension.after_tool(call, it))

    async def before_storing(self, result: ToolMessage) -> ToolMessage:
        return await self._amended(result, lambda extension, it: extension.before_storing(it))

    async def _amended(
        self, value: Result, hook: Callable[[Extension, Result], Awaitable[Result | None]], *, may_deny: bool = False
    ) -> Result:
        async def amend(extension: Extension) -> None:
            nonlocal value
            value = await hook(extension, value) or value

        await self.each(amend, may_deny=may_deny)
        return value
