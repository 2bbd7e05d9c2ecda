"""The sidebar's items: tool calls and hooks with their live output, and the files that they changed."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from os.path import commonprefix

from rich.cells import cell_len

from agent.common.text import counted, one_line
from hermes_tui.rendering.diffs import diff_rows, rows_by_file
from hermes_tui.rendering.lines import Line, Span, Spans, clip, width_of, wrap
from hermes_tui.widgets import clock
from hermes_tui.widgets.sub_agents import SubAgentLabel

Row = tuple[Line, str]  # with the id of the call that a click on it leads to
MOST_DETAIL = 6
BAR = Span("  │ ", "rule")
_PROGRAMS_FOLDER = re.compile(r"^[\w.~/-]*bin/(?=\w)")  # it would take the room of what tells commands apart
_STATES = {
    "waiting": Span("?", "accent bold"),
    "ok": Span("✓", "success"),
    "failed": Span("✗", "error"),
    "denied": Span("⊘", "warning"),
    "interrupted": Span("■", "muted"),
}


class Call:
    def __init__(self, id: str, tool: str, target: str, *, is_path: bool = False, about: str | None = None) -> None:
        """A hook gives the call that it is `about`, or "" for none."""
        target = _PROGRAMS_FOLDER.sub("", target) if tool == "terminal" else target
        self.id, self.tool, self.target, self.is_path = id, one_line(tool), one_line(target, 400), is_path
        self.is_hook = about is not None
        self.leads_to = id if about is None else about
        self.state = "running"
        self.began = clock.now()
        self.duration = 0.0
        self.output = ""
        self.hooks: list[Call] = []
        self.sub_agents: list[tuple[SubAgentLabel, list[Call]]] = []
        self.ended: dict[int, str] = {}  # how each of its sub-agents has ended
        self.alike = 0  # how many characters its target starts with that another's does too

    @property
    def is_live(self) -> bool:
        return self.state in ("running", "waiting")

    def tell_from(self, others: Iterable["Call"]) -> None:
        for other in others:
            if other.tool == self.tool and not self.is_path and other.target != self.target:
                alike = len(commonprefix((self.target, other.target)))  # noqa: RUF071 (these are not paths)
                self.alike, other.alike = max(self.alike, alike), max(other.alike, alike)

    def rows(self, width: int, detail: int, indent: str = "") -> Iterator[Row]:
        """`detail` is how many lines of output to show. Each sub-agent shows half as many calls."""
        room = width - len(indent)
        own = self._live(room, detail) if self.is_live else self._done(room)
        yield from ((Line(clip((Span(indent), *spans), width)), self.id) for spans in own)
        for hook in self.hooks:
            yield from hook.rows(width, detail, f"{indent}  ")
        for index, (label, calls) in enumerate(self.sub_agents):
            state = self.ended.get(index)
            is_live = self.is_live and not state
            if not (self.is_live or calls):
                continue  # a sub-agent's calls are not stored, so a session that was opened again has none
            name = Span(label.name, "agent bold" if is_live else "muted bold")
            sign = (_STATES[state], Span(" ")) if state else ()
            count = Span(counted(len(calls), "call") if calls else "", "muted")
            yield Line(spread((Span("  "), *sign, name), (count,), width)), self.id
            if is_live and detail > 1:
                yield Line(clip((Span(f"  {label.goal}", "muted italic"),), width)), self.id
            for call in calls[-max(detail // 2, 1) :]:
                yield from call.rows(width, detail // 2, "  ")

    def _live(self, width: int, detail: int) -> Iterator[Spans]:
        waits = self.state == "waiting"
        sign = _STATES["waiting"] if waits else Span(clock.spinner(), "agent")
        note = Span("waiting", "accent") if waits else Span(clock.elapsed(clock.now() - self.began), "muted")
        if not detail:
            yield (sign, *self._summary(width - 1))
            return
        yield spread((sign, Span(f" {self.tool}", "bold")), (note,), width)
        if self.target and not self.sub_agents:
            parts = self._parted(max(width - 2, 1), 1 if self.is_path else max(detail // 2, 1))
            yield from ((Span(f"  {part}", "soft"),) for part in parts)
        yield from ((BAR, Span(text, "muted")) for text in latest_lines(self.output, detail, width))

    def _parted(self, width: int, most: int) -> list[str]:
        if len(lines := wrap((Span(self.target),), width)) <= most:
            return [line.text.rstrip() for line in lines]
        text = one_line(self._fitted(width * most), width * most)
        return [text[start : start + width] for start in range(0, len(text), width)]

    def _done(self, width: int) -> Iterator[Spans]:
        spans = (_STATES[self.state], *self._summary(width - 1))
        time = Span(clock.elapsed(self.duration), "muted")
        is_timed = self.duration >= 1 and width_of((*spans, time)) < width
        yield spread(spans, (time,), width) if is_timed else spans
        if self.is_hook and self.state != "ok":  # the transcript has no place for what a hook said
            yield from ((BAR, Span(text, _STATES[self.state].style)) for text in latest_lines(self.output, 1, width))

    def _summary(self, width: int) -> Spans:
        name = Span(f" {'$' if self.tool == 'terminal' else self.tool} ", "muted")
        room = width - cell_len(name.text)
        if self.sub_agents or room < 8:
            return (Span(name.text.rstrip(), "muted"),)
        return name, Span(self._fitted(room), "muted" if self.is_hook else "soft")

    def _fitted(self, width: int) -> str:
        """A path keeps its end. Any other target keeps its first word, and the place where it differs from others."""
        text = self.target
        if self.is_path:
            return end_of(text, width)
        if len(text) <= width or self.alike < width - 6:
            return text
        first = text.partition(" ")[0][: width // 3]
        room = width - len(first) - 2
        start = max(min(self.alike - room // 3, len(text) - room), len(first))
        if word := re.compile("[ /]").search(text, start, self.alike):
            start = word.end()
        return f"{first} …{text[start:]}"


def latest_lines(output: str, count: int, width: int) -> list[str]:
    lines = (line.rstrip("\r").rpartition("\r")[2] for line in output.split("\n")[-20:])
    return [_both_ends(text, width - len(BAR.text)) for line in lines if (text := one_line(line, 400))][-count:]


def _both_ends(text: str, width: int) -> str:
    """Lines of output tend to start alike, and to end with their news."""
    head = width // 4
    return text if len(text) <= width else f"{text[:head]}…{text[len(text) - (width - head - 1) :]}"


def end_of(path: str, width: int) -> str:
    """A path that is too long loses its first folders, and keeps the file's name."""
    path = one_line(path, 1000)
    if len(path) <= width:
        return path
    end = path[-max(width - 1, 1) :]
    return "…" + end[max(end.find("/"), 0) :]


