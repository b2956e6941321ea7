"""The worker's half of the history of queries: sums by hour, query, result list and segments."""

import itertools
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Bools, Floats, Hashes, Ints, LabelIds, Links, Rows
from monitor.base.blocks import zeroed
from monitor.base.hashing import hash_text, mix, trailing_zeros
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
from monitor.core.windows.tables import Table, added, groups, row_hashes
from monitor.features.history.blocks import MOST_ROWS, coarser
from monitor.features.history.due_lists import DueLists
from monitor.features.history.file_pools import FileEdits
from monitor.features.history.rows import (
    CLICKS,
    COUNTS,
    CTR,
    DIMENSION,
    FIXED,
    KEYS,
    LONGEST_TEXT,
    NAME,
    NOTHING,
    SEARCHES,
    ZERO_RESULTS,
    HistoryPart,
    QueryColumns,
    ResultList,
    pool_digests,
    text_line,
)
from monitor.measures import unlisted

_MOST_PRIVATE = 2**17  # searches that wait in memory for their query to become frequent
_PRIVATE_PIECE = 2**12
_FIRST_DIMENSION = len(KEYS)
_HOUR, _SIGN, _COUNTS, _SLOT = range(4)  # the columns of `_Searches.facts`


class _Searches(NamedTuple):
    """Searches with a row each, before they are added up."""

    key_names: tuple[str, ...]
    keys: Hashes
    facts: Links  # the hour, the sign, a bit for each of COUNTS, and the query's slot (see `Counted`)
    values: Floats  # of each lead measure

    def part(self, which: Ints) -> "_Searches":
        return _Searches(
            self.key_names, self.keys.take(which, 0), self.facts.take(which, 0), self.values.take(which, 0)
        )


class HistoryObserver:
    """Only frequent queries leave it. The searches of a private one follow once it has become frequent."""

    name = NAME
    columns: Sequence[str] = ()

    def __init__(self, frequent: FrequentQueries, columns: QueryColumns) -> None:
        self._frequent, self._columns, self._edits, self._due = frequent, columns, FileEdits(), DueLists()
        self._public: list[_Searches] = []
        self._private: list[_Searches] = []
        self._texts: dict[int, list[bytes]] = {}
        self._lists: list[ResultList] = []
        self._booked_keys: dict[frozenset[str], int] = {}
        self._booked: dict[int, list[str]] = {}
        # Per slot: its query once that is frequent, and its query plus the block whose text was sent last.
        self._frequent_in, self._text_sent = zeroed((2, SLOTS), np.int64)
        self._any_newly_frequent = False
        self._counts_in_use = 0  # a bit for each of COUNTS; one that no search has had gets no column
        self._label_version, self._label_hashes = -1, np.zeros(1, np.int64)
        self._label_texts: dict[int, str] = {}

    def observe(self, scored: Scored) -> None:
        counted, rows = self._frequent.of(scored.searches), scored.searches.rows
        public = self._take(scored, counted, counted.frequent)
        if len(first := np.flatnonzero(counted.first)):
            self._frequent_in[counted.slot[first]], self._any_newly_frequent = counted.query[first], True
        # A text is sent once per block, and is deleted with the block.
        blocks = rows["time"] // LONGEST_BLOCK
        stamps = counted.query + blocks
        if len(new := np.flatnonzero(public & (self._text_sent[counted.slot] != stamps))):
            new = new[distinct(stamps[new])[0]]
            self._text_sent[counted.slot[new]] = stamps[new]
            new = new[rows["query_bytes"][new] <= LONGEST_TEXT]
            for block, own in groups(blocks[new]):
                texts = (text.rstrip(b" ") for text in scored.searches.query_texts(new[own]))
                lines = map(text_line, counted.query[new[own]].tolist(), texts)
                self._texts.setdefault(block * LONGEST_BLOCK, []).extend(lines)

    def amend(self, scored: Scored) -> None:
        # A remembered search also has its query's hash if an event judged it, which leaves it private.
        counted = self._frequent.recall(scored.searches)
        self._take(scored, counted, self._frequent.are_frequent(counted.query))

    def drain(self, complete_until: int | None) -> bytes | None:
        if self._any_newly_frequent:
            self._release()
        by_hour: dict[int, list[Table]] = {}
        for _, alike in itertools.groupby(self._public, lambda searches: searches.key_names):
            for hour, table in self._added_up(_joined(list(alike))).items():
                by_hour.setdefault(hour, []).append(table)
        tables = {hour: added(each) if each[1:] else each[0] for hour, each in by_hour.items()}
        judged = self._edits.since_last_call(self._frequent.judgments.files.rows)
        if not (tables or judged):
            return None
        part = HistoryPart(tables, self._texts, self._lists, self._booked, judged)
        self._public, self._texts, self._lists, self._booked = [], {}, [], {}
        return pack(part)

    def changes(self) -> Changes:
        return self._edits.changes()

    def restore(self, stored: Mapping[str, bytes]) -> None:
        self._edits.restore(stored)

    def _take(self, scored: Scored, counted: Counted, frequent: Bools) -> Bools:
        """Keep the searches for the next entry, or for later. Returns which are for the entry."""
        taken, usable = (
            self._described(scored, counted),
            (counted.query != 0) & ~scored.searches.having(FUTURE),
        )
        if len(rest := np.flatnonzero(usable & ~frequent)):
            self._keep_private(taken.part(rest))
        if (public := usable & frequent).any():
            self._public.append(taken if public.all() else taken.part(np.flatnonzero(public)))
            if scored.sign > 0:  # also in an amendment, where a later page makes a new list
                self._lists += self._due.of(scored, counted.query, taken.keys[:, 1].copy(), public)
        return public  # type: ignore[no-any-return]

    def _described(self, scored: Scored, counted: Counted) -> _Searches:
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
        keys, facts = np.empty((count, len(names)), np.int64), np.empty((count, 4), np.int32)
        keys[:, 0], keys[:, 2] = counted.query, _pools(scored)
        keys[:, 3] = self._key_of(scored.booking.terms.columns)
        facts[:, _SIGN], facts[:, _COUNTS], facts[:, _SLOT] = scored.sign, _counts(scored), counted.slot
        _describe(
            searches.rows, searches.words, searches.grades, searches.doc_shift,
            searches.labels, np.array(list(dimensions), np.int64), self._label_hashes, keys, facts,
        )  # fmt: skip
        values = [scored.values(measure, basis) for basis, measure in self._columns.leads.items()]
        return _Searches(names, keys, facts, np.stack(values, axis=1))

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
        """Move to the next entry the waiting searches whose query has become frequent."""
        self._any_newly_frequent = False
        for piece in self._private:
            if len(
                found := np.flatnonzero(self._frequent_in.take(piece.facts[:, _SLOT]) == piece.keys[:, 0])
            ):
                self._public.append(piece.part(found))
                piece.keys[found, 0] = END

    def _added_up(self, searches: _Searches) -> dict[int, Table]:
        """A table for each hour."""
        self._counts_in_use |= int(np.bitwise_or.reduce(searches.facts[:, _COUNTS]))
        in_use = self._counts_in_use >> np.arange(len(COUNTS)) & 1
        names = [SEARCHES, *self._columns.of_leads, *itertools.compress(COUNTS, in_use.tolist())]
        places, tables = len(self._columns.of_leads) + in_use.cumsum(), {}
        by_hour = groups(searches.facts[:, _HOUR].astype(np.int64))
        for hour, own in by_hour:
            of_hour = searches.part(own) if by_hour[1:] else searches
            keys, rows = _rows(of_hour)
            sums = np.zeros((len(keys), len(names)))
            _add(of_hour.facts, of_hour.values, places, rows, sums)
            tables[hour * HOUR] = Table(list(searches.key_names), keys, names, sums, self._label_texts)
        return tables


