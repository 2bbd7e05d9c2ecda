"""Finding the text that a model means: exactly, or else line by line despite slips in white space and punctuation."""

import difflib
import re
from collections.abc import Callable, Sequence
from itertools import islice

from agent.errors import ToolError
from agent.tools.files.restyling import restyled
from agent.tools.look_alikes import PLAIN_PUNCTUATION

_PLACES_NAMED = 8
_TOLERANCES: tuple[Callable[[str], str], ...] = (
    str,
    str.rstrip,
    lambda line: line.translate(PLAIN_PUNCTUATION).strip(),
)


def replace_text(text: str, old: str, new: str, *, every: bool) -> str:
    if old in text:
        if not every and text.find(old, text.find(old) + 1) >= 0:
            starts = islice(re.finditer(re.escape(old), text), _PLACES_NAMED)
            raise _ambiguous(max(2, text.count(old)), [text.count("\n", 0, found.start()) for found in starts])
        return text.replace(old, new)
    lines, wanted, replacement = text.split("\n"), old.removesuffix("\n").split("\n"), new.split("\n")
    if old.endswith("\n") and not replacement[-1]:
        replacement.pop()
    places = find_lines(lines, wanted) if old.strip() else []
    if not places:
        raise ToolError(f"old_string was not found. {nearest(lines, wanted)}")
    if len(places) > 1 and not every:
        raise _ambiguous(len(places), places[:_PLACES_NAMED])
    result: list[str] = []
    done = 0
    for place in places:
        if place >= done:
            result += lines[done:place] + restyled(replacement, wanted, lines[place : place + len(wanted)], lines)
            done = place + len(wanted)
    return "\n".join(result + lines[done:])


def find_lines(lines: Sequence[str], wanted: Sequence[str], start: int = 0) -> list[int]:
    """Where the run `wanted` begins, at the strictest tolerance that finds it."""
    for tidy in _TOLERANCES:
        text, needle = ("\n".join(["", *map(tidy, part), ""]) for part in (lines[start:], wanted))
        places, line, counted_to = [], start, 0
        at = text.find(needle)
        while at >= 0:
            line += text.count("\n", counted_to, at)
            places.append(line)
            counted_to, at = at, text.find(needle, at + 1)
        if places:
            return places
    return []


def reindented(new: Sequence[str], wanted: Sequence[str], found: Sequence[str]) -> list[str]:
    """`restyled`, for when the rest of the file is not at hand."""
    return restyled(new, wanted, found, found)


def nearest(lines: Sequence[str], wanted: Sequence[str]) -> str:
    """A hint for the model after a miss."""
    longest = max((line.strip()[:200] for line in wanted), key=len, default="")
    candidates = [line.strip()[:200] for line in lines[:20_000]]
    if not longest or not (close := difflib.get_close_matches(longest, set(candidates), n=1)):
        return "Read the file again and copy the text exactly."
    at = candidates.index(close[0])
    shown = range(max(0, at - 3), min(len(lines), at + 4))
    return "The nearest lines are:\n" + "\n".join(f"{n + 1}|{lines[n][:200]}" for n in shown)


def _ambiguous(count: int, places: Sequence[int]) -> ToolError:
    lines = ", ".join(str(place + 1) for place in places) + ", …" * (count > len(places))
    return ToolError(
        f"old_string occurs {count} times (lines {lines}). Add lines around it to make it unique, or set replace_all."
    )
