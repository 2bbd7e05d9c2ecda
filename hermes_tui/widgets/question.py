"""A question from the agent. A choice is picked with the arrows; its number or other words are typed in the prompt."""

from typing import Protocol

from textual import events
from textual.content import Content
from textual.widgets import Static

from agent.common.text import one_line, printable
from agent.events import QuestionAsked
from hermes_tui.widgets.approval_text import choice_row


class Host(Protocol):
    def pick(self, number: int) -> None: ...
    def type(self, text: str) -> None: ...
    def press(self, key: events.Key) -> None: ...


class Question(Static):
    DEFAULT_CSS = """
    Question {
        height: auto; max-height: 50vh; margin: 0 1; padding: 0 1; border: round $accent;
        border-title-color: $accent; border-title-style: bold; border-subtitle-color: $text-muted;
    }
    """

    def __init__(self, asked: QuestionAsked, host: Host | None = None) -> None:
        super().__init__()
        self.asked = asked
        self.can_focus = bool(asked.choices and host)
        self.border_title = "The agent asks"
        self.border_subtitle = f"{'↑↓ Enter, or ' * self.can_focus}type your answer below · Esc skips"
        self._host = host
        self._marked = 0  # the number of a choice; none at first, so that a stray Enter picks nothing

    def render(self) -> Content:
        rows = [Content(printable(self.asked.question).expandtabs(4))]
        for number, choice in enumerate(self.asked.choices, 1):
            is_marked = self.has_focus and number == self._marked
            rows.append(choice_row(str(number), one_line(choice, 300), is_marked=is_marked))
        return Content("\n").join(rows)

    def on_key(self, event: events.Key) -> None:
        assert self._host
        count = len(self.asked.choices)
        if event.key in ("up", "down"):
            self._marked = self._marked % count + 1 if event.key == "down" else max(self._marked - 1, 0) or count
            self.refresh()
        elif event.key == "enter":
            if self._marked:
                self._host.pick(self._marked)
        elif event.key in self.screen.active_bindings and not event.is_printable:
            return  # the screen's own, such as Esc
        else:
            self._host.press(event)
        event.stop()
        event.prevent_default()

    def on_paste(self, event: events.Paste) -> None:
        assert self._host
        event.stop()
        self._host.type(event.text)
