"""Turns an experiment's sums into rows of the report, each with an interval and a verdict."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from math import isfinite
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Floats, Ints
from monitor.base.times import DAY, SECOND
from monitor.core.scoring.layout import Record
from monitor.features.experiments.arms import ArmSums
from monitor.features.experiments.compared import Compared
from monitor.features.experiments.sequential import (
    LEAST_SEARCHES,
    LEAST_USERS,
    contrast,
    half_width,
    is_imbalanced,
    mean_variance,
)
from monitor.features.experiments.unlisted import made_fair
from monitor.features.experiments.wording import amount, between, overall

KINDS = {"experiment": "ab", "interleaving": "interleaving"}
PREFERENCE = "Preference"
_WEEK = 7 * DAY
_LONGEST_PAUSE = 3 * DAY
_DECIMALS = 9  # so that the order of summation does not show


class _Difference(NamedTuple):
    """The difference in one measure between a variant and the control, and how much data it rests on."""

    control: float
    variant: float
    centre: float
    half: float  # half the width of the interval around `centre`
    searches: float
    users: float
    limit: float  # no difference can be larger
    higher_is_better: bool = True
    measure: str = PREFERENCE


class Comparer(NamedTuple):
    """Compares each variant of an experiment with its control, under the experiments' settings."""

    compared: Sequence[Compared]
    shares: Mapping[str, Mapping[str, float]]  # planned, per experiment and variant
    alpha: float
    effect: float

    def rows(self, sums: ArmSums) -> list[Record]:
        with np.errstate(all="ignore"):
            rows = list(self._ab_test(sums) if sums.kind == "experiment" else self._interleaving(sums))
        comparisons = [list(own) for _, own in groupby(rows, itemgetter("variant"))]
        return [row | whole for own in comparisons for whole in [overall(own)] for row in own]

    def _ab_test(self, sums: ArmSums) -> Iterator[Record]:
        sums = made_fair(sums, self.compared)
        deciding = np.array([each.role == "decides" for each in self.compared])
        bounded = np.array([each.measure.bounded for each in self.compared])
        # The measures that decide share one allowance of false verdicts, and all others share a second one.
        alphas = self.alpha / np.where(deciding, deciding.sum(), (~deciding).sum())
        limits = np.where(bounded, 1, np.inf)
        shares = self.shares.get(sums.name, {})
        imbalance = _imbalance(sums, shares) if shares else None
        for arm in range(1, len(sums.arms)):
            pair = slice(0, arm + 1, arm)
            both = contrast(sums.by_period.sums[:, pair], sums.by_bucket.sums[:, pair])
            control, variant, centre, variance, searches, users = (values[1:] for values in both)
            scale = np.where(bounded, 1.0, np.maximum(np.abs(control), np.abs(variant)))
            half = self._half(variance, searches, scale, alphas / (len(sums.arms) - 1))
            unplanned = [name for name in sums.arms[pair] if shares and name not in shares]
            fault = f'"{unplanned[0]}" is not among the planned shares.' if unplanned else imbalance
            labels, about = _labels(sums, arm), _about(sums, pair)
            counts = sums.by_bucket.sums[:, pair, 0, 1:].sum(axis=0).T.round().astype(int).tolist()
            columns = np.array([control, variant, centre, half, searches, users, limits])
            for each, column, sizes in zip(self.compared, columns.T.tolist(), counts, strict=True):
                if all(sizes):
                    difference = _Difference._make(
                        [*column, each.measure.higher_is_better, each.measure.name]
                    )
                    series = {"basis": each.basis, "measure": each.measure.name}
                    sides = {"role": each.role, "control_searches": sizes[0], "searches": sizes[1]}
                    yield labels | series | _verdict(difference, fault, self.alpha) | sides | about

    def _interleaving(self, sums: ArmSums) -> Iterator[Record]:
        counts, wins = sums.by_bucket.sums[:, :, 0, 1].sum(axis=1), sums.by_bucket.sums[:, :, 1, 1]
        teams, searches = len(sums.sides), counts.sum()
        fault = f"It has {teams} teams; give each pair of rankers a name of its own." if teams > 2 else None
        for arm in range(1, teams):
            points = (counts + wins[:, arm] - wins[:, 0]) / 2
            half = self._half(mean_variance(counts, points), searches, 1.0, self.alpha)
            mean = points.sum() / searches
            difference = _Difference(0.5, mean, mean - 0.5, float(half), searches, (counts > 0).sum(), 0.5)
            yield {
                **_labels(sums, arm),
                "basis": "clicks",
                "measure": PREFERENCE,
                **_verdict(difference, fault, self.alpha),
                "role": "decides",
                "control_searches": int(searches),
                "searches": int(searches),
                **_about(sums, slice(None)),
                "wins": int(wins[:, arm].sum()),
                "losses": int(wins[:, 0].sum()),
            }

    def _half(
        self, variance: Floats, searches: Floats, scale: Floats | float, alpha: Floats | float
    ) -> Floats:
        """Half the width of the interval.

        The variance has a floor, because values that never varied are not certain: one search could have gone
        another way.
        """
        return half_width(np.maximum(variance, np.square(scale / searches)), self.effect * scale, alpha)