def spread(left: Spans, right: Spans, width: int) -> Spans:
    kept = clip(left, max(width - width_of(right) - 1, 1))
    return clip((*kept, Span(" " * max(width - width_of(kept) - width_of(right), 1)), *right), width)


class ChangedFile:
    def __init__(self, path: str) -> None:
        self.path = path
        self.call_id = ""  # of the last call that changed it
        self._unread: list[str] = []  # a diff is read only once the file's row is in view
        self._added: Counter[int] = Counter()
        self._removed: Counter[int] = Counter()
        self._counts = (0, 0)

    def add(self, call_id: str, diff: str) -> None:
        self.call_id = call_id
        self._unread.append(diff)

    def counts(self) -> tuple[int, int]:
        """A line that one edit adds and a later one removes counts as neither."""
        while self._unread:
            files = _lines_by_file(self._unread.pop(0))
            if names := [name for name in files if self.path == name or self.path.endswith(f"/{name}")]:
                added, removed = files[max(names, key=len)]
                self._added, self._removed = (
                    (self._added - removed) + (added - self._removed),
                    (self._removed - added) + (removed - self._added),
                )
                self._counts = self._added.total(), self._removed.total()
        return self._counts


@lru_cache(maxsize=4)
def _lines_by_file(diff: str) -> dict[str, tuple[Counter[int], Counter[int]]]:
    def hashes(rows: list[tuple[str, str]], sign: str) -> Counter[int]:
        return Counter(hash(text[1:]) for _, text in rows if text[0] == sign)

    return {name: (hashes(rows, "+"), hashes(rows, "-")) for name, rows in rows_by_file(diff_rows(diff))}
