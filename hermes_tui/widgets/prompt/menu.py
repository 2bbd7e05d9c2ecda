"""The list of completions or history matches above the prompt."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from rich.cells import cell_len

from agent.common.text import one_line
from hermes_tui.rendering.lines import Line, Span, clip


class Choice(NamedTuple):
    value: str
    label: str
    hint: str = ""
    summary: str = ""


@dataclass
class Menu:
    kind: Literal["command", "file", "history"]
    choices: list[Choice]
    start: int = 0  # where the word that is being completed begins
    chosen: int = 0
    note: str = ""  # shown when there is no choice

    @property
    def choice(self) -> Choice | None:
        return self.choices[self.chosen] if self.choices else None

    def move(self, step: int) -> None:
        self.chosen = (self.chosen + step) % max(len(self.choices), 1)

    def lines(self, width: int, height: int) -> Iterator[Line]:
        if not self.choices and self.note and height:
            yield Line((Span(f"  {self.note}", "muted"),))
        first = max(min(self.chosen - height // 2, len(self.choices) - height), 0)
        column = min(max((cell_len(f"{c.label} {c.hint}") for c in self.choices), default=0), width * 2 // 5)
        for index, choice in enumerate(self.choices[first : first + height], first):
            is_chosen = index == self.chosen
            spans = clip(
                (Span(choice.label, "bold" if is_chosen else ""), Span(f" {choice.hint}", "muted")),
                column if choice.summary else width - 2,
            )
            gap = " " * (column + 2 - sum(cell_len(span.text) for span in spans)) if choice.summary else ""
            spans = clip((Span("  "), *spans, Span(gap + choice.summary, "muted")), width)
            yield Line(spans, fill="chosen" if is_chosen else "")


def subsequence(query: str) -> re.Pattern[str]:
    """Matches, in linear time, text that has the query's characters in order."""
    return re.compile("".join(f"[^{character}]*+{character}" for character in map(re.escape, query)))


def command_choices(commands: Sequence[tuple[str, str, str]], query: str) -> list[Choice]:
    """The exact name first, then names that start with the query, hold it, or hold its letters in order."""
    query = query.lower()
    fuzzy = subsequence(query)
    ranked = []
    for name, usage, summary in commands:
        name = one_line(name).removeprefix("/")
        if fuzzy.match(lower := name.lower()):
            arguments = one_line(usage).removeprefix(f"/{name}").strip()
            choice = Choice(f"/{name}", f"/{name}", arguments, one_line(summary, 200))
            ranked.append(((lower != query, not lower.startswith(query), query not in lower), choice))
    return [choice for _, choice in sorted(ranked, key=lambda item: item[0])]
