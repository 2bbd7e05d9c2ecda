"""The panel for side questions, which floats over the conversation."""

from pathlib import Path
from typing import Protocol

from textual import events as ui
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Static

from agent import events
from agent.messages import AssistantMessage, SideAnswer, UserMessage
from hermes_tui.rendering.lines import Span
from hermes_tui.widgets import clock
from hermes_tui.widgets.keys import hints
from hermes_tui.widgets.prompt.box import Prompt
from hermes_tui.widgets.transcript.view import Transcript
from hermes_tui.widgets.transcript.viewport import Position

_EMPTY = (Span("Ask about what the agent is doing. It keeps working, and never sees this.", "muted"),)


class Host(Protocol):
    def ask(self, question: str) -> None: ...
    def close(self) -> None: ...
    def copy(self) -> None: ...
    def keep(self) -> None: ...
    def retry(self) -> None: ...


class SidePanel(Vertical):
    DEFAULT_CSS = """
    SidePanel {
        layer: float; dock: right; width: 72%; min-width: 20; max-width: 84; height: 70%; min-height: 12;
        max-height: 100%;
        padding: 0 1; background: $background; border: round $border-blurred;
        border-title-color: $accent; border-title-style: bold; border-subtitle-color: $text-muted;
        &:focus-within { border: round $accent; }
        & > Static { height: 1; text-wrap: nowrap; text-overflow: ellipsis; }
        & > Prompt { max-height: 50%; }
    }
    """
    BINDINGS = [
        Binding("escape", "request('close')", "Close the panel and cancel its question", id="side.close"),
        Binding("ctrl+y", "request('copy')", "Copy the answer", priority=True, id="side.copy"),
        Binding("ctrl+k", "request('keep')", "Keep: put the exchange in the prompt", priority=True, id="side.keep"),
        Binding("ctrl+r", "request('retry')", "Ask a failed question again", priority=True, id="side.retry"),
        Binding("pageup", "page(-1)", "Page up", id="side.page_up"),
        Binding("pagedown", "page(1)", "Page down", id="side.page_down"),
    ]

    def __init__(self, folder: Path, host: Host) -> None:
        super().__init__()
        self._host = host
        self.thread = Transcript(follow=False, empty=_EMPTY)
        self.input = Prompt(None, folder)  # with no history, so that a side question is never written down
        self.failed = False
        self._keys = Static()
        self._answered = False
        self._began: float | None = None
        self._state = ""
        self._ticker = clock.Ticker(self._tick)
        self.border_title = "Side question"

    def compose(self) -> ComposeResult:
        yield from (self.thread, self.input, self._keys)

    def on_mount(self) -> None:
        self._show_keys()

    def on_unmount(self) -> None:
        self._ticker.stop()

    def begin(self, question: str, *, waits_its_turn: bool) -> None:
        self.thread.show(events.UserSpoke(UserMessage(question)))
        self.thread.viewport.pin(Position(len(self.thread.viewport.entries) - 1))
        self.failed, self._began = False, clock.now()
        self._state = "waiting its turn: the server has one slot" if waits_its_turn else "asking"
        self._show_keys()
        self._tick()
        self._ticker.wake()

    def stream(self, event: events.Event) -> None:
        self._state = "answering"
        self.thread.show(event)

    def finish(self, answer: SideAnswer) -> None:
        self._answered = True
        cache = answer.usage.cache_share
        cached = "cache unknown" if cache == "unknown" else f"{cache} from cache"
        self._end(events.ReplyCompleted(AssistantMessage(answer.markdown)))
        self.border_subtitle = Content(f"{clock.elapsed(answer.seconds, exact=True)} · {cached}")

    def fail(self, cause: str) -> None:
        self.failed = True
        self._end(events.TurnFailed(cause))

    def cancel(self) -> None:
        self._end(events.TurnCancelled())

    def on_prompt_submitted(self, submitted: Prompt.Submitted) -> None:
        submitted.stop()
        self._host.ask(submitted.text.strip().removeprefix("/btw "))

    def on_key(self, event: ui.Key) -> None:
        if event.key == "ctrl+d":
            event.stop()  # in an empty field it would quit the app

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        possible = {"copy": self._answered, "keep": self._answered, "retry": self.failed}
        return action != "request" or possible.get(str(parameters[0]), True)

    def action_request(self, what: str) -> None:
        getattr(self._host, what)()

    def action_page(self, step: int) -> None:
        self.thread.scroll_page_down() if step > 0 else self.thread.scroll_page_up()

    def _end(self, event: events.Event) -> None:
        self._began, self.border_subtitle = None, ""
        self.thread.show(event)
        self._show_keys()

    def _show_keys(self) -> None:
        self.input.placeholder = "Ask a follow-up" if self._answered else "Ask a side question"
        answered = self._answered
        self._keys.update(
            hints(self, retry="retry" * self.failed, copy="copy" * answered, keep="keep" * answered, close="close")
        )

    def _tick(self) -> bool:
        if self._began is not None:
            subtitle = Content(f"{self._state} · {clock.elapsed(clock.now() - self._began)}")
            if self.border_subtitle != subtitle.markup:
                self.border_subtitle = subtitle
        return self._began is not None
