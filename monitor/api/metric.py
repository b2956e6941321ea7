"""Any measure as a river metric."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from river import base, metrics

from monitor.api.inputs import Grades, Ranking
from monitor.api.judgments import Judgments
from monitor.api.sums import MeasureSums
from monitor.measures.rankings import Basis, Behaviour
from monitor.measures.tallies import Estimate
from monitor.measures.top import Scope, Tops


class Metric(metrics.base.Metric[Grades, float | None]):
    """A measure over the searches given to `update` and not taken back by `revert`.

    >>> from river import utils
    >>> recent = utils.Rolling(Metric, window_size=2, measure="RR")
    >>> for results in (["a", "b"], ["b", "a"], ["b", "c"]):
    ...     recent.update({"a": 1}, results)
    ...     print(recent)
    RR: 1
    RR: 0.75
    RR: 0.25
    """

    def __init__(self, measure: str, basis: Basis | None = None, collection_size: int | None = None) -> None:
        self.measure = measure
        self.basis = basis
        self.collection_size = collection_size
        self._sums = MeasureSums(measure, basis, collection_size)
        # Exact, so that a reverted search leaves no trace however long a window rolls.
        self._totals = [Fraction()] * self._sums.width

    def update(
        self,
        y_true: Grades,
        y_pred: Ranking,
        *,
        purchased: bool = False,
        first_click_seconds: float = math.nan,
    ) -> None:
        """Add a search: its judgments (on clicks, its feedback) and its results."""
        self._add(1, y_true, y_pred, purchased, first_click_seconds)

    def revert(
        self,
        y_true: Grades,
        y_pred: Ranking,
        *,
        purchased: bool = False,
        first_click_seconds: float = math.nan,
    ) -> None:
        """Take back an `update` with the same arguments."""
        self._add(-1, y_true, y_pred, purchased, first_click_seconds)

    def get(self) -> float | None:
        """None while the measure has no value."""
        return _defined(self._estimate().value[0])

    @property
    def stderr(self) -> float | None:
        return _defined(self._estimate().stderr[0])

    @property
    def searches(self) -> int:
        return int(self._totals[0])

    @property
    def bigger_is_better(self) -> bool:
        return self._sums.measure.higher_is_better

    @property
    def works_with_weights(self) -> bool:
        return False

    def works_with(self, model: base.Estimator) -> bool:
        return hasattr(model, "rank")

    def is_better_than(self, other: Any) -> bool:
        return self.get() is not None and other.get() is not None and super().is_better_than(other)

    def __repr__(self) -> str:
        value = self.get()
        return f"{self.measure}: {'no value' if value is None else format(value, '.6g')}"

    def _estimate(self) -> Estimate:
        return self._sums.read(np.array([self._totals], np.float64))

    def _add(self, sign: int, grades: Grades, ranking: Ranking, purchased: bool, seconds: float) -> None:
        tops = Tops(Judgments([grades]).join([ranking], np.zeros(1, np.int64), self._sums.basis))
        if self._sums.measure.kind == "behaviour":
            rows = self._sums.of_behaviour(_behaviour(tops, purchased, seconds))
        else:
            rows = self._sums.of_rankings(tops)
        parts = map(Fraction, (sign * rows[0]).tolist())
        self._totals = [total + part for total, part in zip(self._totals, parts, strict=True)]


def _behaviour(tops: Tops, purchased: bool, seconds: float) -> Behaviour:
    top = tops[Scope()]
    return Behaviour(
        results=top.shown,
        clicked=(top.relevant > 0) | purchased,
        purchased=np.array([purchased]),
        first_rank=np.append(top.hits.rank, 0)[:1],
        first_click_seconds=np.array([max(seconds, 0.0) if math.isfinite(seconds) else math.nan]),
        latency_seconds=np.array([math.nan]),
    )


def _defined(value: float) -> float | None:
    return None if math.isnan(value) else float(value)
