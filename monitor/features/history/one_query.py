"""One query over a range: its scores by segment and over time, and the results that it got."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from monitor.base.arrays import Floats
from monitor.base.times import DAY, format_duration, format_time
from monitor.core.scoring.layout import Record, rounded
from monitor.core.windows.history import History
from monitor.core.windows.periods import Range
from monitor.core.windows.segments import Segment, in_order
from monitor.core.windows.tables import Table, added, groups
from monitor.events.queries import normalise
from monitor.events.tags import NONE, OTHER
from monitor.features.history.catalog import Versions
from monitor.features.history.rows import (
    CLICKS,
    DIMENSION,
    FIXED,
    LIST,
    MERGED,
    NOTHING,
    UNLISTED,
    QueryColumns,
    ResultList,
    dimensions_of,
    in_segment,
)
from monitor.features.history.store import QueryStore
from monitor.measures import unlisted
from monitor.measures.tallies import Mean
from monitor.settings.core import ALL

_MOST_RESULTS, _MOST_LISTS = 50, 10


def story(
    store: QueryStore,
    history: History,
    text: str,
    span: Range,
    before: Range | None,
    segment: Segment,
    markers: Sequence[tuple[int, str]],
) -> Record | None:
    """None for a query that is not kept. `scores` has every segment; the rest is of the given one."""
    query = int(normalise([text]).hashes[0])
    if (known := store.text(query)) is None:
        return None
    step, _ = history.plotted(span, hourly_for=DAY)
    versions, columns = store.catalog.versions(query), store.columns
    lists = store.lists(query, Range((before or span).since, span.until))

    def over(period: Range) -> tuple[Table, Record]:
        steps = history.steps(
            period, max(step, history.periods.step_at(max(period.since, history.since or 0)))
        )
        tables = [store.rows(each, query) for each in steps]
        sums = np.array(
            [in_segment(table, segment).in_columns(columns.scores).sum(axis=0) for table in tables]
        )
        sums = sums.reshape(-1, len(columns.scores))
        points = [
            {
                "since": format_time(since),
                "until": format_time(until),
                "searches": round(count),
                "scores": scores,
            }
            for (since, until), count, scores in zip(
                steps, sums[:, 0].tolist(), _scores(sums, columns), strict=True
            )
            if count > 0
        ]
        whole = added(tables)
        [scores] = _scores(sums.sum(axis=0, keepdims=True), columns)
        results = _results(whole, segment, lists, versions)
        return whole, {**history.described(period), "scores": scores, "history": points, **results}

    rows, now = over(span)
    sums = dict(_by_segment(rows, columns))
    segments = in_order(sums)
    return {
        "query": known,
        "dimension": segment[0],
        "segment": segment[1],
        "step": format_duration(step),
        **now,
        "scores": [
            {"dimension": dimension, "segment": value, **score}
            for (dimension, value), scores in zip(
                segments, _scores(np.array([sums[each] for each in segments]), columns), strict=True
            )
            for score in scores
        ],
        "before": before and over(before)[1],
        "markers": [
            {"timestamp": format_time(time), "text": name}
            for time, name in markers
            if (before or span).since <= time < span.until
        ],
    }


def _by_segment(table: Table, columns: QueryColumns) -> Iterator[tuple[Segment, Floats]]:
    sums = table.in_columns(columns.scores)
    yield (ALL, ALL), sums.sum(axis=0)
    for dimension in dimensions_of(table):
        for value, rows in groups(table.key(DIMENSION + dimension)):
            if value != MERGED:
                yield (
                    (dimension, NONE if value == NOTHING else table.texts.get(value, OTHER)),
                    sums[rows].sum(axis=0),
                )


def _scores(sums: Floats, columns: QueryColumns) -> list[list[Record]]:
    """For each row of sums, its scores as the report has them."""
    found: list[list[Record]] = [[] for _ in sums]
    for at, (basis, measure) in enumerate(columns.series):
        own = np.round(sums[:, 1 + 3 * at : 4 + 3 * at], 11)
        if (basis, measure.kind) == ("clicks", "ranked"):
            gone = unlisted.left_out_of_query(sums[:, -len(UNLISTED) :].T)[:, None]
            own = np.hstack(unlisted.thinned(own[:, :1], own[:, 1:], gone, 0.0))
        values, counts, errors = Mean.read(own)
        for scores, value, count, error in zip(
            found, rounded(values), counts.tolist(), rounded(errors), strict=True
        ):
            if value is not None:
                scores.append(
                    {
                        "basis": basis,
                        "measure": measure.name,
                        "value": value,
                        "searches": round(count),
                        "stderr": error,
                    }
                )
    return found


def _top(shown: ResultList) -> list[int]:
    return memoryview(shown.docs).cast("i")[: len(CLICKS)].tolist()


def _results(whole: Table, segment: Segment, known: dict[int, ResultList], versions: Versions) -> Record:
    """The top results of the lists that are kept, the most shown first."""
    lists = in_segment(whole, segment).by([LIST], ["searches", *CLICKS])
    ids = {
        doc: str(text)
        for shown in known.values()
        if shown.ids
        for doc, text in zip(_top(shown), msgspec.json.decode(b"[" + shown.ids), strict=False)
    }
    judged, listed = versions.grades(versions.current) or {}, 0.0
    counts: dict[int, Floats] = {}  # impressions, the sum of their ranks, and clicks
    grades: dict[int, float] = {}
    tops: Counter[tuple[int, ...]] = Counter()
    for digest, (searches, *clicks) in zip(lists.keys[:, 0].tolist(), lists.sums.tolist(), strict=True):
        if shown := known.get(digest):
            listed += searches
            docs = _top(shown)
            tops[tuple(docs)] += round(searches)
            for rank, (doc, clicked) in enumerate(zip(docs, clicks, strict=False), 1):
                if doc not in docs[: rank - 1]:
                    counts[doc] = counts.get(doc, 0) + np.array([searches, searches * rank, clicked])
            if versions.current == FIXED or not versions.pools:  # the grades are from events, or per segment
                own = zip(docs, np.frombuffer(shown.grades).tolist(), strict=False)
                grades |= {doc: grade for doc, grade in own if not math.isnan(grade)}
    most_shown = sorted(
        (doc for doc in counts if counts[doc][0] > 0), key=lambda doc: (-counts[doc][0], counts[doc][1], doc)
    )
    results = [
        {
            "doc_id": ids.get(doc),
            "rank": round(float(counts[doc][1] / counts[doc][0]), 2),
            "impressions": round(counts[doc][0]),
            "clicks": max(round(counts[doc][2]), 0),
            "grade": judged.get(doc, grades.get(doc)),
        }
        for doc in most_shown[:_MOST_RESULTS]
    ]
    unknown = 0 if segment[0] == ALL else whole.sums[whole.key(DIMENSION + segment[0]) == MERGED, 0].sum()
    return {
        "searches": round(lists.sums[:, 0].sum()),
        "searches_with_list": round(listed),
        "searches_without_segment": round(unknown),
        "results": results,
        "lists": [
            {"results": [ids.get(doc) for doc in top], "searches": tops[top]}
            for top in sorted(+tops, key=lambda top: (-tops[top], top))[:_MOST_LISTS]
        ],
    }
