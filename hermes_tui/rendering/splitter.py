"""Splits Markdown into pieces as it arrives.

Each line is read once and no piece is large, so a reply of any length streams in linear time.
"""

import re
from copy import copy

from hermes_tui.rendering.containers import RULE, Container, continued, indent_of, opened
from hermes_tui.rendering.highlight import ends_inside_a_token
from hermes_tui.rendering.inline import block_closer, with_markup_closed
from hermes_tui.rendering.lines import MAX_CHARACTERS, MAX_LINES, Kind, Piece, Spans, cut_point, shown
from hermes_tui.rendering.tables import alignments_of, widest_cells

_FENCE = re.compile(r"( *)(`{3,}+(?!.*`)|~{3,}) *([\w+#.-]{0,30})")
_HEADING = re.compile(r" {0,3}(#{1,6})(?: +|$)")
_UNDERLINE = re.compile(r" {0,3}(?:={3,}|-{3,}) *$")
# The start of a line that could still become anything: drawing it would only flicker.
_UNDECIDED = re.compile(r"[ `~#>*+=|:_-]*")


class Splitter:
    """`pieces` is all of the text so far. Only those after the first `settled` can still change."""

    def __init__(self, margin: Spans = (), style: str = "") -> None:
        self.pieces: list[Piece] = []
        self.settled = 0
        self._blocks = _Blocks(self.pieces, margin, style)
        self._unfinished = ""
        self._continues = False

    def feed(self, text: str) -> None:
        del self.pieces[self.settled :]
        *lines, unfinished = (self._unfinished + text).split("\n")
        for line in lines:
            self._blocks.read(self._shorten(line), self._continues)
            self._continues = False
        self._unfinished = self._shorten(unfinished)
        self.settled = len(self.pieces)
        draft = copy(self._blocks)
        if not _UNDECIDED.fullmatch(self._unfinished):
            draft.read(self._unfinished, self._continues)
        draft.finish()
        if self._unfinished and len(self.pieces) > self.settled and (last := self.pieces[-1]).kind == "prose":
            self.pieces[-1] = last._replace(text=with_markup_closed(last.text))

    def close(self) -> None:
        del self.pieces[self.settled :]
        if self._unfinished:
            self._blocks.read(self._unfinished, self._continues)
        self._blocks.finish()
        self._unfinished, self.settled = "", len(self.pieces)

    def _shorten(self, line: str) -> str:
        """Reads the start of an overlong line and returns the rest."""
        start = 0
        while len(line) - start > MAX_CHARACTERS:
            end = cut_point(line, start)
            self._blocks.read(line[start:end], self._continues)
            start, self._continues = end, True
        return line[start:]


def split(text: str, margin: Spans = (), style: str = "") -> list[Piece]:
    splitter = Splitter(margin, style)
    splitter.feed(text)
    splitter.close()
    return splitter.pieces


