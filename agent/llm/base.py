"""What the rest of the core knows of a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from agent.configuration.endpoints import Endpoint
from agent.errors import UserError
from agent.events import Emit
from agent.messages import AssistantMessage, Message, Prefix, Usage

LOCAL_SLOTS = 2  # of the server that `--local` starts, so that a side question need not wait


@dataclass(frozen=True)
class Request:
    prefix: Prefix
    messages: Sequence[Message]
    cache_key: str = ""  # the session's id: keeps its requests on one cache, where the provider routes by key
    discourage_tools: bool = False  # sends `tool_choice: "none"`, but only where that keeps the cache
    retry: bool = True
    max_tokens: int | None = None
    correct: bool = False  # even without `retry`, send a refused request again in a form that the endpoint takes


@dataclass(frozen=True)
class Reply:
    message: AssistantMessage  # may be empty; its calls have distinct ids and JSON arguments
    usage: Usage
    finish: Literal["stop", "length", "cut"] = "stop"  # cut: the stream ended with no sign that it was whole


class ModelError(UserError):
    """The request failed for good. The message holds the server's own words and how to mend it."""


class ContextOverflow(ModelError):
    """The prompt does not fit the model's window."""


class Unavailable(ModelError):
    """The model cannot answer now, whatever it is asked: its retries are spent, or the account has no credit."""

    def __init__(self, message: str, reason: str = "") -> None:
        super().__init__(message)
        self.reason = reason  # the server's words, in one line


class Declined(ModelError):
    """The provider stopped the reply on grounds of its policy. What had streamed is not to be kept."""


class Model(Protocol):
    endpoint: Endpoint

    @property
    def context_window(self) -> int:
        """The best figure known now. `probe` and overflow errors improve it."""

    @property
    def slots(self) -> int | None:
        """How many requests a local server answers at once, where known."""

    async def reply(self, request: Request, emit: Emit) -> Reply:
        """Stream one reply as `TextDelta`, `ReasoningDelta`, `Retrying` and `Notice`. Cancel the task to stop it."""

    async def probe(self) -> None:
        """Ask the server for its window, slots and prices. Cheap to repeat, and silent when the server cannot say."""

    async def list_models(self) -> list[str]: ...

    async def close(self) -> None: ...
