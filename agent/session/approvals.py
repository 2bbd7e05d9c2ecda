"""Asking the user. A request is an event, and the answer is something to await, so any front end can give it."""

import asyncio
import os
from collections.abc import Callable, Sequence
from typing import TypeVar, assert_never

from agent.events import ApprovalAnswered, ApprovalRequested, Choice, Emit, QuestionAnswered, QuestionAsked
from agent.messages import ToolCall
from agent.options import Options
from agent.policy.actions import Action, Denied, EditFiles, Learn, Opaque, ReadPath, RunCommand
from agent.policy.rules import Policy, Verdict
from agent.settings import Mode

Answer = TypeVar("Answer")


class Approvals:
    """Asks about one action at a time, even when parallel calls each need a yes."""

    def __init__(self, policy: Policy, options: Options, mode: Callable[[], Mode], emit: Emit) -> None:
        self.policy = policy
        self.pending: ApprovalRequested | None = None
        self._options = options
        self._mode = mode
        self._emit = emit
        self._answer: asyncio.Future[Choice] | None = None
        self._asking = asyncio.Lock()

    def answer(self, request_id: str, choice: Choice) -> bool:
        """False when that request is no longer waiting."""
        if not self.pending or self.pending.request_id != request_id or not self._answer or self._answer.done():
            return False
        self._answer.set_result(choice)
        return True

    async def permit(self, call: ToolCall, action: Action) -> Verdict:
        """Returns when the action may go ahead; else raises `Denied`."""
        verdict = await self.policy.judge(action, self._mode())
        if verdict.decision == "ask" and self._options.interactive:
            async with self._asking:
                # While this one waited, the user may have said "always" to its neighbour.
                verdict = await self.policy.judge(action, self._mode())
                if verdict.decision == "ask":
                    await self._ask(_request(call, action, verdict.reason, verdict.rules))
                    return verdict
        if verdict.decision == "ask":
            raise Denied(f"Denied: this needs approval, and nobody is here to give it. {verdict.reason}")
        if verdict.decision == "deny":
            raise Denied(f"Denied: {verdict.reason}")
        return verdict

    async def _ask(self, request: ApprovalRequested) -> None:
        self.pending, self._answer = request, asyncio.get_running_loop().create_future()
        self._emit(request)
        choice = None
        try:
            choice = await _within(self._answer, self._options.approval_timeout)
        finally:
            self.pending = self._answer = None
            self._emit(ApprovalAnswered(request.request_id, choice or "deny"))
        if choice is None:
            raise Denied("Denied: nobody answered the request for approval in time.")
        if choice == "deny":
            raise Denied("Denied by the user.", "Do not try another way to the same end; ask what they want instead.")
        if choice != "once" and request.rules:
            await self.policy.remember(request.rules, forever=choice == "always")


class Questions:
    """The model's own questions, from `clarify`."""

    def __init__(self, options: Options, emit: Emit) -> None:
        self._options = options
        self._emit = emit
        self._waiting: dict[str, asyncio.Future[str | None]] = {}
        self._last: QuestionAsked | None = None

    def answer_with(self, typed: str) -> bool:
        """Answer the open question with a choice's number or in the user's own words. False when none is open."""
        return bool(self._last and self.answer(self._last.request_id, self._last.meant(typed)))

    def answer(self, request_id: str, answer: str | None) -> bool:
        """None declines to answer. False when that question is no longer waiting."""
        if not (waiting := self._waiting.get(request_id)) or waiting.done():
            return False
        waiting.set_result(answer)
        return True

    async def ask(self, question: str, choices: Sequence[str]) -> str | None:
        if not (self._options.interactive and self._options.can_answer_questions):
            return None
        request_id, answer = os.urandom(8).hex(), None
        self._waiting[request_id] = asyncio.get_running_loop().create_future()
        self._last = QuestionAsked(request_id, question, tuple(choices))
        self._emit(self._last)
        try:
            answer = await _within(self._waiting[request_id], self._options.approval_timeout)
        finally:
            del self._waiting[request_id]
            self._emit(QuestionAnswered(request_id, answer))
        return answer


async def _within(answer: asyncio.Future[Answer], seconds: float | None) -> Answer | None:
    try:
        async with asyncio.timeout(seconds):
            return await answer
    except TimeoutError:
        return None


def _request(call: ToolCall, action: Action, reason: str, rules: tuple[str, ...]) -> ApprovalRequested:
    about = (os.urandom(8).hex(), call.id, call.name, reason)
    match action:
        case RunCommand(command):
            return ApprovalRequested(*about, command, rules=rules)
        case EditFiles(changes, diff):
            return ApprovalRequested(*about, "\n".join(change.path for change in changes), diff, changes, rules)
        case ReadPath(path):
            return ApprovalRequested(*about, str(path), rules=rules)
        case Opaque(_, detail):
            return ApprovalRequested(*about, detail, rules=rules)
        case Learn():
            return ApprovalRequested(*about, call.arguments, rules=rules)
        case _:
            assert_never(action)
