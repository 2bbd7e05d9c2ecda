"""The dialog that changes one line of a template: its name or its description."""

from collections.abc import Awaitable, Callable

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.screen import ModalScreen
from textual.widgets import Footer, Input, Label, Static

from agent.errors import UserError
from agent.text import one_line, printable


class EditScreen(ModalScreen[str | None]):
    """Stays open, with the reason, while `save` refuses the text. Dismisses with what was saved."""

    CSS_PATH = "dialogs.tcss"
    BINDINGS = [
        Binding("enter", "save", "Save", key_display="enter", priority=True, id="template_edit.save"),
        Binding("escape", "dismiss", "Cancel", id="template_edit.cancel"),
    ]

    def __init__(self, heading: str, text: str, save: Callable[[str], Awaitable[None]]) -> None:
        super().__init__(classes="template-dialog")
        self._heading = Label(one_line(heading), classes="heading", markup=False)
        self._field = Input(" ".join(printable(text).split()), compact=True)
        self._field.cursor_blink = False
        self._status = Static(classes="status fault", markup=False)
        self._save = save

    def compose(self) -> ComposeResult:
        yield Vertical(self._heading, self._field, self._status, classes="dialog")
        yield Footer(show_command_palette=False, compact=True)

    async def action_save(self) -> None:
        try:
            await self._save(text := self._field.value.strip())
        except UserError as error:
            self._status.update(printable(str(error)))
        else:
            self.dismiss(text)
