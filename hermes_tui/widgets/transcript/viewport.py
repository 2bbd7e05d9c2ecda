"""Which lines of a transcript are in view, and which of them the mouse has selected.

A position names an entry, a piece and a line, never a row of the whole. So nothing out of view needs a height,
and nothing that changes out of view can move what is being read.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, islice, takewhile
from typing import NamedTuple

from hermes_tui.rendering.layout import lay_out
from hermes_tui.rendering.lines import BLANK, Line, Piece, restyle
from hermes_tui.widgets.transcript.entries import Entry


class Position(NamedTuple):
    entry: int = 0
    piece: int = -1  # -1 is the blank line above the entry
    line: int = 0


Placed = tuple[Position, Line]


class Viewport:
    def __init__(self, *, follow: bool) -> None:
        self.entries: list[Entry] = []
        self.width = 80
        self.height = 24
        self.top = Position()
        self.following = follow
        self.held = False  # by the mouse: text must not move while it is being selected
        self._follows_at_end = follow
        self._pinned: Position | None = None
        self._starts = [0]

    def add(self, entry: Entry) -> None:
        entry.spaced = entry.spaced and bool(self.entries)
        self.entries.append(entry)

    def drop_first(self) -> None:
        del self.entries[0]
        self.entries[0].spaced = False
        self._starts, self.top, self._pinned = [0], Position(), None

    def clear(self) -> None:
        self.entries.clear()
        self._starts = [0]
        self.top, self.following, self._pinned = Position(), self._follows_at_end, None

    def visible(self) -> list[Placed]:
        """The lines in view. This also settles `top`, and takes up following again once the end is in view."""
        if self._pinned and not self.held:
            self.top = self._pinned
        if self.held or not self.following:
            placed = list(islice(self.lines_from(self.top), self.height + 1))
            if len(placed) > self.height:
                return placed[:-1]
            self.following = self._follows_at_end
        placed = list(islice(self.lines_before(Position(len(self.entries))), self.height))[::-1]
        self.top = placed[0][0] if placed else Position()
        return placed

    def move_to(self, position: Position, lines: int = 0) -> None:
        """Put the top of the view `lines` below a position, or above it."""
        walk = (
            islice(self.lines_before(position), -lines) if lines < 0 else islice(self.lines_from(position), lines + 1)
        )
        self.top, self.following, self._pinned = position, False, None
        for reached, _ in walk:
            self.top = reached

    def pin(self, position: Position) -> None:
        """Let a position rise to the top as text is added below it, and keep it there until the view is moved."""
        self.move_to(position)
        self._pinned = position

    def lines_from(self, start: Position, width: int = 0) -> Iterator[Placed]:
        for index in range(start.entry, len(self.entries)):
            pieces = self.entries[index].pieces
            first = min(start.piece, len(pieces) - 1) if index == start.entry else -1
            for number in range(first, len(pieces)):
                lines = self._lines(index, number, pieces[number] if number >= 0 else BLANK, width)
                skipped = min(start.line, max(len(lines) - 1, 0)) if (index, number) == start[:2] else 0
                for line in range(skipped, len(lines)):
                    yield Position(index, number, line), lines[line]

    def lines_before(self, end: Position) -> Iterator[Placed]:
        """The lines above `end`, nearest first."""
        for index in range(min(end.entry, len(self.entries) - 1), -1, -1):
            pieces = self.entries[index].pieces
            last = min(end.piece, len(pieces) - 1) if index == end.entry else len(pieces) - 1
            for number in range(last, -2, -1):
                lines = self._lines(index, number, pieces[number] if number >= 0 else BLANK)
                count = min(end.line, len(lines)) if (index, number) == end[:2] else len(lines)
                for line in range(count - 1, -1, -1):
                    yield Position(index, number, line), lines[line]

    def piece_at(self, position: Position) -> Piece:
        return self.entries[position.entry].pieces[position.piece] if position.piece >= 0 else BLANK

    def shares(self, *positions: Position) -> list[float]:
        """Roughly how far through the whole each position is, from 0 to 1."""
        starts = self._estimated_starts()
        shares = []
        for position in positions:
            within = max(position.piece, 0) + position.line / len(lay_out(self.piece_at(position), self.width))
            start, end = starts[position.entry : position.entry + 2]
            pieces = max(len(self.entries[position.entry].pieces), 1)
            shares.append((start + (end - start) * within / pieces) / starts[-1])
        return shares

    def position_at(self, share: float) -> Position:
        starts = self._estimated_starts()
        target = max(share, 0) * starts[-1]
        index = bisect_right(starts, target) - 1
        if index >= len(self.entries):
            return Position(index)
        within = (target - starts[index]) / (starts[index + 1] - starts[index])
        return Position(index, int(within * len(self.entries[index].pieces)))

    def _estimated_starts(self) -> list[int]:
        """Only the last few are estimated again, as the others hardly change."""
        kept = max(len(self._starts) - 10, 0)
        heights = (entry.estimated_height for entry in self.entries[kept:])
        self._starts[kept:] = accumulate(heights, initial=self._starts[kept])
        return self._starts

    def _lines(self, index: int, number: int, piece: Piece, width: int = 0) -> tuple[Line, ...]:
        if number < 0 and not (self.entries[index].stands_apart and self.entries[index].pieces):
            return ()
        return lay_out(piece, width or self.width)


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
        """The selected text, without the margins and with wrapped lines whole again."""
        parts = []
        lines = viewport.lines_from(self.start.position)
        for position, line in takewhile(lambda placed: placed[0] <= self.end.position, lines):
            start, end = self._range(position, line)
            parts += ["" if line.wrapped else "\n", line.text[start:end]]
        return "".join(parts[1:])

    def _range(self, position: Position, line: Line) -> tuple[int, int]:
        start = self.start.character if position == self.start.position else 0
        return start, self.end.character if position == self.end.position else len(line.text)
