"""The approval dialog. A key answers it only when pressed on its own, never as part of something being typed."""

from typing import Protocol

from textual import events, getters
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.timer import Timer
from textual.widgets import Static

from agent.common.text import one_line, revealed
from agent.events import ApprovalRequested, Choice
from hermes_tui.widgets.diff_view import DiffView
from hermes_tui.widgets.keys import hints

_VERBS = {"terminal": "Run this command?", "execute_code": "Run this code?", "read_file": "Read this file?"}
_SHORT_RULES = 70


class Approval(Vertical, can_focus=True, can_focus_children=False):
    DEFAULT_CSS = """
    Approval {
        height: auto; margin: 0 1; padding: 0 1; border: round $border-blurred;
        border-title-color: $accent; border-title-style: bold; border-subtitle-color: $text-muted;
        &:focus { border: round $accent; }
        & > Static { height: auto; max-height: 3; }
        & > #reason { color: $text-muted; }
        & > #detail { height: auto; max-height: 42vh; scrollbar-size-vertical: 1; }
    }
    """
    BINDINGS = [
        Binding("y,Y", "choose('once')", "Allow once", id="approval.once"),
        Binding("a,A", "choose('always')", "Always allow in this project", id="approval.always"),
        Binding("n,N", "choose('deny')", "Deny", id="approval.deny"),
        Binding("up", "scroll('up')", "Scroll up", id="approval.up"),
        Binding("down", "scroll('down')", "Scroll down", id="approval.down"),
        Binding("pageup", "scroll('page_up')", "Page up", id="approval.page_up"),
        Binding("pagedown", "scroll('page_down')", "Page down", id="approval.page_down"),
    ]
    _keys = getters.child_by_id("keys", Static)

    def __init__(self, request: ApprovalRequested, host: "Host") -> None:
        super().__init__()
        self.request = request
        self._host = host
        self._held = ""  # an answering key, until it is clear that no other follows it
        self._choice: Choice = "deny"
        self._timer: Timer | None = None
        title = "Make this edit?" if request.diff else _VERBS.get(request.tool, f"Allow {one_line(request.tool)}?")
        self.border_title = Content(title)
        self._rules = one_line(", ".join(request.rules), 1000)
        self._lists_rules = not request.diff and len(self._rules) > _SHORT_RULES  # none may be granted unseen

    def compose(self) -> ComposeResult:
        request = self.request
        yield Static(Content(one_line(request.description, 300)), id="reason")
        if request.diff:
            yield DiffView(revealed(request.diff.replace("\r\n", "\n")), id="detail")
        else:
            with VerticalScroll(id="detail"):
                yield Static(Content.styled(revealed(request.command).expandtabs(4), "bold"))
                if self._lists_rules:
                    rules = "".join(f"\n  {revealed(rule).expandtabs(4)}" for rule in request.rules)
                    yield Static(Content.styled(f"\n“Always” would allow:{rules}", "$text-muted"))
        yield Static(id="keys")

    def on_mount(self) -> None:
        self._show_keys(focused=False)

    def on_resize(self) -> None:
        self.call_after_refresh(self._mention_scrolling)

    def on_focus(self) -> None:
        self._show_keys(focused=True)

    def on_blur(self) -> None:
        self._show_keys(focused=False)

    async def on_key(self, event: events.Key) -> None:
        active = self.screen.active_bindings.get(event.key)
        if event.key == "enter" and self._held:
            self._answer()
        elif active and active.node is self and not self._held:
            self._held = event.character or " " if active.binding.action.startswith("choose") else ""
            await self.run_action(active.binding.action)
        elif active and not event.is_printable:  # the screen's own, such as Esc or Tab
            self._hand_back()
            return
        else:
            self._hand_back()
            self._host.press(event)
        event.stop().prevent_default()

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        self._hand_back(event.text)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "choose" or parameters[0] in self.request.choices

    def action_choose(self, choice: Choice) -> None:
        self._choice = choice
        self._timer = self.set_timer(self._host.seconds_between_keys, self._answer)

    def action_scroll(self, direction: str) -> None:
        getattr(self.get_child_by_id("detail"), f"scroll_{direction}")(animate=False)

    def _answer(self) -> None:
        if self._held:
            self._held = ""
            self._host.answer(self.request.request_id, self._choice)

    def _hand_back(self, more: str = "") -> None:
        """The held key was typing after all."""
        if self._timer:
            self._timer.stop()
        text, self._held = self._held + more, ""
        if text:
            self._host.type(text)

    def _show_keys(self, *, focused: bool) -> None:
        always = self._rules and f"always allow {'what is listed' if self._lists_rules else self._rules}"
        keys = hints(self, once="yes, once", deny="no", always=always)
        waiting = Content.assemble(("Tab", "$accent"), (" to answer. Typing will not answer it.", "$text-muted"))
        self._keys.update(waiting if not focused and self._host.is_typing else keys)

    def _mention_scrolling(self) -> None:
        if self.is_attached and (detail := self.get_child_by_id("detail")):
            lines = (
                detail.measure(detail.size.width, 1000) if isinstance(detail, DiffView) else detail.virtual_size.height
            )
            self.border_subtitle = Content("↓ there is more: scroll with ↑ ↓") if lines > detail.size.height else ""


class Host(Protocol):
    """Where the dialog sends an answer, and the keys that turn out to be typing."""

    @property
    def is_typing(self) -> bool: ...

    @property
    def seconds_between_keys(self) -> float:
        """A key that comes this soon after another belongs to the same word."""

    def answer(self, request_id: str, choice: Choice) -> None: ...

    def type(self, text: str) -> None: ...

    def press(self, key: events.Key) -> None: ...
