"""Line diffs in about linear time. `difflib` alone takes minutes on a long file with many changes."""

import bisect
import difflib
import io
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

Lines = Sequence[str]
Pairs = Iterator[tuple[int, int]]
Range = tuple[int, int, int, int]  # start and stop in the old lines, then in the new
_MAX_GAP_PAIRS = 250_000


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, a form feed or a lone CR does not end one."""
    return io.StringIO(text, newline="\n").readlines()


def common_lines(old: Lines, new: Lines) -> Pairs:
    """The index pairs of the lines that stay, in order."""
    return _with_common_ends(old, new, _around_anchors)


def changed_ranges(old: Lines, new: Lines) -> Iterator[Range]:
    i = j = 0
    for a, b in chain(common_lines(old, new), [(len(old), len(new))]):
        if (a, b) != (i, j):
            yield i, a, j, b
        i, j = a + 1, b + 1


def unified_diff(name: str, before: str | None, after: str | None) -> str:
    """None stands for a file that does not exist."""
    if before == after:
        return ""
    old, new = split_lines(before or ""), split_lines(after or "")
    name = name.replace("\n", "\\n")
    source, target = (name, name) if name.startswith("/") else (f"a/{name}", f"b/{name}")
    lines = [f"--- {'/dev/null' if before is None else source}\n", f"+++ {'/dev/null' if after is None else target}\n"]
    for hunk in _hunks(old, new):
        (i, _, j, _), (_, stop_i, _, stop_j) = hunk[0], hunk[-1]
        lead, trail = min(3, i), min(3, len(old) - stop_i)
        lines.append(f"@@ -{_span(i - lead, stop_i + trail)} +{_span(j - lead, stop_j + trail)} @@\n")
        shown = i - lead
        for a, stop_a, b, stop_b in hunk:
            for mark, part in ((" ", old[shown:a]), ("-", old[a:stop_a]), ("+", new[b:stop_b])):
                lines += [mark + line for line in part]
            shown = stop_a
        lines += [" " + line for line in old[shown : shown + trail]]
    return "".join(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in lines)


def _span(start: int, stop: int) -> str:
    return str(stop) if stop - start == 1 else f"{start + (stop > start)},{stop - start}"


def _hunks(old: Lines, new: Lines) -> list[list[Range]]:
    """The changed ranges, grouped where their context lines would touch."""
    hunks: list[list[Range]] = []
    for changed in changed_ranges(old, new):
        if not hunks or changed[0] - hunks[-1][-1][1] > 6:
            hunks.append([])
        hunks[-1].append(changed)
    return hunks


def _anchors(old: Lines, new: Lines) -> list[tuple[int, int]]:
    """The longest ordered run of the lines that occur once on each side, as in patience diff."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: j for j, line in enumerate(new) if in_old[line] == in_new[line] == 1}
    ends: list[int] = []
    ranked = []
    for i, line in enumerate(old):
        if (j := places.get(line)) is not None:
            rank = bisect.bisect_left(ends, j)
            ends[rank : rank + 1] = [j]
            ranked.append((rank, i, j))
    run: list[tuple[int, int]] = []
    for rank, i, j in reversed(ranked):
        if rank == len(ends) - 1 - len(run):
            run.append((i, j))
    return run[::-1]


def _with_common_ends(old: Lines, new: Lines, between: Callable[[Lines, Lines], Pairs]) -> Pairs:
    shorter = min(len(old), len(new))
    head = next((n for n in range(shorter) if old[n] != new[n]), shorter)
    tail = next((n for n in range(shorter - head) if old[-1 - n] != new[-1 - n]), shorter - head)
    yield from ((n, n) for n in range(head))
    yield from ((head + i, head + j) for i, j in between(old[head : len(old) - tail], new[head : len(new) - tail]))
    yield from ((len(old) - n, len(new) - n) for n in range(tail, 0, -1))


def _around_anchors(old: Lines, new: Lines) -> Pairs:
    i = j = 0
    for anchor in [*_anchors(old, new), None]:
        stop_i, stop_j = anchor or (len(old), len(new))
        if stop_i > i and stop_j > j:
            yield from ((i + a, j + b) for a, b in _with_common_ends(old[i:stop_i], new[j:stop_j], _in_gap))
        if anchor:
            yield anchor
        i, j = stop_i + 1, stop_j + 1


def _in_gap(old: Lines, new: Lines) -> Pairs:
    if len(old) * len(new) <= _MAX_GAP_PAIRS:
        for i, j, size in difflib.SequenceMatcher(None, old, new).get_matching_blocks():
            yield from ((i + n, j + n) for n in range(size))
    elif len(old) == len(new):
        yield from ((n, n) for n in range(len(old)) if old[n] == new[n])


def by_file(diff: str) -> dict[str, str]:
    """The parts of a diff that `unified_diff` wrote, by their files' names."""
    parts: list[list[str]] = []
    old_lines_left = 0  # of a hunk, in which `--- x` is a removed line
    for line in split_lines(diff):
        if line.startswith("@@ -"):
            old_lines_left = int(line.split()[1].partition(",")[2] or 1)
        elif old_lines_left:
            old_lines_left -= line[0] in " -"
        elif line.startswith("--- "):
            parts.append([])
        parts[-1].append(line)
    return {_name_in(*part[:2]): "".join(part) for part in parts}


def _name_in(source: str, target: str) -> str:
    return source[4:-1].removeprefix("a/") if target == "+++ /dev/null\n" else target[4:-1].removeprefix("b/")
