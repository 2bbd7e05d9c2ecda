"""The dialog that changes one line of a template: its name or its description."""

from collections.abc import Awaitable, Callable
from pathlib import Path, PurePath

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input, Static

from agent.common.text import one_line, printable
from agent.errors import UserError
from hermes_tui.screens.dialog import STYLES, Dialog
from hermes_tui.widgets.keys import hints

DIALOG_STYLES: list[str | PurePath] = [STYLES, Path(__file__).with_name("dialogs.tcss")]


class EditScreen(Dialog[str]):
    """Stays open, with the reason, while `save` refuses the text. Dismisses with what was saved."""

    CSS_PATH = DIALOG_STYLES
    BINDINGS = [
        Binding("enter", "save", "Save", priority=True, id="template_edit.save"),
    ]

    def __init__(self, heading: str, text: str, save: Callable[[str], Awaitable[None]]) -> None:
        super().__init__(classes="template-dialog")
        self._heading = one_line(heading)
        self._field = Input(" ".join(printable(text).split()), compact=True)
        self._field.cursor_blink = False
        self._status = Static(classes="status fault", markup=False)
        self._save = save

    def compose(self) -> ComposeResult:
        with self.frame(self._heading):
            yield self._field
            yield self._status
            yield Static(hints(self, save="save", close="cancel"), id="keys")

    def action_save(self) -> None:
        self._field.call_later(self.call_later, self._submit)  # behind the keys that the field has yet to take in

    async def _submit(self) -> None:
        try:
            await self._save(text := self._field.value.strip())
        except UserError as error:
            self._status.update(printable(str(error)))
        else:
            self.leave(text)
