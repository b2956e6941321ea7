"""What people need to look into a query: its text, and result lists and search ids of its past."""

from collections import Counter
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.analysis.alarm.queue import stacked
from monitor.base.arrays import Hashes, Ints, Links, Rows
from monitor.base.jit import kernel
from monitor.base.tables import distinct
from monitor.base.times import MINUTE
from monitor.formats.rows import copy_words
from monitor.scoring.alarm_feed import SAMPLE

_SEARCH_IDS = 3
_MOST_WORDS = 2**20
_MOST_SHELVES = 256
_PER_AGE = 4  # samples kept of one query, per fourfold of age


class Shelf(msgspec.Struct):
    rows: Rows  # SAMPLE
    series: Links
    words: Hashes


class Exhibit(NamedTuple):
    query: str
    before: list[str] | None
    since: list[str] | None
    search_ids: list[str]


class _Index(NamedTuple):
    shelves: Ints  # these three are in the order of `queries`
    rows: Ints
    starts: Ints
    queries: Links


class Exhibits:
    def __init__(self, shelves: list[Shelf]) -> None:
        self.shelves = shelves
        self._index: _Index | None = None

    def add(self, shelf: Shelf) -> None:
        if len(shelf.rows):
            self.shelves.append(shelf)
            self._index = None

    def tidy(self) -> None:
        if len(self.shelves) > _MOST_SHELVES or sum(len(each.words) for each in self.shelves) > _MOST_WORDS:
            self.shelves, self._index = [_thinned(self.shelves)], None

    def of(self, query: int, series: int, before: int, changed_at: int, until: int) -> Exhibit | None:
        """The list before is from earlier than `before` if it can be, as a change may be dated too late."""
        found = self._samples(query)
        if not found:
            return None
        listed = sorted((each for each in found if each.search_id is not None), key=lambda each: each[:2])
        earlier = [each for each in listed if each.time < changed_at]
        # Another segment's list will do where all segments were shown the same.
        if len({each.digest for each in earlier}) > 1:
            earlier = [each for each in earlier if series in each.series]
        old = next(
            (each for each in reversed(earlier) if each.time < before), earlier[0] if earlier else None
        )
        later = [each for each in listed if changed_at <= each.time < until and series in each.series]
        later = [each for each in later if not old or each.digest != old.digest] or later
        if later:
            commonest = Counter(each.digest for each in later).most_common(1)[0][0]
            later = [each for each in later if each.digest == commonest]
        ids = [each.search_id for each in later[:_SEARCH_IDS] if each.search_id]
        return Exhibit(found[0].query, old.results if old else None, later[0].results if later else None, ids)

    def _samples(self, query: int) -> list["_Sample"]:
        if not self.shelves:
            return []
        index = self._index = self._index or _index(self.shelves)
        first, stop = (np.searchsorted(index.queries, np.int32(query), side) for side in ("left", "right"))
        places = zip(*(column[first:stop].tolist() for column in index[:3]), strict=True)
        return [_Sample.read(self.shelves[shelf], row, start) for shelf, row, start in places]


class _Sample(NamedTuple):
    time: int
    search_id: str | None
    digest: int
    series: list[int]
    query: str
    results: list[str]

    @classmethod
    def read(cls, shelf: Shelf, row: int, start: int) -> "_Sample":
        time, _, digest, query_bytes, size = shelf.rows[row].item()
        text, at = shelf.words[start:].view(np.uint8), (query_bytes + 7) // 8 * 8
        search_id, *results = map(str, msgspec.json.decode(text[at : at + size].data)) if size else [None]
        query = text[:query_bytes].tobytes().decode(errors="ignore")  # it may be cut within a character
        return cls(time, search_id, digest, shelf.series[row].tolist(), query, results)


def _sizes(rows: Rows) -> Ints:
    sizes: Ints = ((rows["query_bytes"] + 7 >> 3) + (rows["bytes"] + 7 >> 3)).astype(np.int64)
    return sizes


def _index(shelves: list[Shelf]) -> _Index:
    counts, sizes = [len(shelf.rows) for shelf in shelves], [_sizes(shelf.rows) for shelf in shelves]
    queries = np.concatenate([shelf.rows["query"] for shelf in shelves])
    order = np.argsort(queries)
    return _Index(
        np.repeat(np.arange(len(shelves)), counts)[order],
        np.concatenate([np.arange(count) for count in counts])[order],
        np.concatenate([each.cumsum() - each for each in sizes])[order],
        queries[order],
    )


def _thinned(shelves: list[Shelf]) -> Shelf:
    """Of each query and age a few early samples, other lists first. Then the queries with the most."""
    rows = np.concatenate([shelf.rows.view("V24") for shelf in shelves]).view(SAMPLE)
    sizes, times, queries = _sizes(rows), rows["time"], rows["query"].astype(np.int64)
    ages = np.frexp((times.max() - times) // MINUTE)[1] // 2
    groups = distinct(queries + ages * 2**32 + ages)[1]
    fresh = np.zeros(len(rows), bool)
    fresh[distinct(groups * 0x9E3779B1 + rows["list"] * 0x100000001)[0]] = True
    kept = np.zeros(len(rows), bool)
    _first_of_each(groups, fresh, np.zeros(len(rows), np.int64), kept)
    at = np.flatnonzero(kept)
    if sizes[at].sum() > _MOST_WORDS // 2:
        query = distinct(queries)[1]
        best = at[np.argsort(-(np.bincount(query)[query[at]] << 32) - query[at], kind="stable")]
        at = np.sort(best[sizes[best].cumsum() <= _MOST_WORDS // 2])
    words = np.empty(sizes[at].sum(), np.int64)
    _copy(np.concatenate([shelf.words for shelf in shelves]), (sizes.cumsum() - sizes)[at], sizes[at], words)
    return Shelf(rows.take(at), stacked([shelf.series for shelf in shelves])[at], words)


@kernel
def _first_of_each(groups: Ints, fresh: np.ndarray, counts: Ints, kept: np.ndarray) -> None:
    for wanted in (True, False):
        for index in range(len(groups)):
            if fresh[index] == wanted and counts[groups[index]] < _PER_AGE:
                counts[groups[index]] += 1
                kept[index] = True


@kernel
def _copy(source: Hashes, starts: Ints, sizes: Ints, target: Hashes) -> None:
    at = 0
    for index in range(len(starts)):
        at = copy_words(source, starts[index], sizes[index], target, at)
