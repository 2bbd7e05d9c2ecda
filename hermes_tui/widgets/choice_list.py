"""The list that every screen uses."""

from textual import events
from textual.widgets import OptionList


class ChoiceList(OptionList):
    def on_click(self, event: events.Click) -> None:
        # A click names the row that was painted, which a list that has just shrunk no longer has. Textual would crash.
        if event.style.meta.get("option", 0) >= self.option_count:
            event.prevent_default()
