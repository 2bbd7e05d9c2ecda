"""The three parts of the browser: sessions, templates and the preview.

They are built from few widgets, with their styles inline: each widget costs time when the browser opens, and a
stylesheet file makes Textual parse every other one again.
"""

from collections.abc import Collection, Mapping, Sequence

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from agent.common.text import one_line, printable
from agent.errors import UserError
from agent.store.sessions import Session
from agent.templates.service import SessionRow, Templates
from agent.templates.template import TYPES, Template
from hermes_tui.screens.templates.rows import MUTED, TypePicker, session_row, template_row
from hermes_tui.widgets.choice_list import AfterSearch, ChoiceList
from hermes_tui.widgets.keys import hints

PAGE = 25  # sessions fetched at first; more come as the cursor nears the end


class Pane(Vertical):
    DEFAULT_CSS = """
    Pane {
        padding: 0 1;
        border-top: solid $border-blurred;
        border-title-color: $text-muted;

        &:focus-within { border-title-color: $accent; border-title-style: bold; }
        &:focus-within OptionList > .option-list--option-highlighted { background: $block-cursor-background; }
        Input { background: $surface; }
        OptionList, OptionList:focus {
            height: 1fr; background: transparent; background-tint: transparent; scrollbar-size-vertical: 1;
            scrollbar-gutter: stable; text-wrap: nowrap; text-overflow: ellipsis;
        }
        OptionList.empty, OptionList.empty:focus { text-wrap: wrap; }
        OptionList > .option-list--option-disabled { color: $text-muted; }
    }
    """

    class Emptied(Message):
        """The list has nothing left to highlight."""

    def __init__(self) -> None:
        super().__init__()
        # Children are held, not queried: a worker may end while the screen is being taken apart.
        self.options = ChoiceList(markup=False, compact=True)

    def fill(self, rows: list[Content], place: int, advice: str) -> None:
        self.options.set_class(not rows, "empty")
        self.options.set_options(rows or [Option(Content(f"\n{advice}"), disabled=True)])
        self.options.highlighted = min(place, len(rows) - 1) if rows else None
        if not rows:
            self.post_message(self.Emptied())


class SessionsPane(Pane):
    """The search field keeps the focus, and the arrows move through the list below it."""

    BINDINGS = [
        Binding("enter,ctrl+s", "screen.extract", "Extract a template", priority=True, id="templates.extract"),
        Binding("down", "move(1)", "Next session", id="templates.next_session"),
        Binding("up", "move(-1)", "Previous session", id="templates.previous_session"),
        Binding("tab", "app.focus_next", "Go to the templates", id="templates.to_templates"),
    ]

    def __init__(self, templates: Templates) -> None:
        super().__init__()
        self.search = Input(placeholder="Type to search", compact=True, select_on_focus=False, max_length=200)
        self.search.cursor_blink = self.options.can_focus = False
        self.after_search = AfterSearch(self.search)
        self._templates = templates
        self._rows: list[SessionRow] = []
        self._limit = PAGE

    def compose(self) -> ComposeResult:
        yield self.search
        yield self.options

    @property
    def current(self) -> Session | None:
        return None if self.options.highlighted is None else self._rows[self.options.highlighted].session

    def keys(self) -> Content:
        return hints(self, extract="extract", next_session="next", to_templates="templates")

    async def load(self) -> None:
        typed = self.search.value
        text = typed.strip()
        nothing = f"No session matches “{one_line(text, 40)}”. Try fewer words."
        advice = nothing if text else "No sessions yet. Press Esc and give the agent a task; then extract it here."
        try:
            self._rows = await self._templates.sessions(text, self._limit)
        except UserError as error:
            self._rows, advice = [], printable(str(error))
        self.border_title = Content(f"Sessions with “{one_line(text, 40)}”" if text else "Sessions")
        place = self.options.highlighted if self._limit > PAGE else 0
        self.fill([session_row(row) for row in self._rows], place or 0, advice)
        self.after_search.listed(typed)

    def action_move(self, step: int) -> None:
        def move() -> None:
            if self.options.highlighted is not None:
                self.options.highlighted += step  # the list keeps it in range

        self.after_search.do(move)

    def on_click(self) -> None:
        self.search.focus()

    @on(Input.Changed)
    def _search(self) -> None:
        self._limit = PAGE
        self._load_latest()

    @on(OptionList.OptionHighlighted)
    def _fetch_more(self, event: OptionList.OptionHighlighted) -> None:
        if len(self._rows) == self._limit and event.option_index >= self._limit - 5:
            self._limit *= 2
            self._load_latest()

    @work(exclusive=True)
    async def _load_latest(self) -> None:
        await self.load()


class TemplatesPane(Pane):
    BORDER_TITLE = "Templates"
    BINDINGS = [
        Binding("enter", "screen.start", "Start a session from it", priority=True, id="templates.start"),
        Binding("t,right", "filter(1)", "Next type", priority=True, id="templates.next_type"),
        Binding("left", "filter(-1)", "Previous type", priority=True, id="templates.previous_type"),
        Binding("r", "screen.rename", "Rename", id="templates.rename"),
        Binding("e", "screen.describe", "Edit the description", id="templates.describe"),
        Binding("d,delete", "screen.delete", "Delete", id="templates.delete"),
        Binding("u,ctrl+z", "screen.undo", "Undo a deletion", id="templates.undo"),
        Binding("tab,slash", "app.focus_next", "Go to the sessions", id="templates.to_sessions"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._types = TypePicker(("all", *TYPES))
        self._types.can_focus = False
        self._all: Sequence[Template] = ()
        self._shown: list[Template] = []
        self._uses: Mapping[str, int] = {}
        self.stale: Collection[str] = ()  # names

    def compose(self) -> ComposeResult:
        yield self._types
        yield self.options

    @property
    def current(self) -> Template | None:
        return None if self.options.highlighted is None else self._shown[self.options.highlighted]

    def keys(self) -> Content:
        edits = {"rename": "rename", "describe": "edit", "delete": "delete"}
        return hints(self, start="start", next_type="type", **edits, to_sessions="search")

    def show(self, templates: Sequence[Template], uses: Mapping[str, int], select: str | None) -> None:
        self._all, self._uses = templates, uses
        if any(template.name == select and template.task_type != self._types.value for template in templates):
            self._types.value = "all"
        self._refill(select)

    def action_filter(self, step: int) -> None:
        self._types.action_step(step)
        self.options.highlighted = None
        self._refill(None)

    def _refill(self, select: str | None) -> None:
        kind = self._types.value
        self._shown = [template for template in self._all if kind in ("all", template.task_type)]
        names = [template.name for template in self._shown]
        place = names.index(select) if select in names else self.options.highlighted or 0
        rows = [template_row(t, self._uses.get(t.name, 0), stale=t.name in self.stale) for t in self._shown]
        advice = "No templates yet. Choose a session that went well and press Enter."
        self.fill(rows, place, f"No {kind} templates. ← and → show other types." if self._all else advice)


class Preview(VerticalScroll, can_focus=False):
    BORDER_TITLE = "Preview"
    DEFAULT_CSS = """
    Preview {
        padding: 0 1; border-top: solid $border-blurred; border-title-color: $text-muted; scrollbar-size-vertical: 1;
    }
    """

    def __init__(self) -> None:
        self._text = Static(markup=False)
        super().__init__(self._text)

    def show(self, heading: str = "Preview", note: str = "", seed: str = "") -> None:
        self.border_title = Content(heading)
        self._text.update(Content.assemble((f"{note}\n\n" if note else "", MUTED), seed))
        self.scroll_home(animate=False)
