"""`/diff`: all that the session has changed."""

from textual.app import ComposeResult
from textual.widgets import Static

from hermes_tui.rendering.diffs import overview
from hermes_tui.screens.dialog import Dialog
from hermes_tui.widgets.diff_view import DiffView
from hermes_tui.widgets.keys import hints


class ChangesScreen(Dialog[None]):
    def __init__(self, diff: str) -> None:
        super().__init__()
        self._view = DiffView(diff)
        self._overview = overview(diff)

    def compose(self) -> ComposeResult:
        with self.frame(f"What this session changed: {self._overview}"):
            yield self._view
            paging = hints(self._view, page_down="more", page_up="back")
            yield Static(paging + "   " + hints(self, close="close"), id="keys")
