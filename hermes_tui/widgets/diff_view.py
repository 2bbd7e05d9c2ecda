"""A diff to read and scroll through in a dialog."""

from textual.binding import Binding

from hermes_tui.widgets.transcript.entries import Diff
from hermes_tui.widgets.transcript.pager import Pager


class DiffView(Pager, can_focus=True):
    DEFAULT_CSS = "DiffView { height: auto; max-height: 100%; }"
    BINDINGS = [
        Binding("up", "scroll_up", "Up", show=False, id="diff.up"),
        Binding("down", "scroll_down", "Down", show=False, id="diff.down"),
        Binding("pageup", "page_up", "Page up", show=False, id="diff.page_up"),
        Binding("pagedown", "page_down", "Page down", show=False, id="diff.page_down"),
        Binding("home", "scroll_home", "Top", show=False, id="diff.top"),
        Binding("end", "scroll_end", "End", show=False, id="diff.end"),
    ]

    def __init__(self, diff: str = "", *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(follow=False, id=id, classes=classes)
        self.viewport.add(Diff(diff))

    def update(self, diff: str) -> None:
        self.clear()
        self.viewport.add(Diff(diff))
        self.redraw()
