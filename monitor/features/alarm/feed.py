"""The worker's half of the alarm: a few numbers per search.

Everything that learns is in the reporter, which sees all workers' searches in the order of time. So batches
cannot change an alarm, and the ledger carries its state over a restart.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from monitor.base.arrays import Floats, Hashes, Ints, LabelIds, Rows
from monitor.base.bounds import Bounds
from monitor.base.hashing import mix, prefetch
from monitor.base.jit import kernel
from monitor.base.tables import END, LOOK_AHEAD
from monitor.base.times import DAY
from monitor.core.columns.rows import FUTURE, INTERLEAVED, LISTED, RANDOMIZED, REFINED, copy_words, words_for
from monitor.core.columns.samples import top_digest
from monitor.core.scoring.frequent import Counted, FrequentQueries
from monitor.core.scoring.scored import Scored
from monitor.core.scoring.summing import segment_name
from monitor.features.alarm.monitored import RR_ON_CLICKS, MonitoredMeasure, monitored_measures
from monitor.features.port import ListObserver
from monitor.measures.rankings import Rankings
from monitor.settings import Settings

NAME = "alarms"
TIE_BITS = 20  # bits of the search id that order searches of one time, so that arrival never decides
USER_BITS = 20
UNKNOWN_LIST, EMPTY_LIST = 0, 2  # the digest of any other list is odd
PLACED_FEEDBACK, UNPLACED_FEEDBACK = 1, 2  # a search had feedback with a rank, or only without one
_LONGEST_QUERY = 1024  # the bytes of a query that are kept to be shown

FEED_ROW = np.dtype(
    [
        ("order", "i8"),  # the time, followed by TIE_BITS of the search id
        ("query", "i4"),  # a part of its hash or, while it is private, of its alias (see `Counted`)
        ("user", "i4"),  # a short hash that changes every day, and so names nobody; END for no user
    ]
)
READING = np.dtype(
    [
        ("value", "f4"),  # higher is better; NaN where the search does not count
        # With judgments by query, searches are compared within one `key`: a hash of the query and its scope.
        # Others are compared within their query, and `key` is its alias, under which it may have a past.
        ("key", "i4"),
        # On clicks, `support` is the kind of feedback (0 for none) and `digest` a hash of the top results.
        # On judgments, they are the judged share of the results and a hash of the query's grades.
        ("support", "f4"),
        ("digest", "i4"),
        # On judgments: how many grades there are, and the value of a list with just one hit, at its top.
        ("grades", "i4"),
        ("worth", "f4"),
    ]
)
# A sample's words hold its query (`query_bytes`), and then its search id and top results, if kept (`bytes`).
SAMPLE = np.dtype([("time", "i8"), *((name, "i4") for name in ("query", "list", "query_bytes", "bytes"))])


class FeedSamples(Struct):
    """The searches of a feed whose texts are kept as examples."""

    rows: Rows  # SAMPLE
    segments: LabelIds
    words: Hashes


class Feed(Struct):
    """What a worker sends the alarm about one batch: its searches, in the order of time."""

    searches: Rows  # FEED_ROW
    names: list[tuple[str, str]]
    segments: LabelIds  # per search and dimension, an index into `names`
    readings: dict[str, Rows]  # by the key of a monitored measure, a READING per search
    samples: FeedSamples  # of queries whose text may be stored


class _Columns(NamedTuple):
    """The arrays that `_gather` fills."""

    searches: Rows
    aliases: Ints
    lists: Ints
    samples: Rows
    sampled: Ints
    words: Hashes


class _Pools(NamedTuple):
    """What a READING says of each ranking's pool of grades."""

    digests: Hashes
    sizes: Ints
    worth: Floats


class AlarmObserver(ListObserver[Feed]):
    name = NAME

    def __init__(self, settings: Settings, bounds: Bounds, frequent: FrequentQueries) -> None:
        super().__init__()
        self._monitored, self._frequent = monitored_measures(settings), frequent
        graded = any(each.basis != "clicks" for each in self._monitored)
        if graded and RR_ON_CLICKS.key not in (each.key for each in self._monitored):
            self._monitored.append(RR_ON_CLICKS)
        # A search that was scored early lacks part of its feedback.
        self._least_age = 0 if bounds.whole_log else settings.first_window

    def observe(self, scored: Scored) -> None:
        if not self._monitored:
            return
        rows, counted = scored.searches.rows, self._frequent.of(scored.searches)
        order = np.empty(len(rows), np.int64)
        left_out = _order(rows, scored.now - self._least_age, order)
        if left_out == len(rows):
            return
        chosen = np.argsort(order, kind="stable")[left_out:]
        count, words = len(chosen), scored.searches.words
        out = _Columns(
            searches=np.empty(count, FEED_ROW),
            aliases=np.empty(count, np.int64),
            lists=np.empty(count, np.int64),
            samples=np.empty(count, SAMPLE),
            sampled=np.empty(count, np.int64),
            words=np.empty(len(words), np.int64),
        )
        samples, used = _gather(rows, words, counted, order, chosen, out)
        names, segments = _segments(scored, chosen)
        readings = {
            monitored.key: _readings(scored, monitored, chosen, out)
            for monitored in self._monitored
            if monitored.basis in scored.graded
        }
        shown = FeedSamples(
            out.samples[:samples].copy(), segments[out.sampled[:samples]], out.words[:used].copy()
        )
        self.items.append(Feed(out.searches, names, segments, readings, shown))


