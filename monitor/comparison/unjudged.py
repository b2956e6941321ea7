"""Grades the unjudged results in one side's favour, to show what judging them could change."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from monitor.comparison.lists import ListGrades, Lists, ResultList
from monitor.measures.rankings import Basis


def graded_in_favour(
    favoured: Lists, other: Lists, queries: Sequence[str], basis: Basis, depth: int
) -> tuple[Lists, Lists]:
    """Both sides, after each unjudged result that the favoured one ranks higher has got the best grade.

    Results below `depth` are left as they are.
    """
    known = [each.grades[basis] for query in queries for each in favoured[query] if basis in each.grades]
    best = max(
        [0.0, *(float(own.pool[0]) for own in known), *(grade for own in known for grade, _ in own.changes)]
    )
    best = best if best > 0 else 1.0
    sides: tuple[dict[str, list[ResultList]], ...] = {}, {}
    for query in queries:
        both = [[each for each in side[query] if basis in each.grades] for side in (favoured, other)]
        unjudged = [[_unjudged(each, basis, depth) for each in lists] for lists in both]
        ours, theirs = map(_exposures, both, unjudged)
        raised = {doc for doc, exposure in ours.items() if exposure > theirs.get(doc, 0) + 1e-12}
        for side, lists, ranks_of_lists in zip(sides, both, unjudged, strict=True):
            side[query] = []
            for each, ranks in zip(lists, ranks_of_lists, strict=True):
                own, added = each.grades[basis], [rank for doc, rank in ranks.items() if doc in raised]
                graded = _with_grade(own, added, best, len(raised))
                side[query].append(each._replace(grades={basis: graded}))
    return sides[0], sides[1]


def _unjudged(shown: ResultList, basis: Basis, depth: int) -> dict[int, int]:
    """The first rank of each unjudged document."""
    graded, docs = set(shown.grades[basis].ranks.tolist()), shown.docs[:depth].tolist()
    return {docs[rank - 1]: rank for rank in range(len(docs), 0, -1) if rank not in graded}


def _exposures(lists: Sequence[ResultList], unjudged: Sequence[Mapping[int, int]]) -> dict[int, float]:
    """How much each unjudged document is seen in a search, discounted by its rank as in DCG."""
    searches, exposures = sum(each.searches for each in lists), defaultdict[int, float](float)
    for each, ranks in zip(lists, unjudged, strict=True):
        for doc, rank in ranks.items():
            exposures[doc] += each.searches / searches / math.log2(rank + 1)
    return exposures


def _with_grade(own: ListGrades, added: list[int], grade: float, in_pool: int) -> ListGrades:
    """The list's grades, with this one at the `added` ranks and so many more times in its pool."""
    order = (ranks := np.append(own.ranks, np.array(added, np.int64))).argsort()
    changes = (*own.changes, (grade, in_pool)) if in_pool else own.changes
    return ListGrades(ranks[order], np.append(own.grades, [grade] * len(added))[order], own.pool, changes)
