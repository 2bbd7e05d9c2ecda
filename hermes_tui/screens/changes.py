"""`/diff`: review all that the session has changed, comment on a line, or revert a file."""

import re
from collections import defaultdict
from collections.abc import Callable

from rich.cells import cell_len
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Container
from textual.content import Content
from textual.widgets import Input, Static

from agent.common.diffs import by_file
from agent.common.text import counted, one_line, printable
from agent.errors import UserError
from agent.handle.base import SessionHandle
from hermes_tui.rendering.diffs import changed_lines, diff_rows
from hermes_tui.screens.confirm import RevertScreen
from hermes_tui.screens.dialog import Dialog
from hermes_tui.widgets.choice_list import ChoiceList
from hermes_tui.widgets.diff_view import DiffReview
from hermes_tui.widgets.keys import hints

_SIDE_BY_SIDE_COLUMNS = 100


class ChangesScreen(Dialog[None]):
    AUTO_FOCUS = ""
    BINDINGS = [
        Binding("up,k", "move(-1)", "Previous line", id="changes.up"),
        Binding("down,j", "move(1)", "Next line", id="changes.down"),
        Binding("pageup", "page(-1)", "Page up", id="changes.page_up"),
        Binding("pagedown,space", "page(1)", "Page down", id="changes.page_down"),
        Binding("n,shift+down", "hunk(1)", "Next hunk", id="changes.next_hunk"),
        Binding("p,shift+up", "hunk(-1)", "Previous hunk", id="changes.previous_hunk"),
        Binding("tab,right", "file(1)", "Next file", id="changes.next_file"),
        Binding("shift+tab,left", "file(-1)", "Previous file", id="changes.previous_file"),
        Binding("c,enter", "comment", "Comment on the line, into the prompt", id="changes.comment"),
        Binding("r", "revert", "Revert the file", id="changes.revert"),
    ]

    def __init__(
        self, diff: str, session: SessionHandle | None = None, add_to_prompt: Callable[[str], None] | None = None
    ) -> None:
        super().__init__()
        self._session, self._add_to_prompt = session, add_to_prompt
        self._diffs = by_file(diff)
        self._counts: dict[str, tuple[int, int]] = {}
        self._path = ""
        self._commented: dict[str, set[int]] = defaultdict(set)
        self._frame = self.frame("")
        self._files = ChoiceList(id="files", compact=True)
        self._files.can_focus = False
        self._view = DiffReview()
        self._remark, self._keys = Static(id="remark"), Static(id="keys")
        self._field = Input(id="comment", compact=True)
        self._field.cursor_blink = self._field.display = False

    def compose(self) -> ComposeResult:
        with self._frame:
            yield Container(self._files, self._view, id="panes")
            yield from (self._remark, self._field, self._keys)

    def on_mount(self) -> None:
        self._load(0)

    def on_resize(self) -> None:
        self.set_class(self.size.width < _SIDE_BY_SIDE_COLUMNS, "narrow")
        self.call_after_refresh(self._list_files)

    def on_option_list_option_selected(self) -> None:
        self._open(self._files.highlighted or 0)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action == "leave" or not self._field.display

    def action_leave(self) -> None:
        if self._field.display:
            self._close_field()
        else:
            self.leave(None)

    def action_move(self, rows: int) -> None:
        self._view.move(rows)
        self._remark.display = False

    def action_page(self, step: int) -> None:
        self._view.move(step * max(self._view.size.height - 2, 1))

    def action_file(self, step: int) -> None:
        self._open((self._index + step) % len(self._diffs))

    def action_hunk(self, step: int) -> None:
        view = self._view
        if ahead := [row for row in view.hunks[::step] if (row - view.cursor) * step > 0]:
            view.jump_to(ahead[0])
            self._tell("")
        elif 0 <= self._index + step < len(self._diffs):
            self._open(self._index + step, hunk=min(step, 0))
        else:
            self._tell(f"That was the {'last' if step > 0 else 'first'} change.")

    def action_comment(self) -> None:
        self._field.placeholder, self._field.display = f"Your comment on {self._place()}", True
        self.set_focus(self._field)
        self._tell("")

    def on_input_submitted(self) -> None:
        comment, (number, row) = self._field.value.strip(), self._view.rows[self._view.cursor]
        self._close_field()
        if comment and self._add_to_prompt:
            # A word such as `@notes` in the quoted line must not attach that file, as it would if the user typed it.
            line = re.sub(r"(?<![^\s(])@", r"\\@", one_line(row[1:], 200)) if number else ""
            self._add_to_prompt(f"In {self._place()}:\n" + f"> {line}\n" * bool(line) + comment)
            self._commented[self._path].add(self._view.cursor)
            self._view.redraw()
            self._tell("The comment is in your prompt.")

    def action_revert(self) -> None:
        if self._session and not any(worker.node is self and not worker.is_finished for worker in self.workers):
            self._revert(self._session, self._path)

    @work
    async def _revert(self, session: SessionHandle, path: str) -> None:
        try:
            plan = await session.preview_revert(path)
            if not (plan.paths or plan.unsure):
                reason = plan.kept[0].reason if plan.kept else "none of this session's changes is left in it"
                raise UserError(f"{path} stays as it is: {reason}.")
            if not await self.app.push_screen_wait(RevertScreen(path, plan)):
                return
            await session.revert(path)
            diff = await session.diff()
        except UserError as error:
            self._tell(str(error))
            return
        if not diff:
            self.leave(None)
            return
        index, self._diffs = self._index, by_file(diff)
        self._load(min(index, len(self._diffs) - 1))
        self._tell(f"Reverted {path}. The agent has been told.")

    @property
    def _index(self) -> int:
        return list(self._diffs).index(self._path)

    def _place(self) -> str:
        number, row = self._view.rows[self._view.cursor]
        line = f", removed line {number}" if row[0] == "-" else f", line {number}" if number else ""
        return one_line(self._path, 1000) + line

    def _load(self, index: int) -> None:
        self._counts = {path: changed_lines(diff_rows(diff)) for path, diff in self._diffs.items()}
        added, removed = (sum(counts[side] for counts in self._counts.values()) for side in (0, 1))
        total = f"{counted(len(self._diffs), 'file')}, +{added:,} −{removed:,}"
        self._frame.border_title = Content(f"What this session changed: {total}")
        self._list_files()
        self._open(index)

    def _list_files(self) -> None:
        marked, width = self._files.highlighted, self._files.content_size.width - 1
        self._files.set_options(_file_row(path, *counts, width) for path, counts in self._counts.items())
        self._files.highlighted = marked

    def _open(self, index: int, hunk: int = 0) -> None:
        self._path, self._files.highlighted = list(self._diffs)[index], index
        self._view.show(self._diffs[self._path], self._commented[self._path], hunk)
        self._tell("")

    def _close_field(self) -> None:
        self._field.value, self._field.display = "", False
        self.set_focus(None)
        self._tell("")

    def _tell(self, text: str) -> None:
        self._remark.update(Content(printable(text)))
        self._remark.display = bool(text)
        if self._field.display:
            enter = Content.assemble(("Enter", "$accent"), (" add to the prompt   ", "$text-muted"))
            self._keys.update(enter + hints(self, close="cancel"))
        else:
            moves = hints(self, next_hunk="next hunk", previous_hunk="back", next_file="next file")
            self._keys.update(moves + "   " + hints(self, comment="comment", revert="revert", close="close"))


def _file_row(path: str, added: int, removed: int, width: int) -> Content:
    """A long path loses its start, since its end tells files apart."""
    counts = Content.assemble((f" +{added}" * bool(added), "$success"), (f" −{removed}" * bool(removed), "$error"))
    name, room = one_line(path, 1000), max(width - counts.cell_length, 8)
    while cell_len(name) > room:
        name = f"…{name[2:]}"
    return Content.assemble(name, " " * (room - cell_len(name)), counts)
