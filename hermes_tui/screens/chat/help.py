"""`/help` and `/keys`. The tables are made from the real bindings, as is the manual's page."""

from collections.abc import Mapping

from textual.app import ComposeResult
from textual.binding import Binding
from textual.dom import DOMNode
from textual.widgets import Static

from hermes_tui.screens.chat.screen import ChatScreen
from hermes_tui.screens.dialog import Dialog
from hermes_tui.widgets.approval import Approval
from hermes_tui.widgets.find_bar import FindBar
from hermes_tui.widgets.keys import bindings_of, hints, key_name
from hermes_tui.widgets.prompt.box import Prompt
from hermes_tui.widgets.side_panel import SidePanel
from hermes_tui.widgets.tool_sidebar import ToolSidebar
from hermes_tui.widgets.transcript.view import Transcript

CHAT_PARTS: dict[str, type[DOMNode]] = {
    "Conversation": ChatScreen,
    "Prompt": Prompt,
    "Approval": Approval,
    "Side question": SidePanel,
    "Sidebar": ToolSidebar,
    "Search": FindBar,
}


def keys_markdown(keymap: Mapping[str, str], parts: Mapping[str, type[DOMNode]] = CHAT_PARTS) -> str:
    tables = []
    for title, part in parts.items():
        rows = [f"## {title}\n", "| Key | What it does | Name in `keymap` |", "|---|---|---|"]
        for binding in bindings_of(part):
            keys = dict.fromkeys(key_name(key.lower()) for key in keymap.get(binding.id or "", binding.key).split(","))
            rows.append(f"| {', '.join(f'`{key}`' for key in keys)} | {binding.description} | {binding.id} |")
        tables.append("\n".join(rows))
    return "\n\n".join(tables)


class HelpScreen(Dialog[None]):
    BINDINGS = [
        Binding("up", "scroll('up')", "Up", id="help.up"),
        Binding("down", "scroll('down')", "Down", id="help.down"),
        Binding("pageup", "scroll('page_up')", "Page up", id="help.page_up"),
        Binding("pagedown,space", "scroll('page_down')", "Page down", id="help.page_down"),
    ]

    def __init__(self, title: str, markdown: str) -> None:
        super().__init__()
        self._title, self._markdown = title, markdown
        self._page = Transcript(follow=False)

    def compose(self) -> ComposeResult:
        with self.frame(self._title):
            yield self._page
            yield Static(hints(self, page_down="more", page_up="back", close="close"), id="keys")

    def on_mount(self) -> None:
        self._page.add_markdown(self._markdown)

    def action_scroll(self, direction: str) -> None:
        getattr(self._page, f"scroll_{direction}")()
