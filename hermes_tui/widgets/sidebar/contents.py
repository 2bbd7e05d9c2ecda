"""Turns events into the sidebar's rows: the plan, the files changed, the jobs, and the calls."""

import os
from collections.abc import Iterator
from itertools import islice, zip_longest
from typing import assert_never

from textual.geometry import Size, clamp

from agent import events
from agent.checkpoints.preview import reverted_path
from agent.common.text import one_line
from hermes_tui.rendering.diffs import count_spans
from hermes_tui.rendering.lines import Line, Span, Spans, clip, width_of, wrap
from hermes_tui.widgets import clock
from hermes_tui.widgets.sidebar.calls import BAR, MOST_DETAIL, Call, ChangedFile, Row, end_of, latest_lines, spread
from hermes_tui.widgets.sub_agents import sub_agent_index, sub_agent_labels

_ShownElsewhere = (
    events.TurnEvent | events.ReplyEvent | events.AskEvent | events.SideEvent | events.NewsEvent | events.StateEvent
)
_OUTPUT_CHARACTERS = 2000
_COMPARED_CALLS = 12
_BLANK: Row = (Line(), "")
_TODOS = {  # the sign, and the style of the words
    "pending": (Span("○ ", "muted"), "soft"),
    "in_progress": (Span("● ", "agent"), "agent"),
    "completed": (Span("✓ ", "success"), "muted"),
    "cancelled": (Span("– ", "muted"), "muted strike"),
}


