"""Text chosen with the mouse."""

import re
from itertools import takewhile
from typing import NamedTuple

from hermes_tui.rendering.lines import Line, restyle
from hermes_tui.widgets.transcript.viewport import Position, Viewport


class Point(NamedTuple):
    position: Position
    character: int


class Selection(NamedTuple):
    start: Point
    end: Point  # just past the last character

    @classmethod
    def between(cls, one: Point, other: Point) -> "Selection":
        start, last = sorted((one, other))
        return cls(start, Point(last.position, last.character + 1))

    @classmethod
    def around(cls, point: Point, line: Line, *, whole_line: bool) -> "Selection | None":
        """The word, path or line under a point."""
        for found in re.finditer(r".+" if whole_line else r"[\w./~@:-]*\w|\S", line.text):
            if found.end() > point.character:
                return cls(Point(point.position, found.start()), Point(point.position, found.end()))
        return None

    def mark(self, position: Position, line: Line) -> Line:
        if not self.start.position <= position <= self.end.position:
            return line
        return line._replace(spans=restyle(line.spans, *self._range(position, line), "selected"))

    def text(self, viewport: Viewport) -> str:
        """Without the margins, and with wrapped lines whole again."""
        parts = []
        lines = viewport.lines_from(self.start.position)
        for position, line in takewhile(lambda placed: placed[0] <= self.end.position, lines):
            start, end = self._range(position, line)
            parts += ["" if line.wrapped else "\n", line.text[start:end]]
        return "".join(parts[1:])

    def _range(self, position: Position, line: Line) -> tuple[int, int]:
        start = self.start.character if position == self.start.position else 0
        return start, self.end.character if position == self.end.position else len(line.text)
