"""Search in the transcript."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.widgets import Input, Static

from hermes_tui.widgets.keys import hints
from hermes_tui.widgets.transcript.view import Transcript


class FindBar(Horizontal):
    DEFAULT_CSS = """
    FindBar {
        height: 1; margin: 0 1; background: $surface;
        & > Input { width: 1fr; background: $surface; }
        & > Static { width: auto; padding: 0 1; }
    }
    """
    BINDINGS = [
        Binding("up,enter", "step(True)", "Earlier match", priority=True, id="find.earlier"),
        Binding("down", "step(False)", "Later match", id="find.later"),
        Binding("escape", "close", "Close the search", id="find.close"),
    ]

    def __init__(self, transcript: Transcript, text: str) -> None:
        super().__init__()
        self.input = Input(text, placeholder="Find in this conversation", compact=True, select_on_focus=False)
        self.input.cursor_blink = False
        self._transcript = transcript
        self._count = Static()

    def compose(self) -> ComposeResult:
        yield from (Static(Content.styled("⌕", "$accent")), self.input, self._count)

    def on_mount(self) -> None:
        self.input.focus()
        self._count.update(hints(self, close="close"))

    def on_input_changed(self) -> None:
        self.action_step(backwards=True)

    def action_step(self, backwards: bool) -> None:
        number, total = self._transcript.find(self.input.value, backwards)
        found = f"{number} of {total}   " if total else "no match   " if self.input.value else ""
        keys = hints(self, earlier="earlier" * bool(total), later="later" * bool(total), close="close")
        self._count.update(Content.assemble(found, keys))

    def action_close(self) -> None:
        self._transcript.find("")
        self.screen.query_one("#prompt").focus()
        self.remove()