class Contents:
    def __init__(self, most_calls: int) -> None:
        self.cursor: str | None = None  # None: follow the newest call
        self._most_calls = most_calls
        self._calls: dict[str, Call] = {}
        self._listed: dict[str, Call] = {}  # those that are not under another
        self._todos: tuple[events.Todo, ...] = ()
        self._files: dict[str, ChangedFile] = {}  # the latest last
        self._jobs: list[tuple[str, str]] = []  # each command, and the end of its output
        self._approvals: dict[str, Call] = {}

    @property
    def is_empty(self) -> bool:
        return not (self._listed or self._todos or self._files or self._jobs)

    @property
    def is_moving(self) -> bool:
        return any(call.state == "running" for call in self._calls.values())

    @property
    def current_todo(self) -> Spans:
        """One line that stands in for the plan while the sidebar is hidden."""
        if (index := self._current_index()) is None:
            return ()
        step = Span(f"  Step {index + 1} of {len(self._todos)}  ", "muted")
        return step, Span(one_line(self._todos[index].content, 200), "agent")

    def take(self, event: events.Event) -> bool:
        """True when it is to be drawn again."""
        match event:
            case events.ToolOutput(call_id, text) if call := self._calls.get(call_id):
                call.output = (call.output + text)[-_OUTPUT_CHARACTERS:]
                return False  # the next tick draws it
            case events.ToolStarted(tool=tool) if tool != "todo":  # the plan itself is shown
                self._show_call(event)
            case events.HookRan():
                self._show_hook(event)
            case events.ToolCompleted(result):
                for path in result.paths:
                    self._files[path] = self._files.pop(path, ChangedFile(path))
                    self._files[path].add(result.call_id, result.diff)
                if call := self._calls.get(result.call_id):
                    call.state, call.duration, call.output = result.outcome, result.duration, ""
            case events.ApprovalRequested(request_id, call_id) if (call := self._calls.get(call_id)) and call.is_live:
                call.state, call.duration, self._approvals[request_id] = "waiting", clock.now() - call.began, call
            case events.ApprovalAnswered(request) if (call := self._approvals.pop(request, None)) and call.is_live:
                call.state, call.began = "running", clock.now() - call.duration
            case events.TodosChanged(todos):
                self._todos = todos
            case events.TurnStarted() if self._todos and self._current_index() is None:
                self._todos = ()  # a finished plan makes room once the talk moves on
            case events.StatusChanged(status) if (jobs := _jobs_of(status)) != self._jobs:
                self._jobs = jobs
            case events.SubAgentEnded(call_id, index, state) if call := self._calls.get(call_id):
                call.ended[index] = state
            case events.UserSpoke(message) if message.origin == "notice" and (name := reverted_path(message.text)):
                self._files.pop(min((p for p in self._files if p.endswith(f"/{name}")), key=len, default=name), None)
            case events.ToolOutput() | events.ToolStarted() | events.SubAgentEnded():
                return False
            case _ if isinstance(event, _ShownElsewhere):
                return False
            case _:
                assert_never(event)
        return True

    def clear(self) -> None:
        """The jobs stay, since they come with the session's status and not from its history."""
        self._calls, self._listed, self._files, self._approvals, self._todos, self.cursor = {}, {}, {}, {}, (), None

    def rows(self, size: Size, folder: str) -> list[Row]:
        width, share = size.width, max(size.height // 10, 1)
        rows = [
            *self._todo_rows(width, 2 * share + 1),
            *self._file_rows(width, 2 * share, folder),
            *self._job_rows(width, share),
        ]
        count = sum(not call.is_hook for call in self._calls.values())
        rows.append(_heading("Tools", str(count or ""), width))
        return rows + self._call_rows(width, max(size.height - len(rows), 1))

    def move(self, step: int) -> None:
        if ids := [call.id for call in self._in_order()]:
            index = ids.index(self.cursor) if self.cursor in ids else len(ids) - 1
            self.cursor = ids[clamp(index + step, 0, len(ids) - 1)]

    def leads_to(self, row_id: str) -> str:
        """The call in the transcript that a row stands for."""
        return self._calls[row_id].leads_to if row_id in self._calls else row_id

    def _add(self, call: Call, under: list[Call] | None) -> None:
        self._calls[call.id] = call
        if under is None:
            self._listed[call.id] = call
        else:
            under.append(call)
        if len(self._calls) > self._most_calls:
            oldest = next((each.id for each in self._calls.values() if not each.is_live), call.id)
            del self._calls[oldest]
            self._listed.pop(oldest, None)

    def _show_call(self, event: events.ToolStarted) -> None:
        is_path = event.preview == event.arguments.get("path") or (event.tool == "patch" and " " not in event.preview)
        call = Call(event.call_id, event.tool, event.preview, is_path=is_path)
        call.sub_agents = [(label, []) for label in sub_agent_labels(event.tool, event.arguments)]
        call.tell_from(islice(reversed(self._calls.values()), _COMPARED_CALLS))
        under = None
        if event.parent_id and (parent := self._calls.get(event.parent_id)) and parent.sub_agents:
            _, under = parent.sub_agents[min(sub_agent_index(call.id, parent.id), len(parent.sub_agents) - 1)]
        self._add(call, under)

    def _show_hook(self, event: events.HookRan) -> None:
        if (hook := self._calls.get(event.hook_id)) is None:
            hook = Call(event.hook_id, f"{event.moment} hook", event.command, about=event.call_id)
            self._add(hook, about.hooks if (about := self._calls.get(event.call_id)) else None)
        hook.state, hook.duration, hook.output = event.state, event.duration, event.output[-_OUTPUT_CHARACTERS:]

    def _in_order(self) -> list[Call]:
        """As they started, but those that still run come last, where they stay in view."""
        return sorted(self._listed.values(), key=lambda call: call.is_live)

    def _call_rows(self, width: int, room: int) -> list[Row]:
        if not (calls := self._in_order()):
            return [(Line(clip((Span("Calls appear here.", "muted"),), width)), "")]
        live = [call for call in calls if call.is_live]
        detail = MOST_DETAIL
        while detail and sum(1 for call in live for _ in call.rows(width, detail)) > room:
            detail //= 2

        def upwards() -> Iterator[Row]:
            for call in reversed(calls):
                yield from reversed(list(call.rows(width, detail)))

        rows = list(islice(upwards(), room))[::-1]
        cursor = next((n for n, call in enumerate(calls) if call.id == self.cursor), None)
        if cursor is not None and not any(call_id == self.cursor for _, call_id in rows):
            rows = list(islice((row for call in calls[cursor:] for row in call.rows(width, detail)), room))
        return [(line._replace(fill="chosen") if each == self.cursor else line, each) for line, each in rows]

    def _current_index(self) -> int | None:
        states = [todo.status for todo in self._todos]
        return next((states.index(state) for state in ("in_progress", "pending") if state in states), None)

    def _todo_rows(self, width: int, room: int) -> list[Row]:
        if not self._todos:
            return []
        done = sum(todo.status == "completed" for todo in self._todos)
        current = self._current_index()
        first = clamp(len(self._todos) if current is None else current - 1, 0, max(len(self._todos) - room, 0))
        rows = [_heading("To do", f"{done}/{len(self._todos)}", width)]
        for index, todo in enumerate(self._todos[first : first + room], first):
            sign, style = _TODOS.get(todo.status, _TODOS["pending"])
            words = (Span(one_line(todo.content, 2 * width)),)
            for line in wrap(words, width - 2) if index == current else [Line(words)]:
                spans = (Span("  ") if line.wrapped else sign, Span(line.text.rstrip(), style))
                rows.append((Line(clip(spans, width)), ""))
        return [*rows, _BLANK]

    def _file_rows(self, width: int, room: int, folder: str) -> list[Row]:
        if not self._files:
            return []
        rows = [_heading("Files changed", str(len(self._files)), width)]
        for file in reversed(list(islice(reversed(self._files.values()), room))):
            counts = tuple(Span(f" {count.text}", count.style) for count in count_spans(*file.counts()))
            name = end_of(file.path.removeprefix(folder + os.sep), width - width_of(counts) - 1)
            rows.append((Line(spread((Span(name, "soft"),), counts, width)), file.call_id))
        return [*rows, _BLANK]

    def _job_rows(self, width: int, room: int) -> list[Row]:
        if not self._jobs:
            return []
        rows, shown = [_heading("Jobs", str(len(self._jobs)), width)], self._jobs[-room:]
        for command, output in shown:
            rows.append((Line(clip((Span("● ", "agent"), Span(one_line(command, width), "soft")), width)), ""))
            latest = latest_lines(output, room // len(shown), width)
            rows += ((Line(clip((BAR, Span(text, "muted")), width)), "") for text in latest)
        return [*rows, _BLANK]


def _jobs_of(status: events.Status) -> list[tuple[str, str]]:
    return list(zip_longest(status.jobs, status.job_output, fillvalue=""))


def _heading(title: str, count: str, width: int) -> Row:
    return Line(spread((Span(title, "bold"),), (Span(count, "muted"),), width)), ""
