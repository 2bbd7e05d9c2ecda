"""The bottom line: model, folder, branch, mode, context used, tokens."""

import os
from typing import NamedTuple

from rich.cells import cell_len
from textual.geometry import Size

from agent.common.text import counted, one_line
from hermes_tui.rendering.lines import Line, Span, clip, width_of
from hermes_tui.widgets.canvas import Canvas

_MODE_STYLES = {"ask": "muted", "edits": "accent", "auto": "warning bold", "plan": "accent", "sandbox": "accent"}
_GAP = Span(" · ", "rule")


class Status(NamedTuple):
    model: str = ""
    folder: str = ""
    branch: str = ""
    mode: str = "ask"
    context: float | None = None  # the share of the window in use
    tokens: int = 0
    cost: float | None = None
    jobs: int = 0  # running in the background
    others_working: int = 0  # sessions that are out of sight
    others_waiting: int = 0
    sandbox: str | None = None  # what confines commands; "" when nothing can


def short_count(count: int) -> str:
    return str(count) if count < 1000 else f"{count / 1000:.1f}k" if count < 1e6 else f"{count / 1e6:.2f}M"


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
        right = [Span(f"{status.mode} mode", _MODE_STYLES[status.mode])]
        if status.mode == "sandbox" and status.sandbox is not None:
            right.append(Span(status.sandbox or "none works", "muted" if status.sandbox == "bubblewrap" else "warning"))
        right += [Span(f"{status.others_waiting} waiting for you", "warning bold")] if status.others_waiting else []
        right += [Span(f"{status.others_working} more working", "accent")] if status.others_working else []
        right += [Span(counted(status.jobs, "job"), "accent")] if status.jobs else []
        if status.context is not None:
            right.append(Span(f"{status.context:.0%} context", "warning" if status.context > 0.7 else "muted"))
        right += [Span(f"{short_count(status.tokens)} tokens", "muted")] if status.tokens else []
        right += [Span(f"${status.cost:.2f}", "muted")] if status.cost is not None else []
        while len(right) > 1 and width_of(_joined(right)) > size.width - 20:
            right.pop()
        room = size.width - width_of(_joined(right)) - 2
        model, branch, folder = one_line(status.model, 40), one_line(status.branch, 24), one_line(status.folder, 200)
        if cell_len(model + branch + folder) + 2 * len(_GAP.text) > room:
            folder = os.path.basename(folder) or folder
        names = [Span(model), Span(folder, "muted"), Span(branch, "muted")]
        left = clip(_joined([name for name in names if name.text]), max(room, 1))
        return [Line((*left, Span(" " * (room + 2 - width_of(left))), *_joined(right)))]


def _joined(spans: list[Span]) -> list[Span]:
    return [part for span in spans for part in (_GAP, span)][1:]
