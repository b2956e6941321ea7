"""Groups of columns that can be added up over searches: what a search adds, and how the sums are read.

When settings change, history is kept by column name, so one group may have been running for longer than
another. Each group therefore has its own count of searches, and never divides by another's.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from monitor.base.arrays import Bools, Floats, Ints
from monitor.measures import Measure
from monitor.measures.cells import Cells, known_true_negatives, own_counts
from monitor.measures.interpolated import RECALL_POINTS, eleven_points
from monitor.measures.parameters import spell
from monitor.measures.rankings import Behaviour
from monitor.measures.top import Scope, Top, Tops, share

CUTOFFS = tuple(range(1, 11))
_ROUNDING = 1e-11  # a smaller spread, relative to the sum of squares, is what adding equal values leaves


class Estimate(NamedTuple):
    """A measure per row of sums. NaN where there is no value."""

    value: Floats
    searches: Floats
    stderr: Floats


class Mean:
    """The count, sum and sum of squares of one measure."""

    def __init__(self, measure: Measure) -> None:
        self.measure = measure
        self.columns = [f"{measure.key}/{part}" for part in ("count", "sum", "squares")]

    def fill(self, out: Floats, source: Tops | Behaviour) -> None:
        values = self.measure.values(source)
        defined = ~np.isnan(values)
        out[0] = defined
        out[1] = np.where(defined, values, 0.0)
        np.square(out[1], out=out[2])

    @staticmethod
    def read(sums: Floats) -> Estimate:
        count, total, squares = sums.T
        with np.errstate(all="ignore"):
            mean = np.where(count > 0, total / count, np.nan)
            spread = squares - total * mean
            stderr = np.sqrt(np.where(spread > _ROUNDING * squares, spread, 0.0) / (count * (count - 1)))
        return Estimate(mean, count, np.where(count > 1, stderr, np.nan))


class Confusion:
    """The confusion counts at one scope.

    With a collection size, TN is derived from the others, because its sum would outgrow a float's precision.
    """

    def __init__(self, scope: Scope, collection_size: int | None) -> None:
        self.scope = scope
        self.collection_size = collection_size
        name = _name("cells", rel=scope.rel, judged_only=scope.judged_only, collection_size=collection_size)
        parts = ("count", "tp", "fp", "fn") if collection_size else ("count", "tp", "fp", "fn", "tn")
        self.columns = [f"{name}@{scope.cutoff or 'all'}/{part}" for part in parts]

    def fill(self, out: Floats, tops: Tops) -> None:
        top = tops[self.scope]
        out[:4] = np.ones(top.size), top.found, top.shown - top.found, top.relevant - top.found
        if not self.collection_size:
            out[4] = known_true_negatives(top)
        out *= _counted(tops, self.collection_size)

    def read(self, sums: Floats, measure: Measure) -> Estimate:
        return Estimate(measure.values(Cells(**self.exact(sums.T))), sums[:, 0], np.full(len(sums), np.nan))

    def exact(self, sums: Sequence[int] | Floats) -> dict[str, Any]:
        count, tp, fp, fn = sums[:4]
        tn = count * self.collection_size - tp - fp - fn if self.collection_size else sums[4]
        return {"tp": tp, "fp": fp, "fn": fn, "tn": tn}


class Overflow:
    """Counts the searches whose TP + FP + FN exceeds the collection's size. `Confusion` omits them."""

    def __init__(self, collection_size: int) -> None:
        self.collection_size = collection_size
        self.columns = [_name("too_large", collection_size=collection_size) + "/count"]

    def fill(self, out: Floats, tops: Tops) -> None:
        out[0] = tops.rankings.listed & ~_counted(tops, self.collection_size)


