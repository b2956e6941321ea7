"""The lists that a ranker gave, with the grades that the core found for them."""

import functools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Floats, Hashes, Ints
from monitor.base.tables import END
from monitor.core.columns.rows import LISTED, REFINED
from monitor.core.scoring.grading import Graded
from monitor.core.scoring.scored import Forgetful, Scored
from monitor.measures.rankings import WITH_MODEL, Basis, PoolChanges

# The bases whose grades belong to a query and a document, whoever searched.
GRADED_BASES: tuple[Basis, ...] = tuple(basis for basis in WITH_MODEL if basis != "clicks")
TOP = 10  # the results that people are shown, and asked to judge


class ListGrades(NamedTuple):
    ranks: Ints  # of the graded results, from 1 and rising
    grades: Floats
    pool: Floats  # all grades of the query, best first; lists with equal pools share one array
    changes: PoolChanges = ()  # to the pool, as by this list's segment


class ResultList(NamedTuple):
    query: str  # normalised
    docs: Hashes
    top: list[str]  # the ids of the first results
    grades: Mapping[Basis, ListGrades]  # without the bases on which the query has none
    searches: int  # that gave this list

    def emptied(self) -> "ResultList":
        """What a search that found nothing would have given."""
        grades = {
            basis: own._replace(ranks=own.ranks[:0], grades=own.grades[:0])
            for basis, own in self.grades.items()
        }
        return ResultList(self.query, self.docs[:0], [], grades, 1)

    def top_grades(self, basis: Basis) -> list[float | None]:
        """The grade of each of `top`; None where it is unjudged, and NaN where it is repeated."""
        own = self.grades.get(basis)
        by_rank = dict(zip(own.ranks.tolist(), own.grades.tolist(), strict=True)) if own else {}
        return [by_rank.get(rank) for rank in range(1, len(self.top) + 1)]


# By normalised query, the commonest list first. An engine or a run has one list per query; a log has many.
Lists = Mapping[str, Sequence[ResultList]]


class ListCollector(Forgetful):
    """An observer that keeps every distinct list. It needs a decoder that samples every search."""

    name = "lists"

    def __init__(self) -> None:
        self._found: dict[tuple[object, ...], ResultList] = {}
        self._searches: Counter[tuple[object, ...]] = Counter()
        self._pools: dict[bytes, Floats] = {}

    def observe(self, scored: Scored) -> None:
        searches, rows = scored.searches, scored.searches.rows
        chosen = np.flatnonzero(searches.having(LISTED) & ~searches.having(REFINED) & (rows["query"] != 0))
        graded = {basis: scored.graded[basis] for basis in GRADED_BASES if basis in scored.graded}
        columns = [
            rows["query"],
            rows["results_at"],
            rows["results"],
            *(each.of_search for each in graded.values()),
        ]
        pool_of = functools.cache(lambda basis, pool: self._shared(graded[basis].rankings.grades_of(pool)))
        alike: dict[tuple[object, ...], list[int]] = {}
        for search, query, at, length, *rankings in zip(
            chosen.tolist(), *(column[chosen].tolist() for column in columns), strict=True
        ):
            alike.setdefault((query, searches.words[at : at + length].tobytes(), *rankings), []).append(
                search
            )
        for (query, docs, *_), (search, *others) in alike.items():
            assert isinstance(docs, bytes)
            grades = {
                basis: _grades(basis, each, search, pool_of)
                for basis, each in graded.items()
                if each.of_search[search] != END
            }
            key = (
                query,
                docs,
                *(
                    (basis, own.ranks.tobytes(), own.grades.tobytes(), id(own.pool), own.changes)
                    for basis, own in grades.items()
                ),
            )
            self._searches[key] += 1 + len(others)
            if key not in self._found:
                top = searches.sample(search)[1] if rows["sample_bytes"][search] else []
                self._found[key] = ResultList(
                    searches.query_text(search), np.frombuffer(docs, np.int64), top, grades, 0
                )

    def _shared(self, pool: Floats) -> Floats:
        data = pool.tobytes()
        return self._pools.setdefault(data, np.frombuffer(data))

    def drain(self, complete_until: int | None) -> None:
        """It hands nothing to a reporter: its owner reads `lists`."""

    @property
    def lists(self) -> Lists:
        by_query: dict[str, list[ResultList]] = {}
        shown = Counter[tuple[object, ...]]()  # by query and documents, whatever their grades
        for key, count in self._searches.items():
            shown[key[:2]] += count
        for key, count in sorted(self._searches.most_common(), key=lambda item: -shown[item[0][:2]]):
            by_query.setdefault(self._found[key].query, []).append(self._found[key]._replace(searches=count))
        return by_query


def _grades(basis: Basis, graded: Graded, search: int, pool_of: Callable[[Basis, int], Floats]) -> ListGrades:
    rankings, ranking = graded.rankings, graded.of_search[search]
    hits = slice(*rankings.owner.searchsorted([ranking, ranking + 1]))
    plain, changes = rankings.changes_of(rankings.pool[ranking])
    return ListGrades(rankings.rank[hits].copy(), rankings.grade[hits].copy(), pool_of(basis, plain), changes)
