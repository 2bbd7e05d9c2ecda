"""Sends a widget's rows straight to the terminal.

Textual's own way waits for a timer, then composes every widget on those rows. While nothing covers a widget, its rows
can go out as they are, for a third of the work.
"""

from textual._compositor import LayoutUpdate
from textual.geometry import Region
from textual.widget import Widget


class DirectWidget(Widget):
    def forget_painted(self, region: Region) -> None:
        self._styles_cache.set_dirty(region.translate(self.content_offset))

    def paint_rows(self, changed: Region) -> None:
        if self._layout_required or self.app._batch_count or not (region := self._uncovered_region()):
            self.refresh(changed)
            return
        rows = Region(0, changed.y + self.content_offset.y, region.width, changed.height).intersection(
            region.size.region
        )
        with self._context():
            strips = self.render_lines(rows)
            self.app._display(self.screen, LayoutUpdate([[strip] for strip in strips], rows.translate(region.offset)))

    def _uncovered_region(self) -> Region | None:
        if self.screen is not self.app.screen or self.screen._layout_required:
            return None
        in_front: list[Region] = []
        for widget, (region, clip) in self.screen._compositor.visible_widgets.items():
            if widget is self:
                return region if clip.contains_region(region) and not any(map(region.overlaps, in_front)) else None
            in_front.append(region)
        return None
