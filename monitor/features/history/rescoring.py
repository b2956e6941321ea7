"""Scores the past by the judgment files as they are now.

History keeps its sums as they were counted. A judged score depends only on the list and the judgments, so
what an edit changes is worked out when a range is read, from how often each list was shown.
"""

from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Floats, Ints
from monitor.base.hashing import hash_text
from monitor.base.tables import distinct
from monitor.core.columns.rows import LISTED
from monitor.core.join.searches import GRADE, JOINED_SEARCH, NO_POOL, Searches, SearchPools
from monitor.core.scoring.grading import by_judgments
from monitor.core.scoring.judgments import Judgments
from monitor.core.scoring.layout import Layout
from monitor.core.scoring.pools import SHARED
from monitor.core.windows.history import UNKNOWN
from monitor.core.windows.periods import Range
from monitor.core.windows.tables import Table, added, groups, row_hashes
from monitor.events.tags import NONE, OTHER
from monitor.features.history.catalog import Catalog
from monitor.features.history.rows import (
    BOOKED,
    DIMENSION,
    KEYS,
    MERGED,
    NOTHING,
    SEARCHES,
    QueryColumns,
    dimensions_of,
)
from monitor.measures.tallies import Mean
from monitor.measures.top import Tops
from monitor.settings.core import ALL

_LISTS_AT_ONCE = 256
_MEASURE = QueryColumns().leads["judgments"]
_LEAD = QueryColumns().lead("judgments")

_Graded = tuple[bytes, dict[int, float]]  # a list's documents, and the grades to score it by


class Rescored(NamedTuple):
    of_queries: Table  # what to add to the rows
    of_segments: Table  # what to add to the history of segments
    searches: int
    not_kept: int  # searches of edited queries whose list is no longer known
    without_segment: int = 0  # of `searches`, those that are scored anew only in all traffic


