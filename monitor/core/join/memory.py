"""The memory of scored searches, which late records amend. It holds no user id and no private query."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.base.arrays import Hashes, Ints, Rows
from monitor.base.blocks import zeroed
from monitor.base.stored import as_rows
from monitor.base.tables import END, SORTABLE
from monitor.core.columns.rows import ROW
from monitor.core.join import packing
from monitor.core.join.assemble import Joined
from monitor.core.join.groups import GROUP, MOST_WORDS, Groups
from monitor.core.join.id_log import IdLog, Retention
from monitor.core.join.memory_index import CLOSED, INDEX_ROW, MemoryIndex
from monitor.core.join.packed import BOOKING_AT, MOST_RECORDS, Words
from monitor.core.join.packing import Booked, Writer
from monitor.core.join.pending import Store
from monitor.core.join.rules import Rules
from monitor.core.join.searches import POOLS, SearchPools
from monitor.core.join.unpacking import Rebuilt, unpack_searches

_WORDS_PER_SEARCH = 32  # the room, on average: 128 bytes beside the index
_MOST_GRADES = 2**20  # in the pools of the searches that are rebuilt at once
_SHARED_ITEMS = 2**17
# Items are written anew this many times over the memory's lifetime or room, so that the old words can go.
_GENERATIONS = 16


class HandedOver(msgspec.Struct):
    """Remembered searches on their way to another worker, with all the words that they may refer to."""

    ids: Hashes
    entries: Rows  # their positions count from the start of `words`
    words: np.ndarray


class Recalled(NamedTuple):
    rebuilt: Rebuilt
    words: int  # the most that assembling takes
    pools: SearchPools


class SearchMemory:
    def __init__(self, lifetime: int, most: int) -> None:
        self._retention = Retention(lifetime, most, min(max(_WORDS_PER_SEARCH * most, 2**22), CLOSED // 2))
        self.log = IdLog("ids", INDEX_ROW, np.uint32, self._retention)
        self._shared = zeroed((_SHARED_ITEMS,), packing.SHARED)
        self._floor, self._floor_set_at = END, 0

    @property
    def index(self) -> MemoryIndex:
        return MemoryIndex(self.log.index, self.log.rows)

    def remember_ids(self, searches: Rows, now: int) -> None:
        """Remember only enough to tell what comes later as duplicate or late."""
        entries = np.empty(len(searches), INDEX_ROW)
        packing.close_searches(searches, entries)
        self.log.append(searches["id"], entries, np.empty(0, np.uint32), self.log.next_word, now)

    def remember(self, joined: Joined, booked: Booked, rules: Rules, now: int) -> int:
        """Returns how many of the searches have too many records to be amended."""
        searches, members, pools = joined.searches, len(joined.members), booked.pools
        self._renew_items(now)
        room = (
            packing.WORDS_PER_SEARCH * len(searches)
            + packing.WORDS_PER_RECORD * members
            + 4 * len(joined.words)  # a tag may take four words
            + 2 * len(pools.bounds)
            + 5 * int(pools.bounds[-1])  # every document may end a piece
        )
        out = Writer(
            np.empty(room, np.uint32), np.zeros(1, np.int64), self.log.next_word, self._shared, self._floor
        )
        entries = np.empty(len(searches), INDEX_ROW)
        crowded = packing.pack_searches(
            searches,
            joined.store,
            Groups(joined.groups, joined.members, booked.queries),
            joined.matters,
            booked,
            rules._replace(doc_shift=joined.doc_shift),
            out,
            entries,
            np.empty((members, 2), np.int64),
            np.full(len(pools.bounds) + np.diff(pools.bounds).max(initial=0), END),
        )
        self.log.append(searches["id"], entries, out.words[: out.size[0]], self._floor, now)
        return crowded

    def bookings(self, entries: Ints) -> Ints:
        """The number that scoring gave `remember` for each of these searches."""
        headers, words = self._headers(entries), self.log.words
        return _longs(words, headers - words[headers + 1] + BOOKING_AT)

    def recall(self, pending: Store, amending: Groups, rules: Rules) -> Iterator[Recalled]:
        """Rebuild the searches that these groups amend, in as many parts as their lists need."""
        groups, words, room = amending.groups, self.log.words, MOST_WORDS
        while len(groups):
            headers = self._headers(groups["entry"])
            sizes = (words[headers] & MOST_RECORDS) + groups["stop"] - groups["start"]
            count = max(int(np.searchsorted(sizes.cumsum(), MOST_WORDS // 8)), 1)
            rows = int(sizes[:count].sum())
            store = pending._replace(rows=np.empty(rows, ROW), words=np.empty(room, np.int64))
            before, after = (
                Groups(np.empty(count, GROUP), np.zeros(rows, SORTABLE), np.zeros(count, np.int64))
                for _ in range(2)
            )
            out = Rebuilt(store, before, after, np.empty((count, 2 * POOLS), np.int64))
            done, needed = unpack_searches(
                words, headers[:count], self.log.rows, pending, amending._replace(groups=groups), rules, out
            )
            if not done:
                room *= 4
                continue
            done = self._with_room_for_pools(out.pools[:done])
            before, after = (
                Groups(each.groups[:done], each.members, each.keystroke_keys) for each in (before, after)
            )
            yield Recalled(Rebuilt(store, before, after, out.pools), needed, self._pools(out.pools[:done]))
            groups = groups[done:]

    def hand_over(self, chosen: Ints) -> HandedOver:
        """Give up these entries."""
        log = self.log
        entries = _moved(log.rows.take(chosen), -log.first_word)
        words = log.words[log.first_word - log.word_base : log.next_word - log.word_base]
        handed = HandedOver(log.index.ids[chosen], entries, words)
        log.remove(chosen)
        return handed

    def take_over(self, handed: HandedOver, now: int) -> None:
        log, self._floor = self.log, END
        entries = _moved(as_rows(handed.entries, INDEX_ROW), log.next_word)
        log.append(handed.ids, entries, handed.words, log.next_word, now)

    def _renew_items(self, now: int) -> None:
        """Now and then, stop referring to the items that have been written so far."""
        log, limits = self.log, self._retention
        if (
            self._floor < log.first_word
            or log.next_word - self._floor > limits.words // _GENERATIONS
            or abs(now - self._floor_set_at) > limits.lifetime // _GENERATIONS
        ):
            self._floor, self._floor_set_at = log.next_word, now

    def _headers(self, entries: Ints) -> Ints:
        """Where in the log's words these searches begin."""
        headers: Ints = (self.log.rows["at"][entries].astype(np.int64) - self.log.word_base) % CLOSED
        return headers

    def _with_room_for_pools(self, positions: Ints) -> int:
        """How many of the searches with these pools to rebuild at once."""
        starts, firsts = np.unique(positions, return_index=True)
        sizes = self.log.words[starts[starts >= 0]]
        grades = np.bincount(firsts[starts >= 0] // positions.shape[1], sizes, len(positions)).cumsum()
        return max(int(np.searchsorted(grades, _MOST_GRADES)), 1)

    def _pools(self, positions: Ints) -> SearchPools:
        """Read the pools at these positions, which become their numbers. See `packing._pool_item`."""
        words, stored = self.log.words, positions >= 0
        starts, positions[stored] = np.unique(positions[stored], return_inverse=True)
        bounds, counts = np.append(0, words[starts].cumsum(dtype=np.int64)), words[starts + 1]
        pieces = np.repeat(starts, counts) - words[run_items(starts + 2, counts, 1)]
        at = run_items(pieces + 1, words[pieces], 3)
        docs = words[at].view(np.int32).astype(np.int64)
        return SearchPools(positions, bounds, docs, _longs(words, at + 1).view(np.float64))


def run_items(starts: Ints, counts: Words, size: int) -> Ints:
    """Where each item is, in runs of so many items of `size` words."""
    before = counts.cumsum(dtype=np.int64) - counts
    firsts: Ints = np.repeat(starts - size * before, counts)
    return np.add(firsts, size * np.arange(int(counts.sum())))


def _longs(words: Words, at: Ints) -> Ints:
    return words[at].astype(np.int64) | words[at + 1].astype(np.int64) << 32


def _moved(entries: Rows, distance: int) -> Rows:
    at = entries["at"].astype(np.int64)
    entries["at"] = np.where(at & CLOSED, at, (at + distance) % CLOSED)
    return entries
