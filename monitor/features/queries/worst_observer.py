"""The worker's half of the worst queries: sums per frequent query and slice of time."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.base.arrays import Floats, Hashes, Ints, Links, Rows
from monitor.base.blocks import zeroed
from monitor.base.bounds import UNLIMITED, Bounds
from monitor.base.hashing import mix, prefetch
from monitor.base.jit import kernel, step
from monitor.base.stored import pack
from monitor.base.tables import LOOK_AHEAD, Numbering, distinct, number
from monitor.base.times import ALWAYS, NEVER
from monitor.core.columns.rows import FUTURE, LISTED
from monitor.core.scoring.frequent import SLOTS, Counted, FrequentQueries
from monitor.core.scoring.lead import LEAD_MEASURES
from monitor.core.scoring.scored import Forgetful, Scored
from monitor.core.scoring.slices import bucket_length, first_bucket
from monitor.features.queries.sums import largest, query_texts

NAME = "worst_queries"
ZERO_RESULTS = "zero_results"
# Searches without a list: the unclicked; and the clicked, with the sum of those that could be ranked.
UNCLICKED, CLICKED = "unlisted_unclicked", "unlisted_clicked"
_MAIN_LISTS = (*LEAD_MEASURES, ZERO_RESULTS)
LISTS = (*_MAIN_LISTS, UNCLICKED, CLICKED)
# Where some of LISTS stand among a query's sums. A search that has a list adds to neither of the last two.
_ZERO_AT, _UNCLICKED_AT, _CLICKED_AT = (LISTS.index(name) for name in (ZERO_RESULTS, UNCLICKED, CLICKED))
_HAS_LIST = 0
LONGEST_TEXT = 300  # bytes

_MOST_QUERIES = 1024  # of one list in one batch
_MOST_WAITING = 2**19  # private searches whose own time is remembered
# The searches of one slot's query are a chain, the newest first. Links count every search that ever waited.
_CHAIN = np.dtype(
    [("query", "i8"), ("newest", "i8"), ("length", "i8"), ("sums", "f8", (len(_MAIN_LISTS), 2))]
)
_SEARCH = np.dtype(
    [
        ("older", "i8"),
        ("start", "i8"),
        ("judged", "f8"),
        ("clicked", "f8"),
        ("zero", "?"),
        ("sign", "i1"),
        ("unlisted", "i1"),
    ]
)


class Tally(NamedTuple):
    """The sums of one of LISTS, with one item per pair of a query and a slice of time."""

    queries: Hashes
    starts: Ints
    searches: Links
    sums: Floats

    @classmethod
    def joined(cls, tallies: Sequence["Tally"]) -> "Tally":
        return cls(*map(np.concatenate, zip(*tallies, strict=True)))


class WorstPart(msgspec.Struct):
    """What a worker puts into one ledger entry."""

    windows: list[int]  # the lengths of the windows that the slices are fine enough for
    tallies: dict[str, Tally]  # under one of LISTS
    texts: dict[int, bytes]
    withheld: bytes = b""  # the ticket of a part in format 1


class _Batch(NamedTuple):
    searches: Rows
    counted: Counted
    judged: Floats
    clicked: Floats
    sign: int  # -1 takes the searches back


class _Waiting(NamedTuple):
    """The searches of private queries. Their sums are exact, and the latest also keep their time."""

    chains: Rows  # _CHAIN, by slot
    searches: Rows  # _SEARCH, a ring
    written: Ints  # one element: how many searches ever waited


class _QuerySlices(NamedTuple):
    """The sums of all LISTS as the kernel fills them, with one item per pair of a query and a slice."""

    numbering: Numbering
    search: Ints  # the index of a search that holds the query's text
    query: Hashes
    start: Ints
    sums: Floats  # a count and a sum for each of LISTS


class WorstObserver(Forgetful):
    """Sums only frequent queries, since a rare one may be private.

    A query's earlier searches wait in memory, and are added in the batch that makes it frequent.
    """

    name = NAME

    def __init__(self, frequent: FrequentQueries, bounds: Bounds) -> None:
        windows = list(bounds.windows)
        self._frequent, self._windows, self._bounded = frequent, windows, bounds.queries < UNLIMITED
        self._waiting = _Waiting(
            zeroed((SLOTS,), _CHAIN), zeroed((_MOST_WAITING,), _SEARCH), np.zeros(1, np.int64)
        )
        self._grain = math.gcd(*map(bucket_length, windows))
        self._oldest = ALWAYS if windows else NEVER  # the start of the oldest slice that a window can show
        self._named = zeroed((SLOTS,), np.int64)  # per slot, a query whose text the reporter is sure to have
        self._tallies: dict[str, list[Tally]] = {}
        self._texts: dict[int, bytes] = {}

    def observe(self, scored: Scored) -> None:
        counted = self._frequent.of(scored.searches)
        search = self._add_tallies(self._sum_up(scored, counted), _MOST_QUERIES)
        slot, query = counted.slot[search], counted.query[search]
        new = np.flatnonzero(self._named[slot] != query)
        new = new[distinct(query[new])[0]]
        self._named[slot[new]] = query[new]
        self._texts.update(query_texts(scored.searches, search[new], LONGEST_TEXT + 1))

    def amend(self, scored: Scored) -> None:
        self._add_tallies(self._sum_up(scored, self._frequent.recall(scored.searches)), UNLIMITED)

    def _add_tallies(self, pairs: _QuerySlices, most: int) -> Ints:
        """Keep each list's sums, in a service for `most` queries. Returns a search for each pair kept."""
        count = pairs.numbering.distinct
        query, start, sums = pairs.query[:count], pairs.start[:count], pairs.sums[:count]
        sent = np.full(count, not self._bounded)
        for index, name in enumerate(LISTS):
            kept = np.flatnonzero((sums[:, index, 0] != 0) | (sums[:, index, 1] != 0))
            if self._bounded and len(kept) > most:
                _, of_pair = distinct(query[kept])
                kept = kept[largest(np.bincount(of_pair, sums[kept, index, 0]), most)[of_pair]]
            if len(kept):
                searches, total = (sums[:, index, column][kept] for column in (0, 1))
                self._tallies.setdefault(name, []).append(
                    Tally(query[kept], start[kept], searches.astype(np.int32), total)
                )
                sent[kept] = True
        return pairs.search[:count].compress(sent)

    def drain(self, complete_until: int | None) -> bytes | None:
        if complete_until is not None and self._windows:
            self._oldest = min(first_bucket(window, complete_until) for window in self._windows)
        if not self._tallies:
            return None
        tallies = {name: Tally.joined(each) for name, each in self._tallies.items()}
        part = WorstPart(self._windows, tallies, self._texts)
        self._tallies, self._texts = {}, {}
        if self._bounded:  # a bounded reporter forgets texts, so each part brings its own
            self._named[: self._frequent.used] = 0
        return pack(part)

    def _sum_up(self, scored: Scored, counted: Counted) -> _QuerySlices:
        judged, clicked = (scored.values(measure, basis) for basis, measure in LEAD_MEASURES.items())
        waited = self._waiting.chains["length"][counted.slot[counted.first]]
        most = int(np.count_nonzero(counted.frequent) + min(waited.sum(), _MOST_WAITING) + len(waited))
        search, query, start = np.empty((3, most), np.int64)
        pairs = _QuerySlices(Numbering.sized(most), search, query, start, np.empty((most, len(LISTS), 2)))
        batch = _Batch(scored.searches.rows, counted, judged, clicked, scored.sign)
        _tally(batch, self._grain, self._oldest, self._waiting, pairs)
        return pairs


