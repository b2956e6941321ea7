"""The worker's half of the history of queries: sums by hour, query, result list and segments."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Bools, Floats, Hashes, Ints, LabelIds, Rows
from monitor.base.blocks import zeroed
from monitor.base.hashing import hash_text, mix
from monitor.base.jit import kernel
from monitor.base.stored import Changes, pack
from monitor.base.tables import END, distinct
from monitor.base.times import HOUR
from monitor.core.columns.rows import FUTURE, LISTED, REFINED
from monitor.core.columns.samples import SAMPLE_RESULTS
from monitor.core.scoring.frequent import SLOTS, Counted, FrequentQueries
from monitor.core.scoring.pools import OVERRIDES, SHARED
from monitor.core.scoring.scored import Scored
from monitor.core.windows.periods import LONGEST_BLOCK
from monitor.core.windows.tables import Table, added, groups
from monitor.features.history.blocks import fewer_rows
from monitor.features.history.file_pools import Edits
from monitor.features.history.rows import (
    CLICKS,
    DIMENSION,
    FIXED,
    KEYS,
    LONGEST_TEXT,
    NAME,
    NOTHING,
    UNLISTED,
    Columns,
    Part,
    QueryText,
    ResultList,
    pool_digests,
)
from monitor.features.history.shown import DueLists
from monitor.measures import unlisted

_MOST_PRIVATE = 2**17  # searches that wait in memory for their query to become frequent
_PRIVATE_PIECE = 2**12
_FIRST_DIMENSION = len(KEYS)
_HOUR, _SIGN, _COUNTED, _ROW = range(4)  # the columns of `_Searches.facts`


class _Searches(NamedTuple):
    """Searches with a row each, before they are added up."""

    key_names: tuple[str, ...]
    keys: Hashes
    facts: Ints  # the hour, the sign, a bit for each of UNLISTED and CLICKS, and a hash of hour and keys
    values: Floats  # per item of `Columns.series`

    def part(self, which: Ints) -> "_Searches":
        return _Searches(
            self.key_names, self.keys.take(which, 0), self.facts.take(which, 0), self.values.take(which, 0)
        )


class HistoryObserver:
    """Only frequent queries leave it. The searches of a private one follow once it has become frequent."""

    name = NAME
    columns: Sequence[str] = ()

    def __init__(self, frequent: FrequentQueries, columns: Columns) -> None:
        self._frequent, self._columns, self._edits, self._due = frequent, columns, Edits(), DueLists()
        self._public: list[_Searches] = []
        self._private: list[_Searches] = []
        self._now_frequent: list[Hashes] = []
        self._texts: list[QueryText] = []
        self._lists: list[ResultList] = []
        self._booked_keys: dict[frozenset[str], int] = {}
        self._booked: dict[int, list[str]] = {}
        # A text is sent once per block, and is deleted with the block.
        self._sent_texts = zeroed((SLOTS,), np.int64)
        self._label_version, self._label_hashes = -1, np.zeros(1, np.int64)
        self._label_texts: dict[int, str] = {}

    def observe(self, scored: Scored) -> None:
        counted, rows = self._frequent.of(scored.searches), scored.searches.rows
        public = self._take(scored, counted, counted.frequent)
        if counted.first.any():
            self._now_frequent.append(counted.query[counted.first])
        blocks = rows["time"] // LONGEST_BLOCK
        stamps = counted.query + blocks
        if len(new := np.flatnonzero(public & (self._sent_texts[counted.slot] != stamps))):
            new = new[distinct(stamps[new])[0]]
            self._sent_texts[counted.slot[new]] = stamps[new]
            new = new[rows["query_bytes"][new] <= LONGEST_TEXT]
            texts = (text.decode().rstrip(" ") for text in scored.searches.query_texts(new))
            starts = blocks[new] * LONGEST_BLOCK
            self._texts += map(QueryText, counted.query[new].tolist(), starts.tolist(), texts)

    def amend(self, scored: Scored) -> None:
        # A remembered search also has its query's hash if an event judged it, which leaves it private.
        counted = self._frequent.recall(scored.searches)
        self._take(scored, counted, self._frequent.are_frequent(counted.query))

    def drain(self, complete_until: int | None) -> bytes | None:
        self._release()
        by_hour: dict[int, list[Table]] = {}
        columns = [*self._columns.scores, *CLICKS]
        for _, alike in itertools.groupby(self._public, lambda searches: searches.key_names):
            for hour, table in _added_up(_joined(list(alike)), columns, self._label_texts).items():
                by_hour.setdefault(hour, []).append(table)
        tables = {hour: added(each) if each[1:] else each[0] for hour, each in by_hour.items()}
        judged = self._edits.since_last_call(self._frequent.judgments.files.rows)
        if not (tables or judged):
            return None
        part = Part(tables, self._texts, self._lists, self._booked, judged)
        self._public, self._texts, self._lists, self._booked = [], [], [], {}
        return pack(part)

    def changes(self) -> Changes:
        return self._edits.changes()

    def restore(self, stored: Mapping[str, bytes]) -> None:
        self._edits.restore(stored)

    def _take(self, scored: Scored, counted: Counted, frequent: Bools) -> Bools:
        """Keep the searches for the next entry, or for later. Returns which are for the entry."""
        searches, labels = scored.searches, scored.labels
        if labels.version != self._label_version:
            self._label_version, self._label_hashes = labels.version, np.zeros(2**16, np.int64)
            hashes = {label: hash_text(tag.value) for label, tag in labels.tags.items()}
            self._label_hashes[list(hashes)] = list(hashes.values())
            self._label_texts = {hashes[label]: tag.value for label, tag in labels.tags.items()}
        dimensions = {
            at: each.name for at, each in enumerate(labels.columns) if each and each.kind == "segment"
        }
        count, names = len(searches.rows), (*KEYS, *(DIMENSION + name for name in dimensions.values()))
        values = np.stack([scored.values(measure, basis) for basis, measure in self._columns.series], axis=1)
        taken = _Searches(
            names, np.empty((count, len(names)), np.int64), np.empty((count, 4), np.int64), values
        )
        taken.keys[:, 0], taken.keys[:, 2], taken.facts[:, _SIGN] = counted.query, _pools(scored), scored.sign
        taken.keys[:, 3] = self._key_of(scored.booking.terms.columns)
        columns = np.array(list(dimensions), np.int64)
        _describe(
            searches.rows, searches.words, searches.grades, searches.doc_shift,
            searches.labels, columns, self._label_hashes, taken.keys, taken.facts,
        )  # fmt: skip
        taken.facts[:, _COUNTED] <<= len(UNLISTED)
        for bit, kind in enumerate(scored.kinds[unlisted.UNCLICKED :]):
            taken.facts[np.flatnonzero(kind), _COUNTED] |= 1 << bit
        usable = (counted.query != 0) & ~searches.having(FUTURE)
        if len(rest := np.flatnonzero(usable & ~frequent)):
            self._keep_private(taken.part(rest))
        if (public := usable & frequent).any():
            self._public.append(taken if public.all() else taken.part(np.flatnonzero(public)))
            if scored.sign > 0:  # also in an amendment, where a later page makes a new list
                self._lists += self._due.of(scored, counted.query, taken.keys[:, 1].copy(), public)
        return public  # type: ignore[no-any-return]

    def _key_of(self, columns: frozenset[str]) -> int:
        """Scoring anew must leave alone the measures that were added since, and so lack these searches."""
        if columns not in self._booked_keys:
            judged = sorted(name for name in columns if name.startswith("judgments/"))
            self._booked_keys[columns] = key = hash_text(" ".join(judged))
            self._booked[key] = judged
        return self._booked_keys[columns]

    def _keep_private(self, searches: _Searches) -> None:
        pieces = self._private
        if pieces and pieces[-1].key_names == searches.key_names and len(pieces[-1].keys) < _PRIVATE_PIECE:
            searches = _joined([pieces.pop(), searches])
        pieces.append(searches)
        while sum(len(piece.keys) for piece in pieces[1:]) > _MOST_PRIVATE:
            del pieces[0]

    def _release(self) -> None:
        if not self._now_frequent:
            return
        queries, self._now_frequent = np.concatenate(self._now_frequent), []
        maybe = np.zeros(2**16, bool)
        maybe[queries & 0xFFFF] = True
        for piece in self._private:
            found = np.flatnonzero(maybe[piece.keys[:, 0] & 0xFFFF])
            if len(found := found[np.isin(piece.keys[found, 0], queries)]):
                self._public.append(piece.part(found))
                piece.keys[found, 0] = NOTHING


def _pools(scored: Scored) -> Hashes:
    """Per search, the digest of the judgments by query that scored it."""
    searches = scored.searches
    fixed = (searches.rows["flags"] & (LISTED | REFINED) != LISTED) | (searches.rows["judgments"] > 0)
    if not (pools := scored.pools):
        return np.where(fixed, FIXED, NOTHING)
    size = pools.bounds[-1]
    digests = pool_digests(pools.bounds, pools.docs[:size] >> searches.doc_shift, pools.grades[:size])
    own = np.append(digests, NOTHING)[pools.of_search[:, SHARED]]  # END is the last
    return np.where(fixed | (pools.of_search[:, OVERRIDES] != END), FIXED, own)


def _joined(pieces: list[_Searches]) -> _Searches:
    if len(pieces) == 1:
        return pieces[0]
    return _Searches(
        pieces[0].key_names, *map(np.concatenate, zip(*(each[1:] for each in pieces), strict=True))
    )


def _added_up(searches: _Searches, columns: list[str], texts: dict[int, str]) -> dict[int, Table]:
    firsts, numbers = distinct(searches.facts[:, _ROW])
    counts = np.bincount(numbers)
    amended = np.bincount(numbers, searches.facts[:, _SIGN]) < counts
    places, spans, used = np.empty(len(firsts), np.int64), {}, 0
    for hour, rows in groups(searches.facts[firsts, _HOUR]):
        keys, within = fewer_rows(searches.keys.take(firsts[rows], 0), counts[rows], amended[rows])
        places[rows], spans[hour * HOUR] = used + within, (keys, slice(used, used + len(keys)))
        used += len(keys)
    sums, names = np.zeros((used, len(columns))), list(searches.key_names)
    _add(searches.facts, searches.values, places[numbers], sums)
    return {hour: Table(names, keys, columns, sums[own], texts) for hour, (keys, own) in spans.items()}


@kernel
def _describe(
    searches: Rows,
    words: Hashes,
    grades: Rows,
    doc_shift: int,
    labels: LabelIds,
    dimensions: Ints,
    label_hashes: Hashes,
    keys: Hashes,
    facts: Ints,
) -> None:
    """Fill in each search's list, segments, hour and clicks, and the hash that tells its row."""
    for index in range(len(searches)):
        search, digest, clicked = searches[index], NOTHING, 0
        if search.flags & (LISTED | REFINED) == LISTED:
            digest = search.results + 1
            for at in range(search.results_at, search.results_at + search.results):
                digest = digest * 0x5851F42D4C957F2D + np.int32(words[at] >> doc_shift)
            digest = mix(0, digest)
        for at in range(search.clicks_at, search.clicks_at + search.clicks):
            if 0 < grades[at].rank <= SAMPLE_RESULTS:
                clicked |= 1 << (grades[at].rank - 1)
        keys[index, 1], facts[index, _HOUR], facts[index, _COUNTED] = digest, search.time // HOUR, clicked
        for at in range(len(dimensions)):
            keys[index, _FIRST_DIMENSION + at] = label_hashes[labels[index, dimensions[at]]]
        row = facts[index, _HOUR]
        for at in range(keys.shape[1]):
            row = row * 0x5851F42D4C957F2D + keys[index, at]
        facts[index, _ROW] = mix(0, row)


@kernel
def _add(facts: Ints, values: Floats, rows: Ints, sums: Floats) -> None:
    series = values.shape[1]
    for index in range(len(rows)):
        row, sign = sums[rows[index]], facts[index, _SIGN]
        row[0] += sign
        for at in range(series):
            value = values[index, at]
            if not np.isnan(value):
                row[1 + 3 * at] += sign
                row[2 + 3 * at] += sign * value
                row[3 + 3 * at] += sign * value * value
        if facts[index, _COUNTED]:
            for bit in range(len(row) - 1 - 3 * series):
                row[1 + 3 * series + bit] += sign * (facts[index, _COUNTED] >> bit & 1)
