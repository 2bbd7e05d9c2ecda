"""What a tool is, what it is handed and what it returns."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from agent.events import Emit, FileChange, ToolOutput
from agent.messages import Image, Json, ToolCall
from agent.policy.actions import Action
from agent.tools.output import OUTPUT_LIMIT
from agent.tools.workspace import Workspace

Kind = Literal["read", "edit", "search", "execute", "fetch", "think", "other"]


@dataclass(frozen=True)
class ToolResult:
    data: Json  # for the model, in Hermes Agent's shape for that tool
    display: str = ""  # for a person: plain output, or a one-line summary
    ok: bool = True
    changes: tuple[FileChange, ...] = ()
    diff: str = ""
    images: tuple[Image, ...] = ()


@dataclass(frozen=True)
class ToolContext:
    call_id: str
    workspace: Workspace
    emit: Emit
    permit: Callable[[Action], Awaitable[None]]  # returns when the action may go ahead, else raises `Denied`
    ask: Callable[[str, Sequence[str]], Awaitable[str | None]]  # a question and its choices; None: nobody answered
    limit: int = OUTPUT_LIMIT  # bytes that the result may take

    def output(self, text: str) -> None:
        """Show more of a running call's output."""
        self.emit(ToolOutput(self.call_id, text))


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: Json  # a JSON Schema; arguments are checked against it before `run`
    run: Callable[[Json, ToolContext], Awaitable[ToolResult]]
    kind: Kind = "other"
    parallel: bool = False  # changes nothing, so it may run beside its neighbours in a reply
    # For a tool that stands for others: the one that a call means, and the call as it would be made to that one.
    leads_to: Callable[[ToolCall], tuple["Tool", ToolCall] | None] | None = None

    @property
    def definition(self) -> Json:
        return {"name": self.name, "description": self.description, "parameters": self.parameters}


def parameters(*required: str, **properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(required)}
