"""The live sidebar: each tool call and hook, then the to-do list and the files changed. It knows only events."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from textual import events as ui
from textual.binding import Binding
from textual.geometry import Size, clamp
from textual.message import Message

from agent.common.text import one_line
from hermes_tui.rendering.lines import Line, Span, clip, width_of
from hermes_tui.widgets import clock
from hermes_tui.widgets.canvas import Canvas

if TYPE_CHECKING:
    from agent.events import Event, HookRan, Todo

MAX_CALLS = 500
_OUTPUT_CHARACTERS = 2000
_STATES = {
    "waiting": Span("?", "warning bold"),
    "ok": Span("✓", "success"),
    "failed": Span("✗", "error"),
    "denied": Span("⊘", "warning"),
    "interrupted": Span("■", "muted"),
}
_TODOS = {
    "pending": ("○", ""),
    "in_progress": ("●", "accent"),
    "completed": ("✓", "muted"),
    "cancelled": ("–", "muted strike"),
}


class _Call:
    def __init__(self, id: str, tool: str, target: str, parent_id: str | None, *, is_path: bool = False) -> None:
        self.id, self.tool, self.target, self.parent_id, self.is_path = id, tool, target, parent_id, is_path
        self.leads_to = id  # the call in the transcript; for a hook, the one that it is about
        self.state = "running"
        self.began = clock.now()
        self.duration = 0.0
        self.output = ""

    def lines(self, width: int, fill: str) -> list[Line]:
        indent = Span("  " if self.parent_id else "")
        running = self.state == "running"
        sign = Span(clock.spinner(), "accent") if running else _STATES[self.state]
        seconds = clock.now() - self.began if running else self.duration
        worded = self.state in ("waiting", "denied", "interrupted")
        note = self.state if worded else clock.elapsed(seconds, exact=not running) if seconds >= 0.05 else ""
        rows = [_spread([indent, sign, Span(f" {one_line(self.tool)}")], Span(note, "muted"), width)]
        target = _end_of(self.target, width - len(indent.text) - 2) if self.is_path else one_line(self.target, width)
        rows += [[indent, Span(f"  {target}", "muted")]] if target else []
        latest = [text for line in self.output.splitlines()[-20:] if (text := one_line(line, width))]
        for text in latest[-3 if running else -1 :]:
            rows.append([indent, Span("  │ ", "rule"), Span(text, "error" if self.state == "failed" else "muted")])
        return [Line(clip(row, width), fill=fill) for row in rows]


class ToolSidebar(Canvas, can_focus=True):
    BINDINGS = [
        Binding("up", "move(-1)", "Previous call", id="sidebar.previous"),
        Binding("down", "move(1)", "Next call", id="sidebar.next"),
        Binding("enter", "choose", "Jump to the call", id="sidebar.choose"),
    ]

    @dataclass
    class Chosen(Message):
        call_id: str

    def __init__(self) -> None:
        super().__init__()
        self.folder = ""  # changed files are named from here
        self._calls: dict[str, _Call] = {}
        self._todos: tuple[Todo, ...] = ()
        self._files: dict[str, str] = {}  # each path, and the last call that changed it
        self._approvals: dict[str, _Call] = {}
        self._cursor: str | None = None  # None: follow the newest call
        self._row_calls: list[str] = []
        self._ticker = clock.Ticker(self._tick)

    @property
    def is_empty(self) -> bool:
        return not (self._calls or self._todos or self._files)

    def show(self, event: "Event") -> None:
        from agent import events  # not before the first paint

        match event:
            case events.ToolOutput(call_id, text) if call := self._calls.get(call_id):
                call.output = (call.output + text)[-_OUTPUT_CHARACTERS:]
                return  # the next tick draws it
            case events.ToolStarted(call_id, tool, preview, arguments, parent_id):
                self._add(_Call(call_id, tool, preview, parent_id, is_path=preview == arguments.get("path")))
            case events.HookRan():
                self._show_hook(event)
            case events.ToolCompleted(result):
                self._files |= dict.fromkeys(result.paths, result.call_id)
                if call := self._calls.get(result.call_id):
                    call.state, call.duration = result.outcome, result.duration
                    call.output = "" if result.outcome == "denied" else result.display[-_OUTPUT_CHARACTERS:]
            case events.ApprovalRequested(request_id, call_id) if call := self._calls.get(call_id):
                call.state, call.duration, self._approvals[request_id] = "waiting", clock.now() - call.began, call
            case events.ApprovalAnswered(request_id) if call := self._approvals.pop(request_id, None):
                call.state, call.began = "running", clock.now() - call.duration
            case events.TodosChanged(todos):
                self._todos = todos
            case _:
                return
        self._ticker.wake()

    def clear(self) -> None:
        self._calls, self._files, self._approvals, self._todos, self._cursor = {}, {}, {}, (), None
        self._ticker.wake()

    def draw(self, size: Size) -> list[Line]:
        share = max(size.height // 4, 3)
        below = [*self._todo_rows(size.width, share), *self._file_rows(size.width, share)]
        room = max(size.height - len(below) - 1, 0)
        count = sum(call.leads_to == call.id for call in self._calls.values())
        rows = [(_heading("Tools", str(count or ""), size.width), ""), *self._call_rows(size.width, room)]
        self._row_calls = [call_id for _, call_id in rows + below]
        return [line for line, _ in rows + below]

    def action_move(self, step: int) -> None:
        if ids := [call.id for call in self._in_order()]:
            index = ids.index(self._cursor) if self._cursor in ids else len(ids) - 1
            self._cursor = ids[clamp(index + step, 0, len(ids) - 1)]
            self.redraw()

    def action_choose(self) -> None:
        self.action_move(0)
        if self._cursor:
            self._choose(self._cursor)

    def on_focus(self) -> None:
        self.action_move(0)

    def on_blur(self) -> None:
        self._cursor = None
        self.redraw()

    def on_click(self, event: ui.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and offset.y < len(self._row_calls) and (call_id := self._row_calls[offset.y]):
            self._choose(call_id)

    def on_mouse_scroll_up(self) -> None:
        self.action_move(-1)

    def on_mouse_scroll_down(self) -> None:
        self.action_move(1)

    def on_unmount(self) -> None:
        self._ticker.stop()

    def focus_on_click(self) -> bool:
        return False

    def _add(self, call: _Call) -> None:
        self._calls[call.id] = call
        if len(self._calls) > MAX_CALLS:
            del self._calls[next(iter(self._calls))]

    def _show_hook(self, event: "HookRan") -> None:
        about = self._calls.get(event.call_id)
        row = _Call(
            event.hook_id, f"{event.moment} hook", event.command, about.parent_id or about.id if about else None
        )
        row.leads_to, row.state, row.duration, row.output = event.call_id, event.state, event.duration, event.output
        self._add(row)

    def _choose(self, row_id: str) -> None:
        if call_id := self._calls[row_id].leads_to if row_id in self._calls else row_id:
            self.post_message(self.Chosen(call_id))

    def _tick(self) -> bool:
        if self.display:
            self.redraw()
        return any(call.state == "running" for call in self._calls.values())

    def _in_order(self) -> list[_Call]:
        """As they started, but each sub-agent's call under the call that delegated it."""
        places = {call_id: n for n, call_id in enumerate(self._calls)}
        return sorted(self._calls.values(), key=lambda call: places.get(call.parent_id or call.id, -1))

    def _call_rows(self, width: int, room: int) -> list[tuple[Line, str]]:
        if not (calls := self._in_order()):
            return [(Line((Span("Calls appear here as they run.", "muted"),)), "")]

        def rows_of(chosen: Iterator[_Call]) -> Iterator[tuple[Line, str]]:
            for call in chosen:
                yield from ((line, call.id) for line in call.lines(width, "chosen" * (call.id == self._cursor)))

        first, used = len(calls), 0
        while first and (used := used + len(calls[first - 1].lines(width, ""))) <= room:
            first -= 1
        cursor = next((n for n, call in enumerate(calls) if call.id == self._cursor), len(calls) - 1)
        return list(islice(rows_of(iter(calls[min(first, cursor) :])), room))

    def _todo_rows(self, width: int, room: int) -> list[tuple[Line, str]]:
        if not self._todos:
            return []
        done = sum(todo.status == "completed" for todo in self._todos)
        current = next((n for n, todo in enumerate(self._todos) if todo.status in ("in_progress", "pending")), 0)
        first = clamp(current - 1, 0, max(len(self._todos) - room, 0))
        rows = [(Line(), ""), (_heading("To do", f"{done}/{len(self._todos)}", width), "")]
        for todo in self._todos[first : first + room]:
            sign, style = _TODOS.get(todo.status, _TODOS["pending"])
            spans = (Span(f"{sign} ", style.removesuffix(" strike")), Span(one_line(todo.content, width), style))
            rows.append((Line(clip(spans, width)), ""))
        return rows

    def _file_rows(self, width: int, room: int) -> list[tuple[Line, str]]:
        if not self._files:
            return []
        rows = [(Line(), ""), (_heading("Files changed", str(len(self._files)), width), "")]
        for path, call_id in list(self._files.items())[-room:]:
            name = _end_of(path.removeprefix(self.folder + os.sep), width)
            rows.append((Line(clip((Span(name),), width)), call_id))
        return rows


def _heading(title: str, count: str, width: int) -> Line:
    return Line(clip(_spread([Span(title, "muted bold")], Span(count, "muted"), width), width))


def _end_of(path: str, width: int) -> str:
    """A path that is too long loses its start, and keeps the file's name."""
    path = one_line(path, 1000)
    return path if len(path) <= width else "…" + path[-max(width - 1, 1) :]


def _spread(left: list[Span], right: Span, width: int) -> list[Span]:
    kept = clip(left, max(width - len(right.text) - 1, 1))
    return [*kept, Span(" " * max(width - width_of(kept) - len(right.text), 1)), right]
