"""ListGrades the unjudged results in one side's favour, to show what judging them could change."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from monitor.comparison.lists import ListGrades, Lists, ResultList
from monitor.measures.rankings import Basis


def graded_in_favour(
    favoured: Lists, other: Lists, queries: Sequence[str], basis: Basis, depth: int
) -> tuple[Lists, Lists]:
    """Both sides, after each unjudged result that the favoured one ranks higher has got the best grade.

    Results below `depth` are left as they are.
    """
    pools = (each.grades[basis].pool for query in queries for each in favoured[query] if basis in each.grades)
    best = max((float(pool[0]) for pool in pools), default=0.0)
    sides: tuple[dict[str, list[ResultList]], ...] = {}, {}
    for query in queries:
        ours, theirs = (_exposures(side[query], basis, depth) for side in (favoured, other))
        raised = {doc for doc, exposure in ours.items() if exposure > theirs.get(doc, 0) + 1e-12}
        for side, lists in zip(sides, (favoured[query], other[query]), strict=True):
            side[query] = [
                _graded(each, basis, raised, best or 1, depth) for each in lists if basis in each.grades
            ]
    return sides[0], sides[1]


def _unjudged(shown: ResultList, basis: Basis, depth: int) -> dict[int, int]:
    """The first rank of each unjudged document."""
    graded, docs = set(shown.grades[basis].ranks.tolist()), shown.docs[:depth].tolist()
    return {docs[rank - 1]: rank for rank in range(len(docs), 0, -1) if rank not in graded}


def _exposures(lists: Sequence[ResultList], basis: Basis, depth: int) -> dict[int, float]:
    """How much each unjudged document is seen in a search, discounted by its rank as in DCG."""
    lists = [each for each in lists if basis in each.grades]
    searches, exposures = sum(each.searches for each in lists), defaultdict[int, float](float)
    for each in lists:
        for doc, rank in _unjudged(each, basis, depth).items():
            exposures[doc] += each.searches / searches / math.log2(rank + 1)
    return exposures


def _graded(shown: ResultList, basis: Basis, docs: set[int], grade: float, depth: int) -> ResultList:
    own = shown.grades[basis]
    added = [rank for doc, rank in _unjudged(shown, basis, depth).items() if doc in docs]
    ranks, grades = (
        np.append(own.ranks, np.array(added, np.int64)),
        np.append(own.grades, [grade] * len(added)),
    )
    order, pool = ranks.argsort(), np.sort(np.append(own.pool, [grade] * len(docs)))[::-1]
    return shown._replace(grades={basis: ListGrades(ranks[order], grades[order], pool)})
