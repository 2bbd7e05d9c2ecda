"""The bottom line: model, folder, branch, mode, and how much of the context window is in use."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from rich.cells import cell_len
from textual.geometry import Size, clamp

from agent.common.text import counted, one_line
from hermes_tui.rendering.lines import Line, Span, Spans, clip, width_of
from hermes_tui.widgets.canvas import Canvas

_MODE_STYLES = {"ask": "muted", "edits": "accent", "auto": "warning bold", "plan": "agent", "sandbox": "success"}
_METER_CELLS = 8
_GAP = Span(" · ", "rule")


class Status(NamedTuple):
    model: str = ""
    folder: str = ""
    branch: str = ""
    mode: str = "ask"
    context: float | None = None  # the share of the window in use
    tokens: int = 0  # in the window
    cost: float | None = None
    jobs: int = 0  # running in the background
    others_working: int = 0  # sessions that are out of sight
    others_waiting: int = 0
    sandbox: str | None = None  # what confines commands; "" when nothing can
    window: int = 0


def short_count(count: int) -> str:
    if count < 1000:
        return str(count)
    scaled, unit = (count / 1000, "k") if count < 999_500 else (count / 1e6, "M")
    return f"{scaled:.{int(scaled < 10)}f}".removesuffix(".0") + unit


class StatusBar(Canvas):
    DEFAULT_CSS = "StatusBar { height: 1; }"

    def __init__(self, status: Status) -> None:
        super().__init__()
        self.status = status

    def update(self, status: Status) -> None:
        self.status = status
        self.redraw()

    def draw(self, size: Size) -> list[Line]:
        status = self.status
        model, branch, folder = one_line(status.model, 40), one_line(status.branch, 24), one_line(status.folder, 200)
        wanted = cell_len(model + branch + os.path.basename(folder)) + 2 * len(_GAP.text) + 2
        for detail in range(5, -1, -1):  # the extras give way to the names, and the rest only to a narrow window
            right = _joined([fact for needs, fact in _facts(status, has_meter=detail == 5) if needs <= detail])
            if width_of(right) <= size.width - (wanted if detail > 2 else 12):
                break
        room = size.width - width_of(right) - 2
        if cell_len(model + branch + folder) + 2 * len(_GAP.text) > room:
            folder = os.path.basename(folder) or folder
        names = [Span(model), Span(folder, "muted"), Span(branch, "muted")]
        left = clip(_joined([(name,) for name in names if name.text]), max(room, 1))
        return [Line((*left, Span(" " * (room + 2 - width_of(left))), *right))]


def _facts(status: Status, *, has_meter: bool) -> Iterator[tuple[int, Spans]]:
    """The facts on the right, each with the level of detail from which it is shown."""
    yield 0, (Span(f"{status.mode} mode", _MODE_STYLES[status.mode]),)
    if status.mode == "sandbox" and status.sandbox is not None:
        is_usual = status.sandbox == "bubblewrap"
        yield 4 if is_usual else 1, (Span(status.sandbox or "none works", "muted" if is_usual else "warning"),)
    if status.others_waiting:
        yield 0, (Span(f"{status.others_waiting} waiting for you", "accent bold"),)
    if status.others_working:
        yield 1, (Span(f"{status.others_working} more working", "agent"),)
    if status.jobs:
        yield 2, (Span(counted(status.jobs, "job"), "agent"),)
    if (share := status.context) is not None:
        style = "error" if share > 0.9 else "warning" if share > 0.7 else "muted"
        full = round(clamp(share, 0, 1) * _METER_CELLS)
        meter = (Span("━" * full, "soft" if style == "muted" else style), Span("━" * (_METER_CELLS - full), "rule"))
        yield 1, (*((*meter, Span(" ")) if has_meter else ()), Span(f"{share:.0%} context", style))
        if status.window and status.tokens:  # before the first request, the size may be a guess
            yield 3, (Span(f"{short_count(status.tokens)} of {short_count(status.window)}", "muted"),)
    if status.cost is not None:
        yield 2, (Span(f"${status.cost:.2f}", "muted"),)


def _joined(parts: list[Spans]) -> Spans:
    return tuple(span for part in parts for span in (_GAP, *part))[1:]
