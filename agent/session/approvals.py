"""Asking the user. A request is an event, and the answer is something to await, so any front end can give it."""

import asyncio
import os
import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, assert_never

from agent.common.text import well_formed
from agent.events import NO_REMARKS, ApprovalAnswered, ApprovalRequested, Choice, Emit, Notice, Remarks
from agent.messages import ToolCall
from agent.options import Options
from agent.policy.actions import Action, Denied, EditFiles, Learn, Opaque, ReadPath, Refused, RunCommand
from agent.policy.rules import Policy, Verdict
from agent.policy.saved import as_typed
from agent.settings import Mode

if TYPE_CHECKING:
    from agent.policy.destructive import Harm

Review = Callable[[ToolCall, Action, Verdict], Awaitable[Verdict]]
Judge = Callable[[], Awaitable[Verdict]]
SETTLE_SECONDS = 0.6  # a mode that Shift+Tab only passes through answers nothing
_NO = re.compile(
    r"(?i)\s*(no(?=\W*$|\s*[,.:;!—–-]|\s(thanks|just|use|run|do|please|not)\b)|(nope|nah|don['’]?t|do not)\b)"
)
_YES = r"y|yes|yep|yeah|ok|okay|sure|approved?|lgtm|(?:looks|sounds) (?:good|great|fine)(?: to me)?"
_GO = (
    r"go(?: ahead| on| for it)?|proceed|(?:do|build|implement|execute|apply|ship) (?:it|that|this|the plan)|make it so"
)
_FILLER = r"please|and|now|then|let['’]?s|great|good|perfect|thanks"
_GO_AHEAD = re.compile(rf"(?i)(?=.*\b(?:{_YES}|{_GO})\b)(?:\W*+(?:{_YES}|{_GO}|{_FILLER})\b)+\W*")


