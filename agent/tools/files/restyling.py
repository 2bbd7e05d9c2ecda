"""After a loose match: the model's new lines as the file would have them, without the slips in its copy."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from agent.common.diffs import changed_ranges
from agent.errors import ToolError

_USUAL_LEVELS = ("\t", "  ", "    ")
_UNCLEAR = "The text is in the file, but indented otherwise. Read the file and copy it exactly."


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
