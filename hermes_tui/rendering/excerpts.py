"""The few lines of a result that stand for it while it is folded."""

import re

from hermes_tui.rendering.lines import Span

_LINE_CHARACTERS = 500
_BANNER = re.compile(r"^[=_*#!-]{3,} (.*[^=_*#!-]) [=_*#!-]{3,}$")
# Rules, brackets, progress bars, and a test runner's row of dots with or without its file's name.
_NOISE = re.compile(
    r"[\W_]*|.*[━█]{8}.*|(?:\S+ )?(?:[FEsx]*\.[.FEsx]*|[.FEsx]+ +\[ *\d+%\])"
    r"|FAIL|\s*\w+: \|-|# (?:\w+ 0|duration_ms [\d.]+)"  # Go's bare verdict, and what says nothing in Node's TAP
)
_ERROR = re.compile(
    r"^\s*(?:E {2,}\S|(?:[\w.]*(?:Error|Exception)|panic|fatal|FATAL|ERROR)\b|npm (?:ERR!|error))"
    r"|\b(?:[Ee]rror(?:\[\w+\]| [A-Z]+\d+)?:|panicked at|command not found)"
    r"|^\s*\S+\.go:\d+(?::\d+)?: \S"
)
_FAILED_TEST = re.compile(r"^\s*(?:--- )?(?:FAIL(?:ED)?\b|not ok\b|[✕✗×●] |test \S+ \.\.\. FAILED)")
_SUMMARY = re.compile(
    r"\b\d+ (?:passed|failed|passing|failing|failures?|errors?|problems?)\b|^Ran \d+ tests?|^Tests run: \d"
    r"|^(?:OK|FAILED)(?: \(.*\))?$|^(?:ok|FAIL) +\S+ +(?:[\d.]+s|\(cached\))|^# (?:pass|fail) \d"
)


def excerpt(lines: list[str], limit: int, *, from_end: bool, failed: bool) -> list[Span]:
    """A command (`from_end`) is told by its first error and its summary. Other lines only fill in for those."""
    said = [_BANNER.sub(r"\1", line[:_LINE_CHARACTERS].rstrip()) for line in (lines if from_end else lines[:50])]
    telling = [n for n, line in enumerate(said) if not _NOISE.fullmatch(line)] or [len(said) - 1]
    if not from_end:
        return [Span(said[n], "error" if failed and n == telling[0] else "muted") for n in telling[:limit]]
    styles: dict[int, str] = {}
    for pattern in (_ERROR, _FAILED_TEST) if failed else ():
        if (first := next((n for n in telling if pattern.search(said[n])), None)) is not None:
            styles.setdefault(first, "muted" if styles else "error")
    if summaries := [n for n in telling[-2 * limit :] if _SUMMARY.search(said[n])]:
        styles.setdefault(summaries[-1], "soft")
    for n in reversed(telling):
        if len(styles) < limit and n > max(summaries, default=-1):  # such as why it was stopped
            styles.setdefault(n, "muted")
    return [Span(said[n] if styles[n] == "muted" else " ".join(said[n].split()), styles[n]) for n in sorted(styles)]
