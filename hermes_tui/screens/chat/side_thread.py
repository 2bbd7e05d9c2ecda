"""Joins the side panel to the conversation's side questions."""

import asyncio
from typing import TYPE_CHECKING

from agent.errors import UserError
from agent.events import Event, TurnFailed
from agent.session.side_question import SideAnswer
from hermes_tui.screens.chat.intake import give_back

if TYPE_CHECKING:
    from hermes_tui.screens.chat.controller import Controller
    from hermes_tui.widgets.side_panel import SidePanel

# The panel is drawn once the request is on its way, since laying it out takes longer than sending.
_REQUEST_HEAD_START_SECONDS = 0.015
Arrivals = asyncio.Queue[Event | SideAnswer | None]  # None: the request has ended


class SideThread:
    """Also the panel's `Host`."""

    def __init__(self, chat: "Controller") -> None:
        self.panel: SidePanel | None = None
        self._chat = chat
        self._screen = chat.screen
        self._request: asyncio.Task[None] | None = None
        self._relay: asyncio.Task[None] | None = None
        self._question = ""

    @property
    def is_open(self) -> bool:
        return bool(self.panel and self.panel.display)

    @property
    def has_focus(self) -> bool:
        return bool(self.panel and self.panel.has_focus_within)

    async def open(self, question: str = "") -> None:
        if not question:
            await self._show_panel()
        elif self._request and not self._request.done():
            (await self._show_panel()).input.text = question
            self._screen.activity.flash("A side question is still being answered. Wait for it, or Esc cancels it.")
        else:
            await self._begin(question)

    def ask(self, question: str) -> None:
        self._chat.act("btw", question)

    def retry(self) -> None:
        self.ask(self._question)

    def close(self) -> None:
        if self._request:
            self._request.cancel()
        if self.panel:
            self.panel.display = False
            self._screen.remove_class("aside")
        self._screen.set_focus(self._screen.prompt)

    def copy(self) -> None:
        self._screen.app.copy_to_clipboard(self._chat.conversation.side_questions.thread[-1].text)
        self._screen.activity.flash("Copied the answer")

    def keep(self) -> None:
        last = self._chat.conversation.side_questions.thread[-1]
        give_back(self._chat, f"I asked aside: {last.question}\nYou answered: {last.text}")
        self.close()

    async def forget(self) -> None:
        """The session is being left, and its side thread with it."""
        self.close()
        if self._relay:
            await asyncio.wait([self._relay])
        panel, self.panel = self.panel, None
        if panel:
            await panel.remove()

    async def _begin(self, question: str) -> None:
        questions, arrivals = self._chat.conversation.side_questions, Arrivals()

        async def request() -> None:
            try:
                arrivals.put_nowait(await questions.ask(question, arrivals.put_nowait))
            except UserError as error:
                arrivals.put_nowait(TurnFailed(str(error)))

        self._question, self._request = question, self._chat.spawn(request())
        self._request.add_done_callback(lambda _: arrivals.put_nowait(None))
        await asyncio.sleep(_REQUEST_HEAD_START_SECONDS)
        panel = await self._show_panel()
        panel.begin(question, waits_its_turn=self._screen.activity.model_is_busy and questions.shares_one_slot)
        self._relay = self._chat.spawn(_relay(arrivals, panel))

    async def _show_panel(self) -> "SidePanel":
        from hermes_tui.widgets.side_panel import SidePanel

        if not (panel := self.panel):
            self.panel = panel = SidePanel(self._chat.conversation.cwd, self)
            await self._screen.conversation_pane.mount(panel)
        panel.display = True
        self._screen.add_class("aside")
        self._screen.set_focus(panel.input)
        return panel


async def _relay(arrivals: Arrivals, panel: "SidePanel") -> None:
    while arrival := await arrivals.get():
        match arrival:
            case SideAnswer():
                return panel.finish(arrival)
            case TurnFailed(cause):
                return panel.fail(cause)
            case _:
                panel.stream(arrival)
    return panel.cancel()
