"""The paired t-test over queries, and verdicts that allow for the number of tests."""

import functools
import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from monitor.base.arrays import Floats

ALPHA = 0.05
# A verdict needs this many queries that differ. Fewer all go one way by chance over one time in twenty.
FEWEST_DIFFERING = 6
TIE = 1e-9

Verdict = Literal["better", "worse", "undecided"]


class Paired(NamedTuple):
    queries: int
    baseline: float  # the means
    candidate: float
    stderr: float  # of their difference; NaN for one query
    p: float  # two-sided
    wins: int
    losses: int
    higher_is_better: bool

    @property
    def difference(self) -> float:
        return self.candidate - self.baseline

    @property
    def margin(self) -> float:
        """Half the width of the difference's 95% interval."""
        return self.stderr * critical_t(self.queries - 1) if self.queries > 1 else math.nan

    def verdict(self, alpha: float) -> Verdict:
        if self.p > alpha or self.wins + self.losses < FEWEST_DIFFERING:
            return "undecided"
        return "better" if (self.difference > 0) == self.higher_is_better else "worse"


def paired_test(baseline: Floats, candidate: Floats, higher_is_better: bool = True) -> Paired | None:
    """Over the queries that have a value on both sides. None if there is none.

    >>> test = paired_test(np.array([0.2, 0.5, 0.4, 0.9]), np.array([0.3, 0.7, 0.4, 0.8]))
    >>> round(test.difference, 3), round(test.margin, 3), round(test.p, 3), test.wins, test.losses
    (0.05, 0.205, 0.495, 2, 1)
    """
    both = ~np.isnan(baseline + candidate)
    if not (count := int(both.sum())):
        return None
    gains = (candidate - baseline)[both] * (1 if higher_is_better else -1)
    wins, losses = int((gains > TIE).sum()), int((gains < -TIE).sum())
    stderr = float(gains.std(ddof=1)) / math.sqrt(count) if count > 1 else math.nan
    if count == 1 or not wins + losses:
        p = 1.0
    else:
        p = _two_tails(float(gains.mean()) / stderr, count - 1) if stderr else 0.0
    means = float(baseline[both].mean()), float(candidate[both].mean())
    return Paired(count, *means, stderr, p, wins, losses, higher_is_better)


def verdicts(tests: Sequence[Paired]) -> list[Verdict]:
    """By Holm's method, which keeps the chance of any false verdict among them within ALPHA."""
    found: list[Verdict] = ["undecided"] * len(tests)
    for step, at in enumerate(sorted(range(len(tests)), key=lambda at: tests[at].p)):
        if tests[at].p > (alpha := ALPHA / (len(tests) - step)):
            break
        found[at] = tests[at].verdict(alpha)
    return found


def _two_tails(t: float, freedom: int) -> float:
    """P(|T| > |t|) under Student's distribution. Importing scipy for it would slow every start."""
    x, rest = freedom / (freedom + t * t), t * t / (freedom + t * t)
    if not x or not rest:
        return x
    # Each form is used where its series is short and loses no digits.
    return _beta(x, rest, freedom / 2, 0.5) if abs(t) > 3 else 1 - _beta(rest, x, 0.5, freedom / 2)


def _beta(x: float, rest: float, a: float, b: float) -> float:
    """The regularised incomplete beta function, as a hypergeometric series. `rest` is 1 - x."""
    steps = np.arange(100 + int(40 / rest))
    series = 1 + float(np.cumprod((a + b + steps) / (a + 1 + steps) * x).sum())
    scale = a * math.log(x) + b * math.log(rest) + math.lgamma(a + b) - math.lgamma(a + 1) - math.lgamma(b)
    return math.exp(scale) * series


@functools.cache
def critical_t(freedom: int) -> float:
    """How many standard errors a 95% interval reaches to each side."""
    low, high = 1.9, 2.1 + 11 / freedom  # it lies between these
    while high - low > 1e-11:
        middle = (low + high) / 2
        low, high = (middle, high) if _two_tails(middle, freedom) > ALPHA else (low, middle)
    return low
