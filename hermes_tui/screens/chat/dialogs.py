"""Puts the agent's approvals and questions on the screen, without taking keys from someone who is typing."""

import asyncio
from typing import TYPE_CHECKING, assert_never

from textual.events import Key

from agent import events
from agent.session.approvals import is_refusal, starts_with_yes
from hermes_tui.screens.chat.base import Chat
from hermes_tui.widgets import clock
from hermes_tui.widgets.prompt.outside import edited

if TYPE_CHECKING:
    from hermes_tui.widgets.approval import Approval, Draft
    from hermes_tui.widgets.question import Question

SEEN_SECONDS = 0.3  # a dialog takes no key sooner than a person could have seen it
PAUSE_SECONDS = 0.9  # nor until the prompt has been still for this long
_LOOK_SECONDS = 0.05


class Dialogs:
    """Also the approval dialog's `Host`."""

    def __init__(self, chat: Chat) -> None:
        self.approval: Approval | None = None
        self.question: Question | None = None
        self._chat = chat
        self._screen = chat.screen
        self._began_after = False  # the draft was begun once the approval had been seen, so it is a reply to that
        self._asked_why = False

    @property
    def is_typing(self) -> bool:
        return self.draft != "none" or self._screen.focused not in (self._screen.prompt, self.approval)

    @property
    def draft(self) -> "Draft":
        text = self._screen.prompt.draft.text
        if self._is_reason(text) and self._screen.focused is self._screen.prompt:
            return "reason"
        return "other" if text else "none"

    @property
    def seconds_between_keys(self) -> float:
        return 0.6 if self._screen.prompt.draft.text else 0.25

    def type(self, text: str) -> None:
        self._began_after |= not self._screen.prompt.draft.text
        self._screen.prompt.insert(text)
        self._screen.set_focus(self._screen.prompt)

    def press(self, key: Key) -> None:
        self._began_after |= not self._screen.prompt.draft.text
        self._screen.press_in_prompt(key)

    def pick(self, number: int) -> None:
        self._screen.set_focus(self._screen.prompt)
        self._screen.submitted.put_nowait(str(number))

    def ask_why(self) -> None:
        self._asked_why = True
        self._screen.set_focus(self._screen.prompt)

    def edit_plan(self, plan: str) -> None:
        self._chat.spawn(self._edit_plan(plan))

    def answer(self, request_id: str, choice: events.Choice, remarks: events.Remarks = events.NO_REMARKS) -> None:
        self._chat.spawn(self._chat.session.answer(request_id, choice, remarks))

    async def take_as_reason(self, text: str) -> bool:
        """Whether a line from the prompt has answered the open approval with a no."""
        is_reason = self._is_reason(text)
        self._began_after = self._asked_why = False
        if not (is_reason and self.approval):
            return False
        return await self._chat.session.answer(self.approval.request.request_id, "deny", events.Remarks(text))

    async def skip_question(self) -> bool:
        """False when no question is waiting."""
        return self.question is not None and await self._chat.session.skip_question(self.question.asked.request_id)

    def show(self, event: events.AskEvent) -> None:
        match event:
            case events.ApprovalRequested():
                from hermes_tui.widgets.approval import Approval

                self.approval = Approval(event, self)
                self._put_up(self.approval, "approval")
                self._chat.spawn(self._offer_keys(self.approval))
            case events.QuestionAsked():
                from hermes_tui.widgets.question import Question

                self.question = Question(event, self)
                self._put_up(self.question, "answer")
                self._chat.spawn(self._offer_arrows(self.question))
            case events.ApprovalAnswered() | events.QuestionAnswered():
                self.clear()
            case _:
                assert_never(event)

    def clear(self) -> None:
        for dialog in filter(None, (self.approval, self.question)):
            if self._screen.focused and dialog in self._screen.focused.ancestors_with_self:
                self._screen.set_focus(self._screen.prompt)
            dialog.display = False
            dialog.call_later(dialog.remove)  # an answer from elsewhere can come before it has been mounted
        self.approval = self.question = None
        self._began_after = self._asked_why = False

    def _is_reason(self, text: str) -> bool:
        if not self.approval or self.approval.request.build_modes or text.startswith(("/", "!")):
            return False
        is_reply = self._began_after and bool(text) and not starts_with_yes(text)
        return self._asked_why or is_reply or is_refusal(text)

    async def _edit_plan(self, plan: str) -> None:
        approval = self.approval
        plan = await edited(self._screen.app, plan)
        if approval and approval is self.approval:
            approval.show_plan(plan)
        else:  # it was answered elsewhere meanwhile
            self._screen.prompt.insert(plan)

    def _put_up(self, dialog: "Approval | Question", wanted: str) -> None:
        self._screen.mount(dialog, before=self._screen.prompt)
        if self._screen.app.screen is not self._screen:
            self._screen.app.notify(f"The agent is waiting for your {wanted}.")

    async def _offer_keys(self, approval: "Approval") -> None:
        """Move the focus to the dialog whenever the prompt has it and is still. The side panel never gives it up."""
        seen, since = self._resting_text(), clock.now()
        shown = self.draft
        while self.approval is approval:
            if shown != self.draft:
                shown = self.draft
                approval.show_keys()
            if (text := self._resting_text()) != seen:
                seen, since = text, clock.now()
            elif text is not None and clock.now() - since >= (PAUSE_SECONDS if text else SEEN_SECONDS):
                self._screen.set_focus(approval)
                seen = None
            await asyncio.sleep(SEEN_SECONDS if seen is None else _LOOK_SECONDS)

    async def _offer_arrows(self, question: "Question") -> None:
        """A question with choices has the focus while the prompt is empty. It passes typing on."""
        since = clock.now()
        while self.question is question and question.can_focus:
            if self._resting_text() != "":
                since = clock.now()
            elif clock.now() - since >= SEEN_SECONDS:
                self._screen.set_focus(question)
            await asyncio.sleep(SEEN_SECONDS if question.has_focus else _LOOK_SECONDS)

    def _resting_text(self) -> str | None:
        """What the prompt holds, or None while the user's attention is elsewhere."""
        screen, prompt = self._screen, self._screen.prompt
        is_in_prompt = screen.app.screen is screen and screen.focused is prompt and not prompt.menu
        is_in_prompt = is_in_prompt and self.draft != "reason"
        return prompt.draft.text if is_in_prompt else None
