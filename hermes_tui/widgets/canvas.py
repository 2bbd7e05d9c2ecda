"""The base of the widgets that are drawn row by row."""

import asyncio
from typing import Self

from rich.segment import Segment
from textual.geometry import Region, Size
from textual.strip import Strip
from textual.widget import Widget

from hermes_tui.rendering.lines import Line, Span, width_of
from hermes_tui.rendering.palette import Palette
from hermes_tui.terminal.painting import DirectWidget


class Canvas(DirectWidget):
    """Repaints only the rows that changed, and reuses the painted form of a row that merely moved."""

    ALLOW_SELECT = False

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        self._palette: Palette | None = None
        self._rows: list[Line] = []
        self._painted: dict[Line, Strip] = {}
        self._frame: tuple[Region, list[Strip]] | None = None
        self._unpainted: Region | None = None
        self._drawn_size = Size()
        self._wanted_height = 0
        super().__init__(id=id, classes=classes)
        self.set_reactive(Widget.auto_links, value=False)

    def draw(self, size: Size) -> list[Line]:
        """The rows to show, from the top."""
        raise NotImplementedError

    def measure(self, width: int, limit: int) -> int:
        """The height that the content takes, for `height: auto`. Counting may stop at `limit`."""
        raise NotImplementedError

    def redraw(self) -> None:
        size = self._drawn_size
        if not size.width or not self.is_attached:  # not painted yet
            self.refresh(layout=True)
            return
        if self.styles.is_auto_height and self.measure(size.width, self.app.size.height) != self._wanted_height:
            self.refresh(layout=True)
        before, rows = self._rows, self._draw(size)
        if changed := [y for y, row in enumerate(rows) if row != before[y]]:
            self._rows = rows
            self._painted = {row: strip for row in rows if (strip := self._painted.get(row)) is not None}
            region = Region(0, changed[0], size.width, changed[-1] - changed[0] + 1)
            if self._unpainted is None:
                asyncio.get_running_loop().call_soon(self.paint_now)
            self._frame, self._unpainted = None, region.union(self._unpainted or region)
            self.forget_painted(region)

    def paint_now(self) -> None:
        """Send the changed rows to the terminal, without waiting for the next frame."""
        changed, self._unpainted = self._unpainted, None
        if changed is None or not self.is_running or not self.is_attached:
            return
        self.paint_rows(changed)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        self._wanted_height = self.measure(width, self.app.size.height)
        return self._wanted_height

    def notify_style_update(self) -> None:
        super().notify_style_update()
        self._palette = None
        self.refresh()

    def refresh(self, *regions: Region, repaint: bool = True, layout: bool = False, recompose: bool = False) -> Self:
        self._frame = None
        if not regions:
            self._painted = {}
        return super().refresh(*regions, repaint=repaint, layout=layout, recompose=recompose)

    def render_lines(self, crop: Region) -> list[Strip]:
        # Textual asks every widget for all of its rows whenever anything on the screen changes.
        if (size := self.size) != self._drawn_size:
            self._drawn_size, self._rows, self._painted, self._frame = size, self._draw(size), {}, None
        if self._frame is None or self._frame[0] != crop:
            top, whole = self.styles.gutter.top, self.region.width
            strips = [self._strip(y, y - top, whole) for y in crop.line_range]
            self._frame = crop, strips if crop.width == whole else [strip.crop(crop.x, crop.right) for strip in strips]
        return self._frame[1]

    def render_line(self, y: int) -> Strip:
        if self._palette is None:
            blends = not (self.app.native_ansi_color or self.app.no_color)
            variables = self.app.theme_variables
            self._palette = Palette(self.visual_style, variables["text-muted"], blends=blends, variables=variables)
        palette = self._palette
        row = self._rows[y] if 0 <= y < len(self._rows) else Line()
        segments = [Segment(span.text, palette[span.style]) for span in row.margin]
        segments += [Segment(span.text, palette[f"{row.fill} {span.style}"]) for span in row.spans if span.text]
        return Strip(segments).adjust_cell_length(self._drawn_size.width, palette[row.fill])

    def _draw(self, size: Size) -> list[Line]:
        rows = self.draw(size)[: size.height] if size.width else []
        return rows + [Line()] * (size.height - len(rows))

    def _strip(self, y: int, row_number: int, width: int) -> Strip:
        row = self._rows[row_number] if 0 <= row_number < len(self._rows) else None
        if row is None or (strip := self._painted.get(row)) is None:
            [strip] = super().render_lines(Region(0, y, width, 1))
            if row is not None:
                self._painted[row] = strip
        return strip


def with_edge(line: Line, width: int, edge: Span) -> Line:
    """The line, filled out to `width`, with one more cell to its right that the fill does not reach."""
    spans = [*line.margin, *(Span(span.text, f"{line.fill} {span.style}") for span in line.spans)]
    spare = width - width_of(spans)
    if spare < 0:
        spans[-1] = Span(spans[-1].text[:spare], spans[-1].style)
    return Line((*spans, Span(" " * spare, line.fill), edge))
