"""Before files are restored or reverted: the diff that would be applied, and whether to apply it."""

from textual.binding import Binding
from textual.content import Content

from agent.checkpoints.preview import RestorePreview
from agent.common.text import counted
from hermes_tui.screens.confirm import Confirm
from hermes_tui.widgets.keys import hints

_UNSURE = "Another session ran a command at the same time, so these changes may be its own."


class RestoreScreen(Confirm):
    """Dismisses with True to restore the files too, False to go back in the conversation alone."""

    BINDINGS = [
        Binding("y,Y", "answer(True)", "Restore the files too", id="restore.files"),
        Binding("a,A", "tick_all", "Tick or untick all files of unsure owner", id="restore.all"),
        Binding("n,N", "answer(False)", "Leave the files as they are", id="restore.messages"),
    ]

    def __init__(self, plan: RestorePreview) -> None:
        warnings = [f"{kept.path} stays as it is: {kept.reason}" for kept in plan.kept]
        warnings += [f"{_UNSURE} They stay unless you tick them with Space."] * bool(plan.unsure)
        question = f"Restore {counted(len(plan.paths), 'file')} too?"
        answers = "Go back, and restore the files", "Go back in the conversation only"
        super().__init__(question, plan.diff, *answers, warnings, plan.unsure)

    def keys(self) -> Content:
        return hints(self, all="tick all") + "   " + super().keys() if self._files else super().keys()


class RevertScreen(Confirm):
    BINDINGS = [
        Binding("y,Y", "answer(True)", "Revert the file", id="revert.yes"),
        Binding("n,N", "answer(False)", "Leave it as it is", id="revert.no"),
    ]

    def __init__(self, path: str, plan: RestorePreview) -> None:
        answers = "Revert this session's changes to it", "Leave it as it is"
        super().__init__(f"Revert {path}?", plan.diff, *answers, [_UNSURE] * bool(plan.unsure))
        self._first_marked = 1 if plan.unsure else 0  # Enter alone must not take back what may be another session's
