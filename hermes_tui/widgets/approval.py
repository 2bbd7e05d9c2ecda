"""The approval dialog. A key answers it only when pressed on its own, never as part of something being typed."""

from typing import Literal, Protocol, cast

from textual import events, getters
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical, VerticalScroll
from textual.content import Content
from textual.timer import Timer
from textual.widgets import Static

from agent.common.text import revealed
from agent.events import NO_REMARKS, ApprovalRequested, Choice, Remarks
from hermes_tui.terminal.app import TerminalApp
from hermes_tui.widgets import approval_text
from hermes_tui.widgets.approval_text import Choices, Option, RuleField, choice_row
from hermes_tui.widgets.diff_view import DiffView
from hermes_tui.widgets.keys import bindings_of, keys_for

SLOW_TYPIST_SECONDS = 0.6  # "n" may begin "no, run make clean", and "a" "actually"
_SHORT_RULES = 54  # what fits on their row, in 80 columns
Draft = Literal["none", "reason", "other"]  # what the prompt holds


class Approval(Vertical, can_focus=True):
    DEFAULT_CSS = """
    Approval {
        height: auto; margin: 0 1; padding: 0 1; border: round $border-blurred;
        border-title-color: $accent; border-title-style: bold; border-subtitle-color: $text-muted;
        &:focus-within { border: round $accent; }
        &.destructive { border-title-color: $error; }
        &.destructive:focus-within { border: round $error; }
        & > #reason, & > #rules { height: auto; max-height: 3; }
        & > #detail { height: auto; max-height: 38vh; scrollbar-size-vertical: 1; }
        & > #detail.new-file { max-height: 25vh; }
        &.roomy > #reason { margin-bottom: 1; }
    }
    """
    BINDINGS = [
        Binding("y,Y", "choose('once')", "Allow once", id="approval.once"),
        Binding("s,S", "choose('session')", "Allow for this session", id="approval.session"),
        Binding("a,A", "choose('always')", "Always allow in this project", id="approval.always"),
        Binding("n,N", "choose('deny')", "Deny", id="approval.deny"),
        Binding("t,T", "choose('explain')", "Deny, and tell the agent why", id="approval.explain"),
        Binding("e,E", "choose('edit')", "Edit the rule, or the plan", id="approval.edit"),
        Binding("up", "move(-1)", "Previous answer", id="approval.up"),
        Binding("down", "move(1)", "Next answer", id="approval.down"),
        Binding("enter", "take", "Give the marked answer", id="approval.take"),
        Binding("pageup", "scroll('page_up')", "Page up", id="approval.page_up"),
        Binding("pagedown", "scroll('page_down')", "Page down", id="approval.page_down"),
    ]
    _choices = getters.child_by_id("keys", Choices)

    def __init__(self, request: ApprovalRequested, host: "Host") -> None:
        super().__init__(classes="destructive" if request.warning or request.destructive else "")
        self.request = request
        self.border_title = approval_text.title(request)
        self._host = host
        self._yes = request.plain_yes
        self._held = ""  # an answering key, until it is clear that no other follows it
        self._option = Option("deny", "")  # and its answer
        self._timer: Timer | None = None
        self._field = RuleField(request.rules)
        self._text = Static(approval_text.command(request))
        self._listed_rules = Static()
        self._plan = ""  # as edited
        self._overflows = False

    def compose(self) -> ComposeResult:
        request = self.request
        if request.diff:
            yield (detail := DiffView(revealed(request.diff.replace("\r\n", "\n")), id="detail"))
            detail.can_focus = False
            detail.set_class(request.diff.startswith("--- /dev/null"), "new-file")
        else:
            with VerticalScroll(self._text, self._listed_rules, id="detail", can_focus=False) as scroll:
                scroll.display = not request.build_modes  # the plan is the reply just above
        if not request.build_modes:
            yield Static(approval_text.reason(request), id="reason")
        yield Choices(approval_text.options(request), first="deny" if self.has_class("destructive") else self._yes)
        yield Static(id="rules")
        yield self._field

    def on_mount(self) -> None:
        self.show_keys()

    def on_resize(self) -> None:
        self.call_after_refresh(self._measure)

    def on_focus(self) -> None:
        self._field.display = False
        self.show_keys()

    def on_blur(self) -> None:
        self.show_keys()

    async def on_key(self, event: events.Key) -> None:
        active = self.screen.active_bindings.get(event.key)
        if self.screen.focused is self._field:
            if event.key not in ("escape", "enter"):
                return
            if event.key == "escape" or self._field.keep():
                self.screen.set_focus(self)
        elif event.key == "enter" and self._held:
            self._answer()
        elif active and active.node is self and not self._held:
            self._held = event.character or " " if active.binding.action.startswith("choose") else ""
            await self.run_action(active.binding.action)
        elif active and active.node is not self and not event.is_printable:  # the screen's own, such as Esc or Tab
            self._hand_back()
            return
        else:
            self._hand_back()
            self._host.press(event)
        event.stop().prevent_default()

    def on_paste(self, event: events.Paste) -> None:
        event.stop()
        self._hand_back(event.text)

    def on_click(self, event: events.Click) -> None:
        if (row := event.screen_y - self._choices.region.y) in range(len(self._choices.options)) and self._is_open:
            self.action_move(row - self._choices.row)
            if event.chain == 2:
                self.action_take()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if self.screen.focused is self._field:
            return False
        if action == "choose":
            return parameters[0] == "once" or any(option.name == parameters[0] for option in self._choices.options)
        # With a draft, Enter and the arrows are meant for it. With nothing to scroll here, pages are the transcript's.
        return self._overflows if action == "scroll" else self._host.draft == "none"

    def action_choose(self, choice: str) -> None:
        self._option = Option(self._yes if choice == "once" else choice, "")
        wait = max(self._host.seconds_between_keys, 0 if choice == "once" else SLOW_TYPIST_SECONDS)
        self._timer = self.set_timer(wait, self._answer_if_alone)

    def action_move(self, rows: int) -> None:
        self._choices.row = (self._choices.row + rows) % len(self._choices.options)
        self.show_keys()

    def action_take(self) -> None:
        self._act(self._choices.options[self._choices.row])

    def action_scroll(self, direction: str) -> None:
        getattr(self.get_child_by_id("detail"), f"scroll_{direction}")(animate=False)

    def show_plan(self, plan: str) -> None:
        """The user has edited it."""
        self._plan, self._choices.row = plan, 0
        self._text.update(Content(revealed(plan).expandtabs(4) + "\n"))
        self.get_child_by_id("detail").display = True
        self.show_keys()

    def show_keys(self) -> None:
        if not self.query(Choices):
            return
        keys = {(b.id or "").rpartition(".")[2]: keys_for(self, b)[0] for b in bindings_of(Approval)}
        keys[self._yes] = keys["once"]
        has_cursor = self.screen.focused is self and self._host.draft == "none"
        if self._is_open:
            self._choices.show(keys, with_cursor=has_cursor)
        else:
            self._choices.update(approval_text.while_typing(self.request, is_reason=self._host.draft == "reason"))
        self.set_class(self._is_open and not (self.request.diff or self._overflows), "roomy")
        self._show_rules(keys["edit"], has_cursor=has_cursor)
        tips = ["↑↓ Enter" * has_cursor, f"↓ there is more: {keys['page_down']}" * self._overflows]
        self.border_subtitle = Content(" · ".join(filter(None, tips)))

    @property
    def _is_open(self) -> bool:
        """Whether the answers are listed. They make room while the user types."""
        return self.screen.focused in (self, self._field) or not self._host.is_typing

    def _show_rules(self, key: str, *, has_cursor: bool) -> None:
        """None may be granted unseen, so long ones are listed in the part that scrolls."""
        rules = approval_text.rules_in_words([rule for rule in self._field.rules if rule], self.request)
        summary = ", ".join(rules) or "nothing"
        is_long = not self.request.diff and (len(summary) > _SHORT_RULES or "\n" in summary)
        self._listed_rules.display = is_long
        self._listed_rules.update(Content.styled("\n  ".join(["\nTo remember:", *rules]), "$text-muted"))
        line = self.get_child_by_id("rules", Static)
        line.display = bool(self.request.rules) and self._is_open
        if self.screen.focused is self._field:
            line.update(
                Content.styled("End a command with * for any arguments. Enter keeps it, Esc does not.", "$text-muted")
            )
        else:
            can_edit = self._choices.options[-1].name == "edit"
            is_marked = has_cursor and self._choices.options[self._choices.row].name == "edit"
            row = choice_row(key * can_edit, "Edit the rule" if can_edit else "The rule", is_marked=is_marked)
            line.update(Content.assemble(row, (f" · {'as listed above' if is_long else summary}", "$text-muted")))

    def _answer_if_alone(self) -> None:
        """After a stall, the timer can come before keys that were typed in time."""
        if self._held and isinstance(self.app, TerminalApp) and self.app.has_keys_on_their_way:
            self._timer = self.set_timer(0.05, self._answer_if_alone)
        else:
            self._answer()

    def _answer(self) -> None:
        if self._held:
            self._held = ""
            self._act(self._option)

    def _act(self, option: Option) -> None:
        if option.name == "explain":
            self._host.ask_why()
        elif option.name != "edit":
            edited = () if tuple(self._field.rules) == self.request.rules else tuple(self._field.rules)
            remarks = Remarks(rules=edited, mode=option.mode, plan=self._plan)
            self._host.answer(self.request.request_id, cast(Choice, option.name), remarks)
        elif self.request.build_modes:
            self._host.edit_plan(self._plan or self.request.command)
        else:
            self._choices.row = [each.name for each in self._choices.options].index("always")
            self._field.begin()

    def _hand_back(self, more: str = "") -> None:
        """The held key was typing after all."""
        if self._timer:
            self._timer.stop()
        text, self._held = self._held + more, ""
        if text:
            self._host.type(text)

    def _measure(self) -> None:
        # An answer may have come since this was asked for, and the dialog loses its parts before it goes.
        if self.is_attached and (detail := self.query_one_optional("#detail")):
            lines = (
                detail.measure(detail.size.width, 1000) if isinstance(detail, DiffView) else detail.virtual_size.height
            )
            self._overflows = detail.display and lines > detail.size.height
            self.show_keys()


class Host(Protocol):
    """Where the dialog sends an answer, and the keys that turn out to be typing."""

    @property
    def is_typing(self) -> bool: ...

    @property
    def draft(self) -> Draft: ...

    @property
    def seconds_between_keys(self) -> float:
        """A key that comes this soon after another belongs to the same word."""

    def answer(self, request_id: str, choice: Choice, remarks: Remarks = NO_REMARKS) -> None: ...
    def ask_why(self) -> None: ...
    def edit_plan(self, plan: str) -> None: ...
    def type(self, text: str) -> None: ...
    def press(self, key: events.Key) -> None: ...
