"""Unified diffs, with line numbers and the changed words picked out."""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise

from agent.common.text import counted
from hermes_tui.rendering.lines import Line, Span, Spans, restyle, wrap
from hermes_tui.rendering.pieces import MAX_LINES, Piece, shown

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_LOOKS = {"+": ("added", "success"), "-": ("removed", "error")}
_FILE, _NOTE = "F", "N"


def diff_rows(diff: str) -> list[tuple[str, str]]:
    """Each row's line number, and its text behind one character that says what it is."""
    rows: list[tuple[str, str]] = []
    old = new = old_left = new_left = 0
    path = ""
    for line in shown(diff).removesuffix("\n").split("\n"):
        sign = line[:1] or " "
        if hunk := _HUNK.match(line):
            old, old_left, new, new_left = (int(number or 1) for number in hunk.groups())
            if rows and rows[-1][1][0] != _FILE:
                rows.append(("", _NOTE + "⋯"))
        elif sign in "+- " and (old_left > 0 or new_left > 0):  # inside a hunk, `--- x` is a removed line
            rows.append((str(old if sign == "-" else new), sign + line[1:]))
            old, old_left = old + (sign != "+"), old_left - (sign != "+")
            new, new_left = new + (sign != "-"), new_left - (sign != "-")
        elif line.startswith("--- "):
            path = line[4:].removeprefix("a/")
        elif line.startswith("+++ "):
            rows.append(("", _FILE + (f"{path} (deleted)" if line[4:] == "/dev/null" else line[4:].removeprefix("b/"))))
        elif not line.startswith(("diff --git ", "index ")):
            rows.append(("", line if sign in "+-" else _NOTE + line))
    return rows


def changed_lines(rows: list[tuple[str, str]]) -> tuple[int, int]:
    signs = [text[0] for _, text in rows]
    return signs.count("+"), signs.count("-")


def overview(diff: str) -> str:
    added, removed = changed_lines(rows := diff_rows(diff))
    return f"{counted(sum(text[0] == _FILE for _, text in rows), 'file')}, +{added:,} −{removed:,}"


def without_lone_name(rows: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """For a diff of one file, shown under a line that names it already."""
    return rows[1:] if [n for n, (_, text) in enumerate(rows) if text[0] == _FILE] == [0] else rows


def diff_pieces(rows: list[tuple[str, str]], margin: Spans = ()) -> Iterator[Piece]:
    digits = max((len(number) for number, _ in rows), default=0)
    for start in range(0, len(rows), MAX_LINES):
        numbers, texts = zip(*rows[start : start + MAX_LINES], strict=True)
        yield Piece("diff", "\n".join(texts), margin=margin, numbers=tuple(n.rjust(digits) for n in numbers))


def diff_lines(piece: Piece, width: int) -> Iterator[Line]:
    rows = piece.text.split("\n")
    partners = _partners(rows)
    for index, (number, row) in enumerate(zip(piece.numbers, rows, strict=True)):
        sign, text = row[0], row[1:]
        if sign == _FILE:
            yield from wrap((Span(text, "bold"),), width)
            continue
        fill, colour = _LOOKS.get(sign, ("", "muted"))
        spans: Spans = (Span(text, "muted" if sign == _NOTE else ""),)
        if index in partners:
            spans = restyle(spans, *_difference(text, rows[partners[index]][1:]), f"{fill}-word")
        first = (Span(f"{number} ", f"{fill} muted"), Span(f"{sign if fill else ' '} ", f"{fill} {colour}"))
        rest = (Span(" " * (len(number) + 3), fill),)
        for line in wrap(spans, width - len(number) - 3):
            yield Line(line.spans, rest if line.wrapped else first, fill, line.wrapped)


def _partners(rows: list[str]) -> dict[int, int]:
    """Pairs each removed line with the one that replaces it, where as many come as go."""
    runs = [(sign, list(run)) for sign, run in groupby(range(len(rows)), key=lambda index: rows[index][0])]
    partners: dict[int, int] = {}
    for (sign, removed), (next_sign, added) in pairwise(runs):
        if sign + next_sign == "-+" and len(removed) == len(added):
            partners.update(zip(removed + added, added + removed, strict=True))
    return partners


def _difference(text: str, other: str) -> tuple[int, int]:
    """The part of `text` that changed; nothing when the two have little in common."""
    head = _shared_start(text, other)
    tail = _shared_start(text[head:][::-1], other[head:][::-1])
    is_alike = len((text[:head] + text[len(text) - tail :]).strip()) * 3 >= max(len(text.strip()), len(other.strip()))
    return (head, len(text) - tail) if is_alike else (0, 0)


def _shared_start(one: str, other: str) -> int:
    """How many characters of whole words the two start with."""
    length = next((n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other)))
    while length and one[length - 1].isalnum() and (one[length : length + 1] + other[length : length + 1]).isalnum():
        length -= 1
    return length
