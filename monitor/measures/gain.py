"""Measures of graded relevance. An unjudged result and a negative grade gain nothing."""

from collections.abc import Iterable

import numpy as np

from monitor.base.arrays import Floats, Ints
from monitor.base.setting_fields import choice
from monitor.measures.definition import Ranked
from monitor.measures.ideal import Runs, ideal_lists
from monitor.measures.parameters import CUTOFF, JUDGED_ONLY, Parameter, positive
from monitor.measures.top import Top, share, totals

GAIN = Parameter("gain", "linear", choice("linear", "exp"), "`linear` is the grade, `exp` is 2^grade − 1.")
IDEAL = Parameter(
    "ideal", "judged", choice("judged", "returned", "all"),
    "The ideal list: the best k known grades (`judged`), the top k re-sorted (`returned`), "
    "or every known grade, not cut at k (`all`).",
)  # fmt: skip
TOP_GRADE = Parameter("max", 4.0, positive, "The best grade of the scale; a higher one counts as this.")
_GRADED = (CUTOFF, JUDGED_ONLY)


def discount(rank: Ints) -> Floats:
    logarithm: Floats = np.log2(rank + 1.0)
    return 1 / logarithm


def _gains(grade: Floats, gain: str) -> Floats:
    with np.errstate(over="ignore"):
        return grade if gain == "linear" else np.exp2(grade) - 1


def _scaled_gains(grade: Floats, best: Floats | float, gain: str) -> Floats:
    """The gains divided by `best`, or for exponential gain by 2^best, so that no grade overflows."""
    if gain == "linear":
        return grade / best
    return np.exp2(grade - best) * -np.expm1(-np.log(2) * grade)  # type: ignore[no-any-return]


@Ranked("CG", [GAIN], common=_GRADED, bounded=False)
def cumulative_gain(top: Top, gain: str) -> Floats:
    """Cumulative gain: the sum of the gains in the top k.

    >>> cumulative_gain.example([3, -1, 0.5]), cumulative_gain.example([3, 1], gain="exp")
    (3.5, 8.0)
    """
    return top.total(top.hits.owner, _gains(top.hits.grade, gain))


@Ranked("DCG", [GAIN], common=_GRADED, bounded=False)
def discounted_gain(top: Top, gain: str) -> Floats:
    """Discounted cumulative gain: the sum of the gains, each over log2(rank + 1).

    Järvelin and Kekäläinen 2002, with trec_eval's discount.

    >>> discounted_gain.example([3, 0, 2]), discounted_gain.example([3, 0, 2], gain="exp")
    (4.0, 8.5)
    """
    hits = top.hits
    return top.total(hits.owner, _gains(hits.grade, gain) * discount(hits.rank))


@Ranked("nDCG", [GAIN, IDEAL], common=_GRADED)
def normalised_gain(top: Top, gain: str, ideal: str) -> Floats:
    """DCG over that of the best possible order.

    >>> normalised_gain.example([0, 0, 2]), normalised_gain.example([0, 0])
    (0.5, 0.0)
    >>> normalised_gain.example([1], missed=[2]), normalised_gain.example([1], missed=[2], ideal="returned")
    (0.3801, 1.0)
    >>> normalised_gain.example([1, 0, 5000], gain="exp")
    0.5
    """
    hits = top.hits
    if ideal == "returned":
        pool, best_first = np.arange(top.size), hits.grade[np.lexsort((-hits.grade, hits.owner))]
        parts: Iterable[Runs] = [Runs(top.size, hits.owner, best_first, top.nth, top.nth)]
    else:
        pool, parts = top.rankings.pool, ideal_lists(top.rankings, top.cutoff if ideal == "judged" else None)
    highest, possible = np.hstack([_best_gains(part, gain) for part in parts])[:, pool]
    reached = _scaled_gains(hits.grade, highest[hits.owner], gain) * discount(hits.rank)
    return share(top.total(hits.owner, reached), possible)


def _best_gains(runs: Runs, gain: str) -> Floats:
    """Two rows: each ideal list's highest grade, and its DCG as scaled by that."""
    highest, discounts = totals(runs.owner, runs.grade * (runs.first == 1), runs.lists), discount(runs.first)
    if runs.last is not runs.first:
        down_to = np.append(0, discount(np.arange(1, runs.last.max(initial=0) + 1)).cumsum())
        discounts += down_to[runs.last] - down_to[runs.first]
    gains = _scaled_gains(runs.grade, highest[runs.owner], gain) * discounts
    return np.array([highest, totals(runs.owner, gains, runs.lists)])


@Ranked("ERR", [TOP_GRADE], common=_GRADED)
def expected_reciprocal_rank(top: Top, max: float) -> Floats:
    """Expected reciprocal rank, for a user who stops at a result with chance (2^grade − 1) / 2^max.

    Chapelle, Metzler, Zhang and Grinspan 2009.

    >>> expected_reciprocal_rank.example([1, 1], max=1), expected_reciprocal_rank.example([100])
    (0.625, 0.9375)
    """
    hits = top.hits
    stops = _scaled_gains(np.minimum(hits.grade, max), max, "exp")
    # The chance to reach each hit is a running product within its ranking, taken in doubling strides.
    reaches = np.where(top.nth > 1, 1 - np.roll(stops, 1), 1.0)
    stride, most = 1, top.found.max(initial=0)
    while stride < most:
        reaches[stride:] *= np.where(top.nth[stride:] > stride, reaches[:-stride], 1.0)
        stride *= 2
    return top.total(hits.owner, reaches * stops / hits.rank)
