"""What the chat's dialogs share: a frame with a title, and Esc to leave."""

from pathlib import Path
from typing import ClassVar, TypeVar

from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.types import CSSPathType

Answer = TypeVar("Answer")
STYLES = Path(__file__).with_suffix(".tcss")


class Dialog(ModalScreen[Answer | None]):
    CSS_PATH: ClassVar[CSSPathType | None] = STYLES
    SCOPED_CSS = False
    BINDINGS = [Binding("escape,ctrl+c", "leave", "Close", id="dialog.close")]

    def frame(self, title: str, classes: str = "") -> Vertical:
        frame = Vertical(id="frame", classes=classes)
        frame.border_title = Content(title)
        return frame

    def leave(self, answer: Answer | None) -> None:
        if self.is_current and self.app.screen is self:  # a second key may already be on its way
            self.dismiss(answer)

    def action_leave(self) -> None:
        self.leave(None)
