"""The sidebar: the plan, the files changed, the jobs, and the calls with what runs now. It knows only events."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from textual import events as ui
from textual.binding import Binding
from textual.geometry import Size
from textual.message import Message

from hermes_tui.rendering.lines import Line, Spans
from hermes_tui.widgets import clock
from hermes_tui.widgets.canvas import Canvas

if TYPE_CHECKING:
    from agent.events import Event
    from hermes_tui.widgets.sidebar.contents import Contents

MAX_CALLS = 500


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
        self._loaded: Contents | None = None
        self._row_calls: list[str] = []
        self._ticker = clock.Ticker(self._tick)

    @property
    def _contents(self) -> "Contents":
        if self._loaded is None:
            from hermes_tui.widgets.sidebar.contents import Contents  # not before the first paint

            self._loaded = Contents(MAX_CALLS)
        return self._loaded

    @property
    def is_empty(self) -> bool:
        return self._loaded is None or self._loaded.is_empty

    @property
    def current_todo(self) -> Spans:
        return self._loaded.current_todo if self._loaded else ()

    def show(self, event: "Event") -> None:
        if self._contents.take(event):
            self._ticker.wake()

    def clear(self) -> None:
        self._contents.clear()
        self._ticker.wake()

    def draw(self, size: Size) -> list[Line]:
        rows = self._contents.rows(size, self.folder)
        self._row_calls = [call_id for _, call_id in rows]
        return [line for line, _ in rows]

    def action_move(self, step: int) -> None:
        self._contents.move(step)
        self.redraw()

    def action_choose(self) -> None:
        self.action_move(0)
        self._choose(self._contents.cursor or "")

    def on_focus(self) -> None:
        self.action_move(0)

    def on_blur(self) -> None:
        self._contents.cursor = None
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

    def _choose(self, row_id: str) -> None:
        if call_id := self._contents.leads_to(row_id):
            self.post_message(self.Chosen(call_id))

    def _tick(self) -> bool:
        if self.display:
            self.redraw()
        return self._contents.is_moving
