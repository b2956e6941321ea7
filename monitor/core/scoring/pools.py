"""A pool is a set of documents, each with the grade that is in force after segments, sources and versions.

A search is scored on up to two: one that it shares with others of its query, and a smaller one on top that
overrides it. So a large pool is not copied for every search, segment or version that differs a little.
"""

from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Floats, Hashes, Ints, Rows
from monitor.base.hashing import float_bits, mix
from monitor.base.jit import kernel, step
from monitor.base.tables import END, Numbering, number, number_of

MOST_GRADES = 2**22  # in the pools of one batch, unless it is a single search
NO_ROOM = -2
# A search's pools, as the columns of `pool_of`. OWN is OVERRIDES with the search's own judgment events.
SHARED, OVERRIDES, OWN = range(3)

# What decides between two judgments of a document, in this order. `line` is the row in its table.
_PRECEDENCE = np.dtype([("standing", "i8"), ("time", "i8"), ("line", "i8")])


class TooManyGrades(Exception):
    """The batch has to be scored in smaller parts."""


class Pools(NamedTuple):
    # By document. Each pool has a span of the slots, which keeps its lookups in the cache.
    entries: Numbering
    grades: Floats
    precedence: Rows
    # Per pool.
    bounds: Ints
    slot_bounds: Ints
    digests: Hashes  # of its grades, together with those of the pool that it was built on top of
    size: Ints  # one element: the number of pools

    @classmethod
    def sized(cls, pools: int, entries: int) -> "Pools":
        slots, docs = np.empty(4 * entries + 2 * pools, np.int32), np.empty(entries, np.int64)
        bounds, slot_bounds, digests = np.zeros((3, pools + 1), np.int64)
        sizes = np.zeros((2, 1), np.int64)
        per_entry = Numbering(slots, docs, sizes[0]), np.empty(entries), np.empty(entries, _PRECEDENCE)
        return cls(*per_entry, bounds, slot_bounds, digests, sizes[1])


def more_room(grades: int, searches: int) -> int:
    if grades >= MOST_GRADES and searches > 1:
        raise TooManyGrades
    return min(4 * grades, MOST_GRADES) if searches > 1 else 4 * grades


@step
def span_of(pools: Pools, pool: int) -> tuple[int, int]:
    """Where a pool's entries start and stop. Here and below, the pool END is empty."""
    return (0, 0) if pool == END else (pools.bounds[pool], pools.bounds[pool + 1])


@step
def entry_of(pools: Pools, pool: int, doc: int) -> int:
    return END if pool == END else number_of(entries_of(pools, pool), doc)


@step
def entries_of(pools: Pools, pool: int) -> Numbering:
    slots, docs, size = pools.entries
    return Numbering(slots[pools.slot_bounds[pool] : pools.slot_bounds[pool + 1]], docs, size)


@step
def _slots_for(entries: int) -> int:
    slots = 2
    while slots < 2 * entries:
        slots *= 2
    return slots


@kernel
def begin(pools: Pools, like: int, under: int, more: int) -> int:
    """A new pool on top of `under`, with the entries of `like` and room for so many more; or NO_ROOM."""
    first, stop = span_of(pools, like)
    pool, most = pools.size[0], stop - first + more
    start, slots = pools.slot_bounds[pool], _slots_for(most)
    if pools.entries.size[0] + most > len(pools.grades) or start + slots > len(pools.entries.slots):
        return NO_ROOM
    pools.size[0], pools.slot_bounds[pool + 1] = pool + 1, start + slots
    pools.bounds[pool + 1] = pools.bounds[pool]
    pools.entries.slots[start : start + slots] = 0
    pools.digests[pool] = 0 if under == END else pools.digests[under]
    for at in range(first, stop):
        entry = set_grade(pools, pool, under, pools.entries.keys[at], pools.grades[at])
        pools.precedence[entry] = pools.precedence[at]
    return pool  # type: ignore[no-any-return]


@step
def set_grade(pools: Pools, pool: int, under: int, doc: int, grade: float) -> int:
    """Only the newest pool can be written to. Returns the document's entry."""
    entry, new = number(entries_of(pools, pool), doc)
    replaced = entry_of(pools, under, doc) if new else entry
    lost = 0 if replaced == END else mix(doc, float_bits(pools.grades[replaced]))
    pools.digests[pool] = np.int64(pools.digests[pool] + mix(doc, float_bits(grade)) - lost)
    pools.grades[entry], pools.bounds[pool + 1] = grade, pools.entries.size[0]
    return entry


@step
def offer(
    pools: Pools, pool: int, under: int, doc: int, grade: float, claim: tuple[int, int, int], by_grade: bool
) -> None:
    """Set a grade unless the document has one that takes precedence over `claim`.

    With `by_grade`, a tie in standing and time goes to the higher grade, and not to the later line.
    """
    standing, time, line = claim
    rival = entry_of(pools, pool, doc)
    rival = entry_of(pools, under, doc) if rival == END else rival
    if rival != END:
        held = pools.precedence[rival]
        wins_tie = grade > pools.grades[rival] if by_grade else line > held.line
        is_newer = time > held.time or (time == held.time and wins_tie)
        if standing < held.standing or (standing == held.standing and not is_newer):
            return
    won = pools.precedence[set_grade(pools, pool, under, doc, grade)]
    won.standing, won.time, won.line = standing, time, line


@step
def give_back_room(pools: Pools, pool: int) -> None:
    """A query that is judged again and again has far more rows than documents, and a pool per version."""
    first, stop, start = pools.bounds[pool], pools.bounds[pool + 1], pools.slot_bounds[pool]
    if start + _slots_for(stop - first) < pools.slot_bounds[pool + 1]:
        pools.slot_bounds[pool + 1], pools.entries.size[0] = start + _slots_for(stop - first), first
        entries = entries_of(pools, pool)
        entries.slots[:] = 0
        for entry in range(first, stop):
            number(entries, entries.keys[entry])
