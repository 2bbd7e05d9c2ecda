"""A tool call in the transcript: one quiet line, with its output, diff and sub-agent calls below."""

import re
from collections.abc import Callable, Iterable

from agent.common.text import counted, fenced, one_line
from agent.messages import Json, ToolMessage
from hermes_tui.rendering.diffs import (
    changed_lines,
    count_spans,
    diff_pieces,
    diff_rows,
    near_changes,
    rows_by_file,
    without_lone_name,
)
from hermes_tui.rendering.excerpts import excerpt
from hermes_tui.rendering.lines import GUTTER, Piece, Span, Spans, plain_pieces, shown
from hermes_tui.rendering.splitter import split
from hermes_tui.widgets.clock import elapsed
from hermes_tui.widgets.sub_agents import SubAgentLabel
from hermes_tui.widgets.transcript.entries import BAR, Entry, fold_hint, typed

_LIVE_CHARACTERS = 16_000
_LIVE_LINES = 5
_FOLDED_LINES = 3
_FOLDED_DIFF_LINES = 12
_FOLDED_FILE_LINES = 6  # of a new file
_NOTABLE_SECONDS = 0.5
_EXIT_CODE = re.compile(r"Exit code \d+")
_SUMMARY_CHARACTERS = 40
_ENDS_MATTER = ("terminal", "execute_code", "process")
_PROGRAMS = {"terminal": ("command", "bash"), "execute_code": ("code", "python")}  # the argument, and its language
_TITLE_CHARACTERS = 40  # what is sure to fit
_SIGNS = {
    "running": Span("● ", "agent"),
    "ok": Span("✓ ", "success"),
    "failed": Span("✗ ", "error"),
    "denied": Span("⊘ ", "warning"),
    "interrupted": Span("■ ", "muted"),
}


