"""Scores the past by the judgment files as they are now.

History keeps its sums as they were counted. A judged score depends only on the list and the judgments, so
what an edit changes is worked out when a range is read, from how often each list was shown.
"""

from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Floats
from monitor.base.hashing import hash_text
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
    FIXED,
    KEYS,
    MERGED,
    NOTHING,
    Columns,
    dimensions_of,
)
from monitor.measures.tallies import Mean
from monitor.measures.top import Tops
from monitor.settings.core import ALL

_LISTS_AT_ONCE = 256
_MEASURE = Columns().leads["judgments"]
_LEAD = Columns().of("judgments", _MEASURE)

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
    stale, before, after, not_kept = _stale(rows, span, catalog)
    if not before:
        return Rescored(added([]), added([]), 0, not_kept)
    pair = np.array([stale.get(key, -1) for key in row_hashes(rows.keys[:, : len(KEYS)]).tolist()])
    rows, pair = rows.part(pair >= 0), pair[pair >= 0]
    change, searches = _scores(after, layout) - _scores(before, layout), rows.sums[:, 0]
    for key, within in groups(rows.key(BOOKED)):
        lacking = np.flatnonzero(~np.isin(layout.columns, booked.get(key, [])))
        change[np.ix_(np.unique(pair[within]), lacking)] = 0
    own = np.pad(change[pair, -len(_LEAD) :] * searches[:, None], ((0, 0), (1, 0)))
    of_queries = Table(rows.key_names, rows.keys, ["searches", *_LEAD], own, rows.texts)
    segments, sums = [(ALL, ALL)], [np.bincount(pair, searches, len(change)) @ change]
    names = rows.texts | {NOTHING: NONE, MERGED: UNKNOWN}
    for dimension in dimensions_of(rows):
        for value, within in groups(rows.key(DIMENSION + dimension)):
            segments.append((dimension, names.get(value, OTHER)))
            sums.append(np.bincount(pair[within], searches[within], len(change)) @ change)
    keys = np.array([[hash_text(text) for text in segment] for segment in segments])
    texts = {hash_text(text): text for segment in segments for text in segment}
    of_segments = Table(
        ["dimension", "segment"], keys, layout.columns, np.array(sums)[:, : -len(_LEAD)], texts
    )
    merged = searches[(rows.keys[:, len(KEYS) :] == MERGED).any(axis=1)].sum()
    return Rescored(of_queries, of_segments, round(searches.sum()), not_kept, round(merged))


def _stale(
    rows: Table, span: Range, catalog: Catalog
) -> tuple[dict[int, int], list[_Graded], list[_Graded], int]:
    """The lists that an earlier version of the files scored: their numbers by key, and both versions."""
    numbers: dict[int, int] = {}
    before: list[_Graded] = []
    after: list[_Graded] = []
    lists, not_kept = rows.by(KEYS, ["searches"]), 0.0
    keys = row_hashes(lists.keys)
    for query, own in groups(lists.keys[:, 0]):
        versions = catalog.versions(query)
        if {*lists.keys[own, 2].tolist()} <= {versions.current, FIXED}:
            continue
        known = catalog.lists(query, span)
        for at, (_, digest, pool, _) in zip(own.tolist(), lists.keys[own].tolist(), strict=True):
            old, new = versions.grades(pool), versions.grades(versions.current)
            if pool in (versions.current, FIXED) or (old is None and pool != MERGED):
                continue
            if old is None or new is None or digest not in known:
                not_kept += lists.sums[at, 0]
                continue
            numbers[int(keys[at])] = len(before)
            before.append((known[digest].docs, old))
            after.append((known[digest].docs, new))
    return numbers, before, after, round(not_kept)


def _scores(lists: list[_Graded], layout: Layout) -> Floats:
    """What a search with each list adds to the layout's columns, and then to those of the lead measure."""
    sums = np.zeros((len(lists), len(layout.columns) + len(_LEAD)))
    for start in range(0, len(lists), _LISTS_AT_ONCE):
        searches, pools = _as_searches(lists[start : start + _LISTS_AT_ONCE])
        (rankings, of_search), _ = by_judgments(searches, Judgments(0), 0, pools)
        if len(judged := np.flatnonzero(of_search >= 0)):
            tops, lead = Tops(rankings), np.empty((len(_LEAD), len(rankings.length)))
            first, values = layout.ranked(tops)
            Mean(_MEASURE).fill(lead, tops)
            sums[start + judged, first : first + values.shape[1]] = values[of_search[judged]]
            sums[start + judged, -len(_LEAD) :] = lead.T[of_search[judged]]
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
