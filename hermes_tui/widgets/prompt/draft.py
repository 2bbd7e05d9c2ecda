"""The text being typed: its cursor, its folded pastes and the edits that keys make."""

import re
from bisect import bisect_right
from collections import deque
from functools import lru_cache

from rich.cells import cell_len

from agent.common.text import counted, printable, well_formed
from hermes_tui.rendering.lines import breaks, index_at

FOLD_LINES = 10
FOLD_CHARACTERS = 1000
MARKER = re.compile(r"\[paste #\d+: [\d,]+ \w+\]")
_MOST_EDITABLE = 20_000
_WORD_AHEAD = re.compile(r"\W*\w*")
_JOINER = "\u200d"


class Draft:
    def __init__(self) -> None:
        self.text = ""
        self.cursor = 0
        self._pastes: dict[str, str] = {}
        self._undo: deque[tuple[str, int]] = deque(maxlen=200)
        self._typed_to = -1
        self._killed = ""

    @property
    def expanded(self) -> str:
        return MARKER.sub(lambda found: self._pastes.get(found[0], found[0]), self.text)

    def set(self, text: str) -> None:
        text = _unix(text)
        self.replace(0, len(self.text), self._fold(text) if len(text) > _MOST_EDITABLE else printable(text))

    def type(self, text: str) -> None:
        continues_word = self._typed_to == self.cursor and not text.isspace()
        self.insert(text)
        if continues_word:  # one undo takes back a word
            self._undo.pop()
        self._typed_to = self.cursor

    def insert(self, text: str) -> None:
        self.replace(self.cursor, self.cursor, printable(_unix(text)))

    def paste(self, text: str) -> None:
        text = _unix(text)
        is_long = len(text) > FOLD_CHARACTERS or text.rstrip("\n").count("\n") >= FOLD_LINES
        self.insert(self._fold(text) if is_long else text)

    def replace(self, start: int, end: int, text: str) -> None:
        self._undo.append((self.text, self.cursor))
        self.text, self.cursor, self._typed_to = self.text[:start] + text + self.text[end:], start + len(text), -1

    def undo(self) -> None:
        if self._undo:
            (self.text, self.cursor), self._typed_to = self._undo.pop(), -1

    def place(self, name: str) -> int:
        """The index of a place near the cursor. It is never inside a paste's marker."""
        text, cursor = self.text, self.cursor
        match name:
            case "left":
                index = max(cursor - 1, 0)
                while index and self._is_attached(index):
                    index -= 1
            case "right":
                index = min(cursor + 1, len(text))
                while index < len(text) and self._is_attached(index):
                    index += 1
            case "word_left":
                index = cursor - _word_length(text[:cursor][::-1])
            case "word_right":
                index = cursor + _word_length(text[cursor:])
            case "space_left":
                kept = text[:cursor].rstrip()
                index = max(kept.rfind(" "), kept.rfind("\n")) + 1
            case "line_start":
                index = text.rfind("\n", 0, cursor) + 1
            case _:
                index = (text + "\n").index("\n", cursor)
        return self.outside_markers(index)

    def outside_markers(self, index: int) -> int:
        for found in MARKER.finditer(self.text):
            if found.start() < index < found.end() and found[0] in self._pastes:
                return found.start() if index < self.cursor else found.end()
        return index

    def delete_to(self, name: str) -> None:
        start, end = sorted((self.cursor, self.place(name)))
        if name == "line_end" and start == end:
            end += 1
        if name not in ("left", "right"):
            self._killed = self.text[start:end]
        self.replace(start, end, "")

    def clear_line(self) -> None:
        start, end = self.place("line_start"), self.place("line_end")
        self._killed = self.text[start:end] or self._killed
        if start == end:  # pressed again, it goes on to the next line
            start, end = (start - 1, end) if start else (0, 1)
        self.replace(start, end, "")

    def yank(self) -> None:
        self.insert(self._killed)

    def rows(self, width: int) -> list[tuple[int, int]]:
        """Where each row starts and ends in the text."""
        rows: list[tuple[int, int]] = []
        offset = 0
        for line in self.text.split("\n"):
            rows += [(offset + start, offset + end) for start, end in _rows(line, width)]
            offset += len(line) + 1
        return rows

    def cursor_row(self, rows: list[tuple[int, int]]) -> int:
        return bisect_right(rows, self.cursor, key=lambda row: row[0]) - 1

    def move_to_cell(self, rows: list[tuple[int, int]], row: int, column: int) -> None:
        start, end = rows[row]
        is_wrapped = row + 1 < len(rows) and rows[row + 1][0] == end
        self.cursor = self.outside_markers(min(start + index_at(self.shown(start, end), column), end - is_wrapped))

    def shown(self, start: int, end: int) -> str:
        return self.text[start:end].replace("\t", " ")

    def _is_attached(self, index: int) -> bool:
        """An accent, or a later part of an emoji."""
        character = self.text[index]
        return self.text[index - 1] == _JOINER or (not character.isascii() and not cell_len(character))

    def _fold(self, text: str) -> str:
        lines = text.rstrip("\n").count("\n") + 1
        size = counted(lines, "line") if lines > 1 else counted(len(text), "character")
        marker = f"[paste #{len(self._pastes) + 1}: {size}]"
        self._pastes[marker] = well_formed(text)
        return marker


@lru_cache(maxsize=512)
def _rows(line: str, width: int) -> list[tuple[int, int]]:
    # The extra character keeps a cell for the cursor at the end of the line.
    starts = breaks(line.replace("\t", " ") + "x", width)
    return list(zip(starts, [*starts[1:], len(line)], strict=True))


def _word_length(text: str) -> int:
    found = _WORD_AHEAD.match(text)
    return found.end() if found else 0


def _unix(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
