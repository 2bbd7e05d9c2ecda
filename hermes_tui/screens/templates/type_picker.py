"""A row of template types with one chosen."""

from collections.abc import Sequence

from textual.binding import Binding
from textual.content import Content
from textual.message import Message
from textual.reactive import reactive
from textual.widget import Widget


class TypePicker(Widget, can_focus=True):
    DEFAULT_CSS = """
    TypePicker { height: 1; text-wrap: nowrap; }
    """
    BINDINGS = [
        Binding("right,space", "step(1)", "Next type", id="extract.next_type"),
        Binding("left", "step(-1)", "Previous type", id="extract.previous_type"),
    ]
    value = reactive("")

    class Changed(Message):
        """The user chose another type."""

    def __init__(self, choices: Sequence[str]) -> None:
        super().__init__()
        self._choices = choices
        self.value = choices[0]

    def render(self) -> Content:
        words = [(word, "bold $accent" if word == self.value else "$text-muted") for word in self._choices]
        row = Content("  ").join(Content.styled(*word) for word in words)
        return row if row.cell_length <= self.size.width else Content.styled(f"‹ {self.value} ›", "$accent")

    def action_step(self, step: int) -> None:
        self.value = self._choices[(self._choices.index(self.value) + step) % len(self._choices)]
        self.post_message(self.Changed())