class Graphs:
    """The means of IPrec at the eleven points, and of P and R at each cutoff."""

    def __init__(self) -> None:
        self.columns = [
            "curves/count",
            *(f"curves/IPrec@{spell(point)}" for point in RECALL_POINTS),
            *(f"curves/{part}@{cutoff}" for part in ("hits", "R") for cutoff in CUTOFFS),
        ]

    def fill(self, out: Floats, tops: Tops) -> None:
        whole, hits = tops[Scope()], tops[Scope(CUTOFFS[-1])].hits
        count, interpolated, found, recall = self._parts(out)
        count[:] = 1
        interpolated[:] = eleven_points(whole)
        _running_counts(found, hits.owner, hits.rank)
        np.divide(found, np.maximum(whole.relevant, 1), out=recall)

    def read(self, sums: Floats) -> tuple[Floats, Floats, Floats]:
        """IPrec, P and R, each per row and point."""
        count, interpolated, found, recall = self._parts(sums.T)
        return share(interpolated, count).T, share(found, count).T / CUTOFFS, share(recall, count).T

    def hits(self, sums: Floats) -> tuple[Floats, Floats]:
        """Per row: the searches, and the hits at each rank."""
        count, _, found, _ = self._parts(sums.T)
        return count[0], np.diff(found, axis=0, prepend=0).T

    @staticmethod
    def _parts(columns: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        return columns[:1], columns[1:12], columns[12:22], columns[22:]


class Roc:
    """The confusion counts at each cutoff, for the pooled TPR and FPR of the ROC curve."""

    def __init__(self, collection_size: int | None) -> None:
        self.collection_size = collection_size
        name = _name("roc", collection_size=collection_size)
        parts = ("tp", "fp") if collection_size else ("tp", "fp", "tn")
        by_cutoff = (f"{part}@{cutoff}" for part in parts for cutoff in CUTOFFS)
        self.columns = [f"{name}/{part}" for part in ("count", "relevant", *by_cutoff)]

    def fill(self, out: Floats, tops: Tops) -> None:
        top = tops[Scope(CUTOFFS[-1])]
        tp, fp, tn = self._parts(out)
        shown = np.minimum(top.shown, np.array(CUTOFFS)[:, None])
        out[0], out[1] = 1, top.relevant
        _running_counts(tp, top.hits.owner, top.hits.rank)
        np.subtract(shown, tp, out=fp)
        if not self.collection_size:
            _true_negatives(tn, top, shown)
        out *= _counted(tops, self.collection_size)

    def read(self, sums: Floats) -> tuple[Floats, Floats]:
        """TPR and FPR, each per row and cutoff; NaN where a class is empty."""
        count, relevant = sums.T[:2]
        tp, fp, tn = self._parts(sums.T)
        not_relevant = count * self.collection_size - relevant if self.collection_size else fp + tn
        with np.errstate(all="ignore"):
            return (tp / relevant).T, (fp / not_relevant).T

    @staticmethod
    def _parts(columns: Floats) -> tuple[Floats, Floats, Floats]:
        return columns[2:12], columns[12:22], columns[22:]


def _true_negatives(out: Floats, top: Top, shown: Ints) -> None:
    """`known_true_negatives` at every cutoff in one pass."""
    graded = top.graded
    rejected = top.is_not_relevant(graded.grade)
    if top.rankings.basis == "clicks":
        _running_counts(out, graded.owner[~rejected], graded.rank[~rejected])
        np.subtract(shown, out, out=out)
    else:
        _running_counts(out, graded.owner[rejected], graded.rank[rejected])
    np.subtract(top.not_relevant, out, out=out)


def _running_counts(out: Floats, owner: Ints, rank: Ints) -> None:
    """Per cutoff and ranking: how many of these results stand at that rank or above."""
    out[:] = 0
    out[rank - 1, owner] = 1
    for row in range(1, len(out)):  # several times as fast as cumsum down the rows of a wide array
        out[row] += out[row - 1]


def _counted(tops: Tops, collection_size: int | None) -> Bools:
    """Which rankings enter the confusion counts: their list is known, and fits the collection."""
    listed = tops.rankings.listed
    return listed & (own_counts(tops[Scope()]) <= collection_size) if collection_size else listed


def _name(stem: str, **settings: float | None) -> str:
    given = ",".join(f"{name}={spell(value)}" for name, value in settings.items() if value)
    return f"{stem}({given})" if given else stem
