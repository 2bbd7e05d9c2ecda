"""From a session's messages to the calls worth keeping, and from those to a template."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from agent.common.plain_text import plain_text
from agent.common.text import counted, estimate_tokens, one_line
from agent.errors import UserError
from agent.messages import Message, ToolMessage, UserMessage
from agent.templates.commands import LOOP, dominant_type, kind_of
from agent.templates.loop import Lesson, Lessons, Step, lessons, steps_of
from agent.templates.render import cost, render, shortened
from agent.templates.scrub import Scrubber, decoded, secrets_shown
from agent.templates.template import MAX_EXAMPLES, Example, TaskType, Template
from agent.templates.words import meaningful_words

DEFAULT_WINDOW = 100_000  # messages: all of any session
DEFAULT_EXAMPLES = 10
DEFAULT_TOKENS = 400
OFFERED_CALLS = 200  # beside those that are kept, the latest so many
STORED_CHARACTERS = 2000
_USEFUL = 3
_BOOKKEEPING = ("todo", "memory", "skill", "session_search", "clarify", "delegate_task", "process", "terminal")
_PAYLOADS = ("output", "content", "result", "results", "data", "web", "matches", "matches_text", "files", "counts")


@dataclass(frozen=True)
class Candidate:
    example: Example  # redacted and cut
    secrets: int
    left_out: str  # why it is not kept by default; empty when it is


@dataclass(frozen=True)
class Extraction:
    """What a session offers. Nothing in it holds a secret that we can recognise."""

    session_id: str
    project: str
    title: str
    opening_request: str
    request_secrets: int
    candidates: Sequence[Candidate] = field(repr=False)

    @property
    def kept(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates if not candidate.left_out]

    @property
    def suggested_name(self) -> str:
        return "-".join(islice(meaningful_words(self.title), 3))[:40].strip("-") or "session"

    def secrets(self, chosen: Iterable[Candidate]) -> int:
        return self.request_secrets + sum(candidate.secrets for candidate in chosen)

    def template(self, chosen: Sequence[Candidate], name: str, task_type: TaskType | None, now: float) -> Template:
        if not chosen:
            raise UserError(self._why_nothing())
        if len(chosen) > MAX_EXAMPLES:
            raise UserError(f"A template holds at most {MAX_EXAMPLES} calls. Keep fewer.")
        examples = _examples(chosen)
        kind = task_type or type_of(chosen)
        return Template(name, kind, examples, self.title, self.session_id, now, self.project, self.opening_request)

    def _why_nothing(self) -> str:
        if not self.candidates:
            return "The session has no tool calls in the messages that were read. Choose another."
        reasons = ", ".join(dict.fromkeys(candidate.left_out for candidate in self.candidates))
        return f"None of this session's tool calls can be kept ({reasons}). Choose another."


def type_of(chosen: Iterable[Candidate]) -> TaskType:
    return dominant_type(candidate.example.tool_name for candidate in chosen)


def extract(
    messages: Sequence[Message],
    *,
    session_id: str = "",
    project: str = "",
    title: str = "",
    known: Iterable[str] = (),
    window: int = DEFAULT_WINDOW,
    max_examples: int = DEFAULT_EXAMPLES,
) -> Extraction:
    """Keep the feedback loop, and offer the other calls for a person to pick from. This takes CPU time."""
    steps = list(steps_of(messages))
    known = set(known).union(*(secrets_shown(step.call.arguments, step.result.text) for step in steps))
    learned = lessons([step for step in steps if step.answered_at < window])
    reasons, ranked = _sift(steps, learned, window)
    kept: dict[int, Candidate] = {}
    for number in ranked[:OFFERED_CALLS]:
        if len(kept) >= max_examples:
            break
        candidate = _candidate(steps[number], known, learned, "")
        candidate = _with_request(candidate, steps[number], messages, known)
        draft = Template("", "terminal", _examples([each for _, each in sorted({**kept, number: candidate}.items())]))
        tokens = max(cost(draft), estimate_tokens(render(draft, tagged=True)))
        if max_examples <= DEFAULT_EXAMPLES and tokens > DEFAULT_TOKENS:  # who asks for more calls gets them
            reasons[number] = f"over {DEFAULT_TOKENS} tokens"
        else:
            kept[number] = candidate
    candidates = [
        kept.get(n) or _candidate(steps[n], known, learned, reasons.get(n, f"over the limit of {max_examples}"))
        for n in sorted({*kept, *range(len(steps))[-OFFERED_CALLS:]})
    ]

    request = next((m.text for m in messages if isinstance(m, UserMessage) and m.origin == "user"), "")
    scrubber = Scrubber(known)
    clean_request = scrubber.text(request)[:STORED_CHARACTERS]
    # A title is often the request cut short, and half a secret is no longer recognised.
    title = clean_request if scrubber.count or not title or title.endswith("…") else scrubber.text(title)
    return Extraction(session_id, project, one_line(title, 100), clean_request, scrubber.count, candidates)


def saved_message(template: Template, secrets: int) -> str:
    calls = counted(len(template.examples), "example")
    return f"Saved template {template.name} ({template.task_type}): {calls}, {counted(secrets, 'secret')} redacted."


def _sift(steps: Sequence[Step], learned: Lessons, window: int) -> tuple[dict[int, str], list[int]]:
    """Why each call is left out, and the others with the most useful first. Both are by position in `steps`."""
    reasons: dict[int, str] = {}
    worth: dict[int, tuple[int, str]] = {}
    first_of: dict[object, int] = {}
    for number, step in enumerate(steps):
        command = step.command
        is_check = command is not None and command.purpose in LOOP
        if step.outcome != "ok":
            reasons[number] = step.outcome
        elif step.answered_at >= window:
            reasons[number] = f"after message {window}"
        elif not _lesson_of(step, learned) and _is_empty(decoded(step.result.text)):
            reasons[number] = "empty result"
        else:
            # A check is kept once, as its latest run in its plainest form: `pytest`, not `pytest -k total`.
            same: object = json.dumps([step.call.name, decoded(step.call.arguments)], sort_keys=True)
            same = command.way if command and is_check and command.purpose != "set-up" else same
            rival = first_of.setdefault(same, number)
            longer_by = len(step.call.arguments) - len(steps[rival].call.arguments)
            if rival != number and (longer_by > 0 or not is_check):
                reasons[number] = "repeat"
                continue
            if worth.pop(rival, None):
                reasons[rival], first_of[same] = "repeat", number
            worth[number] = _worth(step, learned)
    # What only looks or edits is kept just when the session holds nothing better.
    enough = max(_USEFUL, min((rank for rank, _ in worth.values()), default=0))
    reasons |= {number: why for number, (rank, why) in worth.items() if rank > enough}
    return reasons, sorted(worth.keys() - reasons.keys(), key=lambda number: (worth[number][0], number))


def _lesson_of(step: Step, learned: Lessons) -> Lesson | None:
    """None for a call that is no part of the loop."""
    if not step.command or step.outcome != "ok" or not (lesson := learned.get(step.command.way)):
        return None
    return lesson if step.command.works or lesson.turned_green else None


def _worth(step: Step, learned: Lessons) -> tuple[int, str]:
    """A rank, where lower is better, and past `_USEFUL` the reason."""
    command = step.command
    if command and (lesson := _lesson_of(step, learned)):
        return 0 if lesson.turned_green or lesson.replaced else 1 if command.purpose in LOOP else 2, ""
    if command:
        return _USEFUL + 1, command.purpose
    if kind_of(step.call.name) == "file":
        return _USEFUL + 2, "one-off patch" if step.edits else "file dump"
    return (_USEFUL + 2, "not a check") if step.call.name.startswith(_BOOKKEEPING) else (_USEFUL, "")


def _candidate(step: Step, known: set[str], learned: Lessons, left_out: str) -> Candidate:
    scrubber = Scrubber(known)
    arguments, result = scrubber.call(step.call.arguments, step.result.text)
    cut = shortened(arguments, STORED_CHARACTERS), _cut_result(step, result)
    example = Example(step.call.name, *cut, step.called_at)
    if step.command and (lesson := _lesson_of(step, learned)):
        replaced = scrubber.text(lesson.replaced)
        example = replace(example, purpose=step.command.purpose, turned_green=lesson.turned_green, replaced=replaced)
    elif not left_out:
        example = replace(example, purpose=kind_of(step.call.name))
    return Candidate(example, scrubber.count, left_out)


def _with_request(candidate: Candidate, step: Step, messages: Sequence[Message], known: set[str]) -> Candidate:
    """A hint that gives the command after a failed try does not say what it is for: the request before it does."""
    if not (step.command and step.command.works):
        return candidate
    said: list[str] = []
    for message in reversed(messages[: step.called_at]):
        if isinstance(message, UserMessage) and message.origin == "user":
            said.append(message.typed or message.text)
        elif said and isinstance(message, ToolMessage) and (message.name, message.outcome) == ("terminal", "ok"):
            break  # earlier requests were met
    request = next((text for text in said if step.call.parsed()["command"] not in text), said[0] if said else "")
    return replace(candidate, example=replace(candidate.example, asked=one_line(Scrubber(known).text(request), 200)))


def _examples(chosen: Sequence[Candidate]) -> tuple[Example, ...]:
    examples = [candidate.example for candidate in chosen]
    before = ["", *(example.asked for example in examples)]
    return tuple(replace(each, asked="") if each.asked == before[n] else each for n, each in enumerate(examples))


def _cut_result(step: Step, result: str) -> str:
    """A check gives its verdict last, so it is the start of its output that goes."""
    if len(result) > STORED_CHARACTERS and step.command and step.command.works:
        return plain_text(step.call.name, result)[-STORED_CHARACTERS:]
    return result[:STORED_CHARACTERS]


def _is_empty(result: Any) -> bool:
    """`{"output": "", "exit_code": 0}` shows nothing, though its text is not empty."""
    if isinstance(result, str):
        return not result.strip()
    if isinstance(result, dict) and (payloads := [result[key] for key in _PAYLOADS if key in result]):
        return all(map(_is_empty, payloads))
    return result in (None, [], {}) or (isinstance(result, dict) and result.get("total_count") == 0)
