"""Picks the result lists that a worker passes on. A list costs far more than a row of sums.

A list is due at its first showing in a block of history, and again whenever it has been shown 16 times as
often, so that the reporter can tell the common lists from the rare. It is also due once a sample has its ids.
"""

import itertools

import numpy as np

from monitor.base.arrays import Bools, Bytes, Floats, Hashes, Ints, Rows
from monitor.base.blocks import zeroed
from monitor.base.hashing import mix, prefetch
from monitor.base.jit import kernel, step
from monitor.base.tables import END, LOOK_AHEAD
from monitor.core.columns.samples import SAMPLE_RESULTS
from monitor.core.scoring.ragged import spans, spread
from monitor.core.scoring.scored import Scored
from monitor.core.windows.periods import LONGEST_BLOCK
from monitor.events.ids import as_text, next_value
from monitor.features.history.rows import NOTHING, ResultList

_SLOTS, _WAYS = 2**18, 4
_SLOT = np.dtype([("key", "i8"), *((name, "i2") for name in ("block", "showings", "sent_at", "has_ids"))])
_MOST_SHOWINGS = 2**15 - 1
_DUE_AGAIN = 16
# The allowance. What is not used adds up, and the last quarter is saved for lists that were shown again.
_PER_BATCH, _SEARCHES_PER_LIST, _MOST_SAVED = 8, 512, 24_000
_LONGEST_LIST = 1000  # results
_LONGEST_IDS = 2000  # bytes


class DueLists:
    def __init__(self) -> None:
        self._slots, self._allowance = zeroed((_SLOTS,), _SLOT), _MOST_SAVED

    def of(self, scored: Scored, queries: Hashes, digests: Hashes, public: Bools) -> list[ResultList]:
        searches, rows = scored.searches, scored.searches.rows
        allowed = min(self._allowance + _PER_BATCH + len(rows) // _SEARCHES_PER_LIST, _MOST_SAVED)
        keys, places = np.empty((2, len(rows)), np.int64)
        due = np.empty((allowed, 3), np.int64)
        _count(rows, queries, digests, public, self._slots, keys, places)
        count = _pick(rows, self._slots, keys, places, _MOST_SAVED // 4, due)
        self._allowance = allowed - count
        if not count:
            return []
        chosen, showings, sampled = due[:count].T
        sizes, times, grades = rows["results"][chosen], rows["time"][chosen], _grades(scored, chosen)
        docs = searches.words[spans(rows["results_at"][chosen], sizes)] >> searches.doc_shift
        graded = np.isfinite(grades).any(axis=1)
        fields = (
            *(
                each.tolist()
                for each in (queries[chosen], times - times % LONGEST_BLOCK, digests[chosen], showings)
            ),
            _cut(docs.astype(np.int32).tobytes(), 4 * sizes),
            _ids(searches.words, rows["sample_at"][chosen], sampled * rows["sample_bytes"][chosen]),
            _cut(grades[graded].tobytes(), graded * grades[0].nbytes),
        )
        return list(map(ResultList, *fields))


def _cut(data: bytes, sizes: Ints) -> list[bytes]:
    return [data[start:stop] for start, stop in itertools.pairwise([0, *sizes.cumsum().tolist()])]


def _ids(words: Hashes, starts: Ints, sizes: Ints) -> list[bytes]:
    """What follows the search id in each of these samples. History must not keep that id."""
    lengths = sizes + 7 >> 3
    text = as_text(bytearray(words[spans(starts, lengths)].data))
    starts = 8 * (lengths.cumsum() - lengths)
    stops, data = starts + sizes, text.tobytes()
    _skip_first_values(text, starts, stops)
    return [data[span] for span in map(slice, starts.tolist(), stops.tolist())]


def _grades(scored: Scored, chosen: Ints) -> Floats:
    """For each chosen search, the grades of its top results."""
    grades = np.full((len(chosen), SAMPLE_RESULTS), np.nan)
    if "judgments" in scored.graded:
        rankings, of_search = scored.graded["judgments"]
        own = of_search[chosen]
        starts = np.searchsorted(rankings.owner, own)
        owner, nth = spread(np.searchsorted(rankings.owner, own, "right") - starts)
        items = starts[owner] + nth - 1
        top = rankings.rank[items] <= SAMPLE_RESULTS
        grades[owner[top], rankings.rank[items[top]] - 1] = rankings.grade[items[top]]
    return grades


@step
def _place(slots: Rows, key: int, block: int) -> int:
    """A new list replaces one of another block, or else the one that was shown least."""
    first = chosen = key & (len(slots) - _WAYS)
    least = _MOST_SHOWINGS + 1
    for at in range(first, first + _WAYS):
        if slots[at].key == key:
            return at
        showings = slots[at].showings if slots[at].block == block else 0
        if showings < least:
            chosen, least = at, showings
    slot = slots[chosen]
    slot.key, slot.block, slot.showings, slot.sent_at, slot.has_ids = key, block, 0, 0, 0
    return chosen


@kernel
def _count(
    searches: Rows, queries: Hashes, digests: Hashes, public: Bools, slots: Rows, keys: Hashes, places: Ints
) -> None:
    """Count each search's list as shown. Fills in its key, and its place in `slots` or END."""
    for index in range(len(searches)):
        keys[index] = mix(mix(queries[index], digests[index]), searches[index].time // LONGEST_BLOCK)
    for index in range(len(searches)):
        prefetch(slots, keys[min(index + LOOK_AHEAD, len(keys) - 1)] & (len(slots) - _WAYS))
        search, places[index] = searches[index], END
        if public[index] and digests[index] != NOTHING and search.results <= _LONGEST_LIST:
            places[index] = at = _place(slots, keys[index], search.time // LONGEST_BLOCK & _MOST_SHOWINGS)
            slots[at].showings = min(np.int64(slots[at].showings) + 1, _MOST_SHOWINGS)


@kernel
def _pick(searches: Rows, slots: Rows, keys: Hashes, places: Ints, reserve: int, due: Ints) -> int:
    """Fill rows of `due` with a search, its list's showings, and whether it has ids. Returns how many."""
    count = 0
    for samples in (True, False):  # samples first, so that a list is not sent twice
        for index in range(len(searches)):
            search = searches[index]
            if places[index] == END or (0 < search.sample_bytes <= _LONGEST_IDS) != samples:
                continue
            slot = slots[places[index]]
            wanted = slot.showings >= _DUE_AGAIN * np.int64(slot.sent_at) or samples > slot.has_ids
            if wanted and slot.key == keys[index] and count < len(due) - reserve * (slot.showings == 1):
                due[count, 0], due[count, 1], due[count, 2] = index, slot.showings, samples
                slot.sent_at, slot.has_ids = slot.showings, samples
                count += 1
    return count


@kernel
def _skip_first_values(text: Bytes, starts: Ints, stops: Ints) -> None:
    for index in range(len(starts)):
        if starts[index] < stops[index]:
            starts[index] = next_value(text, starts[index])[2] + 1
