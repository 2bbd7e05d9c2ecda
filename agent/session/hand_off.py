"""From a plan to building it.

There is no tool for this, so the cached prefix stays as it is and older sessions take part. The plan is the model's
reply, and the offer to build it is an approval like any other, which every front end can answer.
"""

import re
from typing import Protocol

from agent.events import Notice, TurnCompleted, TurnEnd
from agent.extension import Extension, Host
from agent.messages import AssistantMessage, UserMessage
from agent.rooms.quoting import spoken
from agent.session.approvals import Approvals, is_go_ahead
from agent.settings import Mode

_HEADING = re.compile(r"(?im)^(#{1,4} |\*\*)[^\n]{0,30}\bplan\b|^plan:|\b(my|the) plan( is)?:")
_STEPS = re.compile(r"(?m)^\W{0,5}(?:Step )?2[.):]")


class PlanHost(Host, Protocol):
    approvals: Approvals


class HandOff(Extension):
    conversation: PlanHost

    def __init__(self, conversation: PlanHost) -> None:
        super().__init__(conversation)
        self._builds_for_one_turn = False
        # An operator may have chosen plan mode so that remote callers can change nothing.
        approvals = conversation.settings.config.section("approvals")
        self._may_build_remotely = approvals.flag("build_remotely", default=False)

    async def before_stop(self, end: TurnCompleted) -> str:
        is_plan = _HEADING.search(end.output) or (_STEPS.search(end.output) and re.search(r"(?i)\bplan\b", end.output))
        # A remote reader needs the plan as the turn's answer, and more time than an approval gives.
        if self.conversation.mode != "plan" or not is_plan or self._is_remote:
            return ""
        return await self._offer(end.output)

    async def before_turn(self, message: UserMessage) -> str:
        said = message.text.removeprefix(spoken(message.sender_name, ""))
        if self.conversation.mode != "plan" or not is_go_ahead(said):
            return ""
        replies = (m.text for m in reversed(self.conversation.history) if isinstance(m, AssistantMessage))
        return await self._offer(plan) if (plan := next(replies, "")) else ""

    async def after_turn(self, message: UserMessage, end: TurnEnd) -> None:
        if self._builds_for_one_turn:
            self._builds_for_one_turn = False
            self.conversation.set_mode("plan")

    @property
    def _is_remote(self) -> bool:
        """Whether this is a chat or the runs API, the front ends in which approvals run out."""
        return self.conversation.options.approval_timeout is not None

    async def _offer(self, plan: str) -> str:
        """What to tell the model."""
        conversation = self.conversation
        if not conversation.options.interactive:
            conversation.emit(Notice("To build the plan, continue this session in another mode: -c --mode edits."))
            return ""
        if self._is_remote and not self._may_build_remotely:
            conversation.emit(Notice("This session stays in plan mode. Its operator can set approvals.build_remotely."))
            return ""
        modes = await self._modes()
        choice, remarks = await conversation.approvals.offer_plan(plan, modes)
        if choice == "deny":
            return f"[The user wants to go on planning, and says:]\n{remarks.reason}" if remarks.reason else ""
        self._builds_for_one_turn = self._is_remote
        conversation.set_mode(remarks.mode if remarks.mode and remarks.mode in modes else modes[0])
        if remarks.plan.strip() and remarks.plan != plan:
            return f"[The user has edited your plan, and approved it. Build this version now.]\n{remarks.plan}"
        return "[The user has approved your plan. Build it now.]"

    async def _modes(self) -> tuple[Mode, ...]:
        """The modes that the plan can be built in, the usual one first."""
        conversation = self.conversation
        if self._is_remote:
            return ("ask",)
        usual = conversation.options.mode or conversation.settings.mode
        can_confine = await (await conversation.workspace.load_sandbox()).works()
        modes: list[Mode] = ["ask" if usual == "plan" else usual, "sandbox", "edits", "ask"]
        return tuple(dict.fromkeys(mode for mode in modes if mode != "sandbox" or can_confine))
