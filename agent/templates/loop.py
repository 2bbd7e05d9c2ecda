"""Finds a session's feedback loop: the commands that really worked, and the check that went from red to green."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from agent.messages import AssistantMessage, Message, ToolCall, ToolMessage
from agent.templates.commands import CHANGES, LOOP, ShellCommand, command_of
from agent.templates.scrub import decoded
from agent.templates.words import meaningful_words

_SAYS_IT_FAILED = re.compile(r"(?m)\b[1-9]\d* (?:failed|failing|errors?)\b|^(?:FAIL|Traceback )|command not found")
_STILL_RUNS = re.compile(r'"session_id": "proc_\w+", "pid"')


@dataclass(frozen=True)
class Step:
    call: ToolCall
    result: ToolMessage
    called_at: int
    answered_at: int

    @cached_property
    def command(self) -> ShellCommand | None:
        return command_of(self.call.name, decoded(self.call.arguments))

    @cached_property
    def outcome(self) -> str:
        """Older sessions hold a failing `pytest | tail` as a success, so a piped check's own words count too."""
        if self.command and _STILL_RUNS.search(self.result.text[-200:]):
            return "unfinished"  # the user sent it to the background
        if self.result.outcome == "ok" and self.command and self.command.purpose in LOOP and "|" in self.call.arguments:
            data = decoded(self.result.text)
            if _SAYS_IT_FAILED.search(str(data.get("output", "") if isinstance(data, dict) else data)[-2000:]):
                return "failed"
        return self.result.outcome

    @property
    def edits(self) -> bool:
        if self.command:
            return self.outcome == "ok" and self.command.purpose in (CHANGES, "set-up")
        return self.outcome == "ok" and (bool(self.result.paths) or self.call.name in ("patch", "write_file"))


@dataclass(frozen=True)
class Lesson:
    turned_green: bool  # it failed, and passed later
    replaced: str  # the wrong turn: a command for the same end that never worked


Lessons = dict[tuple[str, ...], Lesson]  # by `ShellCommand.way`


def steps_of(messages: Sequence[Message]) -> Iterator[Step]:
    # Some servers number their calls afresh in each reply, so an id means something only until the next one.
    calls: dict[str, ToolCall] = {}
    called_at = 0
    for position, message in enumerate(messages):
        if isinstance(message, AssistantMessage):
            calls, called_at = {call.id: call for call in message.calls}, position
        elif isinstance(message, ToolMessage) and (call := calls.get(message.call_id)):
            yield Step(call, message, called_at, position)


def lessons(steps: Sequence[Step]) -> Lessons:
    """A lesson for each way of running a program that worked in the end."""
    good = {step.command.way for step in steps if step.command and step.command.way and step.outcome == "ok"}
    found: Lessons = {}
    red: dict[tuple[str, ...], int] = {}  # how many edits had been made when each way first failed
    dead_ends: list[ShellCommand] = []  # since the last edit: after one, the edit may be what made the difference
    edits = 0
    for step in steps:
        if (command := step.command) and command.way and step.outcome in ("ok", "failed"):
            if command.way not in good:
                dead_ends.append(command)
                continue
            wrong_turns = (other.text for other in dead_ends[-10:] if _same_end(other, command))
            known = found.get(command.way) or Lesson(turned_green=False, replaced=next(wrong_turns, ""))
            turned_green = step.outcome == "ok" and red.get(command.way, edits) < edits
            found[command.way] = Lesson(known.turned_green or turned_green, known.replaced)
            if step.outcome == "failed":
                red.setdefault(command.way, edits)
        if step.edits:
            edits, dead_ends = edits + 1, []
    return found


def went_green(messages: Sequence[Message]) -> bool:
    """Whether a check failed, and then passed after a change or when it was run another way."""
    return any(lesson.turned_green or lesson.replaced for lesson in lessons(list(steps_of(messages))).values())


def _same_end(first: ShellCommand, second: ShellCommand) -> bool:
    if not second.works:
        return False
    if first.purpose in LOOP and second.purpose in LOOP:
        return first.purpose == second.purpose
    shared = set(meaningful_words(first.text)) & set(meaningful_words(second.text))
    return bool(shared - {"cd", "run", "python", "python3", "py", "sh", "bash"})
