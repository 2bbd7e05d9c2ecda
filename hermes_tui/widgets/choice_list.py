"""The list that every screen uses."""

from collections.abc import Callable

from textual import events
from textual.widgets import Input, OptionList


class ChoiceList(OptionList):
    def on_click(self, event: events.Click) -> None:
        # A click names the row that was painted, which a list that has just shrunk no longer has. Textual would crash.
        if event.style.meta.get("option", 0) >= self.option_count:
            event.prevent_default()


class AfterSearch:
    """Keys typed right after a search are meant for its results, which may not be listed yet."""

    def __init__(self, field: Input) -> None:
        self._field = field
        self._listed: str | None = None
        self._waiting: list[Callable[[], object]] = []

    def do(self, action: Callable[[], object]) -> None:
        if self._listed == self._field.value:
            action()
        else:
            self._waiting.append(action)

    def listed(self, search: str) -> None:
        self._listed, waiting, self._waiting = search, self._waiting, []
        for action in waiting:
            self.do(action)
