"""From a plan to building it.

There is no tool for this, so the cached prefix stays as it is and older sessions take part. The plan is the model's
reply, and the offer to build it is an approval like any other, which every front end can answer.
"""

import re
from typing import Protocol

from agent.events import TurnCompleted, TurnEnd
from agent.extension import Extension, Host
from agent.messages import AssistantMessage, UserMessage
from agent.session.approvals import Approvals
from agent.session.typed_answers import is_go_ahead
from agent.settings import Mode

_HEADING = re.compile(r"(?im)^(#{1,4} |\*\*)[^\n]{0,30}\bplan\b|^plan:|\b(my|the) plan( is)?:")
_STEPS = re.compile(r"(?m)^\W{0,5}(?:Step )?2[.):]")


class PlanHost(Host, Protocol):
    approvals: Approvals

    def set_mode(self, mode: Mode) -> None: ...


class HandOff(Extension):
    conversation: PlanHost

    def __init__(self, conversation: PlanHost) -> None:
        super().__init__(conversation)
        self._builds_for_one_turn = False

    async def before_stop(self, end: TurnCompleted) -> str:
        """Where approvals run out, as in a chat, the turn ends with the plan, and the offer waits to be asked for."""
        is_plan = _HEADING.search(end.output) or (_STEPS.search(end.output) and re.search(r"(?i)\bplan\b", end.output))
        return await self._offer(end.output) if is_plan and self.conversation.options.approval_timeout is None else ""

    async def before_turn(self, message: UserMessage) -> str:
        if self.conversation.mode != "plan" or not is_go_ahead(message.text):
            return ""
        replies = (m.text for m in reversed(self.conversation.history) if isinstance(m, AssistantMessage))
        return await self._offer(plan) if (plan := next(replies, "")) else ""

    async def after_turn(self, message: UserMessage, end: TurnEnd) -> None:
        if self._builds_for_one_turn:
            self._builds_for_one_turn = False
            self.conversation.set_mode("plan")

    async def _offer(self, plan: str) -> str:
        """What to tell the model."""
        conversation = self.conversation
        if conversation.mode != "plan" or not conversation.options.interactive or not (modes := await self._modes()):
            return ""
        choice, remarks = await conversation.approvals.offer_plan(plan, modes)
        if choice == "deny":
            return f"[The user wants to go on planning, and says:]\n{remarks.reason}" if remarks.reason else ""
        self._builds_for_one_turn = bool(conversation.options.scope)
        conversation.set_mode(remarks.mode if remarks.mode and remarks.mode in modes else modes[0])
        if remarks.plan.strip() and remarks.plan != plan:
            return f"[The user has edited your plan, and approved it. Build this version now.]\n{remarks.plan}"
        return "[The user has approved your plan. Build it now.]"

    async def _modes(self) -> tuple[Mode, ...]:
        """Those to build in, the usual one first."""
        conversation = self.conversation
        if conversation.options.scope:  # a chat room's mode is its operator's choice
            allowed = conversation.settings.config.section("approvals").flag("build_in_chats", default=False)
            return ("ask",) if allowed else ()
        usual = conversation.options.mode or conversation.settings.mode
        modes: list[Mode] = ["ask" if usual == "plan" else usual, "edits", "ask"]
        return tuple(dict.fromkeys(modes))
