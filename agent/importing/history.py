"""Turns stored rows into a history that any endpoint accepts."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from agent.importing.rows import Row, result_of
from agent.messages import AssistantMessage, Message, ToolCall, UserMessage, interrupted_result

_LEAKED_REVIEW = "Review the conversation above and"
_SKILL = re.compile(r'\[IMPORTANT: The user has invoked the "?([^"\n]*)')
_INSTRUCTION = re.compile(r"alongside the skill invocation: (.*?)(?:\n\n\[Runtime note:|\Z)", re.DOTALL)
_NO_OPENING = UserMessage("The message that opened this session was not stored.", origin="notice")
MAX_HEAD = 20  # Hermes Agent keeps three, and the results that belong to them
_OPENINGS = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]:")
_SUMMARY_END = re.compile(r"--- END OF CONTEXT SUMMARY[^\n]*")
_PRIOR = re.compile(r"\[PRIOR CONTEXT[^\n]*\n(.*?)\[END OF PRIOR CONTEXT[^\n]*\s*", re.DOTALL)


def history_of(stored: Iterable[Row]) -> list[tuple[float, Message]]:
    """Each message with its time. Every call is followed by exactly one result."""
    history: list[tuple[float, Message]] = []
    positions: dict[Row | None, int] = {}
    used_ids: set[str] = set()
    for row, results in _with_results(untangled(_spoken(stored))):
        positions[row] = len(history)
        if row.role == "summary":
            keeps_from = positions.get(row.first_kept, len(history))
            history.append((row.time, UserMessage(row.text, origin="summary", keeps_from=keeps_from)))
        elif row.role == "user" and (row.text.strip() or row.images):
            history.append((row.time, _user_message(row)))
        elif row.role == "assistant" and (row.text.strip() or row.calls):
            if not history:
                history.append((row.time, _NO_OPENING))
            calls = tuple(_with_own_id(call, used_ids) for call in row.calls)
            history.append((row.time, AssistantMessage(row.text, row.reasoning, calls)))
            history.extend(_answers(row, calls, results))
    return history


def _spoken(rows: Iterable[Row]) -> Iterator[Row]:
    """Without bookkeeping, and without the review prompts that old versions leaked, or the replies to them."""
    in_review = False
    for row in rows:
        if row.role == "user":
            in_review = row.text.startswith(_LEAKED_REVIEW)
        if row.role in ("user", "assistant", "tool") and not in_review:
            yield row


def _with_results(rows: Sequence[Row]) -> list[tuple[Row, list[Row]]]:
    """Each result goes with the reply before it, even where the user spoke in between."""
    grouped: list[tuple[Row, list[Row]]] = []
    results: list[Row] = []
    for row in rows:
        if row.role == "tool":
            results.append(row)
        elif row.role == "assistant":
            grouped.append((row, results := []))
        else:
            grouped.append((row, []))
    return grouped


def _with_own_id(call: ToolCall, used: set[str]) -> ToolCall:
    """Some servers give no ids, or the same ones in every reply. Ours come out the same in each import."""
    number = len(used)
    while not (call.id.strip() and call.id.isprintable()) or call.id in used:
        call, number = replace(call, id=f"c{number:08}"), number + 1
    used.add(call.id)
    return call


def _answers(reply: Row, calls: Sequence[ToolCall], results: list[Row]) -> Iterator[tuple[float, Message]]:
    """A call that was stored without an id takes the next result that no other call claims."""
    claimed = {call.id for call in reply.calls if call.id}
    for stored, call in zip(reply.calls, calls, strict=True):
        fitting = (row for row in results if (row.call_id == stored.id if stored.id else row.call_id not in claimed))
        if result := next(fitting, None):
            results.remove(result)
            yield result.time, result_of(call, result.text, result.disposition)
        else:
            yield reply.time, interrupted_result(call)


def _user_message(row: Row) -> UserMessage:
    if skill := _SKILL.match(row.text):
        instruction = found[1].strip() if (found := _INSTRUCTION.search(row.text)) else ""
        return UserMessage(f"/{skill[1]} {instruction}".strip(), row.images, context=row.text)
    return UserMessage(row.text, row.images, origin="notice" if row.hidden else "user")


def untangled(stored: Iterable[Row]) -> list[Row]:
    """Undo the copying that Hermes Agent's compaction does, so that each message is there once.

    After the old rows it writes the first few again, then a summary, then the last few again. We keep the old rows, and
    follow them with a summary that points at where those last few begin.
    """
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
