"""Styled lines, wrapped by the cells that they take on a terminal, and the pieces that they are laid out from."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from rich.cells import cell_len, chop_cells, set_cell_size

from agent.common.text import printable

_WIDE = "\u2e80-\u9fff\uf900-\ufaff\uff00-\uffef\U00020000-\U0003ffff"
_OPENING, _CLOSING = "（「『【《〈“‘", "，。、；：！？）」』】》〉”’…ー"
# Chinese and Japanese break between any two characters, but never just inside their punctuation.
_UNBREAKABLE = rf"[{_OPENING}]*(?:[{_WIDE}]|[^ {_WIDE}]+)[{_CLOSING}]* ?| "
MAX_LINES = 24
MAX_CHARACTERS = 4000

# plain: wrapped as it is. clipped: cut at the edge. prose: with inline Markdown. title: a name and its target.
Kind = Literal["plain", "clipped", "prose", "title", "code", "table", "diff", "rule"]


class Span(NamedTuple):
    text: str
    style: str = ""  # names from the palette, so that a new theme needs no new layout
    link: str = ""


Spans = tuple[Span, ...]


class Line(NamedTuple):
    spans: Spans = ()
    margin: Spans = ()  # decoration to the left, which is neither copied nor searched
    fill: str = ""  # the style under the spans and on to the right edge
    wrapped: bool = False  # it continues the line above

    @property
    def text(self) -> str:
        return text_of(self.spans)


def text_of(spans: Sequence[Span]) -> str:
    return "".join([span.text for span in spans])


def width_of(spans: Sequence[Span]) -> int:
    return cell_len(text_of(spans))


def cut(spans: Sequence[Span], start: int, end: int) -> Spans:
    """The characters from `start` up to `end`."""
    kept = []
    for span in spans:
        if end <= 0:
            break
        length = len(span.text)
        if start < length:
            kept.append(Span(span.text[max(start, 0) : end], span.style, span.link))
        start, end = start - length, end - length
    return tuple(kept)


def restyle(spans: Sequence[Span], start: int, end: int, style: str) -> Spans:
    marked = [Span(span.text, f"{span.style} {style}", span.link) for span in cut(spans, start, end)]
    return (*cut(spans, 0, start), *marked, *cut(spans, end, len(text_of(spans))))


def clip(spans: Sequence[Span], width: int) -> Spans:
    """At most `width` cells, with an ellipsis where something is left out."""
    text = text_of(spans)
    if cell_len(text) <= width:
        return tuple(spans)
    return (*cut(spans, 0, len(set_cell_size(text, max(width - 1, 0)).rstrip(" "))), Span("…", "muted"))


def index_at(text: str, column: int) -> int:
    """The character that is drawn in a column."""
    for index, character in enumerate(text):
        column -= cell_len(character)
        if column < 0:
            return index
    return len(text)


def breaks(text: str, width: int) -> list[int]:
    """Where each row of one line starts. The space that a row breaks at may hang one cell over the width."""
    width = max(width, 1)
    starts = [0]
    if text.isascii():
        while len(text) - (start := starts[-1]) > width:
            space = text.rfind(" ", start + 1, start + width + 1)
            if space == len(text) - 1:
                break
            starts.append(space + 1 if space > 0 and text[start:space].strip() else start + width)
        return starts
    used = 0
    for position, word in _words(text, width):
        if used and used + cell_len(word.rstrip(" ")) > width:
            starts.append(position)
            used = 0
        used += cell_len(word)
    return starts


def _words(text: str, width: int) -> Iterator[tuple[int, str]]:
    # Without wide characters the two match alike, and the first paint is spared the long one's compiling.
    for found in re.finditer(_UNBREAKABLE if max(text, default="") >= _WIDE[0] else "[^ ]+ ?| ", text):
        position, word = found.start(), found[0]
        for part in chop_cells(word, max(width, 2)) if cell_len(word.rstrip(" ")) > width else (word,):
            yield position, part
            position += len(part)


def split_lines(spans: Sequence[Span]) -> list[Spans]:
    lines: list[list[Span]] = [[]]
    for span in spans:
        for number, text in enumerate(span.text.split("\n")):
            if number:
                lines.append([])
            if text:
                lines[-1].append(Span(text, span.style, span.link))
    return [tuple(line) for line in lines]


def wrap(spans: Sequence[Span], width: int) -> list[Line]:
    lines = []
    for line in split_lines(spans):
        text = text_of(line)
        if cell_len(text) <= width:
            lines.append(Line(line))
            continue
        starts = breaks(text, width)
        ends = [*starts[1:], len(text)]
        lines += [Line(cut(line, start, end), wrapped=start > 0) for start, end in zip(starts, ends, strict=True)]
    return lines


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