def _rows(searches: _Searches) -> tuple[Hashes, Ints]:
    """The keys of one hour's rows, and each search's row.

    With far more rows than an hour can keep, the rare ones are merged here, which spares making their sums.
    """
    firsts, rows = distinct(row_hashes(searches.keys))
    keys = searches.keys.take(firsts, 0)
    if len(keys) <= 2 * MOST_ROWS:
        return keys, rows
    merged, amended = coarser(keys, np.bincount(rows), MOST_ROWS // 2), rows[searches.facts[:, _SIGN] < 0]
    merged[amended] = keys[amended]  # so that an amendment finds the row of its search
    firsts, merged_rows = distinct(row_hashes(merged))
    return merged.take(firsts, 0), merged_rows[rows]


def _counts(scored: Scored) -> Links:
    """Per search, a bit for each of COUNTS but the clicks by rank."""
    clicked, empty = (scored.values(measure, "clicks") for measure in (CTR, ZERO_RESULTS))
    bits = np.zeros(len(clicked), np.int32)
    without_list = scored.kinds[unlisted.UNCLICKED :] > 0
    for bit, holds in enumerate([clicked > 0, empty >= 0, empty > 0, *without_list], len(CLICKS)):
        bits += holds * np.int32(1 << bit)
    return bits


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
    facts: Links,
) -> None:
    """Fill in each search's list, segments, hour and clicks by rank."""
    for index in range(len(searches)):
        search, digest = searches[index], NOTHING
        if search.flags & (LISTED | REFINED) == LISTED:
            digest = search.results + 1
            for at in range(search.results_at, search.results_at + search.results):
                digest = digest * 0x5851F42D4C957F2D + np.int32(words[at] >> doc_shift)
            digest = mix(0, digest)
        for at in range(search.clicks_at, search.clicks_at + search.clicks):
            if 0 < grades[at].rank <= SAMPLE_RESULTS:
                facts[index, _COUNTS] |= 1 << (grades[at].rank - 1)
        keys[index, 1], facts[index, _HOUR] = digest, search.time // HOUR
        for at in range(len(dimensions)):
            keys[index, _FIRST_DIMENSION + at] = label_hashes[labels[index, dimensions[at]]]


@kernel
def _add(facts: Links, values: Floats, places: Ints, rows: Ints, sums: Floats) -> None:
    """Add each search to its row. `places` has the column of each of COUNTS."""
    for index in range(len(rows)):
        row, sign, counts = sums[rows[index]], facts[index, _SIGN], np.int64(facts[index, _COUNTS])
        row[0] += sign
        for at in range(values.shape[1]):
            value = values[index, at]
            if not np.isnan(value):
                row[1 + 3 * at] += sign
                row[2 + 3 * at] += sign * value
                row[3 + 3 * at] += sign * value * value
        while counts:
            row[places[trailing_zeros(counts)]] += sign  # type: ignore[arg-type]
            counts &= counts - 1
