"""From a session's messages to the calls worth keeping, and from those to a template."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from agent.common.text import counted, one_line
from agent.errors import UserError
from agent.messages import AssistantMessage, Message, ToolCall, ToolMessage, UserMessage
from agent.templates.classify import dominant_type
from agent.templates.render import shortened
from agent.templates.scrub import Scrubber, decoded, secrets_shown
from agent.templates.template import MAX_EXAMPLES, Example, TaskType, Template
from agent.templates.words import meaningful_words

DEFAULT_WINDOW = 30
DEFAULT_EXAMPLES = 10
STORED_CHARACTERS = 2000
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
        examples = tuple(candidate.example for candidate in chosen)
        kind = task_type or type_of(chosen)
        return Template(name, kind, examples, self.title, self.session_id, now, self.project, self.opening_request)

    def _why_nothing(self) -> str:
        if not self.candidates:
            return "The session has no tool calls in the messages that were read. Choose another, or a wider --window."
        reasons = ", ".join(dict.fromkeys(candidate.left_out for candidate in self.candidates))
        return f"None of this session's tool calls can be kept ({reasons}). Choose another, or a wider --window."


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
    """Judge every call, those past the window too, so that a person can pick from them. This takes CPU time."""
    pairs = list(_pairs(messages))
    known = set(known).union(*(secrets_shown(pair.call.arguments, pair.result.text) for pair in pairs))
    candidates: list[Candidate] = []
    seen: set[str] = set()
    for pair in pairs:
        scrubber = Scrubber(known)
        arguments, result = scrubber.call(pair.call.arguments, pair.result.text)
        identity = json.dumps([pair.call.name, arguments], sort_keys=True)
        if pair.result.outcome != "ok":
            left_out: str = pair.result.outcome
        elif _is_empty(decoded(result)):
            left_out = "empty result"
        elif identity in seen:
            left_out = "repeat"
        elif pair.answered_at >= window:
            left_out = f"after message {window}"
        elif len(seen) >= max_examples:
            left_out = f"over the limit of {max_examples}"
        else:
            left_out = ""
            seen.add(identity)
        cut = shortened(arguments, STORED_CHARACTERS), result[:STORED_CHARACTERS]
        candidates.append(Candidate(Example(pair.call.name, *cut, pair.called_at), scrubber.count, left_out))

    request = next((m.text for m in messages if isinstance(m, UserMessage) and m.origin == "user"), "")
    scrubber = Scrubber(known)
    clean_request = scrubber.text(request)[:STORED_CHARACTERS]
    # A title is often the request cut short, and half a secret is no longer recognised.
    title = clean_request if scrubber.count or not title or title.endswith("…") else scrubber.text(title)
    return Extraction(session_id, project, one_line(title, 100), clean_request, scrubber.count, candidates)


def saved_message(template: Template, secrets: int) -> str:
    calls = counted(len(template.examples), "example")
    return f"Saved template {template.name} ({template.task_type}): {calls}, {counted(secrets, 'secret')} redacted."


@dataclass(frozen=True)
class _Pair:
    call: ToolCall
    result: ToolMessage
    called_at: int
    answered_at: int


def _pairs(messages: Sequence[Message]) -> Iterator[_Pair]:
    # Some servers number their calls afresh in each reply, so an id means something only until the next one.
    calls: dict[str, ToolCall] = {}
    called_at = 0
    for position, message in enumerate(messages):
        if isinstance(message, AssistantMessage):
            calls, called_at = {call.id: call for call in message.calls}, position
        elif isinstance(message, ToolMessage) and (call := calls.get(message.call_id)):
            yield _Pair(call, message, called_at, position)


def _is_empty(result: Any) -> bool:
    """`{"output": "", "exit_code": 0}` shows nothing, though its text is not empty."""
    if isinstance(result, str):
        return not result.strip()
    if isinstance(result, dict) and (payloads := [result[key] for key in _PAYLOADS if key in result]):
        return all(map(_is_empty, payloads))
    return result in (None, [], {}) or (isinstance(result, dict) and result.get("total_count") == 0)
