"""Finds mathematics, which is shown as written: read as Markdown, it would lose signs and backslashes."""

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it.rules_inline import StateInline

_ENVIRONMENT = re.compile(r"\\begin(\{\w{1,30}\*?\})")
_INLINE = re.compile(
    r"""\$\$[^$`]{1,1000}\$\$
    | \$(?![\s*])[^$`]{1,500}(?<!\s)\$(?![A-Za-z0-9{(])  # not the stretch between two prices or two variables
    | \\\([^`]{1,500}?\\\)
    | \\\[(?=[^]]{0,500}[=^_+\\].{0,500}\\\])[^`]{1,500}?\\\]  # not brackets that are merely escaped
    """,
    re.VERBOSE | re.DOTALL,
)
_OPERATOR = re.compile(r"(?<=[A-Za-z0-9)\]])\*{1,2}(?=[A-Za-z0-9(])")


def block_closer(line: str) -> str:
    """What ends the block of mathematics that this line starts or ends by opening. Empty if it opens none."""
    line = line.strip()
    if line.count("$$") % 2 and (line.startswith("$$") or line.endswith("$$")):
        return "$$"
    if (line.startswith("\\[") or line.endswith(" \\[")) and "\\]" not in line:
        return "\\]"
    environment = _ENVIRONMENT.match(line)
    return f"\\end{environment[1]}" if environment else ""


def inline_rule(state: "StateInline", silent: bool) -> bool:
    """For markdown-it. It also keeps the stars of `2*x*y` and `x**2 + y**2`, unless they end an emphasis."""
    found = _INLINE.match(state.src, state.pos, state.posMax)
    if not found and (operator := _OPERATOR.match(state.src, state.pos, state.posMax)):
        stars = (mark for mark in state.delimiters if chr(mark.marker) == "*" and (mark.open or mark.close))
        runs = round(sum(1 / mark.length for mark in stars))  # each star of a run is a mark of its own
        found = None if runs % 2 else operator
    if found:
        state.pending += "" if silent else found[0]
        state.pos = found.end()
    return bool(found)
