"""What the agent has learned: the journal, the memory and the skills, with a diff and one key to undo."""

import asyncio
from collections.abc import Awaitable
from pathlib import Path
from typing import TYPE_CHECKING, Literal, get_args

from textual import getters, on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.screen import Screen
from textual.widgets import OptionList, Static
from textual.widgets.option_list import Option

from agent.common.text import one_line, printable, revealed
from agent.errors import UserError
from agent.learning.entry import Entry
from agent.learning.journal import Journal
from agent.learning.memory import MemoryFile
from hermes_tui.screens.learning_rows import HISTORY, MUTED, Row, journal_rows, memory_rows, skill_rows
from hermes_tui.widgets.choice_list import ChoiceList
from hermes_tui.widgets.diff_view import DiffView
from hermes_tui.widgets.keys import hints

if TYPE_CHECKING:
    from agent.runtime import Runtime

Tab = Literal["learned", "memory", "skills"]
TABS: tuple[Tab, ...] = get_args(Tab)
PAGE = 200  # entries read at first; more come when the cursor reaches the end
_CHANGES = ("undo", "accept", "reject", "redo", "forget", "move")
_EMPTY = {
    "learned": "Nothing has been learned yet. Every write to memory or a skill will be here, with its diff and undo.",
    "memory": "Nothing is remembered yet. Tell the agent what to keep, or run /review after some work.",
    "skills": "There are no skills yet. Ask the agent to save one, or put a SKILL.md in .agents/skills/NAME/.",
}


