"""The lower part of the approval dialog: its answers, one a row, and the rules, which can be edited."""

from collections.abc import Mapping, Sequence

from textual.content import Content
from textual.widgets import Input, Static

from hermes_tui.widgets.approval_text import Option


def choice_row(key: str, label: str, *, is_marked: bool) -> Content:
    lead = f"{'❯' if is_marked else ' '} {key:1}  "
    return Content.assemble((lead, "$accent"), (label, "bold $accent" if is_marked else ""))


class Choices(Static):
    DEFAULT_CSS = "Choices { height: auto; text-wrap: nowrap; text-overflow: ellipsis; }"
    ALLOW_SELECT = False

    def __init__(self, options: Sequence[Option], first: str) -> None:
        super().__init__(id="keys")
        self.options = options
        self.row = next(row for row, option in enumerate(options) if option.name == first)

    def show(self, keys: Mapping[str, str], *, with_cursor: bool) -> None:
        rows = [
            choice_row(
                "" if option.mode else keys[option.name], option.label, is_marked=with_cursor and row == self.row
            )
            for row, option in enumerate(self.options)
            if option.label
        ]
        self.update(Content("\n").join(rows))


class RuleField(Input):
    """Takes the rules one after another. Emptying one drops it."""

    DEFAULT_CSS = "RuleField { display: none; height: 1; padding: 0 1; background: $panel; }"

    def __init__(self, rules: Sequence[str]) -> None:
        super().__init__(compact=True, select_on_focus=False, max_length=2000)
        self.cursor_blink = False
        self.rules = list(rules)
        self._at = 0

    def begin(self, at: int = 0) -> None:
        self._at, self.value, self.display = at, self.rules[at], True
        self.cursor_position = len(self.value)
        self.screen.set_focus(self)

    def keep(self) -> bool:
        """Whether that was the last."""
        self.rules[self._at] = self.value.strip()
        if self._at + 1 == len(self.rules):
            return True
        self.begin(self._at + 1)
        return False
