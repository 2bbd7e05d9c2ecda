"""Turns stored rows into a history that any endpoint accepts."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from agent.importing.compactions import untangled
from agent.importing.outcomes import result_of
from agent.importing.rows import Row
from agent.messages import AssistantMessage, Message, ToolCall, UserMessage, interrupted_result

_LEAKED_REVIEW = "Review the conversation above and"
_SKILL = re.compile(r'\[IMPORTANT: The user has invoked the "?([^"\n]*)')
_INSTRUCTION = re.compile(r"alongside the skill invocation: (.*?)(?:\n\n\[Runtime note:|\Z)", re.DOTALL)
_NO_OPENING = UserMessage("The message that opened this session was not stored.", origin="notice")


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
