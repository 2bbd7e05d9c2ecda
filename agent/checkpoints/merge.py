"""A three-way merge that gives up rather than guess."""

from itertools import pairwise

from agent.common.diffs import changed_ranges, split_lines


def merge(base: bytes, first: bytes, second: bytes) -> bytes | None:
    """`base` with the changes of both sides; None when they touch the same lines, or it is not text."""
    if base in (first, second) or first == second:
        return second if base == first else first
    if b"\0" in base + first + second:
        return None
    # Latin-1 gives every byte back as it was, whatever the file's own encoding.
    lines, *sides = (split_lines(data.decode("latin-1")) for data in (base, first, second))
    edits = sorted({(i, stop, tuple(side[j:end])) for side in sides for i, stop, j, end in changed_ranges(lines, side)})
    if any(later[0] < earlier[1] or later[:2] == earlier[:2] for earlier, later in pairwise(edits)):
        return None
    merged: list[str] = []
    done = 0
    for start, stop, replacement in edits:
        merged += [*lines[done:start], *replacement]
        done = stop
    merged += lines[done:]
    if not all(line.endswith("\n") for line in merged[:-1]):
        return None  # a last line without its end would run into the next
    return "".join(merged).encode("latin-1")