class _Blocks:
    """Reads whole lines. Its state is immutable values, so a shallow copy can try out an unfinished line."""

    def __init__(self, pieces: list[Piece], margin: Spans, style: str) -> None:
        self._pieces = pieces
        self._margin = margin
        self._style = style
        self._containers: tuple[Container, ...] = ()
        self._marked = 0  # how many of the containers have had their marker drawn
        self._gap: Spans | None = None  # the margin of the blank line that the next piece is owed
        self._open: Piece | None = None
        self._lines: tuple[str, ...] = ()
        self._fence = ""
        self._fence_indent = 0
        self._maths_closer = ""
        self._maths_is_sure = False  # else its opener may have been ordinary text, and a blank line ends it too

    def read(self, line: str, continues: bool) -> None:
        line = shown(line)
        if continues:
            self._flush()
            self._open = (self._open or self._piece("prose"))._replace(continues=True)
            self._lines = (line,)
            return
        depth, line = continued(self._containers, line)
        is_inside = not any(container.is_quote for container in self._containers[depth:])
        if self._fence and is_inside:
            self._read_code(line)
            return
        if self._maths_closer and is_inside and (line.strip() or self._maths_is_sure) and not _FENCE.match(line):
            self._read_maths(line)
            return
        started, line = opened(line, depth)
        if started or depth < len(self._containers):
            self.finish()
            self._containers, self._marked = self._containers[:depth], min(self._marked, depth)
            if self._gap is not None:
                self._space()
            self._containers += started
        if started or line.strip():
            self._read_text(line)
        else:
            self.finish()
            self._space()

    def finish(self) -> None:
        self._flush()
        self._open, self._fence, self._maths_closer = None, "", ""

    def _read_code(self, line: str) -> None:
        bare = line.strip()
        if bare.startswith(self._fence) and not bare.strip(self._fence[0]) and indent_of(line) < self._fence_indent + 4:
            self.finish()
            self._space()
        else:
            self._add(line[min(indent_of(line), self._fence_indent) :])

    def _read_maths(self, line: str) -> None:
        self._add(line)
        if self._maths_closer in line:
            self.finish()

    def _open_maths(self, line: str, closer: str) -> None:
        if is_all_maths := line.lstrip().startswith(("$$", "\\")):
            self._begin("plain")
            self._add(line)
        else:
            self._read_prose(line)
            self._begin("plain")
        self._maths_is_sure = is_all_maths and len(line.split()) == 1
        self._maths_closer = closer
        if closer != "$$" and closer in line:
            self.finish()

    def _read_prose(self, line: str) -> None:
        if not self._open or self._open.kind != "prose":
            self._begin("prose", spaced=self._open is not None)
        self._add(line)

    def _read_text(self, line: str) -> None:
        kind = self._open.kind if self._open else None
        paragraph = self._lines if kind == "prose" else ()
        if fence := _FENCE.match(line):
            self._begin("code", spaced=True, language=fence[3].lower())
            self._fence, self._fence_indent = fence[2], len(fence[1])
        elif heading := _HEADING.match(line):
            title = line[heading.end() :].rstrip()
            self._heading(title.rstrip("# ") if title.rstrip("#").endswith(" ") else title, len(heading[1]))
        elif len(paragraph) == 1 and _UNDERLINE.match(line):
            self._lines = ()
            self._heading(paragraph[0], 2)
        elif RULE.match(line):
            self._begin("rule")
            self._add("")
            self.finish()
        elif paragraph and (alignments := alignments_of(paragraph[-1], line)):
            self._lines = paragraph[:-1]
            self._begin("table", spaced=bool(self._lines), alignments=alignments)
            self._add(paragraph[-1])
        elif kind == "table" and "|" in line:
            self._add(line)
        elif kind in (None, "code") and indent_of(line) >= 4 and not self._containers:
            if kind is None:
                self._begin("code")
            self._add(line[4:])
        elif closer := block_closer(line):
            self._open_maths(line, closer)
        else:
            self._read_prose(line)

    def _heading(self, title: str, level: int) -> None:
        self._begin("prose", spaced=True)
        style = f"{self._style} bold" if level > 2 or self._style else "bold agent"
        self._open, self._lines = self._piece("prose")._replace(style=style), (title,)
        self.finish()

    def _begin(self, kind: Kind, *, spaced: bool = False, language: str = "", alignments: str = "") -> None:
        self.finish()
        if spaced and self._marked == len(self._containers):  # not at the very start of a list item or quote
            self._space()
        self._open = self._piece(kind)._replace(language=language, alignments=alignments)

    def _piece(self, kind: Kind) -> Piece:
        quoted = any(container.is_quote for container in self._containers)
        return Piece(kind, style=f"{self._style} italic" if quoted else self._style, margin=self._margins())

    def _margins(self) -> Spans:
        return self._margin + tuple(container.margin for container in self._containers)

    def _space(self) -> None:
        if self._pieces:
            self._gap = self._margins()

    def _add(self, line: str) -> None:
        count = len(self._lines)
        # Each piece is highlighted on its own, so one should not end inside a string or comment of many lines.
        is_full = count >= MAX_LINES or sum(map(len, self._lines)) > MAX_CHARACTERS
        if is_full and (count >= 8 * MAX_LINES or not (self._fence and ends_inside_a_token("\n".join(self._lines)))):
            self._flush()
        self._lines += (line,)

    def _flush(self) -> None:
        """Ends the piece, but not the block that it is part of."""
        if self._open is None or not self._lines:
            return
        if self._gap is not None:
            self._pieces.append(Piece("plain", margin=self._gap))
        marker: Spans = ()
        if unmarked := self._containers[self._marked :]:
            marker = self._margins()[: -len(unmarked)] + tuple(container.marker for container in unmarked)
        piece = self._open._replace(text="\n".join(self._lines), marker=marker)
        self._pieces.append(piece)
        self._open = self._open._replace(continues=False, widest=widest_cells(piece) if piece.alignments else ())
        self._lines, self._gap, self._marked = (), None, len(self._containers)
