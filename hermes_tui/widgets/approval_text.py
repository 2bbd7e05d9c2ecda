"""The approval dialog's parts: its title, the command, the answers on offer and the rules that they would add."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from textual.content import Content
from textual.widgets import Input, Static

from agent.common.text import one_line, revealed
from agent.events import ApprovalRequested
from agent.settings import Mode

_TITLES = {
    "sandbox": "Allow this change?",
    "terminal": "Run this command?",
    "execute_code": "Run this code?",
    "read_file": "Read this file?",
    "search_files": "Search here?",
}
_BUILDING = {
    "ask": "asking before each change",
    "edits": "asking only before commands",
    "sandbox": "in the sandbox",
    "auto": "without asking",
}


@dataclass(frozen=True)
class Option:
    name: str  # a `Choice`, "explain" or "edit"
    label: str  # empty for the last row, which shows the rules and so is drawn apart
    mode: Mode | None = None  # to build a plan in, when it is not the usual one


def title(request: ApprovalRequested) -> Content:
    if request.build_modes:
        return Content("Build this plan?")
    question = "Make this edit?" if request.diff else _TITLES.get(request.tool, f"Allow {one_line(request.tool)}?")
    if request.is_about_network:
        question = "Connect to this host?"
    asker = one_line(request.asker or "The main agent", 40)
    return Content.assemble(question, (f" · {asker} asks", "not bold $text-muted"))


def command(request: ApprovalRequested) -> Content:
    text = revealed(request.command).expandtabs(4)
    shown = Content.styled(text, "bold")
    for part in request.destructive[:20]:
        if (at := text.find(revealed(part))) >= 0:
            shown = shown.stylize("$error", at, at + len(revealed(part)))
    return shown


def reason(request: ApprovalRequested) -> Content:
    why = Content.styled(one_line(request.description, 300).replace("`", ""), "$text-muted")
    if not (request.warning or request.destructive):
        return why
    warning = f"{one_line(request.warning, 300)} ".lstrip()
    return Content.assemble(("Destructive. ", "bold $error"), (warning, "$error"), why)


def options(request: ApprovalRequested) -> list[Option]:
    if request.build_modes:
        usual, *others = request.build_modes
        return [
            Option("once", f"Yes, build it {_BUILDING[usual]}"),
            *(Option("once", f"Yes, build it {_BUILDING[mode]}", mode) for mode in others),
            Option("edit", "Edit the plan first"),
            Option("deny", "No, keep planning"),
        ]
    lasting = [Option("session", "Yes, for this session"), Option("always", "Yes, always in this project")]
    refusals = [Option("deny", "No"), Option("explain", "No, and tell it what to do instead")]
    editing = [Option("edit", "")] if request.rules and all(rule.isprintable() for rule in request.rules) else []
    if request.is_about_network:
        return [*sorted(lasting, key=lambda option: option.name != request.plain_yes), *refusals, *editing]
    return [Option("once", "Yes, once"), *(lasting if request.rules else ()), *refusals, *editing]


def rules_in_words(rules: Sequence[str], request: ApprovalRequested) -> list[str]:
    """The rules as the dialog lists them, without repeating the command that is shown above them."""
    same = {
        f"the command: {request.command.strip()}": "this exact command",
        f"reading: {request.command}": "reading it",
    }
    return [same.get(rule) or revealed(rule).expandtabs(4) for rule in rules]


def while_typing(request: ApprovalRequested, *, is_reason: bool) -> Content:
    if request.build_modes:
        parts = [("Enter", " sends your message; “go ahead” builds it.   "), ("Tab", " to answer.")]
    elif is_reason:
        parts = [("Enter", " says no, with your words as the reason.   "), ("Tab", " to answer.")]
    else:
        parts = [("Tab", " to answer. Typing will not allow it.")]
    return Content("").join(Content.assemble((key, "$accent"), (text, "$text-muted")) for key, text in parts)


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
