"""95% confidence intervals for small paired samples."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

_Z = statistics.NormalDist().inv_cdf(0.975)
_STUDENT = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447}  # beyond these the series is within 0.2%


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
