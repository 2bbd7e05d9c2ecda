"""One module for each API that models are asked through. Each is loaded on first use."""

from importlib import import_module

from agent.llm.dialect import Dialect
from agent.llm.wire.base import WireFormat


def wire_format(dialect: Dialect) -> WireFormat:
    name = "anthropic" if dialect.anthropic else "responses" if dialect.responses else "chat"
    wire: WireFormat = import_module(f"{__name__}.{name}").FORMAT
    return wire
