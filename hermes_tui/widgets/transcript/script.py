"""Turns events and stored messages into the entries of a transcript."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeGuard, assert_never

from agent import events
from agent.common.text import one_line
from agent.messages import AssistantMessage, Message, ToolCall, ToolMessage, UserMessage
from agent.session.user_shell import SHELL_CALL
from hermes_tui.rendering.lines import Spans
from hermes_tui.widgets.sub_agents import sub_agent_index, sub_agent_labels
from hermes_tui.widgets.transcript.entries import Entry, Hints, Note, Reasoning, Reply, Said, Shell
from hermes_tui.widgets.transcript.tool_call import ToolEntry, UserCommand
from hermes_tui.widgets.transcript.viewport import Viewport

Delta = events.TextDelta | events.ReasoningDelta | events.ToolOutput
_NOTICES = {"info": ("·", "muted"), "warning": ("!", "warning"), "error": ("✗", "error")}


class Script:
    def __init__(self, viewport: Viewport, hints: Callable[[], Spans] = tuple) -> None:
        self.calls: dict[str, ToolEntry] = {}
        self.expanded = False
        self._viewport = viewport
        self._hints = hints
        self._reply: Reply | None = None
        self._reasoning: Reasoning | None = None

    def add(self, entry: Entry) -> None:
        entries = self._viewport.entries
        if entries and type(entry) is ToolEntry and type(entries[-1]) is ToolEntry:
            entry.spaced, entry.above = False, entries[-1]
        elif not entries and isinstance(entry, Note) and self._hints():
            self._viewport.add(Hints(self._hints()))
        elif entries and isinstance(entries[0], Hints) and not isinstance(entry, Note):
            self._viewport.drop_first()
        entry.expand(self.expanded)
        self._viewport.add(entry)

    def clear(self) -> None:
        self.calls.clear()
        self._reply = self._reasoning = None

    def load(self, messages: Sequence[Message], previews: Callable[[ToolCall], str]) -> None:
        for message in messages:
            match message:
                case UserMessage():
                    self.add(_spoken(message))
                case AssistantMessage():
                    self._end_reply(message)
                    for call in message.calls:
                        self._start_call(call.id, call.name, partial(previews, call))
                        self.calls[call.id].arguments = call.parsed
                    if message.interrupted:
                        self.add(Note("Interrupted", "■"))
                case ToolMessage():
                    self._end_call(message)

    @staticmethod
    def is_delta(event: events.Event) -> TypeGuard[Delta]:
        return isinstance(event, Delta)

    def stream(self, event: Delta) -> bool:
        """True when this is the start of something."""
        if isinstance(event, events.ToolOutput):
            if (call := self.calls.get(event.call_id)) and call.state == "running":
                call.add_output(event.text)
            return False
        entry = self._reply if isinstance(event, events.TextDelta) else self._reasoning
        if entry:
            entry.append(event.text)
            return False
        if not event.text.strip():
            return False
        if isinstance(event, events.TextDelta):
            entry = self._reply = Reply(event.text, streaming=True)
            if self._reasoning:
                self._reasoning.finish()
        else:
            entry = self._reasoning = Reasoning(event.text, streaming=True)
        self.add(entry)
        return True

    def apply(self, event: events.Event) -> None:
        match event:
            case events.UserSpoke(message):
                self.add(_spoken(message))
            case events.RequestStarted():
                self._end_reply()
            case events.ReplyCompleted(reply):
                self._end_reply(reply)
            case events.Retrying(attempt, attempts, delay, reason):
                void = " The partial reply was discarded." if self._reply else ""
                self._end_reply(AssistantMessage())
                again = f"Retrying in {math.ceil(delay)}s (attempt {attempt} of {attempts})."
                self.add(Note(f"{one_line(reason, 300).rstrip('.')}. {again}{void}", "↻", "warning"))
            case events.ToolStarted(call_id, tool, preview, arguments, parent_id):
                self._start_call(call_id, tool, lambda: preview, parent_id)
                self.calls[call_id].arguments = lambda: arguments
                self.calls[call_id].sub_agents = sub_agent_labels(tool, arguments)
            case events.ToolCompleted(result, _, parent_id):
                self._end_call(result, parent_id)
            case events.SubAgentEnded(call_id, index, state) if call := self.calls.get(call_id):
                call.ended[index] = state
                call.changed()
            case events.Notice(text, level):
                self.add(Note(text, *_NOTICES[level]))
            case events.JobEnded(_, command, exit_code, stopped):
                ending = "was stopped" if stopped else f"ended with exit code {exit_code}"
                self.add(Note(f"A background job {ending}: {one_line(command, 80)}"))
            case events.Learned(summary):
                self.add(Note(summary, " ", "agent"))
            case events.Compacted(summary, before, after):
                self.add(Note(f"Compacted the conversation from {before:,} to {after:,} tokens", "≡", details=summary))
            case events.TurnCompleted(limit_reached=limit):
                self._end_turn(Note(limit, "!", "warning") if limit else None)
            case events.TurnFailed(error):
                self._end_turn(Note(error, "✗", "error"))
            case events.TurnCancelled():
                self._end_turn(Note("Interrupted", "■"))
            case events.TextDelta() | events.ReasoningDelta() | events.ToolOutput():
                pass  # `stream` takes these
            case events.TurnStarted() | events.InboxChanged() | events.CallBegun() | events.CompactionStarted():
                pass  # the activity line shows these
            case _ if isinstance(event, events.ToolEvent | events.AskEvent | events.SideEvent | events.StateEvent):
                pass
            case _:
                assert_never(event)

    def _end_reply(self, message: AssistantMessage | None = None) -> None:
        """Without a message, what was streamed stands."""
        if self._reasoning:
            self._reasoning.finish(message.reasoning if message else None)
        elif message and message.reasoning.strip():
            self.add(Reasoning(message.reasoning))
        if self._reply:
            self._reply.finish(message.text if message else None)
        elif message and message.text.strip():
            self.add(Reply(message.text))
        self._reply = self._reasoning = None

    def _start_call(self, call_id: str, name: str, preview: Callable[[], str], parent_id: str | None = None) -> None:
        if (known := self.calls.get(call_id)) and known.state == "running" and not parent_id:
            return  # it came with the history
        parent = self.calls.get(parent_id) if parent_id else None
        kind = UserCommand if call_id.startswith(SHELL_CALL) else ToolEntry
        call = self.calls[call_id] = kind(name, preview, parent)
        if parent:
            call.made_by = sub_agent_index(call_id, parent_id or "")
            call.expand(parent.expanded)
            parent.children.append(call)
            parent.changed()
        else:
            self.add(call)

    def _end_call(self, result: ToolMessage, parent_id: str | None = None) -> None:
        if result.call_id not in self.calls:
            self._start_call(result.call_id, result.name, str, parent_id)
        self.calls[result.call_id].complete(result)

    def _end_turn(self, note: Note | None) -> None:
        self._end_reply()
        if note:
            for call in self.calls.values():
                if call.state == "running":
                    call.state = "interrupted"
                    call.changed()
            self.add(note)


def _spoken(message: UserMessage) -> Entry:
    match message.origin:
        case "user":
            return Said(message)
        case "shell":
            return Shell(message.text)
        case "summary":
            return Note("Compacted the conversation", "≡", details=message.text)
        case "notice":
            # Several notices may share a message, each in the brackets that mark it for the model.
            # Where a job's end woke the model, the report of it is the news.
            _, opening, report = message.context.partition("[Background job ")
            text = f"{opening}{report}\n\n{message.text}".strip()
            first, _, rest = text.partition("\n")
            title = one_line(first.removeprefix("[").removesuffix("]") if first.endswith("]") else first, 200)
            return Note(title, details=text if rest or len(first) > len(title) + 2 else "")
