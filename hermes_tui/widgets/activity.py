"""The line above the prompt: what the agent is doing and for how long, its to-do item, and the messages that wait."""

import math
from typing import TYPE_CHECKING, assert_never

from textual.geometry import Size

from agent.common.text import one_line
from hermes_tui.rendering.lines import Line, Span, Spans, clip
from hermes_tui.terminal.keys import keymap_of
from hermes_tui.widgets import clock
from hermes_tui.widgets.canvas import Canvas
from hermes_tui.widgets.keys import key_name

if TYPE_CHECKING:
    from agent.events import Event

FLASH_SECONDS = 2.0
_SLOW_SECONDS = 20
_LONG_COMMAND_SECONDS = 10
_WAITING, _WRITING = "Waiting for the model", "Writing"
_MOST_WAITING = 3
_ROOMY_ROWS = 32  # from this height on, a blank row parts it from the transcript
_TAKE_BACK = Span("  · ↑ takes back", "muted")


class Activity(Canvas):
    DEFAULT_CSS = "Activity { height: auto; }"

    def __init__(self) -> None:
        super().__init__()
        self.doing = ""
        self._turn_began: float | None = None
        self._step_began = self._retry_at = self._flash_until = 0.0
        self._tools: dict[str, str] = {}
        self._needs_user = False
        self._waiting: list[tuple[str, str]] = []
        self._flash = ""
        self._todo: Spans = ()
        self._ticker = clock.Ticker(self._tick)

    @property
    def seconds(self) -> float:
        """How long the running turn has taken."""
        return clock.now() - (self._step_began if self._turn_began is None else self._turn_began)

    @property
    def has_waiting(self) -> bool:
        return bool(self._waiting)

    @property
    def model_is_busy(self) -> bool:
        return self._turn_began is not None and not self._tools

    def show(self, event: "Event") -> None:
        from agent import events  # not before the first paint

        match event:
            case events.TextDelta():
                return self.do(_WRITING)
            case events.ReasoningDelta():
                return self.do("Thinking")
            case events.TurnStarted(message):
                self._turn_began = clock.now()
                self.do(f"Sending “{one_line(message.text, 40)}”")
            case events.CallBegun(tool):
                self.do(f"Preparing {one_line(tool, 40)}")
            case events.RequestStarted():
                self.do(_WAITING)
            case events.Retrying(delay=delay):
                self._retry_at = clock.now() + delay
                self.do(_WAITING)
            case events.ToolStarted(call_id, tool, parent_id=None):
                self._tools[call_id] = tool
                self._do_tools()
            case events.ToolCompleted(result) if self._tools.pop(result.call_id, None):
                self._do_tools()
            case events.HookRan(call_id="", in_background=False, state="running") if self.model_is_busy:
                self.do(f"Running a {event.moment} hook")
            case events.CompactionStarted():
                self.do("Compacting")
            case events.Compacted():
                self.rest()
            case events.ApprovalRequested() | events.QuestionAsked():
                self._needs_user = True
            case events.ApprovalAnswered() | events.QuestionAnswered():
                self._needs_user, self._step_began = False, clock.now()
            case events.InboxChanged(steering, queued):
                if not (steering or queued or self._waiting):
                    return None  # a message went straight through
                self._waiting = [*(("steering", text) for text in steering), *(("queued", text) for text in queued)]
            case events.TurnCompleted() | events.TurnFailed() | events.TurnCancelled():
                self._turn_began, self._retry_at = None, 0
                self.do("")
            case events.UserSpoke() | events.ReplyCompleted():
                return None
            case _ if isinstance(event, events.ToolEvent | events.SideEvent | events.NewsEvent | events.StateEvent):
                return None
            case _:
                assert_never(event)
        return self._refresh()

    def do(self, doing: str) -> None:
        """Name the present step, or with "" none."""
        if doing != self.doing:
            self._step_began = self._step_began if self.doing and self._turn_began is None else clock.now()
            self.doing = doing
            self._refresh()

    def rest(self) -> None:
        """Work outside a turn has ended."""
        if self._turn_began is None and not self._tools:
            self.do("")

    def reset(self) -> None:
        self._turn_began, self._needs_user, self._waiting, self._tools = None, False, [], {}
        self.doing = ""
        self._refresh()

    def show_todo(self, todo: Spans) -> None:
        if todo != self._todo:
            self._todo = todo
            self.redraw()

    def flash(self, text: str) -> None:
        """A remark that goes away by itself."""
        self._flash, self._flash_until = one_line(text, 200), clock.now() + FLASH_SECONDS
        self._refresh()

    def measure(self, width: int, limit: int) -> int:
        return len(self._top_rows()) + min(len(self._waiting), _MOST_WAITING, limit // 8)

    def draw(self, size: Size) -> list[Line]:
        rows = self._top_rows()
        shown = self._waiting[: max(size.height - len(rows), 0)]
        for kind, text in shown:
            rows.append([Span(f"  ↳ {kind}  ", "muted"), Span(one_line(text, size.width), "muted italic")])
        if shown and (more := len(self._waiting) - len(shown)):
            rows[-1].insert(1, Span(f"(and {more} more) ", "muted"))
        if shown:
            rows[-1] = [*clip(rows[-1], size.width - len(_TAKE_BACK.text)), _TAKE_BACK]
        return [Line(clip(row, size.width)) for row in rows]

    def on_unmount(self) -> None:
        self._ticker.stop()

    def _top_rows(self) -> list[list[Span]]:
        rows = [row for row in (self._headline(), list(self._todo)) if row] or [[]]
        return [[], *rows] if self.app.size.height >= _ROOMY_ROWS else rows

    def _headline(self) -> list[Span]:
        if self._flash:
            return [Span(f"  {self._flash}", "accent")]
        if self._needs_user or not self.doing:
            return []
        doing, step = self.doing, clock.now() - self._step_began
        details = f"  {clock.elapsed(step)}"
        details += f" · {clock.elapsed(self.seconds)} in all" if self.seconds - step >= 1 else ""
        if (wait := self._retry_at - clock.now()) > 0:
            doing = f"Retrying in {math.ceil(wait)}s"
        elif doing == _WAITING and step > _SLOW_SECONDS:
            details += " · a slow model can take minutes"
        elif doing == "Running terminal" and step > _LONG_COMMAND_SECONDS and self._turn_began is not None:
            key = keymap_of(self.app).get("chat.background", "ctrl+x").partition(",")[0]
            details += f" · {key_name(key)} backgrounds"
        details += " · Esc stops" if self._turn_began is not None or self._tools else ""
        # Text that streams is movement enough, and each frame of a spinner costs CPU.
        sign = "●" if doing == _WRITING else clock.spinner()
        return [Span(f"{sign} ", "agent"), Span(one_line(doing, 200)), Span(details, "muted")]

    def _do_tools(self) -> None:
        names = ", ".join(dict.fromkeys(self._tools.values()))
        self.do(f"Running {names}" if names else "" if self._turn_began is None else _WAITING)

    def _refresh(self) -> None:
        if self._tick():
            self._ticker.wake()

    def _tick(self) -> bool:
        if clock.now() > self._flash_until:
            self._flash = ""
        self.redraw()
        self._ticker.seconds = 0.5 if self.doing == _WRITING else clock.TICK_SECONDS
        return bool(self._flash or (self.doing and not self._needs_user))
