"""The three parts of the browser: sessions, templates and the preview."""

from collections.abc import Mapping, Sequence

from textual import getters, on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.widgets import Input, Label, OptionList, Static

from agent.errors import UserError
from agent.store.sessions import Session
from agent.templates.catalog import SessionRow
from agent.templates.service import Templates
from agent.templates.template import TYPES, Template
from agent.text import one_line, printable
from hermes_tui.screens.templates.rows import MUTED, session_row, template_row
from hermes_tui.screens.templates.type_picker import TypePicker

PAGE = 25  # sessions fetched at a time; more come as the cursor nears the end


class Emptied(Message):
    """A list has nothing left to highlight."""


class SessionsPane(Vertical):
    """The search field keeps the focus, and the arrows move through the list below it."""

    BINDINGS = [
        Binding("enter", "screen.extract", "Extract", key_display="enter", priority=True, id="templates.extract"),
        Binding("ctrl+s", "screen.extract", show=False, id="templates.extract_also"),
        Binding("down", "move(1)", "Choose", key_display="↑↓", priority=True, id="templates.next_session"),
        Binding("up", "move(-1)", show=False, priority=True, id="templates.previous_session"),
        Binding("tab", "app.focus_next", "Templates", id="templates.to_templates"),
    ]
    search = getters.query_one(Input)
    options = getters.query_one(OptionList)

    def __init__(self, templates: Templates) -> None:
        super().__init__(classes="pane")
        self._templates = templates
        self._rows: list[SessionRow] = []
        self._limit = PAGE
        self.shown_query = ""  # what the list answers; the field may be ahead of it

    def compose(self) -> ComposeResult:
        yield Label("Sessions", classes="heading")
        yield Input(placeholder="Type to search", compact=True, select_on_focus=False, max_length=200)
        yield OptionList(markup=False, compact=True)
        yield Static(classes="empty", markup=False)

    def on_mount(self) -> None:
        self.search.cursor_blink = False
        self.options.can_focus = False
        self._load()

    @property
    def current(self) -> Session | None:
        return None if self.options.highlighted is None else self._rows[self.options.highlighted].session

    def action_move(self, step: int) -> None:
        if self.options.highlighted is not None:
            self.options.highlighted += step  # the list keeps it in range

    def on_click(self) -> None:
        self.search.focus()

    @on(Input.Changed)
    def _search(self) -> None:
        self._limit = PAGE
        self._load()

    @on(OptionList.OptionHighlighted)
    def _fetch_more(self, event: OptionList.OptionHighlighted) -> None:
        if len(self._rows) == self._limit and event.option_index >= self._limit - 5:
            self._limit *= 2
            self._load()

    @work(exclusive=True)
    async def _load(self) -> None:
        text = self.search.value.strip()
        nothing = f"No session matches “{one_line(text, 40)}”. Try fewer words."
        advice = nothing if text else "No sessions yet. Press Esc and give the agent a task; then extract it here."
        try:
            self._rows = await self._templates.sessions(text, self._limit)
        except UserError as error:
            self._rows, advice = [], printable(str(error))
        self.shown_query = text
        place = self.options.highlighted if self._limit > PAGE else 0
        _fill(self, [session_row(row) for row in self._rows], place or 0, advice)


class TemplatesPane(Vertical):
    BINDINGS = [
        Binding("enter", "screen.start", "Start", key_display="enter", priority=True, id="templates.start"),
        Binding("right,t", "filter(1)", "Type", key_display="←→", priority=True, id="templates.next_type"),
        Binding("left", "filter(-1)", show=False, priority=True, id="templates.previous_type"),
        Binding("r", "screen.rename", "Rename", id="templates.rename"),
        Binding("e", "screen.describe", "Edit", id="templates.describe"),
        Binding("d,delete", "screen.delete", "Delete", id="templates.delete"),
        Binding("u,ctrl+z", "screen.undo", "Undo", id="templates.undo"),
        Binding("tab,slash", "app.focus_next", "Find", id="templates.to_sessions"),
    ]
    types = getters.query_one(TypePicker)
    options = getters.query_one(OptionList)

    def __init__(self) -> None:
        super().__init__(classes="pane")
        self._all: Sequence[Template] = ()
        self._shown: list[Template] = []
        self._uses: Mapping[str, int] = {}

    def compose(self) -> ComposeResult:
        yield Label("Templates", classes="heading")
        yield TypePicker(("all", *TYPES))
        yield OptionList(markup=False, compact=True)
        yield Static(classes="empty", markup=False)

    def on_mount(self) -> None:
        self.types.can_focus = False

    @property
    def current(self) -> Template | None:
        return None if self.options.highlighted is None else self._shown[self.options.highlighted]

    def show(self, templates: Sequence[Template], uses: Mapping[str, int], select: str | None) -> None:
        self._all, self._uses = templates, uses
        if any(template.name == select and template.task_type != self.types.value for template in templates):
            self.types.value = "all"
        self._refill(select)

    def action_filter(self, step: int) -> None:
        self.types.action_step(step)
        self.options.highlighted = None
        self._refill(None)

    def _refill(self, select: str | None) -> None:
        kind = self.types.value
        self._shown = [template for template in self._all if kind in ("all", template.task_type)]
        names = [template.name for template in self._shown]
        place = names.index(select) if select in names else self.options.highlighted or 0
        rows = [template_row(template, self._uses.get(template.name, 0)) for template in self._shown]
        advice = "No templates yet. Choose a session that went well and press Enter."
        _fill(self, rows, place, f"No {kind} templates. ← and → show other types." if self._all else advice)


class Preview(Vertical):
    def compose(self) -> ComposeResult:
        yield Static(classes="note", markup=False)
        with VerticalScroll(can_focus=False):
            yield Static(classes="seed", markup=False)

    def show(self, heading: str = "Preview", note: str = "", seed: str = "") -> None:
        self.border_title = Content(one_line(heading, 200))
        self.query_one(".note", Static).update(Content.styled(note, MUTED))
        self.query_one(".note").display = bool(note)
        self.query_one(".seed", Static).update(Content(seed))
        self.query_one(VerticalScroll).scroll_home(animate=False)

    def page(self, step: int) -> None:
        scroller = self.query_one(VerticalScroll)
        scroller.scroll_relative(y=step * max(1, scroller.size.height - 1), animate=False)


def _fill(pane: SessionsPane | TemplatesPane, rows: list[Content], place: int, advice: str) -> None:
    pane.options.set_options(rows)
    pane.options.highlighted = min(place, len(rows) - 1) if rows else None
    pane.query_one(".empty", Static).update(advice)
    pane.set_class(not rows, "is-empty")
    if not rows:
        pane.post_message(Emptied())
