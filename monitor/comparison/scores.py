"""Scores a ranker's lists query by query."""

from collections.abc import Sequence

import numpy as np

from monitor.base.arrays import Floats
from monitor.comparison.lists import TOP, Lists, ResultList
from monitor.measures import Measure
from monitor.measures.rankings import Basis, Overrides, Rankings
from monitor.measures.top import Tops


class QueryScores:
    """Scores these queries on one basis. A query's value is the mean over its searches that have grades."""

    def __init__(self, lists: Lists, queries: Sequence[str], basis: Basis) -> None:
        graded = [
            (at, each) for at, query in enumerate(queries) for each in lists[query] if basis in each.grades
        ]
        self._queries = len(queries)
        self._query_of = np.array([at for at, _ in graded], np.int64)
        self._searches = np.array([each.searches for _, each in graded])
        self.tops = Tops(_rankings([each for _, each in graded], basis))

    def of(self, measure: Measure) -> Floats:
        """A value per query; NaN where it has none."""
        values = measure.values(self.tops)
        weights = self._searches * ~np.isnan(values)
        sums, counts = (
            np.bincount(self._query_of, each, self._queries)
            for each in (np.nan_to_num(values) * weights, weights)
        )
        with np.errstate(invalid="ignore"):
            return np.divide(sums, counts)


def _rankings(lists: Sequence[ResultList], basis: Basis) -> Rankings:
    own, count = [each.grades[basis] for each in lists], len(lists)
    numbers = np.arange(count)
    pools = {id(each.pool): each.pool for each in own}
    places = {key: place for place, key in enumerate(pools)}
    pool = np.array([places[id(each.pool)] for each in own], np.int64)
    changed, overrides = [at for at, each in enumerate(own) if each.changes], None
    if changed:
        changes = ((owner, *change) for owner, at in enumerate(changed) for change in own[at].changes)
        overrides = Overrides(pool[changed], *map(np.array, zip(*changes, strict=True)))
        pool[changed] = len(pools) + np.arange(len(changed))
    return Rankings(
        basis,
        length=np.array([len(each.docs) for each in lists], np.int64),
        listed=np.ones(count, np.bool_),
        pool=pool,
        owner=numbers.repeat([len(each.ranks) for each in own]),
        rank=np.concatenate([numbers[:0], *(each.ranks for each in own)]),
        grade=np.concatenate([np.empty(0), *(each.grades for each in own)]),
        pools=len(pools),
        pool_owner=numbers[: len(pools)].repeat([len(grades) for grades in pools.values()]),
        pool_grade=np.concatenate([np.empty(0), *pools.values()]),
        overrides=overrides,
    )


def graded_queries(basis: Basis, *sides: Lists) -> list[str]:
    """The queries that have grades on every side, in alphabetical order."""
    return sorted(
        query
        for query in sides[0]
        if all(any(basis in each.grades for each in side.get(query, ())) for side in sides)
    )


def unjudged_share(lists: Lists, queries: Sequence[str], basis: Basis) -> float | None:
    """The share of these queries' top results that have no grade. Each query counts once."""
    shown = unjudged = 0.0
    for query in queries:
        searches = sum(each.searches for each in lists[query])
        for each in lists[query]:
            own, length = each.grades.get(basis), min(len(each.docs), TOP)
            shown += length * each.searches / searches
            unjudged += (length - (int((own.ranks <= TOP).sum()) if own else 0)) * each.searches / searches
    return unjudged / shown if shown else None
