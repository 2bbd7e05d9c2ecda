"""A list to search as you type, with a preview of the item under the cursor."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Input, OptionList, Static

from agent.common.text import one_line, printable
from agent.errors import UserError
from hermes_tui.screens.dialog import Dialog
from hermes_tui.widgets.choice_list import AfterSearch, ChoiceList
from hermes_tui.widgets.keys import hints
from hermes_tui.widgets.transcript.view import Transcript


class Item(NamedTuple):
    key: str
    label: str
    detail: str = ""
    sign: tuple[str, str] = ("", "")  # a mark before the label, and its style


class Picker(Dialog[str]):
    """Dismisses with the chosen item's key."""

    BINDINGS = [
        Binding("enter", "choose", "Choose", id="picker.choose"),
        Binding("up", "move('cursor_up')", "Previous", id="picker.previous"),
        Binding("down", "move('cursor_down')", "Next", id="picker.next"),
        Binding("pageup", "move('page_up')", "Page up", id="picker.page_up"),
        Binding("pagedown", "move('page_down')", "Page down", id="picker.page_down"),
    ]

    def __init__(
        self,
        title: str,
        search: Callable[[str], Awaitable[list[Item]]],
        preview: Callable[[Item, Transcript], Awaitable[None]] | None = None,
        empty: str = "Nothing matches.",
        *,
        two_rows: bool = False,
    ) -> None:
        super().__init__()
        self._between = "\n" if preview else "\n  " if two_rows else "  "  # a label and its detail
        self.items: list[Item] = []
        self._title, self._search, self._preview, self._empty = title, search, preview, empty
        self._input = Input(placeholder="Type to search", compact=True)
        self._input.cursor_blink = False
        self._list = ChoiceList(compact=True)
        self._list.can_focus = False
        self._problem = Static("Loading…", id="problem")
        self._pane = Transcript(id="preview")
        self._after_search = AfterSearch(self._input)

    def compose(self) -> ComposeResult:
        with self.frame(self._title, "" if self._preview else "short" if "\n" in self._between else "small"):
            yield from (self._input, self._problem)
            yield Horizontal(self._list, *[self._pane] * bool(self._preview), id="panes")
            yield Static(hints(self, choose="choose", close="close"), id="keys")

    def on_mount(self) -> None:
        self.on_input_changed()

    def on_resize(self) -> None:
        self._pane.display = self.size.width >= 70

    def on_input_changed(self) -> None:
        self._fill(self._input.value)

    def on_option_list_option_highlighted(self, event: OptionList.OptionHighlighted) -> None:
        if event.option_index < len(self.items):
            self._show(self.items[event.option_index])

    def on_input_submitted(self) -> None:
        self.action_choose()

    def on_option_list_option_selected(self) -> None:
        self.action_choose()

    def action_move(self, action: str) -> None:
        self._after_search.do(getattr(self._list, f"action_{action}"))

    def action_choose(self) -> None:
        self._after_search.do(self._choose)

    def _choose(self) -> None:
        if (index := self._list.highlighted) is not None:
            self.leave(self.items[index].key)

    @work(group="search", exclusive=True)
    async def _fill(self, query: str) -> None:
        try:
            self.items, problem = await self._search(query), self._empty
        except UserError as error:
            self.items, problem = [], str(error)
        labels = (
            Content.assemble(i.sign, one_line(i.label, 200), self._between, (one_line(i.detail, 200), "$text-muted"))
            for i in self.items
        )
        self._list.set_options(labels)
        self._list.highlighted = 0 if self.items else None
        self._problem.update(Content(printable(problem)))
        self._problem.display = not self.items
        if not self.items:
            self._pane.clear()
        self._after_search.listed(query)

    @work(group="preview", exclusive=True)
    async def _show(self, item: Item) -> None:
        try:
            if self._preview:
                await self._preview(item, self._pane)
        except UserError as error:
            self.notify(printable(str(error)), severity="error", markup=False)
