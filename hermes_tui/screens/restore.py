"""Before going back: the diff that restoring the files would apply, and whether to apply it."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import SelectionList, Static

from agent.checkpoints.preview import RestorePreview
from agent.common.text import counted, printable
from hermes_tui.screens.dialog import Dialog
from hermes_tui.widgets.diff_view import DiffView
from hermes_tui.widgets.keys import hints

_UNSURE = (
    "Another session ran a command at the same time, so these changes may be its own. "
    "They stay unless you tick them with Space."
)


class RestoreScreen(Dialog[bool]):
    """Dismisses with True to restore the files too, False to go back in the conversation alone."""

    BINDINGS = [
        Binding("y,Y", "answer(True)", "Restore the files too", id="restore.files"),
        Binding("a,A", "tick_all", "Tick or untick all files of unsure owner", id="restore.all"),
        Binding("n,N", "answer(False)", "Leave the files as they are", id="restore.messages"),
    ]

    def __init__(self, plan: RestorePreview) -> None:
        super().__init__()
        self._plan = plan
        self._unsure = SelectionList[str](*((Content(printable(path)), path) for path in plan.unsure), compact=True)

    @property
    def ticked(self) -> tuple[str, ...]:
        return tuple(self._unsure.selected)

    def compose(self) -> ComposeResult:
        with self.frame(f"Restore {counted(len(self._plan.paths), 'file')} too?"):
            if self._plan.kept:
                lines = "\n".join(f"{kept.path} stays as it is: {kept.reason}" for kept in self._plan.kept)
                yield Static(Content(printable(lines)), id="kept")
            if self._plan.unsure:
                yield Static(_UNSURE, id="unsure")
                yield self._unsure
            yield DiffView(self._plan.diff)
            tick = "tick all" if self._plan.unsure else ""
            yield Static(
                hints(self, files="restore the files", messages="only the conversation", all=tick, close="stay"),
                id="keys",
            )

    def action_tick_all(self) -> None:
        self._unsure.toggle_all()

    def action_answer(self, restores: bool) -> None:
        self.leave(restores)
