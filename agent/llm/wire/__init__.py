"""One module for each API that models are asked through. Each is loaded on first use."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Protocol

from agent.configuration.endpoints import Endpoint
from agent.llm.base import Request
from agent.llm.dialect import Dialect
from agent.llm.partial_reply import PartialReply
from agent.messages import Json


class Writer(Protocol):
    path: str

    def body(self, request: Request, cap: int) -> bytes: ...


@dataclass(frozen=True)
class WireFormat:
    path: str  # under the endpoint's address
    writer: Callable[[Endpoint, Dialect], Writer]
    reader: Callable[[], Callable[[Json, PartialReply], None]]  # makes what reads the payloads of one reply
    headers: Callable[[str], dict[str, str]] = lambda key: {"authorization": f"Bearer {key}"} if key else {}
    models: str = "models"  # the path of the list of models


def wire_format(dialect: Dialect) -> WireFormat:
    name = "anthropic" if dialect.anthropic else "responses" if dialect.responses else "chat"
    wire: WireFormat = import_module(f"{__name__}.{name}").FORMAT
    return wire