def rescored(
    rows: Table, span: Range, catalog: Catalog, layout: Layout, booked: dict[int, list[str]]
) -> Rescored:
    """`rows` are those of `span`, and `booked` has the columns that their keys stand for."""
    lists = rows.by(KEYS, [SEARCHES])
    stale, before, after, not_kept = _stale(lists, span, catalog)
    if not stale:
        return Rescored(added([]), added([]), 0, not_kept)
    # The stale lists come first, so the rows that have one get its number.
    _, numbers = distinct(row_hashes(np.concatenate([lists.keys[stale], rows.keys[:, : len(KEYS)]])))
    pair = numbers[len(stale) :]
    rows, pair = rows.part(pair < len(stale)), pair[pair < len(stale)]
    of_queries, of_segments = [], added([])
    # A few lists at a time, since each takes a row of all the layout's columns.
    for batch, within in groups(pair // _LISTS_AT_ONCE):
        own = slice(batch * _LISTS_AT_ONCE, (batch + 1) * _LISTS_AT_ONCE)
        change = _scores(after[own], layout) - _scores(before[own], layout)
        tables = _corrections(rows.part(within), pair[within] - own.start, change, layout, booked)
        of_queries.append(tables[0])
        of_segments = added([of_segments, tables[1]])
    searches = rows.sums[:, 0]
    merged = searches[(rows.keys[:, len(KEYS) :] == MERGED).any(axis=1)].sum()
    return Rescored(added(of_queries), of_segments, round(searches.sum()), not_kept, round(merged))


def _corrections(
    rows: Table, pair: Ints, change: Floats, layout: Layout, booked: dict[int, list[str]]
) -> tuple[Table, Table]:
    """What to add to these rows, and to their segments. `pair` is each row's index in `change`."""
    searches = rows.sums[:, 0]
    for key, within in groups(rows.key(BOOKED)):
        known = set(booked.get(key, []))
        lacking = np.flatnonzero([column not in known for column in layout.columns])
        change[np.ix_(np.unique(pair[within]), lacking)] = 0
    own = np.pad(change[pair, -len(_LEAD) :] * searches[:, None], ((0, 0), (1, 0)))
    segments, counts = [(ALL, ALL)], [np.bincount(pair, searches, len(change))]
    names = rows.texts | {NOTHING: NONE, MERGED: UNKNOWN}
    for dimension in dimensions_of(rows):
        for value, within in groups(rows.key(DIMENSION + dimension)):
            segments.append((dimension, names.get(value, OTHER)))
            counts.append(np.bincount(pair[within], searches[within], len(change)))
    keys = np.array([[hash_text(text) for text in segment] for segment in segments])
    texts = {hash_text(text): text for segment in segments for text in segment}
    sums = np.array(counts) @ change[:, : -len(_LEAD)]
    return (
        Table(rows.key_names, rows.keys, [SEARCHES, *_LEAD], own, rows.texts),
        Table(["dimension", "segment"], keys, layout.columns, sums, texts),
    )


def _stale(
    lists: Table, span: Range, catalog: Catalog
) -> tuple[list[int], list[_Graded], list[_Graded], int]:
    """Find the lists that an earlier version of the files scored.

    Returns their rows, each with its old and its new grades, and how many searches cannot be scored anew.
    """
    stale: list[int] = []
    before: list[_Graded] = []
    after: list[_Graded] = []
    not_kept = 0.0
    for query, own in groups(lists.keys[:, 0]):
        versions = catalog.versions(query)
        outdated = [
            (at, digest, versions.grades(pool))
            for at, (digest, pool) in zip(own.tolist(), lists.keys[own, 1:3].tolist(), strict=True)
            # Any other pool that the files never had is one of judgment events.
            if pool != versions.current and (pool == MERGED or versions.grades(pool) is not None)
        ]
        docs = catalog.docs(query, {digest for _, digest, _ in outdated} - {MERGED}, span)
        new = versions.grades(versions.current)
        for at, digest, old in outdated:
            if old is None or new is None or digest not in docs:
                not_kept += lists.sums[at, 0]
            else:
                stale.append(at)
                before.append((docs[digest], old))
                after.append((docs[digest], new))
    return stale, before, after, round(not_kept)


def _scores(lists: list[_Graded], layout: Layout) -> Floats:
    """What a search with each list adds to the layout's columns, and then to those of the lead measure."""
    sums = np.zeros((len(lists), len(layout.columns) + len(_LEAD)))
    searches, pools = _as_searches(lists)
    (rankings, of_search), _ = by_judgments(searches, Judgments(0), 0, pools)
    if len(judged := np.flatnonzero(of_search >= 0)):
        tops, lead = Tops(rankings), np.empty((len(_LEAD), len(rankings.length)))
        first, values = layout.ranked(tops)
        Mean(_MEASURE).fill(lead, tops)
        sums[judged, first : first + values.shape[1]] = values[of_search[judged]]
        sums[judged, -len(_LEAD) :] = lead.T[of_search[judged]]
    return sums


def _as_searches(lists: list[_Graded]) -> tuple[Searches, SearchPools]:
    """In the form of remembered searches, whose documents are digests too."""
    rows = np.zeros(len(lists), JOINED_SEARCH)
    rows["flags"], rows["results"] = LISTED, [len(docs) // 4 for docs, _ in lists]
    rows["results_at"] = np.cumsum(rows["results"]) - rows["results"]
    words = np.frombuffer(b"".join(docs for docs, _ in lists), np.int32).astype(np.int64)
    sizes = np.array([len(grades) for _, grades in lists])
    pools = SearchPools.same_for(len(lists), NO_POOL)._replace(
        bounds=np.append(0, np.cumsum(sizes)),
        docs=np.array([doc for _, grades in lists for doc in grades], np.int64),
        grades=np.array([grade for _, grades in lists for grade in grades.values()], float),
    )
    pools.of_search[:, SHARED] = np.where(sizes > 0, np.arange(len(lists)), NO_POOL)
    return Searches(rows, words, np.empty(0, GRADE), np.empty((len(lists), 0), np.uint16), 0), pools
