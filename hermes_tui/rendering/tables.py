"""Markdown tables that fit the width."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from hermes_tui.rendering.inline import inline
from hermes_tui.rendering.lines import Line, Piece, Span, Spans, cut, width_of, wrap

_GAP = 2
_NARROWEST = 6
_SEPARATOR = re.compile(r"(?<!\\)\|")
_DASHES = re.compile(r":?-+:?")
_LINE_BREAK = re.compile(r"<br ?/?>")


def cells_of(row: str, columns: int = 0) -> list[str]:
    """With `columns`, exactly that many: what is left over stays in the last one."""
    row = row.strip().removeprefix("|")
    row = row if row.endswith("\\|") else row.removesuffix("|")
    parts = [row] if columns == 1 else _SEPARATOR.split(row, maxsplit=max(columns - 1, 0))
    return [part.strip().replace("\\|", "|") for part in parts] + [""] * (columns - len(parts))


def alignments_of(header: str, row: str) -> str:
    """Empty unless `row` is the line of dashes under `header`."""
    if "|" not in row or "-" not in row:
        return ""
    cells = cells_of(row)
    if not all(map(_DASHES.fullmatch, cells)) or len(cells) != len(cells_of(header)):
        return ""
    return "".join("<" if cell[-1] != ":" else "^" if cell[0] == ":" else ">" for cell in cells)


def widest_cells(piece: Piece) -> tuple[str, ...]:
    rows = [cells_of(row, len(piece.alignments)) for row in piece.text.split("\n")]
    return tuple(max(column, key=len) for column in zip(piece.widest or rows[0], *rows, strict=True))


def table_lines(piece: Piece, width: int) -> list[Line]:
    columns = len(piece.alignments)
    has_header = not piece.widest
    rows = [
        [inline(_LINE_BREAK.sub("\n", cell), "bold" if has_header and not number else "") for cell in cells]
        for number, cells in enumerate(cells_of(row, columns) for row in piece.text.split("\n"))
    ]
    above = [inline(cell) for cell in piece.widest] or rows[0]
    wanted = [max(1, *map(width_of, column)) for column in zip(above, *rows, strict=True)]
    room = width - _GAP * (columns - 1)
    if sum(min(cells, _NARROWEST) for cells in wanted) > room:
        return list(_stacked(rows, width, has_header))
    widths = _share(wanted, room)
    drawn = [list(_row(row, widths, piece.alignments)) for row in rows]
    is_tall = any(len(row) > 1 for row in drawn)
    lines = []
    for number, row in enumerate(drawn):
        if is_tall and number > has_header:
            lines.append(Line())
        lines += row
        if has_header and not number:
            lines.append(Line((Span((" " * _GAP).join("─" * cells for cells in widths), "rule"),)))
    return lines


def _share(wanted: list[int], room: int) -> list[int]:
    """Narrow columns get all that they want; the wide ones split the rest."""
    widths = wanted.copy()
    for done, column in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        widths[column] = min(wanted[column], room // (len(wanted) - done))
        room -= widths[column]
    return widths


def _row(cells: Sequence[Spans], widths: list[int], alignments: str) -> Iterator[Line]:
    for parts in zip_longest(*map(wrap, cells, widths), fillvalue=Line()):
        spans: list[Span] = []
        owed = 0
        for part, width, alignment in zip(parts, widths, alignments, strict=True):
            content = cut(part.spans, 0, len(part.text.rstrip()))
            spare = width - width_of(content)
            before = {"<": 0, "^": spare // 2, ">": spare}[alignment]
            spans += (Span(" " * (owed + before)), *content)
            owed = spare - before + _GAP
        yield Line(tuple(spans))


def _stacked(rows: list[list[Spans]], width: int, has_header: bool) -> Iterator[Line]:
    """With no room for columns, each row becomes a list of its cells."""
    labelled = has_header and len(rows) > 1
    for number, row in enumerate(rows[labelled:]):
        if number or not has_header:
            yield Line()
        for label, cell in zip(rows[0], row, strict=True):
            yield from wrap((*label, Span(": ", "muted"), *cell) if labelled else cell, width)
