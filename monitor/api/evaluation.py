"""Scores many rankings at once."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.api.inputs import Grades, Ranking, by_own_index, id_text
from monitor.api.judgments import Judgments
from monitor.api.sums import MeasureSums
from monitor.base.arrays import Floats, Ints
from monitor.base.errors import SettingError, UserError
from monitor.core.scoring.layout import Record, rounded
from monitor.measures import parse_measure
from monitor.measures.rankings import Basis
from monitor.measures.top import Tops
from monitor.settings.core import DEFAULT_MEASURES


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` returns: each measure over all rankings, and for each of them."""

    scores: list[Record]  # measure, value, searches and stderr, for each measure that has a value
    queries: Sequence[Any]  # the query ids, or the rankings' places from 0
    per_query: dict[str, Floats]  # per measure, in the order of `queries`; NaN where it has no value

    @property
    def values(self) -> dict[str, float]:
        return {score["measure"]: score["value"] for score in self.scores}


def evaluate(
    rankings: Sequence[Ranking] | NDArray[Any] | Mapping[Any, Ranking],
    judgments: Judgments | Iterable[Grades] | Mapping[Any, Grades],
    measures: Iterable[str] | str | None = None,
    *,
    basis: Basis = "judgments",
    collection_size: int | None = None,
) -> Evaluation:
    """Score each ranking against its query's grades. Give both in one order, or both by query id.

    >>> result = evaluate([["d3", "d1"], ["d2", "d5"]], [{"d1": 2, "d9": 1}, {"d2": 1}], ["RR", "MicroR@1"])
    >>> result.values
    {'RR': 0.75, 'MicroR@1': 0.333333333333}
    >>> result.per_query["RR"]
    array([0.5, 1. ])
    """
    wanted = _sums(measures, basis, collection_size)
    judgments = judgments if isinstance(judgments, Judgments) else Judgments(judgments)
    rankings = by_own_index(rankings)
    if isinstance(rankings, Mapping):
        queries: Sequence[Any] = list(rankings)
        joined = judgments.join(list(rankings.values()), _pools_by_id(queries, judgments), basis)
    else:
        queries = range(len(rankings))
        joined = judgments.join(rankings, _pools_in_order(len(rankings), judgments), basis)

    if joined.length.any() and len(joined.pool_grade) and not len(joined.owner):
        logging.getLogger(__name__).warning("no ranking holds a judged document; do both use the same ids?")
    tops, scores, per_query = Tops(joined), [], {}
    for name, sums in wanted.items():
        rows = sums.of_rankings(tops)
        per_query[name] = np.where(rows[:, 0] > 0, sums.read(rows).value, np.nan)
        value, searches, stderr = rounded(np.concatenate(sums.read(rows.sum(axis=0, keepdims=True))))
        if value is not None:
            scores.append({"measure": name, "value": value, "searches": round(searches), "stderr": stderr})
    return Evaluation(scores, queries, per_query)


def _sums(
    measures: Iterable[str] | str | None, basis: Basis, collection_size: int | None
) -> dict[str, MeasureSums]:
    if measures is None:
        defaults = map(parse_measure, DEFAULT_MEASURES)
        measures = [
            one.name
            for one in defaults
            if one.kind != "behaviour" and (basis != "clicks" or basis in one.bases)
        ]
    names = [measures] if isinstance(measures, str) else list(measures)
    for name in names:
        if parse_measure(name).kind == "behaviour":
            raise SettingError(f'measure "{name}" is about searches, not rankings; use `report` or `Metric`')
    return {name: MeasureSums(name, basis, collection_size) for name in names}


def _pools_by_id(queries: Sequence[Any], judgments: Judgments) -> Ints:
    """For each query, the index of its pool (its judged documents); `len(judgments)` where it has none."""
    if judgments.by_query is None:
        raise UserError("the rankings are by query id, so the judgments must be too")
    pool = np.array([judgments.by_query.get(id_text(query), len(judgments)) for query in queries], np.int64)
    if queries and len(judgments) and (pool == len(judgments)).all():
        example = next(iter(judgments.by_query))
        raise UserError(
            f'no query has both a ranking and judgments; their ids look like "{queries[0]}" and "{example}"'
        )
    return pool


def _pools_in_order(count: int, judgments: Judgments) -> Ints:
    if judgments.by_query is not None:
        raise UserError("the judgments are by query id, so the rankings must be too")
    if count != len(judgments):
        raise UserError(f"there are {count} rankings, and judgments for {len(judgments)}")
    return np.arange(count)
