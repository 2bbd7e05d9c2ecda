"""Unified diffs, with line numbers, syntax colours and the changed words picked out."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate, groupby, pairwise

from agent.common.text import counted, printable
from hermes_tui.rendering.highlight import ends_inside_a_token, highlight, language_of
from hermes_tui.rendering.lines import (
    MAX_CHARACTERS,
    MAX_LINES,
    Line,
    Piece,
    Span,
    Spans,
    clip,
    restyle,
    split_lines,
    wrap,
)

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_WORD = re.compile(r"\w+|\s+|.")
_MOST_WORDS = 48  # between the first change in a line and the last; more would be slow to compare
_LOOKS = {"+": ("added", "success"), "-": ("removed", "error")}
_FILE, _NOTE = "F", "N"
_GAP = ("", f"{_NOTE}⋯")


def diff_rows(diff: str) -> list[tuple[str, str]]:
    """Each row's line number, and its text behind one character that says what it is."""
    rows: list[tuple[str, str]] = []
    old = new = old_left = new_left = 0
    path = ""
    for raw in printable(diff).removesuffix("\n").split("\n"):
        line = raw[:1].expandtabs(1) + raw[1:].expandtabs(4)  # the sign is not in the file, so it moves no tab stop
        sign = line[:1] or " "
        if hunk := _HUNK.match(line):
            old, old_left, new, new_left = (int(number or 1) for number in hunk.groups())
            if rows and rows[-1][1][0] != _FILE:
                rows.append(_GAP)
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
    """Drop the file's name from a diff of one file, since the line above the diff names it."""
    return rows[1:] if [n for n, (_, text) in enumerate(rows) if text[0] == _FILE] == [0] else rows


def rows_by_file(rows: list[tuple[str, str]], name: str = "") -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """Each file's name and rows. `name` is for the rows before the first that names a file."""
    starts = [n for n, (_, text) in enumerate(rows) if text[0] == _FILE or not n]
    for start, end in pairwise([*starts, len(rows)]):
        first = rows[start][1]
        yield first[1:].removesuffix(" (deleted)") if first[0] == _FILE else name, rows[start:end]


