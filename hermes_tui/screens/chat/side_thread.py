"""Joins the side panel to the conversation's side questions."""

import asyncio
from typing import TYPE_CHECKING

from agent.errors import UserError
from agent.events import Event
from hermes_tui.screens.chat.intake import give_back

if TYPE_CHECKING:
    from hermes_tui.screens.chat.controller import Controller
    from hermes_tui.widgets.side_panel import SidePanel

# The panel is drawn once the request is on its way, since laying it out takes longer than sending.
_REQUEST_HEAD_START_SECONDS = 0.015


class SideThread:
    def __init__(self, chat: "Controller") -> None:
        self.panel: SidePanel | None = None
        self._chat = chat
        self._asking: asyncio.Task[None] | None = None
        self._question = ""

    @property
    def is_open(self) -> bool:
        return bool(self.panel and self.panel.display)

    async def open(self, question: str = "") -> None:
        if question:
            self.ask(question)
            await asyncio.sleep(_REQUEST_HEAD_START_SECONDS)
        panel = self._panel()
        if not panel.is_attached:
            await self._chat.screen.conversation_pane.mount(panel)
        panel.display = True
        self._chat.screen.conversation_pane.add_class("aside")
        self._chat.screen.set_focus(panel.input)

    def ask(self, question: str) -> None:
        if self._asking and not self._asking.done():
            self._chat.screen.activity.flash("A side question is still being answered. Wait for it, or Esc cancels it.")
            self._panel().input.text = question
            return
        self._question = question
        self._asking = self._chat.spawn(self._answer(question))

    def retry(self) -> None:
        self.ask(self._question)

    def close(self) -> None:
        if self._asking:
            self._asking.cancel()
        if self.panel:
            self.panel.display = False
            self._chat.screen.conversation_pane.remove_class("aside")
        self._chat.screen.set_focus(self._chat.screen.prompt)

    def copy(self) -> None:
        self._chat.screen.app.copy_to_clipboard(self._chat.conversation.side_questions.thread[-1].text)
        self._chat.screen.activity.flash("Copied the answer")

    def keep(self) -> None:
        last = self._chat.conversation.side_questions.thread[-1]
        give_back(self._chat, f"I asked aside: {last.question}\nYou answered: {last.text}")
        self.close()

    async def forget(self) -> None:
        """The session is being left, and its side thread with it."""
        self.close()
        if self._asking:
            await asyncio.wait([self._asking])
        panel, self.panel = self.panel, None
        if panel:
            await panel.remove()

    def _panel(self) -> "SidePanel":
        from hermes_tui.widgets.side_panel import SidePanel

        self.panel = self.panel or SidePanel(self._chat.conversation.cwd, self)
        return self.panel

    async def _answer(self, question: str) -> None:
        conversation = self._chat.conversation
        early: list[Event] = []
        show = early.append
        asking = asyncio.ensure_future(conversation.side_questions.ask(question, lambda event: show(event)))
        try:
            await asyncio.wait([asking], timeout=_REQUEST_HEAD_START_SECONDS)
            panel = self._panel()
            await panel._mounted_event.wait()
            try:
                replying = self._chat.screen.activity.model_is_busy
                panel.begin(question, waits_its_turn=replying and conversation.side_questions.shares_one_slot)
                show = panel.stream
                for event in early:
                    show(event)
                panel.finish(await asking)
            except UserError as error:
                panel.fail(str(error))
            except asyncio.CancelledError:
                panel.cancel()
                raise
        finally:
            asking.cancel()
