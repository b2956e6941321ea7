"""The figures of one whole run, and its unjudged results."""

import math
from collections.abc import Sequence

import numpy as np

from monitor.comparison.lists import GRADED_BASES, TOP, Lists
from monitor.comparison.overlap import rank_biased_overlap
from monitor.comparison.scores import QueryScores, graded_queries, unjudged_share
from monitor.comparison.todo import Pair
from monitor.core.scoring.layout import Layout, Record
from monitor.features.probes.churn import TopLists

_PERCENTILES = (50, 95)
_MOST_PAIRS = 1000
_DIGITS = 6


def scores(lists: Lists, layout: Layout) -> list[Record]:
    """Every measure that has a value, as `report` would give it for these searches."""
    sums = np.zeros((1, len(layout.columns)))
    for basis in GRADED_BASES:
        if queries := graded_queries(basis, lists):
            first, values = layout.ranked(QueryScores(lists, queries, basis).tops)
            sums[0, first : first + values.shape[1]] = values.sum(axis=0)
    return [
        {"measure": row["measure"], "basis": row["basis"], "value": row["value"], "queries": row["searches"]}
        for row in layout.scores(sums, [("", "")])
        if row["basis"] in GRADED_BASES
    ]


def figures(
    run: TopLists, previous: TopLists, accepted: TopLists, lists: Lists, seconds: Sequence[float]
) -> Record:
    """The figures that need no judgments, and the share of the results that have none."""

    def overlap(other: TopLists) -> float | None:
        each = [rank_biased_overlap(other[query], docs) for query, docs in run.items() if query in other]
        return round(sum(each) / len(each), _DIGITS) if each else None

    empty = [query for query, docs in run.items() if not docs]
    unjudged = unjudged_share(lists, list(lists), GRADED_BASES[0])
    latencies = np.percentile(seconds, _PERCENTILES).round(_DIGITS).tolist()
    return {
        "zero_results": round(len(empty) / len(run), _DIGITS),
        "zero_result_queries": empty[:TOP],
        "unjudged": unjudged and round(unjudged, _DIGITS),
        "overlap": {"previous": overlap(previous), "accepted": overlap(accepted)},
        "latency_seconds": dict(zip(map(str, _PERCENTILES), latencies, strict=True)),
    }


def unjudged_pairs(lists: Lists) -> list[Pair]:
    """The top results that people have not graded, the highest ranks first."""
    pairs = [
        Pair(query, doc, 1 / math.log2(place + 2))
        for query, (shown, *_) in lists.items()
        for place, (doc, grade) in enumerate(zip(shown.top, shown.top_grades("judgments"), strict=True))
        if grade is None and doc not in shown.top[:place]
    ]
    return sorted(pairs, key=lambda pair: (-pair.exposure, pair.query))[:_MOST_PAIRS]
