"""A text field that grows. Textual's own handles some keys out of order, and costs more for each of them."""

from rich.cells import cell_len
from textual import events
from textual.binding import Binding
from textual.geometry import Offset, Size, clamp

from agent.common.text import one_line
from hermes_tui.rendering.lines import Line, Span, Spans, clip, restyle
from hermes_tui.widgets.canvas import Canvas
from hermes_tui.widgets.keys import action_for
from hermes_tui.widgets.prompt.draft import MARKER, Draft

_MARGIN = 2
_MOST_ROWS = 12


def binding(name: str, keys: str, action: str, description: str) -> Binding:
    return Binding(keys, action, description, show=False, id=f"prompt.{name}")


class Editor(Canvas, can_focus=True):
    BINDINGS = [
        binding("newline", "shift+enter,ctrl+j,alt+enter,ctrl+enter", "newline", "New line"),
        binding("left", "left", "move('left')", "Left"),
        binding("right", "right", "move('right')", "Right"),
        binding("word_left", "ctrl+left,alt+left,alt+b", "move('word_left')", "Word left"),
        binding("word_right", "ctrl+right,alt+right,alt+f", "move('word_right')", "Word right"),
        binding("line_start", "home,ctrl+a", "move('line_start')", "Start of the line"),
        binding("line_end", "end,ctrl+e", "move('line_end')", "End of the line"),
        binding("delete_left", "backspace,shift+backspace", "delete('left')", "Delete left"),
        binding("delete_right", "delete,ctrl+d", "delete('right')", "Delete right"),
        binding("delete_word", "alt+backspace,ctrl+backspace", "delete('word_left')", "Delete the word"),
        binding("delete_to_space", "ctrl+w", "delete('space_left')", "Delete back to a space"),
        binding("delete_next_word", "alt+d,alt+delete,ctrl+delete", "delete('word_right')", "Delete the next word"),
        binding("delete_to_end", "ctrl+k", "delete('line_end')", "Delete to the end of the line"),
        binding("clear_line", "ctrl+u", "clear_line", "Clear the line"),
        binding("yank", "ctrl+y", "yank", "Put back what was deleted"),
        binding("undo", "ctrl+underscore,ctrl+minus,ctrl+slash", "undo", "Undo"),
    ]

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.draft = Draft()
        self._placeholder = ""
        self._first_row = 0  # of the text, once it is taller than the field
        self._text_top = 0
        self._width = 78

    @property
    def placeholder(self) -> str:
        return self._placeholder

    @placeholder.setter
    def placeholder(self, text: str) -> None:
        self._placeholder = one_line(text, 200)
        self.redraw()

    def above(self, width: int, height: int) -> list[Line]:
        """At most `height` lines to draw over the field."""
        return []

    def sign(self) -> Span:
        return Span("❯ ", "accent bold" if self.has_focus else "muted")

    def hint(self) -> str:
        return self._placeholder

    def edited(self) -> None:
        """A key has changed the text or moved the cursor."""

    def measure(self, width: int, limit: int) -> int:
        rows = clamp(len(self.draft.rows(self._text_width(width))), 1, clamp(limit // 3, 1, _MOST_ROWS))
        return len(self.above(width, limit // 3)) + rows + 2 * self._has_rules

    def draw(self, size: Size) -> list[Line]:
        draft, self._width = self.draft, self._text_width(size.width)
        rule = [Line((Span("─" * size.width, "rule"),))] * (self._has_rules and size.height > 2)
        above = self.above(size.width, min(self.app.size.height // 3, max(size.height - 2 * len(rule) - 1, 0)))
        self._text_top, height = len(above) + len(rule), max(size.height - len(above) - 2 * len(rule), 1)
        rows = draft.rows(self._width)
        row = draft.cursor_row(rows)
        self._first_row = first = min(clamp(self._first_row, row - height + 1, row), max(len(rows) - height, 0))
        lines = [
            Line(self._spans(*rows[number], has_cursor=number == row), (Span("  ") if number else self.sign(),))
            for number in range(first, min(first + height, len(rows)))
        ]
        if self.has_focus:  # an input method shows its candidates at the terminal's own cursor
            column = _MARGIN + cell_len(draft.shown(rows[row][0], draft.cursor))
            self.app.cursor_position = self.content_region.offset + Offset(column, self._text_top + row - first)
        return [*above, *rule, *lines, *[Line()] * (height - len(lines)), *rule]

    @property
    def _has_rules(self) -> bool:
        return self.app.size.height >= 10

    def _text_width(self, width: int) -> int:
        return max(width - _MARGIN - 1, 2)

    def _spans(self, start: int, end: int, *, has_cursor: bool) -> Spans:
        text = self.draft.shown(start, end)
        spans: Spans = (Span(text + " "),)
        if not self.draft.text:
            spans = clip((Span(f"{self.hint()} ", "muted"),), self._width + 1)
        for found in MARKER.finditer(text):
            spans = restyle(spans, *found.span(), "accent")
        if has_cursor and self.has_focus:
            cursor = self.draft.cursor
            spans = restyle(spans, cursor - start, max(self.draft.place("right"), cursor + 1) - start, "cursor")
        return spans

    def move_vertically(self, step: int) -> bool:
        """False at the first or the last row."""
        rows = self.draft.rows(self._width)
        row = self.draft.cursor_row(rows)
        if not 0 <= row + step < len(rows):
            return False
        self.draft.move_to_cell(rows, row + step, cell_len(self.draft.shown(rows[row][0], self.draft.cursor)))
        return True

    async def on_key(self, event: events.Key) -> None:
        # Textual runs a binding only after its key has bubbled up to the app, and by then later keys are typed.
        text = event.character or ""
        modified = event.key.startswith(("alt+", "ctrl+", "super+", "meta+"))
        if text and not modified and (text.isprintable() or not text.isascii()):
            self.draft.type(text)
            self.edited()
        elif not ((action := action_for(self, event.key)) and await self.app.run_action(action, self)):
            return
        event.stop().prevent_default()
        self.redraw()
        if not self.message_queue_size:
            self.paint_now()

    def on_click(self, event: events.Click) -> None:
        rows = self.draft.rows(self._width)
        if (offset := event.get_content_offset(self)) is not None and offset.y >= self._text_top:
            row = min(offset.y - self._text_top + self._first_row, len(rows) - 1)
            self.draft.move_to_cell(rows, row, offset.x - _MARGIN)
            self.edited()
            self.redraw()

    def watch_has_focus(self, _has_focus: bool) -> None:
        super().watch_has_focus(_has_focus)
        self.redraw()

    def check_consume_key(self, key: str, character: str | None) -> bool:
        return character is not None and character.isprintable()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        # With nothing to delete, Ctrl+D is the screen's.
        return bool(self.draft.text) or (action, parameters) != ("delete", ("right",))

    def action_newline(self) -> None:
        self.draft.type("\n")
        self.edited()

    def action_move(self, place: str) -> None:
        self.draft.cursor = self.draft.place(place)
        self.edited()

    def action_delete(self, place: str) -> None:
        self.draft.delete_to(place)
        self.edited()

    def action_clear_line(self) -> None:
        self.draft.clear_line()
        self.edited()

    def action_yank(self) -> None:
        self.draft.yank()
        self.edited()

    def action_undo(self) -> None:
        self.draft.undo()
        self.edited()
