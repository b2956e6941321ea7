"""Sampled searches, kept so that an alarm can show a query's text, its result lists and search ids."""

from typing import NamedTuple

import msgspec
import numpy as np

from monitor.base.arrays import Hashes, Ints, Links, Rows
from monitor.base.stored import as_rows
from monitor.base.tables import distinct
from monitor.base.times import MINUTE
from monitor.core.scoring.ragged import spans, spread
from monitor.features.alarm.feed import SAMPLE
from monitor.features.alarm.queue import joined, stacked

_SEARCH_IDS = 3
_MOST_WORDS = 2**20
_MOST_BLOCKS = 256
_PER_AGE = 4  # samples kept per query and band of age; each band is four times as long as the last


class SampleBlock(msgspec.Struct):
    """Some samples, with the series that each is in, and their texts packed into `words`."""

    rows: Rows  # SAMPLE
    series: Links
    words: Hashes

    def __post_init__(self) -> None:
        self.rows = as_rows(self.rows, SAMPLE)


class Example(NamedTuple):
    """A query's text, its top results before and since a change, and the ids of searches since."""

    query: str
    before: list[str] | None
    since: list[str] | None
    search_ids: list[str]


class _Index(NamedTuple):
    """The samples of all blocks, by query and then time."""

    queries: Links
    rows: Rows
    series: Links
    blocks: Ints
    starts: Ints


class Examples:
    def __init__(self, blocks: list[SampleBlock]) -> None:
        self.blocks = blocks
        self._index: _Index | None = None

    def add(self, block: SampleBlock) -> None:
        if len(block.rows):
            self.blocks.append(block)
            self._index = None

    def tidy(self) -> None:
        """Thin the samples out once they take too much room."""
        if len(self.blocks) > _MOST_BLOCKS or sum(len(each.words) for each in self.blocks) > _MOST_WORDS:
            self.blocks, self._index = [_thinned(self.blocks)], None

    def set_back(self, time: int) -> None:
        for block in self.blocks:
            block.rows, self._index = block.rows.copy(), None
            block.rows["time"] = np.minimum(block.rows["time"], time)

    def of(self, query: int, series: int, before: int, changed_at: int, until: int) -> Example | None:
        """An example of a query around a change in a series, or None if the query has no sample.

        The old list is taken from earlier than `before` where possible, because `changed_at` may be too late.
        The new list is the commonest one between `changed_at` and `until`, preferring any that differs from
        the old.
        """
        if not self.blocks:
            return None
        index = self._index = self._index or _index(self.blocks)
        first, stop = (int(index.queries.searchsorted(np.int32(query), side)) for side in ("left", "right"))
        if first == stop:
            return None
        rows, own = index.rows[first:stop], (index.series[first:stop] == series).any(axis=1)
        times, lists, listed = rows["time"], rows["list"], rows["bytes"] > 0

        earlier = np.flatnonzero(listed & (times < changed_at))
        if len(set(lists[earlier].tolist())) > 1:  # or else any segment's list will do
            earlier = earlier[own[earlier]]
        old = earlier[times[earlier] < before][-1:].tolist() or earlier[:1].tolist()
        later = np.flatnonzero(listed & own & (times >= changed_at) & (times < until))
        if old and (lists[later] != lists[old[0]]).any():
            later = later[lists[later] != lists[old[0]]]
        if len(later):
            digests, counts = np.unique(lists[later], return_counts=True)
            later = later[lists[later] == digests[counts.argmax()]]

        then = [self._read(index, first + at)[1] for at in old]
        now = [self._read(index, first + at)[1] for at in later[:_SEARCH_IDS].tolist()]
        results = [samples[0][1:] if samples else None for samples in (then, now)]
        return Example(self._read(index, first)[0], results[0], results[1], [sample[0] for sample in now])

    def _read(self, index: _Index, at: int) -> tuple[str, list[str]]:
        """A sample's query text, and a list of its search id followed by its top results."""
        *_, query_bytes, size = index.rows[at].item()
        text = self.blocks[index.blocks[at]].words[index.starts[at] :].view(np.uint8)
        sample = msgspec.json.decode(text[(query_bytes + 7) // 8 * 8 :][:size].data) if size else []
        # A long query may be cut within a character.
        return text[:query_bytes].tobytes().decode(errors="ignore"), list(map(str, sample))


def _rows(blocks: list[SampleBlock]) -> Rows:
    return joined([block.rows for block in blocks])


def _sizes(rows: Rows) -> Ints:
    """How many words the texts of each sample take."""
    sizes: Ints = ((rows["query_bytes"] + 7 >> 3) + (rows["bytes"] + 7 >> 3)).astype(np.int64)
    return sizes


def _index(blocks: list[SampleBlock]) -> _Index:
    rows, sizes = _rows(blocks), [_sizes(block.rows) for block in blocks]
    order = np.lexsort((rows["time"], rows["query"]))
    return _Index(
        rows["query"][order],
        rows.take(order),
        stacked([block.series for block in blocks]).take(order, axis=0),
        np.repeat(np.arange(len(blocks)), [len(each) for each in sizes])[order],
        np.concatenate([each.cumsum() - each for each in sizes])[order],
    )


def _thinned(blocks: list[SampleBlock]) -> SampleBlock:
    """Keep a few samples per query and band of age, preferring those with distinct lists.

    If that is still too much, keep only the queries with the most samples.
    """
    rows = _rows(blocks)
    sizes, times, queries = _sizes(rows), rows["time"], rows["query"].astype(np.int64)
    ages = np.frexp((times.max() - times) // MINUTE)[1].astype(np.int64) // 2
    groups = distinct(queries + ages * 2**32 + ages)[1]
    repeats = np.ones(len(rows), bool)
    repeats[distinct((groups << 32) + groups + rows["list"])[0]] = False
    order = np.argsort(2 * groups + repeats, kind="stable")
    at = np.sort(order[spread(np.bincount(groups))[1] <= _PER_AGE])
    if sizes[at].sum() > _MOST_WORDS // 2:
        query = distinct(queries)[1]
        best = at[np.argsort(-(np.bincount(query)[query[at]] << 32) - query[at], kind="stable")]
        at = np.sort(best[sizes[best].cumsum() <= _MOST_WORDS // 2])
    words = np.concatenate([block.words for block in blocks])[spans((sizes.cumsum() - sizes)[at], sizes[at])]
    return SampleBlock(rows.take(at), stacked([block.series for block in blocks])[at], words)
