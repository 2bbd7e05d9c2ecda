"""Joins the side panel to the conversation's side questions."""

import asyncio
from pathlib import Path
from typing import TYPE_CHECKING, assert_never

from agent.events import SideAnswerDelta, SideEvent, SideQuestionAsked, SideQuestionEnded, TextDelta
from agent.messages import SideAnswer
from hermes_tui.screens.chat.base import Chat
from hermes_tui.screens.chat.intake import give_back

if TYPE_CHECKING:
    from hermes_tui.widgets.side_panel import SidePanel

# The panel is drawn once the request is on its way, since laying it out takes longer than sending.
_REQUEST_HEAD_START_SECONDS = 0.015


class SideThread:
    """Also the panel's `Host`."""

    def __init__(self, chat: Chat) -> None:
        self.panel: SidePanel | None = None
        self._chat = chat
        self._screen = chat.screen
        self._drawing = asyncio.Lock()  # keeps events in order while the panel is being mounted
        self._question = ""
        self._answer: SideAnswer | None = None

    @property
    def is_open(self) -> bool:
        return bool(self.panel and self.panel.display)

    @property
    def has_focus(self) -> bool:
        return bool(self.panel and self.panel.has_focus_within)

    @property
    def draft(self) -> str | None:
        """What is typed in the panel; None when it is closed."""
        return self.panel.input.text if self.panel and self.is_open else None

    async def reopen(self, draft: str) -> None:
        await self.open()
        if self.panel:
            self.panel.input.text = draft

    async def open(self, question: str = "") -> None:
        async with self._drawing:
            is_asked = bool(question) and await self._chat.session.ask_aside(question)
            if is_asked:
                await asyncio.sleep(_REQUEST_HEAD_START_SECONDS)
            panel = await self._panel()
            panel.display = True
            self._screen.add_class("aside")
            self._screen.set_focus(panel.input)
        if question and not is_asked:
            panel.input.text = question
            self._screen.activity.flash("A side question is still being answered. Wait for it, or Esc cancels it.")

    async def show(self, event: SideEvent) -> None:
        async with self._drawing:
            panel = await self._panel()
            match event:
                case SideQuestionAsked(question, waits_its_turn):
                    self._question = question
                    panel.begin(question, waits_its_turn=waits_its_turn)
                case SideAnswerDelta(text):
                    panel.stream(TextDelta(text))
                case SideQuestionEnded(answer) if answer:
                    self._answer = answer
                    panel.finish(answer)
                case SideQuestionEnded(error=error) if error:
                    panel.fail(error)
                case SideQuestionEnded():
                    panel.cancel()
                case _:
                    assert_never(event)

    def ask(self, question: str) -> None:
        self._chat.act("btw", question)

    def retry(self) -> None:
        self.ask(self._question)

    def close(self) -> None:
        self._chat.spawn(self._chat.session.cancel_aside())
        self._hide()

    def copy(self) -> None:
        if self._answer:
            self._screen.app.copy_to_clipboard(self._answer.text)
            self._screen.activity.flash("Copied the answer")

    def keep(self) -> None:
        if self._answer:
            give_back(self._chat, f"I asked aside: {self._answer.question}\nYou answered: {self._answer.text}")
            self.close()

    async def forget(self) -> None:
        """Remove the panel with all that it shows."""
        async with self._drawing:
            if self.panel:
                self._hide()
                panel, self.panel = self.panel, None
                await panel.remove()

    def _hide(self) -> None:
        if self.panel:
            self.panel.display = False
            self._screen.remove_class("aside")
        self._screen.set_focus(self._screen.prompt)

    async def _panel(self) -> "SidePanel":
        from hermes_tui.widgets.side_panel import SidePanel

        if not self.panel:
            self.panel = SidePanel(Path(self._chat.status.cwd), self)
            self.panel.display = False
            await self._screen.conversation_pane.mount(self.panel)
        return self.panel
