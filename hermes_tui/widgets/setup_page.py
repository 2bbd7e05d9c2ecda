"""One step of the first run's set-up: a heading, a note, and then a list to choose from or a few fields."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from textual import getters, on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import Input, Label, OptionList, Static

from agent.common.text import one_line, printable
from agent.errors import UserError
from hermes_tui.widgets.choice_list import ChoiceList

MAX_SHOWN = 1000


@dataclass(frozen=True)
class Field:
    label: str
    hint: str
    value: str = ""
    secret: bool = False


class SetupPage(Vertical):
    BINDINGS = [
        Binding("up", "move(-1)", "Previous", priority=True, id="setup.up"),
        Binding("down", "move(1)", "Next", priority=True, id="setup.down"),
        Binding("enter", "accept", "Continue", priority=True, id="setup.accept"),
    ]
    can_focus = True
    choices = getters.query_one(OptionList)
    fields = getters.query_one("#fields", Vertical)
    status = getters.query_one("#status", Static)

    def __init__(self) -> None:
        super().__init__()
        self._accepted = asyncio.Event()
        self._names: Sequence[str] = ()  # what the filter narrows
        self._typed: str | None = None
        self._matches: list[str] = []

    def compose(self) -> ComposeResult:
        yield Label("hermes-tui", id="brand")
        yield Label(id="heading", markup=False)
        with VerticalScroll(id="note", can_focus=False):
            yield Static(markup=False)
        yield Vertical(id="fields")
        (choices := ChoiceList(compact=True, markup=False)).can_focus = False
        yield choices
        yield Static(id="status", markup=False)

    async def show(self, heading: str, note: str | Content, fields: Sequence[Field] = ()) -> None:
        self.screen.set_focus(self)
        self._names = ()
        self.query_one("#heading", Label).update(one_line(heading))
        self.query_one("#note > Static", Static).update(printable(note) if isinstance(note, str) else note)
        self._list([])
        self.tell("")
        await self.fields.remove_children()
        self.fields.display = bool(fields)
        await self.fields.mount_all(Horizontal(Label(field.label), _input(field)) for field in fields)
        for first in self.query(Input)[:1]:
            self.screen.set_focus(first)

    def tell(self, text: str, *, fault: bool = False) -> None:
        self.status.set_class(fault, "fault").update(printable(text))

    async def choose(self, choices: Sequence[tuple[str, str]]) -> int:
        """The index of the chosen one. Each has a name and a remark."""
        width = max(len(one_line(name, 34)) for name, _ in choices) + 3
        rows = ((one_line(name, 34).ljust(width), (one_line(remark), "$text-muted")) for name, remark in choices)
        self._list([Content.assemble(*row) for row in rows])
        await self.accepted()
        return self.choices.highlighted or 0

    async def pick(self, names: Sequence[str]) -> str:
        """One of the names, narrowed by the page's field, or else what was typed there."""
        if names is not self._names:
            self._names, self._typed = names, None
            self._narrow()
        await self.accepted()
        self._narrow()
        return self._matches[self.choices.highlighted or 0]

    async def filled(self) -> list[str]:
        await self.accepted()
        return [field.value.strip() for field in self.query(Input)]

    @contextmanager
    def showing_faults(self, *, select: bool = False) -> Iterator[None]:
        """A `UserError` is shown on the page and goes no further. With `select`, the next paste replaces the field."""
        try:
            yield
        except UserError as error:
            self.tell(str(error), fault=True)
            if select:
                self.query_one(Input).select_all()

    async def accepted(self) -> None:
        self._accepted.clear()
        await self._accepted.wait()

    def action_move(self, step: int) -> None:
        if self.choices.option_count:
            self.choices.highlighted = ((self.choices.highlighted or 0) + step) % self.choices.option_count
        elif fields := list(self.query(Input)):
            place = next((place for place, field in enumerate(fields) if field is self.screen.focused), 0)
            self.screen.set_focus(fields[(place + step) % len(fields)])
        else:
            self.query_one("#note").scroll_relative(y=step, animate=False)

    @on(OptionList.OptionSelected)
    def action_accept(self) -> None:
        if self.screen.focused in self.query(Input)[:-1]:
            self.action_move(1)
        else:  # behind the keys that the field has yet to take in
            (self.screen.focused or self).call_later(self._accepted.set)

    @on(Input.Changed)
    def _narrow(self) -> None:
        if self._names and (typed := self.query_one(Input).value.strip()) != self._typed:
            self._typed = typed
            words = typed.lower().split()
            matches = [name for name in self._names if all(word in name.lower() for word in words)]
            self._matches = sorted(matches, key=lambda name: name != typed)[:MAX_SHOWN] or [typed]
            remark = ("" if matches else "   not listed, but it can be tried", "$text-muted")
            self._list([Content.assemble(one_line(name, 200), remark) for name in self._matches])

    def _list(self, rows: Sequence[Content]) -> None:
        self.choices.set_options(rows).display = bool(rows)
        self.choices.highlighted = 0 if rows else None


def _input(field: Field) -> Input:
    widget = Input(field.value, field.hint, password=field.secret, compact=True)
    widget.cursor_blink = False
    return widget
