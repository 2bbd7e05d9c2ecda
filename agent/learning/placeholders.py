"""Fills in `$ARGUMENTS`, `$1` and the like, and leaves the same signs in code and prices as they are."""

import re
import shlex

from agent.common.text import FENCED_BLOCK

_PLACEHOLDER = re.compile(
    r"\$ARGUMENTS\[(?P<index>\d{1,3})\]"
    r"|\$(?P<all>ARGUMENTS\b|@)"
    r"|\$(?P<digit>[0-9])(?![0-9]|[.,][0-9]|[KMB]\b)"  # $10, $1.50 and $5M are prices
)
_SINGLE_QUOTED = re.compile(r"'[^'\n]*'")


def filled(text: str, arguments: str) -> tuple[str, bool]:
    """The text, and whether any placeholder was filled. One with no argument to fill it stays."""
    try:
        words = shlex.split(arguments)
    except ValueError:  # an apostrophe, not an open quote
        words = arguments.split()
    code = _code_in(text)
    found = [each for each in _PLACEHOLDER.finditer(text) if each.start() not in code or "ARGUMENTS" in each[0]]
    first = 0 if any(each["digit"] == "0" for each in found) else 1  # newer files of Claude Code count from $0
    values = {}
    for each in found:
        if each["all"]:
            if arguments or each["all"] != "@":
                values[each.start()] = arguments
        elif (index := int(each["index"]) if each["index"] else int(each["digit"]) - first) < len(words):
            values[each.start()] = words[index]
    return _PLACEHOLDER.sub(lambda each: values.get(each.start(), each[0]), text), bool(values)


def _code_in(text: str) -> set[int]:
    """Where `$1` belongs to a fenced program: in single quotes, or anywhere in it if the file has `$ARGUMENTS`."""
    spans = [block.span() for block in FENCED_BLOCK.finditer(text)]
    if "$ARGUMENTS" not in text:
        spans = [quoted.span() for span in spans for quoted in _SINGLE_QUOTED.finditer(text, *span)]
    return {each.start() for span in spans for each in _PLACEHOLDER.finditer(text, *span)}
