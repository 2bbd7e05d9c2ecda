"""How sessions, templates, calls and the choice of a type are shown."""

import json
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from textual.binding import Binding
from textual.content import Content
from textual.message import Message
from textual.reactive import reactive
from textual.widget import Widget

from agent.common.text import counted, one_line
from agent.messages import ToolCall
from agent.templates.commands import LOOP
from agent.templates.extract import Candidate
from agent.templates.service import SessionRow
from agent.templates.template import Example, Template
from agent.tools.arguments import preview

MUTED = "$text-muted"


def session_row(row: SessionRow) -> Content:
    session = row.session
    mix = ", ".join(f"{count} {kind}" for kind, count in row.mix)
    calls = f"{row.success_rate:.0%} ok · {mix}" if mix else "no tool calls"
    return Content.assemble(
        one_line(session.title, 200) or "Untitled",
        (f"\n{_date(session.updated_at)} · {_folder(session.project)}\n{calls}", MUTED),
    )


def template_row(template: Template, uses: int, *, stale: bool = False) -> Content:
    size = f"{counted(len(template.examples), 'call')} · {counted(uses, 'use')}"
    return Content.assemble(
        one_line(template.name),
        (f"  {template.task_type}", MUTED),
        ("  stale" if stale else "", "$warning"),
        (f"\n{one_line(template.description, 200) or 'No description'}\n", MUTED),
        (f"{size} · {_folder(template.project) if template.project else 'any project'}", MUTED),
    )


def call_row(candidate: Candidate, ticked: bool, width: int) -> Content:
    """The reason keeps its place at the right, however long the call is."""
    arguments = candidate.example.arguments
    detail = (
        preview(ToolCall("", "", json.dumps(arguments))) if isinstance(arguments, dict) else one_line(str(arguments))
    )
    note = _role(candidate.example) if ticked else candidate.left_out or "unticked"
    call = Content.assemble(
        ("[x] ", "$accent") if ticked else ("[ ] ", MUTED),
        (f"{one_line(candidate.example.tool_name, 40):12} ", MUTED),
        (detail, "" if ticked else MUTED),
    )
    room = max(8, width - len(note) - 2)
    return Content.assemble(
        call.truncate(room, ellipsis=True, pad=True), "  ", (note, "$text-success" if ticked else MUTED)
    )


def _role(example: Example) -> str:
    if example.turned_green:
        return "red to green"
    return "replaced a wrong turn" if example.replaced else example.purpose if example.purpose in LOOP else ""


def _date(timestamp: float) -> str:
    return f"{datetime.fromtimestamp(timestamp):%Y-%m-%d %H:%M}"


def _folder(project: str) -> str:
    return one_line(Path(project).name, 60) or "no project"


class TypePicker(Widget, can_focus=True):
    DEFAULT_CSS = """
    TypePicker { height: 1; text-wrap: nowrap; }
    """
    BINDINGS = [
        Binding("right,space", "step(1)", "Next type", id="extract.next_type"),
        Binding("left", "step(-1)", "Previous type", id="extract.previous_type"),
    ]
    value = reactive("")

    class Changed(Message):
        """The user chose another type."""

    def __init__(self, choices: Sequence[str]) -> None:
        super().__init__()
        self._choices = choices
        self.value = choices[0]

    def render(self) -> Content:
        words = [(word, "bold $accent" if word == self.value else "$text-muted") for word in self._choices]
        row = Content("  ").join(Content.styled(*word) for word in words)
        return row if row.cell_length <= self.size.width else Content.styled(f"‹ {self.value} ›", "$accent")

    def action_step(self, step: int) -> None:
        self.value = self._choices[(self._choices.index(self.value) + step) % len(self._choices)]
        self.post_message(self.Changed())
