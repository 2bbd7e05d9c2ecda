"""The quotes and list items that a line of Markdown stands inside."""

import re
from typing import NamedTuple

from hermes_tui.rendering.lines import Span

MAX_DEPTH = 12
RULE = re.compile(r" {0,3}([-*_])(?: *\1){2,} *$")
_QUOTE = re.compile(r" {0,3}> ?")
_ITEM = re.compile(r"( {0,5})([-*+]|\d{1,9}[.)])(?: {1,4}(?! )| |$)(\[[ xX]\] )?")
_BAR = Span("▎ ", "rule")
_BOXES = {"[ ] ": Span("☐ ", "muted"), "[x] ": Span("✓ ", "success")}


class Container(NamedTuple):
    marker: Span
    margin: Span
    least_indent: int = 0  # what keeps a line inside a list item; models often indent less than the standard asks
    indent: int = 0

    @property
    def is_quote(self) -> bool:
        return not self.indent


def indent_of(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def continued(containers: tuple[Container, ...], line: str) -> tuple[int, str]:
    """How many of the open containers the line stays in, and its text inside them."""
    for depth, container in enumerate(containers):
        if container.is_quote:
            if not (quote := _QUOTE.match(line)):
                return depth, line
            line = line[quote.end() :]
        elif (indent := indent_of(line)) >= container.least_indent or indent == len(line):
            line = line[min(indent, container.indent) :]
        else:
            return depth, line
    return len(containers), line


def opened(line: str, depth: int) -> tuple[tuple[Container, ...], str]:
    """The containers that start on this line, and its text inside them."""
    found: list[Container] = []
    while depth + len(found) < MAX_DEPTH:
        if quote := _QUOTE.match(line):
            found.append(Container(_BAR, _BAR))
            line = line[quote.end() :]
        elif (item := _ITEM.match(line)) and not RULE.match(line):
            spaces, sign, box = item.groups("")
            bullet = f"{sign} " if sign[0].isdigit() else "•◦"[(depth + len(found)) % 2] + " "
            marker = _BOXES.get(box.lower(), Span(bullet, "muted"))
            found.append(Container(marker, Span(" " * len(marker.text)), len(spaces) + 2, item.end() - len(box)))
            line = line[item.end() :]
        else:
            break
    return tuple(found), line
