"""A file as the model sees it, and the way back to its bytes with BOM and line ends kept. These block."""

import codecs
import os
import re
import stat
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from agent.errors import ToolError

MAX_EDIT_BYTES = 10 * 1024 * 1024
_UNDECODED = re.compile("[\udc80-\udcff]")


def looks_binary(start: bytes) -> bool:
    return b"\0" in start[:8000]


def open_regular(path: Path) -> BinaryIO:
    """Opening a FIFO or a device could block for ever, so they are refused unopened."""
    mode = path.stat().st_mode
    if stat.S_ISDIR(mode):
        raise ToolError(f"{path} is a folder. List it with search_files, target 'files'.")
    if not stat.S_ISREG(mode):
        raise ToolError(f"{path} is a pipe, socket or device, not a regular file.")
    return open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb")


def unix_text(text: str) -> str:
    return text.replace("\r\n", "\n")


@dataclass(frozen=True)
class TextFile:
    path: Path
    raw: bytes | None  # None: there is no such file

    @classmethod
    def load(cls, path: Path) -> "TextFile":
        try:
            with open_regular(path) as file:
                raw = file.read(MAX_EDIT_BYTES + 1)
        except FileNotFoundError:
            return cls(path, None)
        except OSError as error:
            raise ToolError(f"Cannot read {path}: {error.strerror}.") from error
        if len(raw) > MAX_EDIT_BYTES:
            raise ToolError(f"{path} is over the limit of {MAX_EDIT_BYTES >> 20} MB for an edit. Use the terminal.")
        if looks_binary(raw):
            raise ToolError(f"{path} is a binary file (or UTF-16 text), which this tool does not edit.")
        return cls(path, raw)

    @cached_property
    def text(self) -> str | None:
        """With `\\n` line ends and no BOM. Bytes that are not UTF-8 stand as surrogates, so they survive an edit."""
        return None if self.raw is None else unix_text(self._decoded)

    def encode(self, text: str) -> bytes:
        """New contents in this file's manner. A new file takes the text as it is."""
        if self.raw is None:
            return text.encode(errors="surrogateescape")
        bom = codecs.BOM_UTF8 if self.raw.startswith(codecs.BOM_UTF8) else b""
        text = text.removeprefix("\ufeff") if bom else text
        if _UNDECODED.search(self._decoded):
            added = {character for character in set(text) - set(self._decoded) if not character.isascii()}
            if "\ufffd" in added or (added and _UNDECODED.search(text)):
                raise ToolError(f"{self.path} is not UTF-8, and this edit would garble it. Add only ASCII text to it.")
        return bom + self._with_line_ends(text).encode(errors="surrogateescape")

    @cached_property
    def _decoded(self) -> str:
        return (self.raw or b"").decode("utf-8-sig", "surrogateescape")

    def _with_line_ends(self, text: str) -> str:
        from agent.common.diffs import common_lines, split_lines

        ends, crlf = self._decoded.count("\n"), self._decoded.count("\r\n")
        if not ends or text == self.text:
            return self._decoded if text == self.text else text
        text = unix_text(text)
        if crlf in (0, ends):
            return text.replace("\n", "\r\n") if crlf else text
        # Mixed: a line that stays keeps its own end, and a new one takes that of the line it replaces or follows.
        old, new = split_lines(self._decoded), split_lines(text)
        kept = {j: i for i, j in common_lines([unix_text(line) for line in old], new)}
        place, taken = -1, {*kept.values(), ends}
        for j, line in enumerate(new):
            place = kept.get(j, max(place, 0) if place + 1 in taken else min(place + 1, ends - 1))
            new[j] = line.replace("\n", "\r\n") if old[place].endswith("\r\n") else line
        return "".join(new)
