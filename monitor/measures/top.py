"""What ranked measures read: the top of many rankings at once. Each array is made once, when first used."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Bools, Floats, Ints
from monitor.measures.rankings import Rankings


class Scope(NamedTuple):
    """Which results a measure looks at, and which of them are relevant."""

    cutoff: int | None = None
    rel: float | None = None
    judged_only: bool = False


class GradedResults(NamedTuple):
    """Some results of many rankings, ordered by ranking and then by rank."""

    owner: Ints
    rank: Ints
    grade: Floats

    def where(self, keep: Bools) -> "GradedResults":
        at = keep.nonzero()[0]
        return GradedResults(self.owner[at], self.rank[at], self.grade[at])


class Top:
    """The first `cutoff` results of each ranking. A hit is a relevant result among them."""

    def __init__(self, rankings: Rankings, scope: Scope, whole: "Top | None" = None) -> None:
        self.rankings = rankings
        self.cutoff = scope.cutoff
        self.rel = scope.rel
        self.size = len(rankings.length)
        self._whole = whole  # the same without a cutoff

    def is_relevant(self, grade: Floats) -> Bools:
        return grade > 0 if self.rel is None else grade >= self.rel

    def is_not_relevant(self, grade: Floats) -> Bools:
        """Not the opposite of `is_relevant`: a repeated result, with grade NaN, is neither."""
        return grade <= 0 if self.rel is None else grade < self.rel

    @cached_property
    def graded(self) -> GradedResults:
        """The results that have a grade."""
        if self._whole:
            return self._cut(self._whole.graded)
        return GradedResults(self.rankings.owner, self.rankings.rank, self.rankings.grade)

    @cached_property
    def hits(self) -> GradedResults:
        if self._whole:
            return self._cut(self._whole.hits)
        return self.graded.where(self.is_relevant(self.graded.grade))

    @cached_property
    def nth(self) -> Ints:
        """Per hit: 1 for the first of its ranking, 2 for the second."""
        return places(self.hits.owner, self.found)

    @cached_property
    def found(self) -> Ints:
        """Per ranking: the number of its hits."""
        return self.count(self.hits.owner)

    @cached_property
    def shown(self) -> Ints:
        """Per ranking: the number of its results within the cutoff, graded or not."""
        length = self.rankings.length
        return length if self.cutoff is None else np.minimum(length, self.cutoff)

    @cached_property
    def relevant(self) -> Ints:
        """Per ranking: the relevant documents, retrieved or not."""
        if self._whole:
            return self._whole.relevant
        return self.rankings.count_in_pool(self.is_relevant)

    @cached_property
    def not_relevant(self) -> Ints:
        """Per ranking: the documents known not to be relevant, retrieved or not."""
        if self._whole:
            return self._whole.not_relevant
        return self.rankings.count_in_pool(self.is_not_relevant) + self.passed_over

    @cached_property
    def passed_over(self) -> Ints:
        """Per ranking: the results without feedback, which on clicks are not relevant; 0 on judgments."""
        if self.rankings.basis == "clicks":
            return self.shown - self.count(self.graded.owner)
        return np.zeros(self.size, np.int64)

    def count(self, owner: Ints) -> Ints:
        return np.bincount(owner, minlength=self.size)

    def total(self, owner: Ints, values: Floats) -> Floats:
        return totals(owner, values, self.size)

    def where_listed(self, values: Floats) -> Floats:
        """For a measure that needs the list's length: no value where the list is unknown."""
        return np.where(self.rankings.listed, values, np.nan)

    def _cut(self, results: GradedResults) -> GradedResults:
        assert self.cutoff is not None
        return results.where(results.rank <= self.cutoff)


class Tops:
    """One batch of rankings under every scope asked for, so that measures share their arrays."""

    def __init__(self, rankings: Rankings) -> None:
        self.rankings = rankings
        self.measured: dict[str, Floats] = {}  # by a measure's key; read only
        self._tops: dict[Scope, Top] = {}

    def __getitem__(self, scope: Scope) -> Top:
        if scope not in self._tops:
            whole = None if scope.cutoff is None else self[scope._replace(cutoff=None)]
            self._tops[scope] = Top(self._judged if scope.judged_only else self.rankings, scope, whole)
        return self._tops[scope]

    @cached_property
    def _judged(self) -> Rankings:
        rankings = self.rankings
        if rankings.basis == "clicks":
            return rankings
        keep = ~(rankings.grade < 0)
        owner = rankings.owner[keep]
        length = np.bincount(owner, minlength=len(rankings.length))
        return replace(
            rankings, length=length, owner=owner, rank=places(owner, length), grade=rankings.grade[keep]
        )


def places(owner: Ints, counts: Ints) -> Ints:
    """Each item's place, from 1, among those of its owner.

    >>> places(np.array([0, 0, 2]), np.array([2, 0, 1])).tolist()
    [1, 2, 1]
    """
    before: Ints = (counts.cumsum() - counts)[owner]
    return np.arange(1, len(owner) + 1) - before


def totals(owner: Ints, values: Floats, size: int) -> Floats:
    # With no values at all, bincount answers in integers.
    return np.bincount(owner, values, size).astype(np.float64, copy=False)


def share(part: Floats | Ints, whole: Floats | Ints) -> Floats:
    """The quotient, and 0 where there is nothing to divide by, as in trec_eval."""
    quotient: Floats = np.divide(part, whole, out=np.zeros(part.shape), where=whole > 0)
    return quotient
