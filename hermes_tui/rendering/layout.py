"""Turns a piece into the lines that it takes at a width."""

from collections.abc import Iterable
from functools import lru_cache
from typing import assert_never

from hermes_tui.rendering.diffs import diff_lines
from hermes_tui.rendering.highlight import highlight, is_loaded
from hermes_tui.rendering.inline import inline
from hermes_tui.rendering.lines import Line, Piece, Span, Spans, clip, width_of, wrap
from hermes_tui.rendering.tables import table_lines

_CODE_PADDING = (Span(" ", "code"),)
_LEAST_ROOM = 8


def lay_out(piece: Piece, width: int) -> tuple[Line, ...]:
    """The piece's lines at this width. There is always at least one."""
    return _lay_out(piece, width, is_loaded(piece.language))


# A few screens' worth, so that memory does not grow with the history.
@lru_cache(maxsize=400)
def _lay_out(piece: Piece, width: int, _highlighted: bool) -> tuple[Line, ...]:
    margin, marker = piece.margin, piece.marker or piece.margin
    while margin and width - width_of(margin) < _LEAST_ROOM:  # deep nesting gives way to the text
        margin, marker = margin[1:], marker[1:]
    return tuple(
        Line(
            line.spans,
            (margin if number else marker) + line.margin,
            line.fill or piece.fill,
            line.wrapped if number else piece.continues,
        )
        for number, line in enumerate(_content(piece, width - width_of(margin)))
    )


def _before_suffix(spans: Spans, piece: Piece, width: int) -> Line:
    return Line(clip(clip(spans, max(width - width_of(piece.suffix), width // 2)) + piece.suffix, width))


def _content(piece: Piece, width: int) -> Iterable[Line]:
    match piece.kind:
        case "plain":
            return wrap((Span(piece.text, piece.style), *piece.suffix), width)
        case "clipped":
            return [_before_suffix((Span(line, piece.style),), piece, width) for line in piece.text.split("\n")]
        case "prose":
            return wrap(inline(piece.text, piece.style), width)
        case "title":
            name, gap, target = piece.text.partition("  ")
            style = "muted" if "muted" in piece.style else "soft"
            return [_before_suffix((Span(name, piece.style), Span(gap + target, style)), piece, width)]
        case "code":
            lines = wrap(highlight(piece.text, piece.language), width - 2)
            return [Line(line.spans, _CODE_PADDING, "code", line.wrapped) for line in lines]
        case "table":
            return table_lines(piece, width)
        case "diff":
            return diff_lines(piece, width)
        case "rule":
            return [Line((Span("─" * width, "rule"),))]
        case _:
            assert_never(piece.kind)
