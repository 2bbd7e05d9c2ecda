"""Turns a conversation's events, stored messages and menus (mode, model, reasoning effort) into session updates."""

import asyncio
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, assert_never

from acp import schema

from agent import events
from agent.commands.conversation import MODE_SUMMARIES
from agent.commands.model import model_choices
from agent.common.text import printable
from agent.configuration.endpoints import REASONING_EFFORTS
from agent.conversation import Conversation
from agent.errors import UserError
from agent.messages import AssistantMessage, ToolMessage, Usage, UserMessage
from agent.settings import MODES
from agent.tools.arguments import preview
from agent.tools.todo import todos_in
from hermes_tui.gateways.acp.tool_calls import ToolCalls

Update = Any  # one of the SDK's many update classes
# The rest of these groups. A turn's end is the prompt's response, and the relay asks for approvals.
_NotShown = events.TurnEvent | events.ReplyEvent | events.ToolEvent | events.AskEvent | events.SideEvent
LISTING_SECONDS = 3
_EFFORTS = ("default", *REASONING_EFFORTS)
_MODES = {mode: f"The agent {summary}." for mode, summary in MODE_SUMMARIES.items()}
logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Aside(events.Notice):
    """Markdown that is no part of the model's reply, such as a command's answer."""


class Updates:
    def __init__(self, conversation: Conversation, models: Sequence[str], *, shows_notices: bool) -> None:
        self.calls = ToolCalls(conversation)
        self._conversation = conversation
        self._models = models
        self._shows_notices = shows_notices
        self._message_id = _new_id()
        self._mid_text = False  # many clients join all chunks, whatever their message id
        self._title = ""
        self._menus = self.menus()
        self._mode = conversation.mode
        self._usage: Update = None

    def menus(self) -> list[Any]:
        return config_options(self._conversation, self._models)

    def of(self, event: events.Event) -> Iterator[Update]:
        match event:
            case events.TextDelta(text):
                self._mid_text = True
                yield schema.AgentMessageChunk(content=_block(text), message_id=self._message_id)
            case events.ReasoningDelta(text):
                yield schema.AgentThoughtChunk(content=_block(text), message_id=f"{self._message_id}-thought")
            case events.RequestStarted():
                self._message_id = _new_id()
            case events.ToolStarted():
                self._mid_text = False
                yield self.calls.started(event)
            case events.ToolOutput():
                yield from filter(None, [self.calls.output(event)])
            case events.ToolCompleted():
                yield self.calls.completed(event)
            case events.TodosChanged(todos):
                yield _plan(todos)
            case Aside(text):
                yield self._aside(text)
            case events.Notice(text, level):
                yield self._notice(text, level)
            case events.Learned(summary):
                yield self._aside(summary)  # in the thread, where it stays: a change to memory is never silent
            case events.Retrying():
                yield self._notice(f"{event.reason} Trying again ({event.attempt} of {event.attempts}).", "warning")
            case events.Compacted(_, before, after):
                yield self._notice(f"Compacted from {before:,} to {after:,} tokens.", "info")
                yield from self._changes()
            case events.UsageReported() | events.SessionChanged() | events.Rewound():
                yield from self._changes()
            case events.TurnStarted():
                self._mid_text = False
            case events.CompactionStarted() | events.JobEnded() | events.StatusChanged():
                pass
            case _ if isinstance(event, _NotShown):
                pass
            case _:
                assert_never(event)

    def history(self) -> Iterator[Update]:
        messages = list(self._conversation.history)
        for message in messages:
            match message:
                case UserMessage(origin="user" | "shell"):
                    images = [schema.ImageContentBlock(data=i.base64, mime_type=i.media_type) for i in message.images]
                    message_id = _new_id()
                    yield schema.UserMessageChunk(content=_block(message.text), message_id=message_id)
                    yield from (schema.UserMessageChunk(content=image, message_id=message_id) for image in images)
                case AssistantMessage(text, reasoning, calls):
                    yield from self.of(events.RequestStarted())
                    yield from self.of(events.ReasoningDelta(reasoning)) if reasoning else ()
                    yield from self.of(events.TextDelta(text)) if text else ()
                    for call in calls:
                        yield from self.of(events.ToolStarted(call.id, call.name, preview(call), call.parsed()))
                case ToolMessage():
                    yield self.calls.completed(events.ToolCompleted(message))
        if todos := todos_in(messages):
            yield _plan(todos)

    def _changes(self) -> Iterator[Update]:
        conversation = self._conversation
        if conversation.title != self._title:
            self._title = conversation.title
            yield schema.SessionInfoUpdate(title=printable(self._title))
        if conversation.mode != self._mode:
            self._mode = conversation.mode
            yield schema.CurrentModeUpdate(current_mode_id=self._mode)
        if (menus := self.menus()) != self._menus:
            self._menus = menus
            yield schema.ConfigOptionUpdate(config_options=menus)
        spent = sum(conversation.usage.values(), Usage()).cost
        cost = None if spent is None else schema.Cost(amount=spent, currency="USD")
        usage = schema.UsageUpdate(used=conversation.history.tokens, size=conversation.model.context_window, cost=cost)
        if conversation.history and usage != self._usage:
            self._usage = usage
            yield usage

    def _notice(self, text: str, level: str) -> Update:
        if self._shows_notices:
            return schema.SessionUpdateNotice(severity=level, title=printable(text))
        return self._aside(text)

    def _aside(self, markdown: str) -> Update:
        gap, self._mid_text, self._message_id = "\n\n" * self._mid_text, False, _new_id()
        return schema.AgentMessageChunk(content=_block(f"{gap}{markdown}\n\n"), message_id=_new_id())