class Approvals:
    """Asks about one action at a time, even when parallel calls each need a yes."""

    def __init__(
        self, policy: Policy, options: Options, mode: Callable[[], Mode], emit: Emit, review: Review | None = None
    ) -> None:
        """`review` may change a verdict before anyone is asked."""
        self.policy = policy
        self.pending: ApprovalRequested | None = None
        self._options = options
        self._mode = mode
        self._emit = emit
        self._review = review
        self._answer: asyncio.Future[tuple[Choice, Remarks]] | None = None
        self._asking = asyncio.Lock()
        self._mode_changed = asyncio.Event()

    def answer(self, request_id: str, choice: Choice, remarks: Remarks = NO_REMARKS) -> bool:
        """False when that request is no longer waiting."""
        if not self.pending or self.pending.request_id != request_id or not self._answer or self._answer.done():
            return False
        choice = self.pending.plain_yes if choice == "once" else choice
        self._answer.set_result((choice, replace(remarks, reason=well_formed(remarks.reason.strip()))))
        return True

    def answer_with(self, typed: str) -> bool:
        """Take "no, run make clean" as the answer to what is open. False when the text is still to be sent."""
        if not (request := self.pending):
            return False
        if not request.build_modes:
            return is_refusal(typed) and self.answer(request.request_id, "deny", Remarks(typed))
        if is_go_ahead(typed):
            return self.answer(request.request_id, "once")
        self.answer(request.request_id, "deny")  # any other message goes on with the planning
        return False

    def reconsider(self) -> None:
        """The mode has changed, which may answer what is open."""
        self._mode_changed.set()

    async def permit(self, call: ToolCall, action: Action, asker: str = "") -> Verdict:
        """Returns when the action may go ahead; else raises `Denied`."""
        reviewed: dict[tuple[Mode, Verdict], Verdict] = {}  # a review may run hooks, so it is not repeated idly

        async def judge() -> Verdict:
            own = await self.policy.judge(action, mode := self._mode())
            if not self._review or own.decision == "deny":
                return own
            if (mode, own) not in reviewed:
                changed = await self._review(call, action, own)
                reviewed[mode, own] = own if changed == own else replace(changed, rules=())  # no rule would answer it
            return reviewed[mode, own]

        verdict = await judge()
        if verdict.decision == "ask" and self._options.interactive:
            async with self._asking:
                self._mode_changed.clear()
                # While this one waited, the user may have said "always" to its neighbour.
                if (verdict := await judge()).decision == "ask":
                    request = _request(call, action, verdict, asker, await self.policy.harms(action))
                    verdict = await self._ask(request, verdict, judge)
        elif verdict.decision == "ask":
            raise Denied(f"Denied: this needs approval, and nobody is here to give it. {verdict.reason}")
        if verdict.decision == "deny":
            raise Denied(f"Denied: {verdict.reason}")
        return verdict

    async def offer_plan(self, plan: str, modes: tuple[Mode, ...]) -> tuple[Choice, Remarks]:
        """No answer, and leaving plan mode by hand, count as a no."""

        async def judge_again() -> Verdict:
            return Verdict("ask" if self._mode() == "plan" else "deny")

        name = os.urandom(8).hex()
        request = ApprovalRequested(name, name, "plan", "Leave plan mode and build this plan?", plan, build_modes=modes)
        async with self._asking:
            ending = await self._wait(request, judge_again)
        return ending if isinstance(ending, tuple) else ("deny", NO_REMARKS)

    async def _ask(self, request: ApprovalRequested, verdict: Verdict, judge_again: Judge) -> Verdict:
        ending = await self._wait(request, judge_again)
        if ending is None:
            raise Denied("Denied: nobody answered the request for approval in time.")
        if isinstance(ending, Verdict):
            return ending
        choice, remarks = ending
        if choice == "deny" and remarks.reason:
            raise Refused(f"Denied by the user, who says: {remarks.reason}")
        if choice == "deny":
            raise Refused("Denied by the user.", "Do not try another way to the same end; ask what they want instead.")
        if choice != "once" and request.rules:
            rules = [as_typed(rule, request.rules) for rule in remarks.rules or request.rules if rule.strip()]
            await self.policy.remember(rules, forever=choice == "always")
            if remarks.rules and (await judge_again()).decision == "ask":
                warning = "The rule that you wrote does not cover this, so it will be asked about again."
                self._emit(Notice(f"{warning} /permissions lists the rules.", "warning"))
        return verdict

    async def _wait(self, request: ApprovalRequested, judge_again: Judge) -> tuple[Choice, Remarks] | Verdict | None:
        """The user's answer, or the verdict of a new mode, or None when time runs out."""
        answer: asyncio.Future[tuple[Choice, Remarks]] = asyncio.get_running_loop().create_future()
        self.pending, self._answer = request, answer
        self._emit(request)
        new_verdict = asyncio.create_task(self._verdict_of_another_mode(judge_again))
        answered = ApprovalAnswered(request.request_id, "deny")
        try:
            endings: list[asyncio.Future[Any]] = [answer, new_verdict]
            await asyncio.wait(endings, timeout=self._options.approval_timeout, return_when=asyncio.FIRST_COMPLETED)
            if answer.done():
                answered = ApprovalAnswered(request.request_id, answer.result()[0], by_user=True)
                return answer.result()
            if not new_verdict.done():
                return None
            if new_verdict.result().decision == "allow":
                answered = ApprovalAnswered(request.request_id, "once")
            return new_verdict.result()
        finally:
            new_verdict.cancel()
            self.pending = self._answer = None
            self._emit(answered)

    async def _verdict_of_another_mode(self, judge_again: Judge) -> Verdict:
        while True:
            await self._mode_changed.wait()
            self._mode_changed.clear()
            await asyncio.sleep(SETTLE_SECONDS)
            if not self._mode_changed.is_set() and (verdict := await judge_again()).decision != "ask":
                return verdict


def _request(call: ToolCall, action: Action, verdict: Verdict, asker: str, harms: "list[Harm]") -> ApprovalRequested:
    request = ApprovalRequested(
        os.urandom(8).hex(), call.id, call.name, verdict.reason, "", rules=verdict.rules, asker=asker
    )
    match action:
        case RunCommand(command):
            warning = harms[0].effect if harms and harms[0].effect not in verdict.reason else ""
            return replace(request, command=command, warning=warning, destructive=tuple(harm.source for harm in harms))
        case EditFiles(changes, diff):
            paths = "\n".join(change.path for change in changes)
            warning = "It deletes a file." if any(change.after is None for change in changes) else ""
            return replace(request, command=paths, diff=diff, changes=changes, warning=warning)
        case ReadPath(path):
            return replace(request, command=str(path))
        case Opaque(_, detail, rule="", from_sandbox=True):  # a change that it has put back
            return replace(request, tool="sandbox", command=detail)
        case Opaque(_, detail):
            return replace(request, command=detail)
        case Learn():
            return replace(request, command=call.arguments)
        case _:
            assert_never(action)


def is_refusal(text: str) -> bool:
    """Typed words can refuse any approval, but accept only a plan, which runs nothing by itself."""
    return _NO.match(text) is not None


def is_go_ahead(text: str) -> bool:
    """Only agreement, such as "yes, go ahead". "Yes, but" asks for more planning."""
    return len(text) < 100 and _GO_AHEAD.fullmatch(text.strip()) is not None


def starts_with_yes(text: str) -> bool:
    return re.match(rf"(?i)\W*(?:{_YES}|{_GO}|also)\b", text) is not None
