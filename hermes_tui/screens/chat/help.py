"""`/help` and `/keys`. The tables are made from the real bindings, as is the manual's page."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.dom import DOMNode
from textual.widgets import Static

from agent.commands import registry
from agent.commands.base import Command
from agent.common.text import one_line
from hermes_tui.rendering.lines import Piece, Span, width_of
from hermes_tui.screens.chat.screen import ChatScreen
from hermes_tui.screens.dialog import Dialog
from hermes_tui.widgets.approval import Approval
from hermes_tui.widgets.find_bar import FindBar
from hermes_tui.widgets.keys import bindings_of, hints, key_name
from hermes_tui.widgets.prompt.box import Prompt
from hermes_tui.widgets.side_panel import SidePanel
from hermes_tui.widgets.tool_sidebar import ToolSidebar
from hermes_tui.widgets.transcript.entries import Entry
from hermes_tui.widgets.transcript.view import Transcript

CHAT_PARTS: dict[str, type[DOMNode]] = {
    "Conversation": ChatScreen,
    "Prompt": Prompt,
    "Approval": Approval,
    "Side question": SidePanel,
    "Sidebar": ToolSidebar,
    "Search": FindBar,
}
GROUPS = {
    "While the agent works": "btw queue unsend stop until background jobs terminal",
    "Changes": "diff undo rewind redo retry",
    "Sessions": "new resume switch fork worktree title status export close detach quit",
    "Model and context": "model reasoning login usage context compact init",
    "Approvals and tools": "mode permissions trust sandbox hooks agents mcp",
    "Learning": "templates template extract review learned memory skills",
    "The screen": "find copy details sidebar editor theme redraw suspend keys help",
}
_COMMAND_COLUMN, _KEY_COLUMN = 26, 16  # a longer name has its line to itself

Row = tuple[str, str, str]  # a name, what may follow it, and what it does
Sections = Mapping[str, Sequence[Row]]


def command_sections(commands: Iterable[Command]) -> dict[str, list[Row]]:
    rows = {c.name: (f"/{c.name}", c.usage, c.description().replace("`", "")) for c in commands}
    sections = {title: [rows.pop(name) for name in names.split() if name in rows] for title, names in GROUPS.items()}
    sections["More"] = [rows.pop(command.name) for command in registry.BUILT_IN if command.name in rows]
    sections["Skills and prompts"] = list(rows.values())
    return {title: rows for title, rows in sections.items() if rows}


def key_sections(keymap: Mapping[str, str], *, with_names: bool = False) -> dict[str, list[Row]]:
    return {
        title: [
            (", ".join(keys), "", binding.description + f" ({binding.id})" * with_names)
            for keys, binding in _keys_of(part, keymap)
        ]
        for title, part in CHAT_PARTS.items()
    }


def keys_markdown(keymap: Mapping[str, str], parts: Mapping[str, type[DOMNode]] = CHAT_PARTS) -> str:
    tables = []
    for title, part in parts.items():
        rows = [f"## {title}\n", "| Key | What it does | Name in `keymap` |", "|---|---|---|"]
        for keys, binding in _keys_of(part, keymap):
            rows.append(f"| {', '.join(f'`{key}`' for key in keys)} | {binding.description} | {binding.id} |")
        tables.append("\n".join(rows))
    return "\n\n".join(tables)


def _keys_of(part: type[DOMNode], keymap: Mapping[str, str]) -> Iterator[tuple[list[str], Binding]]:
    for binding in bindings_of(part):
        keys = keymap.get(binding.id or "", binding.key).split(",")
        yield list(dict.fromkeys(key_name(key.lower()) for key in keys)), binding


class Section(Entry):
    """A title over two columns."""

    def __init__(self, title: str, rows: Sequence[Row], column: int) -> None:
        super().__init__(title)
        self._rows, self._column = rows, column

    def build(self) -> Iterable[Piece]:
        yield Piece("plain", self.text, "bold")
        margin = (Span(" " * self._column),)
        for name, usage, description in self._rows:
            label = (Span(f"  {one_line(name)} ", "accent"), Span(f"{one_line(usage)} " if usage else "", "muted"))
            if (gap := self._column - width_of(label)) < 1:
                yield Piece(
                    "plain", label[1].text, "muted", marker=label[:1], margin=(Span(" " * width_of(label[:1])),)
                )
            marker = (*label, Span(" " * gap)) if gap >= 1 else ()
            yield Piece("plain", one_line(description, 300), margin=margin, marker=marker)


class HelpScreen(Dialog[None]):
    BINDINGS = [
        Binding("up", "scroll('up')", "Up", id="help.up"),
        Binding("down", "scroll('down')", "Down", id="help.down"),
        Binding("pageup", "scroll('page_up')", "Page up", id="help.page_up"),
        Binding("pagedown,space", "scroll('page_down')", "Page down", id="help.page_down"),
    ]

    def __init__(self, title: str, markdown: str, sections: Sections | None = None) -> None:
        super().__init__()
        self._title, self._markdown = title, markdown
        self._sections = sections or {}
        self._page = Transcript(follow=False)

    def compose(self) -> ComposeResult:
        with self.frame(self._title):
            yield self._page
            yield Static(hints(self, page_down="more", page_up="back", close="close"), id="keys")

    def on_mount(self) -> None:
        if self._markdown:
            self._page.add_markdown(self._markdown)
        has_commands = any(rows[0][0].startswith("/") for rows in self._sections.values())
        for title, rows in self._sections.items():
            self._page.viewport.add(Section(title, rows, _COMMAND_COLUMN if has_commands else _KEY_COLUMN))
        self._page.redraw()

    def action_scroll(self, direction: str) -> None:
        getattr(self._page, f"scroll_{direction}")()
