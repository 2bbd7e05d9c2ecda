"""What a trial found: its runs, and each template's paired difference from no template, with 95% intervals.

Tokens are input plus output, cached ones included. A run that reaches a limit still counts. Each pair is one
observation, so the intervals speak of these tasks only, and they are not widened for making several comparisons.
"""

import json
import math
import statistics
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from agent.common.files import explain_os_errors, read_text
from agent.common.text import counted
from agent.errors import UserError
from agent.messages import Json
from agent.templates.render import aligned

_Z = statistics.NormalDist().inv_cdf(0.975)
_STUDENT = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447}  # beyond these the series is within 0.2%
CONTROL = ""  # the arm with no template
_COUNTS = ("rounds", "failed_calls", "tokens")


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float | None  # None when there is too little to tell
    high: float | None

    @property
    def excludes_zero(self) -> bool:
        return self.low is not None and self.high is not None and (self.low > 0 or self.high < 0)


def proportion(outcomes: Sequence[bool]) -> Estimate:
    """Wilson's score interval, which stays honest at 0% and 100%."""
    count, share = len(outcomes), statistics.fmean(outcomes)
    centre = (share + _Z**2 / (2 * count)) / (1 + _Z**2 / count)
    margin = _Z * math.sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2)) / (1 + _Z**2 / count)
    return Estimate(share, max(0.0, centre - margin), min(1.0, centre + margin))


def paired_proportions(pairs: Sequence[tuple[bool, bool]]) -> Estimate:
    """The second's share minus the first's, with Bonett and Price's adjusted Wald interval."""
    gained, lost = pairs.count((False, True)), pairs.count((True, False))
    count = len(pairs) + 2
    up, down = (gained + 1) / count, (lost + 1) / count
    margin = _Z * math.sqrt((up + down - (up - down) ** 2) / count)
    return Estimate((gained - lost) / len(pairs), max(-1.0, up - down - margin), min(1.0, up - down + margin))


def mean(values: Sequence[float], floor: float = -math.inf) -> Estimate:
    """Student's t interval. Given each pair's difference, it is the paired interval."""
    centre = statistics.fmean(values)
    if len(values) < 2:
        return Estimate(centre, None, None)
    margin = _student(len(values) - 1) * statistics.stdev(values) / math.sqrt(len(values))
    return Estimate(centre, max(floor, centre - margin), centre + margin)


def _student(freedom: int) -> float:
    series = _Z + (_Z**3 + _Z) / (4 * freedom) + (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / (96 * freedom**2)
    return _STUDENT.get(freedom, series + (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / (384 * freedom**3))


@dataclass(frozen=True)
class Run:
    task: str
    repeat: int
    template: str
    passed: bool
    rounds: int
    calls: int
    failed_calls: int
    tokens: int
    seconds: float
    ending: str  # answered, max_rounds, max_tokens, timeout or error
    error: str = ""  # the model's server failed, which says nothing about the template
    transcript: Sequence[str] = ()  # a line for each message, to see why a run went as it did

    @property
    def key(self) -> tuple[str, int, str]:
        return self.task, self.repeat, self.template


@dataclass(frozen=True)
class Measure:
    without: Estimate
    seeded: Estimate
    difference: Estimate


@dataclass(frozen=True)
class Comparison:
    template: str
    pairs: int
    dropped: int  # pairs that lack a run or hold an error
    measures: dict[str, Measure]

    def to_json(self) -> Json:
        return asdict(self)

    def __str__(self) -> str:
        dropped = f" ({self.dropped} left out: unfinished, or the model's server failed)" if self.dropped else ""
        heading = f"{self.template}: {counted(self.pairs, 'pair')} of runs{dropped}"
        if not self.measures:
            return heading
        rows = [("", "without", "with", "difference")]
        for name, measure in self.measures.items():
            style = {"pass_rate": ".0%", "tokens": ",.0f"}.get(name, ".1f")
            cells = _cell(measure.without, style), _cell(measure.seeded, style), _cell(measure.difference, "+" + style)
            rows.append((name.replace("_", " "), *cells))
        differing = [name.replace("_", " ") for name, m in self.measures.items() if m.difference.excludes_zero]
        verdict = f"The difference excludes zero for: {', '.join(differing)}." if differing else "No difference shown."
        return "\n".join([heading, aligned(rows), f"Brackets hold 95% confidence intervals. {verdict}"])


def compare(runs: Sequence[Run], template: str) -> Comparison:
    sound = {run.key: run for run in runs if not run.error}
    begun = dict.fromkeys((run.task, run.repeat) for run in runs if run.template in (CONTROL, template))
    pairs = [
        (without, seeded)
        for key in begun
        if (without := sound.get((*key, CONTROL))) and (seeded := sound.get((*key, template)))
    ]
    return Comparison(template, len(pairs), len(begun) - len(pairs), _measures(pairs) if pairs else {})


def _measures(pairs: Sequence[tuple[Run, Run]]) -> dict[str, Measure]:
    passes = [(without.passed, seeded.passed) for without, seeded in pairs]
    rates = proportion([first for first, _ in passes]), proportion([second for _, second in passes])
    measures = {"pass_rate": Measure(*rates, paired_proportions(passes))}
    for name in _COUNTS:
        without, seeded = ([getattr(run, name) for run in arm] for arm in zip(*pairs, strict=True))
        differences = [second - first for first, second in zip(without, seeded, strict=True)]
        measures[name] = Measure(mean(without, floor=0), mean(seeded, floor=0), mean(differences))
    return measures


def _cell(estimate: Estimate, style: str) -> str:
    interval = "too few runs" if estimate.low is None else f"{estimate.low:{style}}, {estimate.high:{style}}"
    return f"{estimate.value:{style}} [{interval}]"


def read_results(path: Path) -> list[Run]:
    _append(path, "")  # an unwritable file should fail now, and not after the first run
    runs = []
    for number, line in enumerate(read_text(path, 64 * 1024 * 1024).split("\n"), 1):
        try:
            runs += [Run(**json.loads(line))] if line.strip() else []
        except (ValueError, TypeError, RecursionError) as error:
            raise UserError(f"{path}, line {number}: not a run of a trial. Mend it, or name another file.") from error
    return runs


def append_result(path: Path, run: Run) -> None:
    _append(path, json.dumps(asdict(run)) + "\n")


def _append(path: Path, text: str) -> None:
    with explain_os_errors("write", path), path.open("a", encoding="utf-8") as file:
        file.write(text)
