"""Finds the text that a model means, despite slips in white space and punctuation, and restyles what replaces it."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice, pairwise

from agent.common.diffs import changed_ranges
from agent.errors import ToolError
from agent.tools.look_alikes import PLAIN_PUNCTUATION

_PLACES_NAMED = 8
_TOLERANCES: tuple[Callable[[str], str], ...] = (
    str,
    str.rstrip,
    lambda line: line.translate(PLAIN_PUNCTUATION).strip(),
)
_USUAL_LEVELS = ("\t", "  ", "    ")
_UNCLEAR = "The text is in the file, but indented otherwise. Read the file and copy it exactly."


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


def restyled(new: Sequence[str], wanted: Sequence[str], found: Sequence[str], file: Sequence[str]) -> list[str]:
    """`new` is to replace `wanted`, which is the model's copy of the lines `found` in `file`."""
    if list(wanted) == list(found):
        return list(new)
    indenter = _Indenter(new, wanted, found, file)
    result: list[str] = []
    done = 0
    for start, stop, new_start, new_stop in changed_ranges(wanted, new):
        result += found[done:start]  # what was merely quoted keeps its bytes
        for at, line in enumerate(new[new_start:new_stop], start):
            text = _reworded(line, wanted[at], found[at]) if at < stop else line.lstrip()
            result.append(indenter.indent_for(line) + text if line.strip() else "")
        done = stop
    return [*result, *found[done:]]


def _reworded(line: str, given: str, real: str) -> str:
    """Without its indent. Where it starts and ends as the line it replaces did, it keeps the file's punctuation."""
    line, given, real = line.lstrip(), given.strip(), real.strip()
    head = _common_length(line, given)
    tail = _common_length(line[head:][::-1], given[head:][::-1])
    return real[:head] + line[head : len(line) - tail] + real[len(real) - tail :]


def _common_length(first: str, second: str) -> int:
    differences = (n for n, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


class _Indenter:
    """Translates the model's indents into the file's, by what the matched lines show of both."""

    def __init__(self, new: Sequence[str], wanted: Sequence[str], found: Sequence[str], file: Sequence[str]) -> None:
        self._pairs = {
            (_indent(given), _indent(real)) for given, real in zip(wanted, found, strict=True) if given.strip()
        }
        steps = _steps(file)
        self._file_level = steps.most_common(1)[0][0] if steps else ""
        if any("\t" in real for _, real in self._pairs):
            self._file_level = "\t"
        self._model_level = min(_steps(wanted) + _steps(new), key=len, default="    ")

    def indent_for(self, line: str) -> str:
        indent, known = _indent(line), dict(self._pairs)
        base = max((given for given in known if indent.startswith(given)), key=len, default=None)
        if len(known) < len(self._pairs):
            raise ToolError(_UNCLEAR)
        if base is not None:
            return known[base] + self._converted(indent[len(base) :])
        # Further out than any matched line.
        base = min(known, key=len, default="")
        less = self._converted(base[len(indent) :])
        if not (known and base.startswith(indent) and known[base].endswith(less)):
            raise ToolError(_UNCLEAR)
        return known[base].removesuffix(less)

    def _converted(self, extra: str) -> str:
        if not self._file_level:
            return extra
        levels, alignment = divmod(len(extra.lstrip("\t")), len(self._model_level.expandtabs(4)))
        if alignment and self._file_level != "\t" and "\t" not in extra:
            return extra  # lined up with something above it
        return self._file_level * (levels + extra.count("\t")) + " " * alignment


def _steps(lines: Sequence[str]) -> Counter[str]:
    """How often each usual level of indentation is added from one line to the next."""
    indents = (_indent(line) for line in lines[:5000] if line.strip())
    added = (later[len(earlier) :] for earlier, later in pairwise(indents) if later.startswith(earlier))
    return Counter(step for step in added if step in _USUAL_LEVELS)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]
