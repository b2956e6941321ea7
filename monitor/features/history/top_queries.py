"""Lists of queries over a range: the worst, those that find nothing, and those behind a change."""

from collections.abc import Iterator

import numpy as np

from monitor.base.arrays import Floats
from monitor.core.scoring.layout import Record
from monitor.core.windows.tables import Table, added
from monitor.features.history.rows import EMPTY, QUERY, UNLISTED
from monitor.features.history.store import QueryStore
from monitor.measures import unlisted
from monitor.measures.rankings import Basis

_LISTED = 25
_DIGITS = 6  # so that the order of summation does not show


def worst(totals: Table, store: QueryStore) -> dict[str, list[Record]]:
    """With the keys and fields that a window's report has."""
    rows: list[Record] = []
    for basis, measure in store.columns.leads.items():
        searches, sums = _lead_sums(totals, store, basis)
        rows += (
            {
                "query": text, "basis": basis, "measure": measure.name, "searches": round(searches[at]),
                "value": _rounded(sums[at] / searches[at]), "loss": _rounded(searches[at] - sums[at]),
            }
            for at, text in _largest(totals, np.where(searches > 0, searches - sums, 0), store)
        )  # fmt: skip
    empty = totals.column(EMPTY)
    return {
        "worst_queries": rows,
        "zero_result_queries": [
            {"query": text, "searches": round(empty[at])} for at, text in _largest(totals, empty, store)
        ],
    }


def changes(now: Table, before: Table, store: QueryStore, scored: dict[str, float]) -> Iterator[Record]:
    """Per basis, the queries that gained or lost most.

    A query's effect is its share of the `scored` searches of its basis, times the change of its score.
    """
    both = added(
        [now, Table(before.key_names, before.keys, [f"-{name}" for name in before.columns], before.sums)]
    )
    for basis, measure in store.columns.leads.items():
        (searches, sums), (earlier, earlier_sums) = (
            _lead_sums(both, store, basis, mark) for mark in ("", "-")
        )
        values, earlier_values = sums / np.maximum(searches, 1), earlier_sums / np.maximum(earlier, 1)
        gains = np.where((searches > 0) & (earlier > 0), searches * (values - earlier_values), 0)
        for at, text in _largest(both, np.abs(gains), store):
            yield {
                "query": text,
                "basis": basis,
                "measure": measure.name,
                "searches": round(searches[at]),
                "value": _rounded(values[at]),
                "searches_before": round(earlier[at]),
                "value_before": _rounded(earlier_values[at]),
                "effect": _rounded(gains[at] / max(scored[basis], 1)),
            }


def _lead_sums(totals: Table, store: QueryStore, basis: Basis, mark: str = "") -> tuple[Floats, Floats]:
    """Per query, the searches and their sum in the lead measure, from the columns that begin with `mark`."""
    sums = totals.in_columns([mark + name for name in (*store.columns.lead(basis)[:2], *UNLISTED)]).T
    gone = unlisted.left_out_of_query(sums[2:]) * (basis == "clicks")
    return unlisted.thinned(sums[0], sums[1], gone, 0.0)


def _largest(totals: Table, sizes: Floats, store: QueryStore) -> list[tuple[int, str]]:
    """The index and text of the queries with the largest sizes above 0."""
    sizes, queries = np.round(sizes, _DIGITS), totals.key(QUERY)
    chosen = [at for at in np.lexsort((queries, -sizes))[: 2 * _LISTED].tolist() if sizes[at] > 0]
    named = [(at, text) for at in chosen if (text := store.text(int(queries[at]))) is not None]
    return sorted(named, key=lambda each: (-sizes[each[0]], each[1]))[:_LISTED]


def _rounded(value: float) -> float:
    return round(float(value), _DIGITS) + 0.0