class LearningScreen(Screen[None]):
    CSS_PATH = "learning.tcss"
    AUTO_FOCUS = "OptionList"
    BINDINGS = [
        Binding("u", "undo", "Undo", id="learning.undo"),
        Binding("y", "accept", "Accept", id="learning.accept"),
        Binding("n", "reject", "Reject", id="learning.reject"),
        Binding("r", "redo", "Redo", id="learning.redo"),
        Binding("d,delete", "forget", "Forget", id="learning.forget"),
        Binding("m", "move", "Move between this project and all", id="learning.move"),
        Binding("tab,right", "step(1)", "Next tab", priority=True, id="learning.next_tab"),
        Binding("shift+tab,left", "step(-1)", "Previous tab", priority=True, id="learning.previous_tab"),
        Binding("pagedown", "page(1)", "Scroll down", priority=True, id="learning.page_down"),
        Binding("pageup", "page(-1)", "Scroll up", priority=True, id="learning.page_up"),
        Binding("escape,ctrl+c", "leave", "Close", id="learning.close"),
    ]
    options = getters.query_one(OptionList)
    diff = getters.query_one(DiffView)
    scroller = getters.query_one(VerticalScroll)

    def __init__(self, runtime: "Runtime", project: Path, tab: Tab = "learned") -> None:
        super().__init__()
        self._settings = runtime.settings
        self._journal = Journal(runtime.settings, runtime.store.database)
        self._project = project
        self._tab = tab
        self._rows: list[Row] = []
        self._limit = PAGE
        self._has_more = False

    def compose(self) -> ComposeResult:
        yield Static(id="tabs")
        yield ChoiceList(markup=False, compact=True)
        yield Static(id="empty", markup=False)
        with Vertical(id="detail"):
            yield Static(id="about")
            yield DiffView()
            yield VerticalScroll(Static(id="text"), can_focus=False)
        yield Static(id="message", markup=False)
        yield Static(id="keys")

    async def on_mount(self) -> None:
        self.diff.can_focus = False
        await self._reload()

    @property
    def row(self) -> Row:
        index = self.options.highlighted
        return self._rows[index] if index is not None and self._rows else Row(Content())

    def action_leave(self) -> None:
        if self.is_active:  # a second key may already be on its way
            self.dismiss()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        status = self.row.entry.status if self.row.entry else None
        return {
            "undo": status == "applied",
            "accept": status == "staged",
            "reject": status == "staged",
            "redo": status in ("undone", "rejected"),
            "forget": self.row.fact_in is not None,
            "move": self.row.other_scope is not None,
        }.get(action, True)

    async def action_undo(self) -> None:
        if entry := self.row.entry:
            await self._change(self._journal.undo(entry.id))

    async def action_accept(self) -> None:
        if entry := self.row.entry:
            await self._change(self._journal.accept(entry.id))

    action_redo = action_accept

    async def action_reject(self) -> None:
        if entry := self.row.entry:
            await self._change(self._journal.reject(entry.id))

    async def action_forget(self) -> None:
        if file := self.row.fact_in:
            await self._change(self._journal.forget(file, self.row.text))

    async def action_move(self) -> None:
        match self.row:
            case Row(fact_in=MemoryFile() as file, other_scope=MemoryFile() as other):
                await self._change(self._journal.move_fact(self.row.text, file, other))
            case Row(folder=Path() as folder, other_scope=Path() as target):
                await self._change(self._journal.move_skill(folder, target))

    async def action_step(self, step: int) -> None:
        self._tab = TABS[(TABS.index(self._tab) + step) % len(TABS)]
        self.options.highlighted = None
        await self._reload()

    def action_page(self, step: int) -> None:
        view = self.diff if self.row.entry else self.scroller
        (view.scroll_page_down if step > 0 else view.scroll_page_up)(animate=False)

    async def _change(self, change: Awaitable[Entry]) -> None:
        try:
            entry = await change
        except UserError as error:
            await self._reload(problem=str(error))
        else:
            await self._reload(follow=entry.id)

    async def _reload(self, follow: int = 0, problem: str = "") -> None:
        """The cursor stays on the entry `follow`, wherever its row has gone, so that the next key can reverse it."""
        place = self.options.highlighted or 0
        try:
            entries = await self._journal.entries(limit=self._limit)
            self._has_more = len(entries) == self._limit
            self._rows = await asyncio.to_thread(self._rows_of, entries)
        except UserError as error:
            self._rows, self._has_more, problem = [], False, str(error)
        place = next((n for n, row in enumerate(self._rows) if row.entry and row.entry.id == follow), place)
        self.options.set_options(Option(row.label, disabled=row is HISTORY) for row in self._rows)
        self.options.highlighted = place if self._rows else None
        self.set_class(not self._rows, "is-empty")
        self.query_one("#empty", Static).update(_EMPTY[self._tab])
        self.query_one("#tabs", Static).update(Content("   ").join(map(self._tab_label, TABS)))
        self.query_one("#message", Static).update(self._short(printable(problem)))
        self.query_one("#message").display = bool(problem)
        await self._show_row()

    def _rows_of(self, entries: list[Entry]) -> list[Row]:
        if self._tab == "memory":
            return memory_rows(self._settings, entries, self._project)
        return skill_rows(self._settings, self._project, entries) if self._tab == "skills" else journal_rows(entries)

    def _tab_label(self, tab: Tab) -> Content:
        return Content.styled(tab.title(), "bold $accent" if tab == self._tab else MUTED)

    @on(OptionList.OptionHighlighted)
    async def _follow_cursor(self, event: OptionList.OptionHighlighted) -> None:
        if self._has_more and event.option_index == len(self._rows) - 1:
            self._limit *= 2
            await self._reload()
        await self._show_row()

    async def _show_row(self) -> None:
        row, entry, detail = self.row, self.row.entry, self.query_one("#detail")
        changes = {name: name for name in _CHANGES if self.check_action(name, ())}
        keys = hints(self, **changes, next_tab="next tab", page_down="scroll", close="close")
        self.query_one("#keys", Static).update(keys)
        detail.set_class(entry is not None, "has-diff")
        detail.border_title = Content(one_line(self._short(row.title or (entry.subject if entry else "")), 300))
        if entry:
            outside = "" if entry.location.is_relative_to(self._settings.home.path) else f"\n{entry.location}"
            source = printable(f"\n{entry.when} · {entry.origin}{self._short(outside)}")
            quote = f"\nEvidence: “{entry.evidence}”" if entry.evidence else ""
            self.query_one("#about", Static).update(Content.assemble(printable(entry.reason + quote), (source, MUTED)))
            self.diff.update(revealed(await asyncio.to_thread(entry.diff)))
        else:
            self.query_one("#text", Static).update(Content(self._short(revealed(row.text))))
            self.scroller.scroll_home(animate=False)

    def _short(self, text: str) -> str:
        return text.replace(f"{self._settings.home.path}/", "").replace(f"{self._project}/", "./")
