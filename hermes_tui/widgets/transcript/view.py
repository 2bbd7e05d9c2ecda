"""The conversation pane."""

import asyncio
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from textual.geometry import Size

from hermes_tui.rendering.lines import Line, Spans, wrap
from hermes_tui.widgets.transcript.entries import Asked, Reply, Said
from hermes_tui.widgets.transcript.pager import Pager
from hermes_tui.widgets.transcript.search import TranscriptSearch
from hermes_tui.widgets.transcript.viewport import Position

if TYPE_CHECKING:
    from agent.events import Event
    from agent.messages import Message, ToolCall
    from hermes_tui.widgets.transcript.script import Script

# Text that flows faster than this is not read any better, and each frame costs CPU.
FRAME_SECONDS = 1 / 10


class Bookmark(NamedTuple):
    """Counted from one of the user's messages, since the notes between them do not survive a reload."""

    messages_before: int
    position: Position


class Transcript(Pager):
    DEFAULT_CSS = "Transcript { height: 1fr; }"

    def __init__(
        self, *, follow: bool = True, empty: Spans = (), id: str | None = None, classes: str | None = None
    ) -> None:
        super().__init__(follow=follow, id=id, classes=classes)
        self.empty = empty  # shown while there is nothing else but notes
        self._next_frame: asyncio.TimerHandle | None = None
        self._is_behind = False

    @cached_property
    def _script(self) -> "Script":
        from hermes_tui.widgets.transcript.script import Script  # it brings the events, which the first paint can spare

        return Script(self.viewport, lambda: self.empty)

    @property
    def bookmark(self) -> Bookmark | None:
        """What is at the top of the view; None while it follows the end."""
        top = self.viewport.top
        starts = [start for start in self._message_starts() if start <= top.entry]
        return (
            None if self.viewport.following else Bookmark(len(starts) - 1, top._replace(entry=top.entry - starts[-1]))
        )

    @bookmark.setter
    def bookmark(self, mark: Bookmark | None) -> None:
        if mark and mark.messages_before < len(starts := self._message_starts()):
            self.viewport.move_to(mark.position._replace(entry=starts[mark.messages_before] + mark.position.entry))
            self.redraw()

    def _message_starts(self) -> list[int]:
        return [0, *(index for index, entry in enumerate(self.viewport.entries) if isinstance(entry, Said))]

    def show(self, event: "Event") -> None:
        if not self._script.is_delta(event):
            was_behind = self._is_behind
            self._script.apply(event)
            self.redraw()
            if was_behind:
                self.paint_now()
        elif self._script.stream(event) or self._next_frame is None:
            self._is_behind = True
            self._draw_frame()
        else:
            self._is_behind = True

    def load(self, messages: Sequence["Message"], previews: Callable[["ToolCall"], str]) -> None:
        self.clear()
        self._script.load(messages, previews)
        self.redraw()

    def add_markdown(self, text: str, *, asked: str = "") -> None:
        if asked:
            self._script.add(Asked(asked))
        self._script.add(Reply(text))
        self.redraw()

    def clear(self) -> None:
        self._script.clear()
        super().clear()

    def jump_to(self, call_id: str) -> None:
        """Unfold a tool call and bring it to the top."""
        if (call := self._script.calls.get(call_id)) is None:
            return
        while call.parent:
            call = call.parent
        call.expand(expanded=True)
        self.viewport.move_to(Position(self.viewport.entries.index(call)))
        self.redraw()

    def unfold(self, call_id: str) -> None:
        if call := self._script.calls.get(call_id):
            call.expand(expanded=True)
            self.redraw()

    def toggle_details(self) -> bool:
        """Unfold everything, or fold it again. True when it is now unfolded."""
        self._script.expanded = not self._script.expanded
        for entry in self.viewport.entries:
            entry.expand(self._script.expanded)
        self._selection = None
        self.redraw()
        return self._script.expanded

    def find(self, text: str, backwards: bool = False) -> tuple[int, int]:
        """Go to the next match: its number, from 1, and the total. No text ends the search."""
        if not self._search or self._search.text != text:
            self._search = TranscriptSearch(self.viewport, text) if text else None
        found = self._search.step(backwards) if self._search else (0, 0)
        self.redraw()
        return found

    def redraw(self) -> None:
        self._is_behind = False
        super().redraw()

    def measure(self, width: int, limit: int) -> int:
        return super().measure(width, limit) if self.viewport.entries else len(wrap(self.empty, width))

    def draw(self, size: Size) -> list[Line]:
        lines = super().draw(size)
        return lines if self.viewport.entries else wrap(self.empty, size.width)

    def _draw_frame(self) -> None:
        if self._next_frame:
            self._next_frame.cancel()
        self._next_frame = None
        if self._is_behind:
            self.redraw()
            self.paint_now()
            self._next_frame = asyncio.get_running_loop().call_later(FRAME_SECONDS, self._draw_frame)
