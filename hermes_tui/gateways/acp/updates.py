"""Turns a conversation's events, and its stored messages, into session updates."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, assert_never

from acp import schema

from agent import events
from agent.common.text import printable
from agent.conversation import Conversation
from agent.messages import AssistantMessage, ToolMessage, Usage, UserMessage
from agent.tools.arguments import preview
from agent.tools.todo import todos_in
from hermes_tui.gateways.acp import choices
from hermes_tui.gateways.acp.tool_calls import ToolCalls

Update = Any  # one of the SDK's many update classes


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
        return choices.config_options(self._conversation, self._models)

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
            case events.HookRan() | events.CompactionStarted() | events.JobEnded() | events.StatusChanged():
                pass
            case _ if isinstance(event, events.TurnEvent | events.ReplyEvent | events.AskEvent | events.SideEvent):
                pass  # a turn's end is the prompt's response, and the relay asks for approvals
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
