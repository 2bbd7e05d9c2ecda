"""How a feature takes part in a conversation without the conversation knowing it."""

from collections.abc import Awaitable, Callable, Collection, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeVar

from agent.configuration.endpoints import Endpoint
from agent.context.fork import Fork, SubAgent
from agent.context.notices import Notices
from agent.events import Emit, Event, TurnCompleted, TurnEnd
from agent.llm.base import Model
from agent.messages import ToolCall, ToolMessage, UserMessage
from agent.options import Options
from agent.policy.actions import Action, Denied
from agent.policy.rules import Verdict
from agent.settings import Mode, Settings
from agent.store import Store
from agent.store.history import StoredHistory
from agent.tools.base import Tool, ToolResult
from agent.tools.runner import ToolRunner
from agent.tools.toolbox import Toolbox
from agent.tools.workspace import Workspace

__all__ = ["Denied", "Extension", "Tool", "ToolResult"]  # the supported names


class Closable(Protocol):
    async def close(self) -> None: ...


Shared = TypeVar("Shared", bound=Closable)
Feature = TypeVar("Feature", bound="Extension")
Result = TypeVar("Result")


class AllExtensions(Protocol):
    async def each(self, hook: Callable[["Extension"], Awaitable[Result]]) -> list[Result]: ...


class Services(Protocol):
    """What an extension may use of the `Runtime`."""

    settings: Settings
    store: Store

    @property
    def conversations(self) -> Collection["Host"]: ...
    def model(self, endpoint: Endpoint) -> Model: ...
    async def shared(self, make: Callable[[Any], Shared]) -> Shared: ...


class Host(Protocol):
    """What an extension may use of its `Conversation`, where each member is described."""

    id: str
    cwd: Path
    project: Path
    settings: Settings
    options: Options
    model: Model
    mode: Mode
    history: StoredHistory
    notices: Notices
    workspace: Workspace
    toolbox: Toolbox
    resumed: bool
    closed: bool

    @property
    def runtime(self) -> Services: ...
    @property
    def extensions(self) -> AllExtensions: ...
    @property
    def busy(self) -> bool: ...
    @property
    def has_background_work(self) -> bool: ...
    def emit(self, event: Event) -> None: ...
    def send(self, message: UserMessage | str) -> None: ...
    def queue(self, message: UserMessage | str) -> None: ...
    def set_mode(self, mode: Mode) -> None: ...
    def model_for(self, task: str) -> Model: ...
    def extension(self, kind: type[Feature]) -> Feature: ...
    def sub_agent_runner(
        self, tools: Sequence[Tool], emit: Emit, parent_id: str, index: int, name: str = ""
    ) -> ToolRunner: ...
    async def permit(self, call: ToolCall, action: Action, asker: str = "") -> None: ...
    async def frozen_copy(self) -> Fork: ...


class Extension:
    """Made once for each live conversation. Side questions and reviews have none, so they cannot reach one.

    A `UserError` from `open` stops the conversation from opening; from another hook it becomes a warning.
    `on_message`, `before_request`, `before_tool`, `before_change` and `before_compaction` refuse by raising `Denied`.
    """

    def __init__(self, conversation: Host) -> None:
        self.conversation = conversation

    @property
    def working(self) -> bool:
        """Whether background work is under way that closing the conversation would cut short."""
        return False

    async def open(self) -> None:
        """The conversation is loaded and not yet shown. Start slow work in a task."""

    def mode_changed(self) -> None:
        """`conversation.mode` has been set."""

    async def tools(self) -> Sequence[Tool]:
        """Asked before each turn. The model is offered those that existed when the session began."""
        return ()

    async def on_message(self, message: UserMessage) -> UserMessage | None:
        """A message is about to open or steer a turn. Return another to take its place."""
        return None

    async def prompt_section(self, first_message: str) -> str:
        """Text for the system prompt. Asked once in a session's life, just before it is first stored."""
        return ""

    async def before_turn(self, message: UserMessage) -> str:
        """A turn begins. What is returned is sent with its message, as context for the model."""
        return ""

    async def before_request(self) -> str:
        """The model is about to be asked. What is returned reaches it as a notice. This runs often, so be quick."""
        return ""

    async def before_tool(self, call: ToolCall) -> ToolCall | None:
        """A call, perhaps a sub-agent's, is about to run. Return another to change its arguments.

        Any exception denies the call, so that a guard which is broken lets nothing through.
        """
        return None

    async def before_approval(self, call: ToolCall, action: Action, verdict: Verdict) -> Verdict | None:
        """An action has been judged, and nobody has been asked yet. Return another verdict to allow, deny or ask.

        What the policy denies never comes here. It is called again if the mode changes while the user is asked.
        """
        return None

    async def before_change(self, call_id: str, action: Action) -> None:
        """A permitted tool is about to do something that may change files."""

    async def after_tool(self, call: ToolCall, result: ToolMessage) -> ToolMessage | None:
        """A call has ended, other than by an interruption. Return another result to be stored and sent instead."""
        return None

    async def before_storing(self, result: ToolMessage) -> ToolMessage | None:
        """The last word on every result, also on an interrupted call's. Esc waits for this, so be quick."""
        return None

    async def before_stop(self, end: TurnCompleted) -> str:
        """The model has given its answer. What is returned reaches it as a notice, and the turn goes on."""
        return ""

    async def before_sub_agent(self, agent: SubAgent) -> None:
        """A sub-agent is about to start. Tell it things through `agent.notices`."""

    async def before_sub_agent_stop(self, agent: SubAgent, end: TurnCompleted) -> str:
        """As `before_stop`, for a sub-agent."""
        return ""

    async def before_compaction(self, focus: str, *, manual: bool) -> None:
        """Older messages are about to be replaced by a summary."""

    async def after_compaction(self, summary: str, *, manual: bool) -> None:
        """Older messages have been replaced by `summary`."""

    async def after_turn(self, message: UserMessage, end: TurnEnd) -> None:
        """The turn is over and stored. The next one waits for this, so start slow work in a task."""

    async def close(self) -> None:
        """The conversation is being left. The store and the model are still open."""
