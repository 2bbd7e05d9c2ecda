"""The immutable messages that a conversation is made of."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeGuard

from agent.common.plain_text import plain_text
from agent.common.text import estimate_tokens

Json = dict[str, Any]
Outcome = Literal["ok", "failed", "denied", "interrupted"]
# user: typed by a person. shell: a `!` command and its output. notice: ours, to the model. summary: a compaction.
Origin = Literal["user", "shell", "notice", "summary"]
OPERATOR = "operator"  # the source of a message typed in an app that is attached to a bot's or a server's session
IMAGE_TOKENS = 1500
SURROUNDINGS = "[Surroundings]\n"  # heads the notice that tells the model where and when it is
NOTHING_RUN = "Nothing was run: the model asked for a tool, but side questions have none."


@dataclass(frozen=True)
class Image:
    media_type: str
    base64: str


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # always a JSON object; what did not parse is kept as {"raw": …}
    fault: str = ""  # why the call must not run, in words for the model: cut off, not JSON
    replay: Mapping[str, Any] = field(default_factory=dict)  # provider data to send back, such as a signature

    def parsed(self) -> Json:
        arguments: Json = json.loads(self.arguments)
        return arguments


@dataclass(frozen=True)
class UserMessage:
    text: str
    images: tuple[Image, ...] = ()
    context: str = ""  # sent ahead of the text, but neither shown nor searched: recalled memory, attached files
    origin: Origin = "user"
    sender_id: str = ""
    sender_name: str = ""
    keeps_from: int = 0  # for a summary: the position of the first message that the model still gets whole
    source: str = field(default="", compare=False)  # the front end that it came through, named as `Options.source` is
    # Set where `text` holds more than the user typed, such as a prompt file or piped input. Only this is learned from.
    typed: str = field(default="", compare=False)

    @property
    def content(self) -> str:
        """What the model reads."""
        return f"{self.context}\n\n{self.text}" if self.context else self.text

    def with_more(self, context: str, images: Sequence[Image] = ()) -> "UserMessage":
        joined = "\n\n".join(filter(None, [self.context, context]))
        return replace(self, context=joined, images=(*self.images, *images))


@dataclass(frozen=True)
class AssistantMessage:
    text: str = ""
    reasoning: str = ""
    calls: tuple[ToolCall, ...] = ()
    replay: Mapping[str, Any] = field(default_factory=dict)  # provider data to send back, and whose it is
    interrupted: bool = False


@dataclass(frozen=True)
class ToolMessage:
    call_id: str
    name: str
    text: str  # for the model: JSON, which `as_sent` may turn into plain text
    outcome: Outcome
    display: str = ""  # what a person reads: plain output, or a one-line summary
    diff: str = ""  # a unified diff of the files that the call changed
    paths: tuple[str, ...] = ()  # those files
    duration: float = 0.0
    images: tuple[Image, ...] = ()


Message = UserMessage | AssistantMessage | ToolMessage


@dataclass(frozen=True)
class Prefix:
    """The start of every request in a session. It never changes, so that the provider's cache serves it."""

    system: str
    tools: tuple[Json, ...] = ()  # each has `name`, `description` and `parameters`
    plain_results: bool = False  # tool results are sent as plain text, not as the JSON that is stored


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0  # cached ones included
    output_tokens: int = 0
    cached_tokens: int | None = None  # None when the endpoint does not say
    cost: float | None = None  # US dollars, where the price is known
    estimated: bool = False

    def __add__(self, other: "Usage") -> "Usage":
        cached = [usage.cached_tokens for usage in (self, other) if usage.cached_tokens is not None]
        costs = [usage.cost for usage in (self, other) if usage.cost is not None]
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            sum(cached) if cached else None,
            sum(costs) if costs else None,
            self.estimated or other.estimated,
        )

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    @property
    def cache_share(self) -> str:
        if self.cached_tokens is None or not self.input_tokens:
            return "unknown"
        return f"{self.cached_tokens / self.input_tokens:.0%}"


@dataclass(frozen=True)
class SideAnswer:
    question: str
    text: str
    usage: Usage
    seconds: float
    asked_for_tool: bool = False

    @property
    def markdown(self) -> str:
        """The answer as a front end shows it."""
        return f"{self.text}\n\n*{NOTHING_RUN}*".strip() if self.asked_for_tool else self.text


def as_sent(message: Message, prefix: Prefix | None) -> Message:
    """The message as the model reads it, in a session that has this prefix."""
    if isinstance(message, ToolMessage) and prefix and prefix.plain_results:
        return replace(message, text=plain_text(message.name, message.text))
    return message


def is_summary(message: Message) -> TypeGuard[UserMessage]:
    return isinstance(message, UserMessage) and message.origin == "summary"


def typed_messages(messages: Sequence[Message]) -> list[tuple[int, UserMessage]]:
    """What the user typed, each with its position: the places that one can go back to."""
    return [(n, m) for n, m in enumerate(messages) if isinstance(m, UserMessage) and m.origin == "user"]


def unanswered_calls(messages: Sequence[Message]) -> list[ToolCall]:
    """The calls of the last reply that have no result yet."""
    answered = set()
    for message in reversed(messages):
        if not isinstance(message, ToolMessage):
            calls = message.calls if isinstance(message, AssistantMessage) else ()
            return [call for call in calls if call.id not in answered]
        answered.add(message.call_id)
    return []


def interrupted_result(call: ToolCall) -> ToolMessage:
    """The result of a call whose end nobody saw."""
    error = "Interrupted before it finished. It may have partly run, and was not run again: check before repeating it."
    return ToolMessage(call.id, call.name, json.dumps({"error": error, "status": "interrupted"}), "interrupted")


def tokens_in(message: Message) -> int:
    """An estimate, for when the endpoint has not counted."""
    match message:
        case UserMessage():
            return 4 + estimate_tokens(message.content) + IMAGE_TOKENS * len(message.images)
        case AssistantMessage():
            return 4 + estimate_tokens(message.text) + sum(8 + estimate_tokens(c.arguments) for c in message.calls)
        case ToolMessage():
            return 8 + estimate_tokens(message.text) + IMAGE_TOKENS * len(message.images)


def tokens_in_prefix(prefix: Prefix) -> int:
    return estimate_tokens(prefix.system) + estimate_tokens(json.dumps(prefix.tools))
