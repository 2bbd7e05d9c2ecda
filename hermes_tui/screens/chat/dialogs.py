"""Puts the agent's approvals and questions on the screen, without taking keys from someone who is typing."""

import asyncio
from typing import TYPE_CHECKING

from textual.events import Key

from agent import events
from hermes_tui.screens.chat.base import Chat
from hermes_tui.widgets import clock

if TYPE_CHECKING:
    from hermes_tui.widgets.approval import Approval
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

    @property
    def is_typing(self) -> bool:
        return bool(self._screen.prompt.draft.text) or self._screen.focused not in (self._screen.prompt, self.approval)

    @property
    def seconds_between_keys(self) -> float:
        return 0.6 if self._screen.prompt.draft.text else 0.25

    def type(self, text: str) -> None:
        self._screen.prompt.insert(text)
        self._screen.set_focus(self._screen.prompt)

    def press(self, key: Key) -> None:
        self._screen.press_in_prompt(key)

    def answer(self, request_id: str, choice: events.Choice) -> None:
        self._chat.spawn(self._chat.session.answer(request_id, choice))

    async def skip_question(self) -> bool:
        """False when no question is waiting."""
        return self.question is not None and await self._chat.session.skip_question(self.question.asked.request_id)

    def show(self, event: events.Event) -> None:
        match event:
            case events.ApprovalRequested():
                from hermes_tui.widgets.approval import Approval

                self.approval = Approval(event, self)
                self._put_up(self.approval, "approval")
                self._chat.spawn(self._offer_keys(self.approval))
            case events.QuestionAsked():
                from hermes_tui.widgets.question import Question

                self.question = Question(event)
                self._put_up(self.question, "answer")
            case events.ApprovalAnswered() | events.QuestionAnswered():
                self.clear()

    def clear(self) -> None:
        for dialog in filter(None, (self.approval, self.question)):
            if self._screen.focused is dialog:
                self._screen.set_focus(self._screen.prompt)
            dialog.display = False
            dialog.call_later(dialog.remove)  # an answer from elsewhere can come before it has been mounted
        self.approval = self.question = None

    def _put_up(self, dialog: "Approval | Question", wanted: str) -> None:
        self._screen.mount(dialog, before=self._screen.prompt)
        if self._screen.app.screen is not self._screen:
            self._screen.app.notify(f"The agent is waiting for your {wanted}.")

    async def _offer_keys(self, approval: "Approval") -> None:
        """Move the focus to the dialog whenever the prompt has it and is still. The side panel never gives it up."""
        seen, since = self._resting_text(), clock.now()
        while self.approval is approval:
            if (text := self._resting_text()) != seen:
                seen, since = text, clock.now()
            elif text is not None and clock.now() - since >= (PAUSE_SECONDS if text else SEEN_SECONDS):
                self._screen.set_focus(approval)
                seen = None
            await asyncio.sleep(SEEN_SECONDS if seen is None else _LOOK_SECONDS)

    def _resting_text(self) -> str | None:
        """What the prompt holds, or None while the user's attention is elsewhere."""
        screen, prompt = self._screen, self._screen.prompt
        is_in_prompt = screen.app.screen is screen and screen.focused is prompt and not prompt.menu
        return prompt.draft.text if is_in_prompt else None
