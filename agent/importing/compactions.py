"""Undoes the copying that Hermes Agent's compaction does, so that each message is there once.

After the old rows it writes the first few again, then a summary, then the last few again. We keep the old rows, and
follow them with a summary that points at where those last few begin.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from agent.importing.rows import Row

MAX_HEAD = 20  # Hermes Agent keeps three, and the results that belong to them
_OPENINGS = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]:")
_SUMMARY_END = re.compile(r"--- END OF CONTEXT SUMMARY[^\n]*")
_PRIOR = re.compile(r"\[PRIOR CONTEXT[^\n]*\n(.*?)\[END OF PRIOR CONTEXT[^\n]*\s*", re.DOTALL)


def untangled(stored: Iterable[Row]) -> list[Row]:
    rows = list(_without_copied_summaries(part for row in stored for part in _split(row)))
    kept: list[Row] = []
    spoken: list[Row] = []  # `kept` without the summaries
    position = 0
    while position < len(rows):
        row, position = rows[position], position + 1
        if row.role != "summary":
            kept.append(row)
            spoken.append(row)
            continue
        if head := _copied_head(spoken):
            copies = set(spoken[-head:])
            kept[-head:] = [each for each in kept[-head:] if each not in copies]
            del spoken[-head:]
        tail = _copied_tail(spoken, rows[position : position + len(spoken)])
        kept.append(replace(row, first_kept=spoken[-tail] if tail else None))
        position += tail
    return kept


def _without_copied_summaries(rows: Iterable[Row]) -> Iterator[Row]:
    """An earlier summary may be among the rows that are written again."""
    seen = set()
    for row in rows:
        if row.role != "summary":
            yield row
        elif row.text not in seen:
            seen.add(row.text)
            yield row


def _split(row: Row) -> Iterator[Row]:
    """A summary may have been merged into the message that follows it."""
    prior = _PRIOR.match(row.text)
    text = row.text[prior.end() :] if prior else row.text.lstrip()
    if row.role == "tool" or not text.startswith(_OPENINGS):
        yield row
        return
    summary, *after = _SUMMARY_END.split(text, maxsplit=1)
    yield Row("summary", summary.strip(), row.time)
    if (own := (prior[1] if prior else "".join(after)).strip()) or row.calls:
        yield replace(row, text=own)


def _copied_head(rows: Sequence[Row]) -> int:
    sizes = range(min(MAX_HEAD, len(rows) // 2), 0, -1)
    return next((size for size in sizes if _same(rows[:size], rows[-size:])), 0)


def _copied_tail(rows: Sequence[Row], following: Sequence[Row]) -> int:
    sizes = (size for size in range(len(following), 0, -1) if rows[-size].identity == following[0].identity)
    return next((size for size in sizes if _same(rows[-size:], following)), 0)


def _same(rows: Sequence[Row], others: Sequence[Row]) -> bool:
    return all(row.identity == other.identity for row, other in zip(rows, others, strict=False))