def _new_id() -> str:
    return os.urandom(8).hex()


def _block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=printable(text))  # the editor may be a terminal


def _plan(todos: Sequence[events.Todo]) -> schema.AgentPlanUpdate:
    """A plan has no status for a cancelled entry, so those are left out."""
    return schema.AgentPlanUpdate(
        entries=[
            schema.PlanEntry(content=printable(todo.content), priority="medium", status=todo.status)
            for todo in todos
            if todo.status != "cancelled"
        ]
    )


async def listed_models(conversation: Conversation) -> list[str]:
    """Empty when the endpoint is slow to say, or cannot: the session opens all the same."""
    try:
        async with asyncio.timeout(LISTING_SECONDS):
            return await model_choices(conversation)
    except (UserError, TimeoutError) as error:
        logger.warning("The models could not be listed: %r", error)
        return []


def modes(conversation: Conversation) -> schema.SessionModeState:
    available = [schema.SessionMode(id=mode, name=mode.title(), description=text) for mode, text in _MODES.items()]
    return schema.SessionModeState(current_mode_id=conversation.mode, available_modes=available)


def config_options(conversation: Conversation, models: Sequence[str]) -> list[Any]:
    endpoint, default = conversation.model.endpoint, conversation.settings.require_endpoint()
    model = endpoint.model if endpoint.base_url == default.base_url else f"{endpoint.provider}:{endpoint.model}"
    return [
        _menu("mode", "mode", conversation.mode, _MODES),
        _menu("model", "model", model, dict.fromkeys([default.model, *models, model])),
        _menu("reasoning", "thought_level", endpoint.reasoning_effort or "default", dict.fromkeys(_EFFORTS)),
    ]


async def choose(conversation: Conversation, menu: str, value: object) -> None:
    endpoint = conversation.model.endpoint
    if menu == "mode" and (mode := next((mode for mode in MODES if mode == value), None)):
        conversation.set_mode(mode)
    elif menu == "model" and isinstance(value, str) and value.strip():
        chosen = conversation.runtime.endpoint_named(value.strip())
        await conversation.set_model(replace(chosen, reasoning_effort=endpoint.reasoning_effort))
    elif menu == "reasoning" and value in _EFFORTS:
        await conversation.set_model(replace(endpoint, reasoning_effort="" if value == "default" else str(value)))
    else:
        raise UserError(
            f"{menu!r} cannot be set to {value!r}. The options are mode ({', '.join(MODES)}), "
            f"model (a name) and reasoning ({', '.join(_EFFORTS)})."
        )


def _menu(name: str, category: str, current: str, values: Mapping[str, str | None]) -> schema.SessionConfigOptionSelect:
    options = [schema.SessionConfigSelectOption(value=v, name=v, description=text) for v, text in values.items()]
    return schema.SessionConfigOptionSelect(
        type="select", id=name, name=name.title(), category=category, current_value=current, options=options
    )