def near_changes(rows: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """The same diff with one line of context around each change, and not that if it is blank."""
    kept: list[tuple[str, str]] = []
    has_gap = False
    for n, row in enumerate(rows):
        sign = row[1][0]
        is_near = row[1].strip() and any(text[0] in "+-" for _, text in rows[max(n - 1, 0) : n + 2])
        if row == _GAP or (sign == " " and not is_near):
            has_gap = True
            continue
        if has_gap and kept and _FILE not in (sign, kept[-1][1][0]):
            kept.append(_GAP)
        kept.append(row)
        has_gap = False
    return kept


def count_spans(added: int, removed: int) -> list[Span]:
    return [Span(f"+{added:,}", "success")] * bool(added) + [Span(f"−{removed:,}", "error")] * bool(removed)


def diff_pieces(
    rows: list[tuple[str, str]], margin: Spans = (), name: str = "", *, brief: bool = False
) -> Iterator[Piece]:
    """`name` is the file's, where the rows do not give it."""
    digits = max((len(number) for number, _ in rows), default=0)
    for path, part in rows_by_file(rows, name):
        for start in range(0, len(part), MAX_LINES):
            numbers, texts = zip(*part[start : start + MAX_LINES], strict=True)
            aligned = tuple(number.rjust(digits) for number in numbers)
            yield Piece(
                "diff", "\n".join(texts), margin=margin, numbers=aligned, language=language_of(path), brief=brief
            )


def diff_lines(piece: Piece, width: int) -> Iterator[Line]:
    rows = piece.text.split("\n")
    changed = _changed_words(rows)
    coloured = _coloured(rows, piece.language) if len(piece.text) <= 2 * MAX_CHARACTERS else {}
    for index, (number, row) in enumerate(zip(piece.numbers, rows, strict=True)):
        sign, text = row[0], row[1:]
        if sign == _FILE:
            yield from wrap((Span(text, "bold"),), width)
            continue
        fill, colour = _LOOKS.get(sign, ("", "muted"))
        spans = coloured.get(index) or (Span(text, "muted" if sign == _NOTE else ""),)
        for part in filter(None, changed.get(index, ())):
            spans = restyle(spans, part.start, part.stop, f"{fill}-word")
        first = (Span(f"{number} ", f"{fill} muted"), Span(f"{sign if fill else ' '} ", f"{fill} {colour}"))
        rest = (Span(" " * (len(number) + 3), fill),)
        room = width - len(number) - 3
        for line in wrap(clip(spans, room) if piece.brief and sign == " " else spans, room):
            yield Line(line.spans, rest if line.wrapped else first, fill, line.wrapped)


def _coloured(rows: list[str], language: str) -> dict[int, Spans]:
    """The old and the new side of each hunk are read apart, since only each alone is a program."""
    coloured: dict[int, Spans] = {}
    for _, run in groupby(range(len(rows)), key=lambda index: rows[index][0] in "+- "):
        hunk = list(run)
        for signs in ("- ", "+ "):
            side = [index for index in hunk if rows[index][0] in signs]
            lines = [rows[index][1:] for index in side]
            # A hunk may start inside a string, which would turn all of its colours inside out.
            blocks = lines if ends_inside_a_token(whole := "\n".join(lines)) else [whole]
            spans = (line for block in blocks for line in split_lines(highlight(block, language)))
            coloured.update(zip(side, spans, strict=False))
    return coloured


def _changed_words(rows: list[str]) -> dict[int, list[range]]:
    """Each removed line is compared with the one that replaces it, where as many come as go."""
    runs = [(sign, list(run)) for sign, run in groupby(range(len(rows)), key=lambda index: rows[index][0])]
    changed: dict[int, list[range]] = {}
    for (sign, removed), (next_sign, added) in pairwise(runs):
        if sign + next_sign == "-+" and len(removed) == len(added):
            for old, new in zip(removed, added, strict=True):
                changed[old], changed[new] = _differences(rows[old][1:], rows[new][1:])
    return changed


def _differences(old: str, new: str) -> tuple[list[range], list[range]]:
    """The words that changed, on each side; none when the two lines have little in common."""
    before, after = _WORD.findall(old), _WORD.findall(new)
    old_at, new_at = ([0, *accumulate(map(len, words))] for words in (before, after))
    gone, come, shared = [], [], 0
    a = b = 0
    for a_next, b_next, length in _shared_runs(before, after):
        text = old[old_at[a_next] : old_at[a_next + length]]
        if text != " " or not a_next:  # a lone space would chop up a phrase
            gone.append(range(old_at[a], old_at[a_next]))
            come.append(range(new_at[b], new_at[b_next]))
            a, b, shared = a_next + length, b_next + length, shared + len(text.strip())
    gone.append(range(old_at[a], len(old)))
    come.append(range(new_at[b], len(new)))
    return (gone, come) if shared * 3 >= max(len(old.strip()), len(new.strip())) else ([], [])


def _shared_runs(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int]]:
    """Where each run of the same words starts on each side, and its length."""
    shorter = min(len(old), len(new))
    head = next((n for n in range(shorter) if old[n] != new[n]), shorter)
    tail = next((n for n in range(shorter - head) if old[-1 - n] != new[-1 - n]), shorter - head)
    yield 0, 0, head
    if max(len(old), len(new)) - head - tail <= _MOST_WORDS:
        matcher = SequenceMatcher(None, old[head : len(old) - tail], new[head : len(new) - tail])
        yield from ((head + a, head + b, length) for a, b, length in matcher.get_matching_blocks())
    yield len(old) - tail, len(new) - tail, tail
