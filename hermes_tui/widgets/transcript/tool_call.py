"""A tool call in the transcript: one quiet line, with its output, diff and sub-agent calls below."""

from collections.abc import Callable, Iterable

from agent.common.text import one_line
from agent.messages import ToolMessage
from hermes_tui.rendering.diffs import changed_lines, diff_pieces, diff_rows, without_lone_name
from hermes_tui.rendering.lines import Span
from hermes_tui.rendering.pieces import GUTTER, Piece, plain_pieces, shown
from hermes_tui.widgets.clock import elapsed
from hermes_tui.widgets.transcript.entries import BAR, Entry, fold_hint

_LIVE_CHARACTERS = 16_000
_LIVE_LINES = 5
_FOLDED_LINES = 3
_FOLDED_DIFF_LINES = 24
_FOLDED_CHILDREN = 5
_SUMMARY_CHARACTERS = 40
_ENDS_MATTER = ("terminal", "execute_code", "process")
_SIGNS = {
    "running": Span("● ", "accent"),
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
        self.state = "running"
        self._name = name
        self._preview = preview
        self._diff = ""
        self._duration = 0.0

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
        diff = [text[1:] for _, text in without_lone_name(diff_rows(self._diff))] if self._diff else []
        output = [self.text] if self._name in _ENDS_MATTER or not diff else []
        return "\n".join([f"{self._name}  {self._preview()}", *children, *output, *diff])

    def build(self) -> Iterable[Piece]:
        lines = _as_a_terminal_shows(self.text)
        rows = without_lone_name(diff_rows(self._diff)) if self._diff else []
        facts = [Span(self.state, "warning")] if self.state in ("denied", "interrupted") else []
        if rows:
            added, removed = changed_lines(rows)
            facts += [Span(f"+{added}", "success")] * bool(added) + [Span(f"−{removed}", "error")] * bool(removed)
            lines = [] if self.state == "ok" and len(lines) == 1 and self._name not in _ENDS_MATTER else lines
        elif self._is_summary(lines):
            facts.append(Span(lines.pop().strip(), "muted"))
        if self._duration >= 0.05:
            facts.append(Span(elapsed(self._duration, exact=True), "muted"))
        yield from self._title(facts)
        yield from self._children()
        yield from self._output(lines)
        kept = rows if self.expanded or len(rows) <= _FOLDED_DIFF_LINES + 1 else rows[:_FOLDED_DIFF_LINES]
        yield from diff_pieces(kept, GUTTER)
        if len(kept) < len(rows):
            yield fold_hint(len(rows) - len(kept), GUTTER)

    def _is_summary(self, lines: list[str]) -> bool:
        is_short = len(lines) == 1 and len(lines[0]) <= _SUMMARY_CHARACTERS
        return is_short and self.state == "ok" and self._name not in _ENDS_MATTER and not self.expanded

    def _title(self, facts: list[Span]) -> Iterable[Piece]:
        suffix = tuple(span for n, fact in enumerate(facts) for span in (Span("  " if n else "  · ", "muted"), fact))
        text = f"{one_line(self._name)}  {one_line(self._preview(), 400)}".rstrip()
        yield Piece("title", text, "bold", GUTTER, (_SIGNS[self.state],), suffix=suffix)

    def _children(self) -> Iterable[Piece]:
        children = self.children if self.expanded else self.children[-_FOLDED_CHILDREN:]
        if hidden := len(self.children) - len(children):
            yield Piece("clipped", f"… {hidden:,} earlier", "muted", BAR)
        for child in children:
            for piece in child.pieces if self.expanded else child.pieces[:1]:
                yield piece._replace(margin=BAR + piece.margin, marker=piece.marker and BAR + piece.marker)

    def _output(self, lines: list[str]) -> Iterable[Piece]:
        if not lines:
            return
        limit = _LIVE_LINES if self.state == "running" else _FOLDED_LINES
        if self.expanded or (self.state != "running" and len(lines) <= limit + 1 and len(self.text) < 400):
            yield from plain_pieces("\n".join(lines), Piece("plain", style="muted", margin=BAR))
            return
        hint = [fold_hint(len(lines) - limit, BAR)] if len(lines) > limit else []
        from_end = self.state == "running" or self._name in _ENDS_MATTER
        kept = Piece(
            "clipped", "\n".join(s[:500] for s in (lines[-limit:] if from_end else lines[:limit])), "muted", BAR
        )
        yield from [*(hint if self.state != "running" else []), kept] if from_end else [kept, *hint]


def _as_a_terminal_shows(output: str) -> list[str]:
    """A progress bar redraws its line after each carriage return; only its last state counts."""
    lines = [line.rstrip("\r").rpartition("\r")[2] for line in output.split("\n")]
    text = shown("\n".join(lines)).rstrip().lstrip("\n")
    return text.split("\n") if text else []