def _segments(scored: Scored, chosen: Ints) -> tuple[list[tuple[str, str]], LabelIds]:
    """The segments of the chosen searches, and per search and dimension an index into them."""
    labels = scored.labels
    dimensions = [at for at, column in enumerate(labels.columns) if column and column.kind == "segment"]
    names: list[tuple[str, str]] = []
    segments = np.empty((len(chosen), len(dimensions)), np.uint16)
    for slot, column in enumerate(dimensions):
        ids = scored.searches.labels[:, column].take(chosen).astype(np.int64)
        present = np.bincount(ids) > 0
        segments[:, slot] = (present.cumsum() + len(names) - 1).take(ids)
        names += [segment_name(label or ~column, labels) for label in np.flatnonzero(present).tolist()]
    return names, segments


def _readings(scored: Scored, monitored: MonitoredMeasure, chosen: Ints, out: _Columns) -> Rows:
    """One measure's READING for each chosen search."""
    values = scored.values(monitored.measure, monitored.basis)
    readings = np.zeros(len(chosen), READING)
    readings["value"] = (values if monitored.measure.higher_is_better else 1 - values).take(chosen)
    readings["key"] = out.aliases
    if monitored.basis == "clicks":
        readings["digest"] = out.lists
        clicked, first_rank = scored.behaviour.clicked, scored.behaviour.first_rank
        readings["support"] = np.where(first_rank, PLACED_FEEDBACK, clicked * UNPLACED_FEEDBACK).take(chosen)
    else:
        graded, coverage = scored.graded[monitored.basis], monitored.coverage
        rankings = graded.rankings
        assert rankings.digests is not None
        pools = _Pools(rankings.digests, rankings.count_in_pool(np.isfinite), _worth(rankings, monitored))
        _read_pools(chosen, graded.of_search, pools, readings)
        readings["support"] = scored.values(coverage, monitored.basis).take(chosen) if coverage else np.nan
    return readings


def _worth(rankings: Rankings, monitored: MonitoredMeasure) -> Floats:
    """Per ranking, the value of a list with one hit at its top. In nDCG it falls as the pool grows."""
    each, ones = np.arange(len(rankings.pool)), np.ones(len(rankings.pool), np.int64)
    grade = np.full(len(each), monitored.measure.scope.rel or 1.0)
    one_hit = replace(rankings, length=ones, listed=ones > 0, owner=each, rank=ones, grade=grade)
    with np.errstate(all="ignore"):  # a pool may have nothing relevant
        values = monitored.measure.values(one_hit)
    return np.nan_to_num(values if monitored.measure.higher_is_better else 1 - values, posinf=0, neginf=0)


@kernel
def _order(searches: Rows, latest: int, order: Ints) -> int:
    """Give each search its sort key, or END if it must not feed the alarm. Returns how many got END."""
    left_out = 0
    for index in range(len(searches)):
        search = searches[index]
        if search.flags & (REFINED | RANDOMIZED | INTERLEAVED | FUTURE) or not 0 <= search.time <= latest:
            order[index] = END
            left_out += 1
        else:
            order[index] = search.time << TIE_BITS | search.id & (2**TIE_BITS - 1)
    return left_out


@kernel
def _gather(
    searches: Rows, words: Hashes, counted: Counted, order: Ints, chosen: Ints, out: _Columns
) -> tuple[int, int]:
    """Copy the chosen searches and their samples to `out`. Returns the number of samples and of words."""
    samples = used = 0
    for at in range(len(chosen)):
        prefetch(words, searches[chosen[min(at + LOOK_AHEAD, len(chosen) - 1)]].results_at)
        index = chosen[at]
        search, row = searches[index], out.searches[at]
        row.order, out.aliases[at] = order[index], counted.alias[index] >> 32
        row.query = search.query >> 32 if counted.frequent[index] else out.aliases[at]
        row.user = mix(search.user, search.time // DAY) & (2**USER_BITS - 1) if search.user else END
        if search.results:
            out.lists[at] = top_digest(0, words, search.results_at, search.results) >> 32 | 1
        else:
            out.lists[at] = EMPTY_LIST if search.flags & LISTED else UNKNOWN_LIST
        if counted.first[index] or (search.sample_bytes and counted.frequent[index]):
            sample, out.sampled[samples] = out.samples[samples], at
            sample.time, sample.query, sample.list = search.time, row.query, out.lists[at]
            sample.query_bytes, sample.bytes = min(search.query_bytes, _LONGEST_QUERY), search.sample_bytes
            used = copy_words(words, search.query_at, words_for(sample.query_bytes), out.words, used)
            used = copy_words(words, search.sample_at, words_for(sample.bytes), out.words, used)
            samples += 1
    return samples, used


@kernel
def _read_pools(chosen: Ints, of_search: Ints, pools: _Pools, readings: Rows) -> None:
    """Fill in the readings of the searches that were scored on judgments by query."""
    for at in range(len(chosen)):
        ranking, reading = of_search[chosen[at]], readings[at]
        if ranking != END and pools.digests[ranking, 1] >> 32:
            reading.key, reading.digest = pools.digests[ranking, 0] >> 32, pools.digests[ranking, 1] >> 32
            reading.grades, reading.worth = pools.sizes[ranking], pools.worth[ranking]