class ToolEntry(Entry):
    foldable = True

    def __init__(self, name: str, preview: Callable[[], str], parent: "ToolEntry | None" = None) -> None:
        super().__init__()
        self.parent = parent
        self.children: list[ToolEntry] = []
        self.above: ToolEntry | None = None  # the call that it follows directly
        self.sub_agents: list[SubAgentLabel] = []
        self.ended: dict[int, str] = {}  # how each of its sub-agents has ended
        self.made_by = 0  # which of its parent's sub-agents
        self.arguments: Callable[[], Json] = dict
        self.state = "running"
        self._name = name
        self._preview = preview
        self._diff = ""
        self._duration = 0.0

    @property
    def stands_apart(self) -> bool:
        """Calls of one line stand together, and one with more gets room below it."""
        return self.spaced or (self.above is not None and len(self.above.pieces) > 1)

    def add_output(self, text: str) -> None:
        self.text = (self.text + text)[-_LIVE_CHARACTERS:]
        self.changed()

    def complete(self, result: ToolMessage) -> None:
        self.state, self._diff, self._duration = result.outcome, result.diff, result.duration
        self.text = result.display or (result.text if result.outcome == "failed" else self.text)
        self.changed()

    def changed(self) -> None:
        super().changed()
        if self.parent:
            self.parent.changed()

    def expand(self, expanded: bool) -> None:
        super().expand(expanded)
        for child in self.children:
            child.expand(expanded)

    def searchable(self) -> str:
        children = [child.searchable() for child in self.children]
        diff = [text[1:] for _, text in self._named(diff_rows(self._diff))] if self._diff else []
        output = [self.text] if self._name in _ENDS_MATTER or not diff else []
        return "\n".join([f"{self._name}  {self._program() or self._preview()}", *children, *output, *diff])

    def build(self) -> Iterable[Piece]:
        lines = _as_a_terminal_shows(self.text)
        rows = diff_rows(self._diff) if self._diff else []
        facts = [Span(self.state, "warning")] if self.state in ("denied", "interrupted") else []
        if self.state == "failed" and lines and _EXIT_CODE.fullmatch(lines[-1]) and not self.expanded:
            facts.append(Span(lines.pop().lower(), "error"))
        if self.state == "denied" and lines == ["Denied by the user."]:
            facts[-1] = Span("denied by you", "warning")
            lines = []
        if rows:
            facts += count_spans(*changed_lines(rows))
            lines = [] if self.state == "ok" and len(lines) == 1 and self._name not in _ENDS_MATTER else lines
        elif self._is_summary(lines):
            facts.append(Span(lines.pop().strip(), "muted"))
        if self.children:
            facts.append(Span(counted(len(self.children), "call"), "muted"))
        if self._duration >= _NOTABLE_SECONDS:
            facts.append(Span(elapsed(self._duration, exact=True), "muted"))
        yield from self._title(facts)
        yield from self._children()
        yield from self._output(lines)
        yield from self._changes(rows) if rows else ()

    def _changes(self, rows: list[tuple[str, str]]) -> Iterable[Piece]:
        name, _ = next(rows_by_file(rows))
        if not self.expanded:  # a deleted file's name says it all
            parts = (part[:1] if part[0][1].endswith(" (deleted)") else part for _, part in rows_by_file(rows))
            rows = [row for part in parts for row in part]
        rows = self._named(rows) or rows
        kept = rows = rows if self.expanded else near_changes(rows)
        is_new_file = self._diff.startswith("--- /dev/null") and sum(not number for number, _ in rows) <= 1
        limit = _FOLDED_FILE_LINES if is_new_file else _FOLDED_DIFF_LINES
        if not self.expanded and len(rows) > limit + 1:
            kept = rows[:limit]
            while len(kept) > 1 and not kept[-1][1][1:].strip():
                kept.pop()
        yield from diff_pieces(kept, GUTTER, name, brief=not self.expanded)
        if len(kept) < len(rows):
            yield fold_hint(len(rows) - len(kept), GUTTER)

    def _program(self) -> str:
        """The command or the script, if the title may not hold all of it."""
        program = str(self.arguments().get(_PROGRAMS[self._name][0], "")).strip() if self._name in _PROGRAMS else ""
        return program if len(program) > _TITLE_CHARACTERS or "\n" in program else ""

    def _named(self, rows: list[tuple[str, str]]) -> list[tuple[str, str]]:
        """An edit's title names its file, but a command's does not."""
        return rows if self._name in _ENDS_MATTER else without_lone_name(rows)

    def _is_summary(self, lines: list[str]) -> bool:
        is_short = len(lines) == 1 and len(lines[0]) <= _SUMMARY_CHARACTERS
        return is_short and self.state == "ok" and self._name not in _ENDS_MATTER and not self.expanded

    def _title(self, facts: list[Span]) -> Iterable[Piece]:
        suffix = tuple(
            span
            for n, fact in enumerate(facts)
            for span in (Span(" " if n and fact.text[0] == "−" else " · ", "muted"), fact)
        )
        program = self._program() if self.expanded else ""
        text = f"{one_line(self._name)}  {'' if program else one_line(self._preview(), 400)}".rstrip()
        yield Piece("title", text, "bold", GUTTER, (_SIGNS[self.state],), suffix=suffix)
        if program:
            yield from split(fenced(program, _PROGRAMS[self._name][1]), GUTTER, "")

    def _children(self) -> Iterable[Piece]:
        """Folded, each sub-agent has one line, for its latest call or its end, until they are all done."""
        if not self.expanded and self.state != "running":
            return
        for index in sorted({child.made_by for child in self.children}.union(self.ended)):
            calls = [child for child in self.children if child.made_by == index]
            name, goal = self.sub_agents[index] if index < len(self.sub_agents) else ("Sub-agent", "")
            margin: Spans = BAR
            if self.expanded:
                yield Piece("title", f"{name}  {goal}".rstrip(), "agent bold", BAR)
            else:
                longest = max((len(label.name) for label in self.sub_agents), default=0)
                margin += (Span(f"{name.ljust(longest)}  ", "muted" if index in self.ended else "agent"),)
                if state := self.ended.get(index):
                    told = f"{'Done' if state == 'ok' else 'Failed'} after {counted(len(calls), 'call')}"
                    yield Piece("clipped", told, "muted", (*margin, _SIGNS[state]))
                    continue
            for piece in (piece for call in calls for piece in call.pieces) if self.expanded else calls[-1].pieces[:1]:
                yield piece._replace(margin=margin + piece.margin, marker=piece.marker and margin + piece.marker)

    def _output(self, lines: list[str]) -> Iterable[Piece]:
        if not (said := [line for line in lines if line.strip()]):
            return
        if self.expanded:
            yield from plain_pieces("\n".join(lines), Piece("plain", style="muted", margin=BAR))
        elif self.state == "running":
            yield Piece("clipped", "\n".join(line[:500] for line in said[-_LIVE_LINES:]), "muted", BAR)
        else:
            from_end, failed = self._name in _ENDS_MATTER, self.state == "failed"
            kept = excerpt(said, _FOLDED_LINES, from_end=from_end, failed=failed)
            if len(kept) == len(said) and len(self.text) < 400:  # all of it, so it may as well be whole
                yield from (Piece("plain", text, style, BAR) for text, style, _ in kept)
                return
            more = (Span(f"  … {counted(len(said) - len(kept), 'more line')}", "muted"),)
            for number, (text, style, _) in enumerate(kept, 1):
                yield Piece("clipped", text, style, BAR, suffix=more if number == len(kept) < len(said) else ())


class UserCommand(ToolEntry):
    """A `!` command as it runs. It looks typed, as it will when the session is opened again."""

    def _title(self, facts: list[Span]) -> Iterable[Piece]:
        state = " · interrupted" if self.state == "interrupted" else ""
        yield from plain_pieces(one_line(self._preview(), 400) + state, typed("$"))

    def searchable(self) -> str:
        return f"{self._preview()}\n{self.text}"


def _as_a_terminal_shows(output: str) -> list[str]:
    """A progress bar redraws its line after each carriage return; only its last state counts."""
    lines = [line.rstrip("\r").rpartition("\r")[2] for line in output.split("\n")]
    text = shown("\n".join(lines)).rstrip().lstrip("\n")
    return text.split("\n") if text else []
