"""Before files are restored or reverted: the diff that would be applied, and whether to apply it."""

from collections.abc import Sequence

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.widgets import OptionList, Static

from agent.checkpoints.preview import RestorePreview
from agent.common.text import counted, one_line, printable
from hermes_tui.screens.dialog import Dialog
from hermes_tui.widgets.choice_list import ChoiceList
from hermes_tui.widgets.diff_view import DiffView
from hermes_tui.widgets.keys import bindings_of, hints, keys_for

_UNSURE = "Another session ran a command at the same time, so these changes may be its own."


class Confirm(Dialog[bool]):
    """A subclass binds keys to `answer(True)` and `answer(False)`. Files to tick stand above the two answers."""

    BINDINGS = [
        Binding("up", "move(-1)", "Previous answer", id="confirm.up"),
        Binding("down", "move(1)", "Next answer", id="confirm.down"),
        Binding("enter", "take", "Give the marked answer", id="confirm.take"),
        Binding("space", "tick", "Tick or untick the marked file", id="confirm.tick"),
        Binding("pageup", "scroll('page_up')", "Page up", id="confirm.page_up"),
        Binding("pagedown", "scroll('page_down')", "Page down", id="confirm.page_down"),
    ]

    def __init__(
        self, question: str, diff: str, yes: str, no: str, warnings: Sequence[str] = (), files: Sequence[str] = ()
    ) -> None:
        super().__init__()
        self._question, self._answers, self._warnings = question, (yes, no), warnings
        self._files = files
        self._first_marked = 0
        self._ticked: set[str] = set()
        self._diff, self._list = DiffView(diff), ChoiceList(id="answers", compact=True)
        self._diff.can_focus = self._list.can_focus = False

    @property
    def ticked(self) -> tuple[str, ...]:
        return tuple(file for file in self._files if file in self._ticked)

    def compose(self) -> ComposeResult:
        with self.frame(one_line(self._question, 200)) as frame:
            if not self._warnings:  # the answers stay near a short diff
                frame.styles.max_height = max(self._diff.measure(min(self.app.size.width, 140) - 16, 100), 5) + 7
            if self._warnings:
                yield Static(Content(printable("\n".join(self._warnings))), id="warnings")
            yield from (self._diff, self._list)
            yield Static(self.keys(), id="keys")

    def keys(self) -> Content:
        return hints(self, take="choose", tick="tick" * bool(self._files), page_down="more", close="cancel")

    def on_mount(self) -> None:
        self._list_rows(self._first_marked)

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.action_take()

    def action_move(self, step: int) -> None:
        self._list.highlighted = (self._row + step) % self._list.option_count

    def action_take(self) -> None:
        if self._row < len(self._files):
            self.action_tick()
        else:
            self.action_answer(self._row == len(self._files))

    def action_tick(self) -> None:
        self._ticked ^= set(self._files[self._row : self._row + 1])
        self._list_rows(self._row)

    def action_tick_all(self) -> None:
        self._ticked ^= set(self._files)
        self._list_rows(self._row)

    def action_answer(self, restores: bool) -> None:
        self.leave(restores)

    def action_scroll(self, direction: str) -> None:
        getattr(self._diff, f"scroll_{direction}")()

    @property
    def _row(self) -> int:
        return self._list.highlighted or 0

    def _list_rows(self, marked: int) -> None:
        key = {binding.action: keys_for(self, binding)[0] for binding in bindings_of(type(self))}
        rows = [("✓" if file in self._ticked else "☐", one_line(file, 200)) for file in self._files]
        rows += zip((key["answer(True)"], key["answer(False)"]), self._answers, strict=True)
        self._list.set_options(Content.assemble((f" {sign}  ", "$accent"), label) for sign, label in rows)
        self._list.highlighted = marked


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
