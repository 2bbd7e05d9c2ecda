"""Puts the agent's approvals and questions on the screen, without taking keys from someone who is typing."""

import asyncio
from typing import TYPE_CHECKING

from agent import events
from hermes_tui.widgets import clock

if TYPE_CHECKING:
    from hermes_tui.screens.chat.controller import Controller
    from hermes_tui.widgets.approval import Approval
    from hermes_tui.widgets.question import Question

SEEN_SECONDS = 0.3  # a dialog takes no key sooner than a person could have seen it
PAUSE_SECONDS = 0.9  # nor until the prompt has been still for this long
_LOOK_SECONDS = 0.05


class Dialogs:
    """Also the approval dialog's `Host`."""

    def __init__(self, chat: "Controller") -> None:
        self.approval: Approval | None = None
        self.question: Question | None = None
        self._chat = chat
        self._screen = chat.screen

    @property
    def is_typing(self) -> bool:
        return bool(self._screen.prompt.draft.text) or self._screen.focused not in (self._screen.prompt, self.approval)

    @property
    def seconds_between_keys(self) -> float:
        return 0.6 if self._screen.prompt.draft.text else 0.25

    def type(self, text: str) -> None:
        self._screen.prompt.insert(text)
        self._screen.set_focus(self._screen.prompt)

    def press_enter(self) -> None:
        self._screen.prompt.call_later(self._screen.prompt.run_action, "send")

    def answer(self, request_id: str, choice: events.Choice) -> None:
        self._chat.conversation.approvals.answer(request_id, choice)

    def answer_question(self, typed: str | None) -> bool:
        """False when no question is waiting."""
        if not (question := self.question):
            return False
        return self._chat.conversation.questions.answer(question.asked.request_id, typed and question.meant(typed))

    def show(self, event: events.Event) -> None:
        match event:
            case events.ApprovalRequested():
                from hermes_tui.widgets.approval import Approval

                self.approval = Approval(event, self)
                self._screen.mount(self.approval, before=self._screen.prompt)
                self._chat.spawn(self._offer_keys(self.approval))
                if self._screen.app.screen is not self._screen:
                    self._screen.app.notify("The agent is waiting for your approval.")
            case events.QuestionAsked():
                from hermes_tui.widgets.question import Question

                self.question = Question(event)
                self._screen.mount(self.question, before=self._screen.prompt)
            case events.ApprovalAnswered() | events.QuestionAnswered():
                self.clear()

    def clear(self) -> None:
        for dialog in filter(None, (self.approval, self.question)):
            if self._screen.focused is dialog:
                self._screen.set_focus(self._screen.prompt)
            dialog.remove()
        self.approval = self.question = None

    async def _offer_keys(self, approval: "Approval") -> None:
        """Move the focus to the dialog whenever the prompt has it and is still. The side panel never gives it up."""
        prompt = self._screen.prompt
        seen, due = prompt.draft.text, clock.now() + (PAUSE_SECONDS if prompt.draft.text else SEEN_SECONDS)
        while self.approval is approval:
            await asyncio.sleep(_LOOK_SECONDS if self._screen.focused is prompt else SEEN_SECONDS)
            is_ours = self._screen.focused is prompt and self._screen.app.screen is self._screen and not prompt.menu
            if prompt.draft.text != seen or not is_ours:
                seen, due = prompt.draft.text, clock.now() + (PAUSE_SECONDS if prompt.draft.text else SEEN_SECONDS)
            elif clock.now() >= due and self.approval is approval:
                self._screen.set_focus(approval)
