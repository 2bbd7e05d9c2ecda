"""Entries on the screen: scrolling, the mouse and syntax colours."""

import asyncio
from dataclasses import dataclass
from itertools import islice
from typing import Any

from textual import events
from textual.geometry import Offset, Size, clamp
from textual.message import Message

from hermes_tui.rendering import highlight
from hermes_tui.rendering.inline import is_safe_link
from hermes_tui.rendering.lines import Line, Span, cut, index_at, width_of
from hermes_tui.widgets.canvas import Canvas, with_edge
from hermes_tui.widgets.transcript.search import TranscriptSearch
from hermes_tui.widgets.transcript.viewport import Placed, Point, Position, Selection, Viewport

_WHEEL_LINES = 3
_THUMB, _NO_THUMB = Span("▐", "rule"), Span(" ")


class Pager(Canvas):
    @dataclass
    class Copied(Message):
        """Selected text has gone to `App.copy_to_clipboard`."""

        text: str

    def __init__(self, *, follow: bool, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.viewport = Viewport(follow=follow)
        self._placed: list[Placed] = []
        self._search: TranscriptSearch | None = None
        self._selection: Selection | None = None
        self._pressed: Point | None = None
        self._thumb = range(0)
        self._holds_thumb = False
        self._loading: dict[str, asyncio.Future[None]] = {}

    def clear(self) -> None:
        self.viewport.clear()
        self._search = self._selection = self._pressed = None
        self._placed = []
        self.redraw()

    async def highlighted(self) -> None:
        """Returns when the code that is in view has its colours."""
        await asyncio.gather(*self._loading.values())

    def measure(self, width: int, limit: int) -> int:
        return sum(1 for _ in islice(self.viewport.lines_from(Position(), max(width - 1, 1)), limit))

    def draw(self, size: Size) -> list[Line]:
        view = self.viewport
        width = max(size.width - 1, 1)  # the last column is the scrollbar's
        if width != view.width:
            self._selection = None
        view.width, view.height = width, size.height
        placed = self._placed = view.visible()
        for position, line in placed:
            if line.fill:  # code, or a changed line
                self._load_language(view.piece_at(position).language)
        if self._search:
            placed = self._search.mark(placed)
        lines = [self._selection.mark(position, line) if self._selection else line for position, line in placed]
        self._thumb = thumb = self._thumb_rows()
        return [
            with_edge(line, width, _THUMB if y in thumb else _NO_THUMB) if thumb or line.fill else line
            for y, line in enumerate(lines)
        ]

    def _thumb_rows(self) -> range:
        """There is a scrollbar only while something lies below the view, or above one that does not follow."""
        view = self.viewport
        if view.following or not self._placed:
            return range(0)
        first, last = self._placed[0][0], self._placed[-1][0]
        above, below = any(view.lines_before(first)), any(islice(view.lines_from(last), 1, 2))
        if not above and not below:
            return range(0)
        start, end = view.shares(first, last)
        length = clamp(round((end - start) * view.height), 1, max(view.height - 1, 1))
        room = view.height - length
        top = min(round(start * view.height) * above, room) if below else room
        return range(top, top + length)

    def _load_language(self, language: str) -> None:
        if language not in self._loading and not highlight.is_loaded(language):
            self._loading[language] = asyncio.ensure_future(self._highlight_later(language))

    async def _highlight_later(self, language: str) -> None:
        await asyncio.to_thread(highlight.load, language)
        self.redraw()

    # Textual's scrolling methods, which here move the viewport. Nothing is animated.

    def scroll_lines(self, lines: int) -> None:
        self.viewport.move_to(self.viewport.top, lines)
        self.redraw()

    def scroll_up(self, **_: Any) -> None:
        self.scroll_lines(-1)

    def scroll_down(self, **_: Any) -> None:
        self.scroll_lines(1)

    def scroll_page_up(self, **_: Any) -> None:
        self.scroll_lines(-max(self.viewport.height - 2, 1))

    def scroll_page_down(self, **_: Any) -> None:
        self.scroll_lines(max(self.viewport.height - 2, 1))

    def scroll_home(self, **_: Any) -> None:
        self.viewport.move_to(Position())
        self.redraw()

    def scroll_end(self, **_: Any) -> None:
        self.viewport.move_to(Position(len(self.viewport.entries)))
        self.viewport.visible()
        self.redraw()

    def action_scroll_home(self) -> None:
        self.scroll_home()

    def action_scroll_end(self) -> None:
        self.scroll_end()

    @property
    def allow_vertical_scroll(self) -> bool:
        return True

    def on_mouse_scroll_up(self, event: events.MouseScrollUp) -> None:
        event.stop().prevent_default()
        self.scroll_lines(-_WHEEL_LINES)

    def on_mouse_scroll_down(self, event: events.MouseScrollDown) -> None:
        event.stop().prevent_default()
        self.scroll_lines(_WHEEL_LINES)

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.button != 1 or not self._placed:
            return
        offset = event.get_content_offset_capture(self)
        self._holds_thumb = bool(self._thumb) and offset.x >= self.viewport.width
        self._selection, self._pressed = None, self._point(offset)
        self.viewport.held = True
        self.capture_mouse()
        if self._holds_thumb:
            self._drag_thumb(offset.y)
        self.redraw()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self._pressed is None or not self._placed:
            return
        offset = event.get_content_offset_capture(self)
        if self._holds_thumb:
            self._drag_thumb(offset.y)
        elif (point := self._point(offset)) != self._pressed or self._selection:
            self._selection = Selection.between(self._pressed, point)
            if not 0 < offset.y < self.viewport.height - 1 and event.delta_y:
                self.viewport.move_to(self.viewport.top, 1 if offset.y > 0 else -1)
        self.redraw()

    def on_mouse_up(self) -> None:
        if self._pressed is not None:
            self._copy()
        self.release_mouse()

    def on_mouse_release(self) -> None:
        self._pressed, self.viewport.held = None, False
        self.redraw()

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is None or offset.y >= len(self._placed) or self._selection or self._holds_thumb or event.button != 1:
            return
        point, line = self._point(offset), self._placed[offset.y][1]
        entry = self.viewport.entries[point.position.entry]
        link = "".join(span.link for span in cut(line.spans, point.character, point.character + 1))
        if is_safe_link(link):
            self.app.open_url(link)
        elif entry.foldable and point.position.piece >= 0:
            entry.expand(not entry.expanded)
            folded_away = not entry.expanded and self.viewport.top.entry == point.position.entry
            self.viewport.move_to(Position(point.position.entry) if folded_away else self.viewport.top)
        elif event.chain > 1:
            self._selection = Selection.around(point, line, whole_line=event.chain > 2)
            self._copy()
        self.redraw()

    def _point(self, offset: Offset) -> Point:
        position, line = self._placed[clamp(offset.y, 0, len(self._placed) - 1)]
        column = offset.x - width_of(line.margin) if offset.y < len(self._placed) else self.viewport.width
        return Point(position, index_at(line.text, column))

    def _drag_thumb(self, y: int) -> None:
        self.viewport.move_to(self.viewport.position_at(y / max(self.viewport.height - 1, 1)))

    def _copy(self) -> None:
        if self._selection and (text := self._selection.text(self.viewport)):
            self.app.copy_to_clipboard(text)
            self.post_message(self.Copied(text))