@step
def _add(sums: Floats, sign: int, judged: float, clicked: float, zero: bool) -> None:
    for index, value in enumerate((judged, clicked)):
        if not np.isnan(value):
            sums[index, 0] += sign
            sums[index, 1] += sign * value
    sums[_ZERO_AT, 0] += sign * zero


@step
def _add_unlisted(sums: Floats, sign: int, unlisted: int, clicked: float) -> None:
    if unlisted != _HAS_LIST:
        sums[unlisted, 0] += sign
        sums[unlisted, 1] += sign * (unlisted == _CLICKED_AT and not np.isnan(clicked))


@step
def _clear(sums: Floats) -> None:
    for index in range(len(sums)):
        sums[index, 0] = sums[index, 1] = 0


@step
def _pair(pairs: _QuerySlices, search: int, query: int, start: int) -> int:
    pair, new = number(pairs.numbering, mix(query, start))
    if new:
        pairs.search[pair], pairs.query[pair], pairs.start[pair] = search, query, start
        _clear(pairs.sums[pair])
    return pair


@step
def _release(waiting: _Waiting, slot: int, search: int, pairs: _QuerySlices) -> None:
    """Add a slot's waiting searches to the pairs. Those that the ring has lost count only in the total."""
    chain = waiting.chains[slot]
    link, size = chain.newest, len(waiting.searches)
    while chain.length and link >= waiting.written[0] - size:
        row = waiting.searches[link % size]
        sums = pairs.sums[_pair(pairs, search, chain.query, row.start)]
        _add(sums, row.sign, row.judged, row.clicked, row.zero)
        _add_unlisted(sums, row.sign, row.unlisted, row.clicked)
        _add(chain.sums, -row.sign, row.judged, row.clicked, row.zero)
        link, chain.length = row.older, chain.length - 1
    if chain.length:
        sums = pairs.sums[_pair(pairs, search, chain.query, ALWAYS)]
        for index in range(len(chain.sums)):
            sums[index, 0] += chain.sums[index, 0]
            sums[index, 1] += chain.sums[index, 1]
    chain.query = chain.length = 0


@kernel
def _tally(batch: _Batch, grain: int, oldest: int, waiting: _Waiting, pairs: _QuerySlices) -> None:
    counted = batch.counted
    for index in range(len(batch.searches)):
        ahead = min(index + LOOK_AHEAD, len(batch.searches) - 1)
        prefetch(waiting.chains, 0 if counted.frequent[ahead] else counted.slot[ahead])
        search, query, chain = (
            batch.searches[index],
            counted.query[index],
            waiting.chains[counted.slot[index]],
        )
        start = ALWAYS if search.flags & FUTURE or search.time < oldest else search.time // grain * grain
        judged, clicked = batch.judged[index], batch.clicked[index]
        zero = search.flags & LISTED != 0 and search.results == 0
        unlisted = _HAS_LIST if search.flags & LISTED else _CLICKED_AT if search.clicks else _UNCLICKED_AT
        if counted.frequent[index]:
            sums = pairs.sums[_pair(pairs, index, query, start)]
            _add(sums, batch.sign, judged, clicked, zero)
            _add_unlisted(sums, batch.sign, unlisted, clicked)
            if counted.first[index] and chain.query == query:
                _release(waiting, counted.slot[index], index, pairs)
        elif query:
            if chain.query != query:
                chain.query, chain.length = query, 0
                _clear(chain.sums)
            _add(chain.sums, batch.sign, judged, clicked, zero)
            row = waiting.searches[waiting.written[0] % len(waiting.searches)]
            row.older, row.start, row.sign = chain.newest, start, batch.sign
            row.judged, row.clicked, row.zero, row.unlisted = judged, clicked, zero, unlisted
            chain.newest, chain.length = waiting.written[0], chain.length + 1
            waiting.written[0] += 1
