"""Diffs in a dialog: one to scroll through, and one with a cursor, for the review of a session's changes."""

from collections.abc import Container
from itertools import accumulate, islice

from textual import events
from textual.binding import Binding
from textual.geometry import Size, clamp

from hermes_tui.rendering.diffs import diff_rows
from hermes_tui.rendering.layout import lay_out
from hermes_tui.rendering.lines import Line, Span, cut, restyle, text_of
from hermes_tui.widgets.transcript.entries import Diff
from hermes_tui.widgets.transcript.pager import Pager
from hermes_tui.widgets.transcript.viewport import Position

_MARGIN = (Span("  "),)
_CONTEXT = 3  # lines kept in view above a hunk


class DiffView(Pager, can_focus=True):
    DEFAULT_CSS = "DiffView { height: auto; max-height: 100%; }"
    BINDINGS = [
        Binding("up", "scroll_up", "Up", show=False, id="diff.up"),
        Binding("down", "scroll_down", "Down", show=False, id="diff.down"),
        Binding("pageup", "page_up", "Page up", show=False, id="diff.page_up"),
        Binding("pagedown", "page_down", "Page down", show=False, id="diff.page_down"),
        Binding("home", "scroll_home", "Top", show=False, id="diff.top"),
        Binding("end", "scroll_end", "End", show=False, id="diff.end"),
    ]

    def __init__(self, diff: str = "", *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(follow=False, id=id, classes=classes)
        self.viewport.add(Diff(diff))

    def update(self, diff: str) -> None:
        self.clear()
        self.viewport.add(Diff(diff))
        self.redraw()


class DiffReview(Pager):
    def __init__(self) -> None:
        super().__init__(follow=False)
        self.rows: list[tuple[str, str]] = []
        self.hunks: list[int] = []  # the first row of each stretch of changed lines
        self.cursor = 0
        self._commented: Container[int] = ()
        self._firsts = [0]  # the row that each piece starts with

    def show(self, diff: str, commented: Container[int], hunk: int = 0) -> None:
        self.clear()
        self.viewport.add(entry := Diff(diff, _MARGIN))
        self.rows, self._commented = diff_rows(diff), commented
        self._firsts = list(accumulate((len(piece.numbers) for piece in entry.pieces), initial=0))
        changed = [False, *(text[0] in "+-" for _, text in self.rows)]
        self.hunks = [row for row in range(len(self.rows)) if changed[row + 1] and not changed[row]]
        self.jump_to(self.hunks[hunk] if self.hunks else 0)

    def jump_to(self, row: int) -> None:
        self.cursor = row
        self.viewport.move_to(self._position(row), -_CONTEXT - 1)
        self.redraw()

    def move(self, rows: int) -> None:
        self.cursor = clamp(self.cursor + rows, 0, len(self.rows) - 1)
        view, position = self.viewport, self._position(self.cursor)
        if position < view.top:
            view.move_to(position)
        elif position not in dict(islice(view.lines_from(view.top), max(view.height - _CONTEXT, 1))):
            view.move_to(position, min(_CONTEXT + 1 - view.height, 0))
        self.redraw()

    def draw(self, size: Size) -> list[Line]:
        lines = super().draw(size)
        for y, (position, placed) in enumerate(self._placed):
            row = self._row_at(position)
            if not placed.wrapped and (row == self.cursor or row in self._commented):
                spans = (*lines[y].margin, *lines[y].spans)
                sign = Span(("❯" if row == self.cursor else " ") + ("●" if row in self._commented else " "), "accent")
                spans = (sign, *cut(spans, len(sign.text), len(text_of(spans))))
                marked = len(text_of(placed.margin)) * (row == self.cursor)
                lines[y] = Line(restyle(spans, 0, marked, "chosen bold"))
        return lines

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if 0 <= (y := event.get_content_offset_capture(self).y) < len(self._placed):
            self.cursor = self._row_at(self._placed[y][0])

    def _starts(self, piece: int) -> list[int]:
        """The line of a piece on which each of its rows starts."""
        lines = lay_out(self.viewport.piece_at(Position(0, piece)), self.viewport.width)
        return [number for number, line in enumerate(lines) if not line.wrapped]

    def _position(self, row: int) -> Position:
        piece = sum(first <= row for first in self._firsts[1:-1])
        return Position(0, piece, self._starts(piece)[row - self._firsts[piece]])

    def _row_at(self, position: Position) -> int:
        return self._firsts[position.piece] + sum(start <= position.line for start in self._starts(position.piece)) - 1
