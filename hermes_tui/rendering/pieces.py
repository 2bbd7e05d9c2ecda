"""The unit of layout. A piece is small and immutable, so it is laid out once, and only when it is in view."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from agent.common.text import printable
from hermes_tui.rendering.lines import Span, Spans

MAX_LINES = 24
MAX_CHARACTERS = 4000

# plain: wrapped as it is. clipped: cut at the edge. prose: with inline Markdown. title: a name and its target.
Kind = Literal["plain", "clipped", "prose", "title", "code", "table", "diff", "rule"]


class Piece(NamedTuple):
    kind: Kind
    text: str = ""
    style: str = ""
    margin: Spans = ()
    marker: Spans = ()  # takes the margin's place on the first line
    fill: str = ""
    continues: bool = False  # its first line is the rest of a line that was too long for one piece
    language: str = ""
    suffix: Spans = ()  # follows the text, and stays where that is cut
    alignments: str = ""  # of a table: `<`, `^` or `>` for each column
    widest: tuple[str, ...] = ()  # of a table: each column's longest cell in the pieces above; empty in the first
    numbers: tuple[str, ...] = ()  # of a diff: each line's number
    brief: bool = False  # of a diff: an unchanged line is cut at the edge


BLANK = Piece("plain")
GUTTER = (Span("  "),)


def shown(text: str) -> str:
    """Untrusted text, made safe and free of tabs."""
    return printable(text).expandtabs(4)


def cut_point(line: str, start: int = 0) -> int:
    """Where a line that is too long for one piece is parted: after a space, if there is one."""
    end = start + MAX_CHARACTERS
    return line.rfind(" ", start + MAX_CHARACTERS // 2, end) + 1 or end


def plain_pieces(text: str, like: Piece) -> Iterator[Piece]:
    """Safe text of any length, as pieces that look like `like`."""
    for line in text.split("\n"):
        start = 0
        while len(line) - start > MAX_CHARACTERS:
            end = cut_point(line, start)
            yield like._replace(text=line[start:end], continues=start > 0)
            start, like = end, like._replace(marker=())
        yield like._replace(text=line[start:], continues=start > 0)
        if like.marker:
            like = like._replace(marker=())
