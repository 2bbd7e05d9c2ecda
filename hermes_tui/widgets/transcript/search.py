"""Finding text in a transcript. Matches are counted in the source, so only what comes into view is laid out."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import accumulate, islice, takewhile

from hermes_tui.rendering.layout import lay_out
from hermes_tui.rendering.lines import restyle
from hermes_tui.widgets.transcript.viewport import Placed, Point, Position, Viewport


class TranscriptSearch:
    def __init__(self, viewport: Viewport, text: str) -> None:
        self.text = text
        self._viewport = viewport
        self._pattern = re.compile(re.escape(text), re.IGNORECASE)
        self._index: int | None = None
        self._current: Point | None = None

    def step(self, backwards: bool) -> tuple[int, int]:
        """Bring the next match into view. Returns its number, from 1, and how many there are."""
        view = self._viewport
        before = [0, *accumulate(self._count(entry.searchable(), entry.is_markdown) for entry in view.entries)]
        if not (total := before[-1]):
            return 0, 0
        in_view = [position for position, _ in view.visible()] or [Position()]
        if self._index is None:  # start from what is being read
            self._index = before[in_view[-1].entry + 1] if backwards else before[in_view[0].entry] - 1
        self._index = (self._index + (-1 if backwards else 1)) % total
        entry = bisect_right(before, self._index) - 1
        view.entries[entry].expand(expanded=True)
        self._current = self._locate(entry, self._index - before[entry])
        if self._current.position not in [position for position, _ in view.visible()]:
            view.move_to(self._current.position, -(view.height // 3))
        return self._index + 1, total

    def mark(self, placed: list[Placed]) -> list[Placed]:
        lines = [line for _, line in placed]
        for parts in self._matches(placed):
            is_current = Point(placed[parts[0][0]][0], parts[0][1]) == self._current
            for row, start, end in parts:
                spans = restyle(lines[row].spans, start, end, "current-match" if is_current else "match")
                lines[row] = lines[row]._replace(spans=spans)
        return [(position, line) for (position, _), line in zip(placed, lines, strict=True)]

    def _count(self, source: str, is_markdown: bool) -> int:
        source, wanted = source.lower(), self.text.lower()
        if is_markdown and " " in wanted and not {"*", "`"} & set(wanted):  # a phrase may run through markup
            source = source.replace("*", "").replace("`", "")
        return source.count(wanted)

    def _locate(self, entry: int, number: int) -> Point:
        """Where the entry's match of that number is drawn, or else its last one: the source may have more."""
        view = self._viewport
        point = Point(Position(entry, 0), 0)
        for index, piece in enumerate(view.entries[entry].pieces):
            if piece.kind != "title" and not self._count(piece.text, piece.kind in ("prose", "table")):
                continue
            lines = view.lines_from(Position(entry, index))
            placed = list(islice(lines, len(lay_out(piece, view.width))))
            for (row, start, _), *_ in self._matches(placed):
                point = Point(placed[row][0], start)
                if (number := number - 1) < 0:
                    return point
        return point

    def _matches(self, placed: list[Placed]) -> Iterator[list[tuple[int, int, int]]]:
        """For each match, the rows that it lies on, each with a range of characters."""
        text, starts = "", []
        for _, line in placed:
            text += "" if line.wrapped else "\n"
            starts.append(len(text))
            text += line.text
        for found in self._pattern.finditer(text):
            start, end = found.span()
            rows = takewhile(lambda row: starts[row] < end, range(max(bisect_right(starts, start) - 1, 0), len(starts)))  # noqa: B023
            if parts := [(row, max(start - starts[row], 0), end - starts[row]) for row in rows]:
                yield parts