def _labels(sums: ArmSums, arm: int) -> Record:
    return {"experiment": sums.name, "control": sums.arms[0], "variant": sums.arms[arm]}


def _verdict(found: _Difference, fault: str | None, alpha: float) -> Record:
    lacking = _lacking(found)
    low, high = -found.limit, found.limit
    if not lacking:
        low, high = max(low, found.centre - found.half), min(high, found.centre + found.half)
    gain, loss = (high, -low) if found.higher_is_better else (-low, high)
    scale = " on a scale of 0 to 1" if isfinite(found.limit) else ""
    ending = f"{scale}, with {100 * (1 - alpha):g}% confidence."
    if fault:
        verdict, reason = "invalid", fault
    elif lacking:
        verdict, reason = "undecided", lacking
    elif loss < 0:
        verdict, reason = "better", f"Better by {between(-loss, gain, found.measure)}{ending}"
    elif gain < 0:
        verdict, reason = "worse", f"Worse by {between(-gain, loss, found.measure)}{ending}"
    else:
        most_gain, most_loss = amount(gain, found.measure), amount(loss, found.measure)
        verdict, reason = (
            "undecided",
            f"Ruled out so far: a gain above {most_gain}, a loss above {most_loss}{ending}",
        )
    return {
        "difference": _number(found.variant - found.control),
        "low": _number(low),
        "high": _number(high),
        "verdict": verdict,
        "reason": reason,
        "confidence": _number(1 - alpha),
        "enough": not lacking,
        "control_value": _number(found.control),
        "value": _number(found.variant),
    }


def _lacking(found: _Difference) -> str | None:
    """Why there is too little data for a verdict, or None if there is enough."""
    if found.searches < LEAST_SEARCHES:
        return f"Each side needs {LEAST_SEARCHES:,} searches while both run; so far {found.searches:,.0f}."
    if found.users < LEAST_USERS:
        return f"Each side needs about {LEAST_USERS} users; so far about {found.users:.0f}."
    return None if isfinite(found.half) else "Every value is 0."


def _imbalance(sums: ArmSums, shares: Mapping[str, float]) -> str | None:
    searches = dict(zip(sums.arms, sums.by_bucket.sums[:, :, 0, 0].T, strict=True))
    if not is_imbalanced(searches, shares):
        return None
    sizes = {variant: searches[variant].sum() if variant in searches else 0 for variant in shares}
    found = ", ".join(
        f"{variant} has {sizes[variant] / max(sum(sizes.values()), 1):.1%} (planned {share:.1%})"
        for variant, share in shares.items()
    )
    return f"Traffic imbalance: {found}."


def _about(sums: ArmSums, arms: slice) -> Record:
    """What holds for all measures of a comparison: its kind, its unit, and how long both sides have run."""
    searches, anonymous = sums.by_bucket.sums[:, arms, :, 0].sum(axis=(0, 1))
    counts = sums.by_period.sums[:, arms, 0, 0]
    sides = counts.T if sums.kind == "experiment" else [counts.sum(axis=1)]
    firsts, lasts = zip(
        *(_busiest_stretch(sums.by_period.keys << sums.shift, side) for side in sides), strict=True
    )
    span = max(min(lasts) - max(firsts), 0) * SECOND
    return {
        "kind": KINDS[sums.kind],
        "unit": "search" if anonymous == searches else "mixed" if anonymous else "user",
        "days": round(span / DAY, 4),
        "provisional": span < _WEEK,
    }


def _busiest_stretch(seconds: Ints, searches: Floats) -> tuple[int, int]:
    """The first and last second of the stretch without a long pause that has the most searches.

    Measuring only that stretch keeps one wrongly dated search from making an experiment look a week old.
    """
    seconds, searches = seconds[searches > 0], searches[searches > 0]
    if not len(seconds):
        return 0, 0
    stretch = (np.diff(seconds, prepend=seconds[0]) * SECOND > _LONGEST_PAUSE).cumsum()
    busiest = seconds[stretch == np.bincount(stretch, searches).argmax()]
    return int(busiest[0]), int(busiest[-1])


def _number(value: float) -> float | None:
    return round(float(value), _DECIMALS) + 0.0 if isfinite(value) else None
