"""A pool is a set of documents, each with the grade that is in force after segments, sources and versions.

A search is scored on up to two: one that it shares with others of its query, and a smaller one on top that
overrides it. So a large pool is not copied for every search, segment or version that differs a little.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from monitor.base.arrays import Floats, Hashes, Ints
from monitor.base.hashing import float_bits, mix
from monitor.base.jit import kernel, step
from monitor.base.tables import END, Numbering, number, number_of

MOST_GRADES = 2**22  # in the pools of one batch, unless it is a single search
NO_ROOM = -2
# A search's pools, as the columns of `pool_of`. OWN is OVERRIDES with the search's own judgment events.
SHARED, OVERRIDES, OWN = range(3)

# What decides between two judgments of a document, in this order: standing, time and line. The fourth says
# that the grade decides in place of the line.
Claim: TypeAlias = tuple[int, int, int, bool]


class TooManyGrades(Exception):
    """The batch has to be scored in smaller parts."""


class Pools(NamedTuple):
    # By document. Each pool has a span of the slots, which keeps its lookups in the cache.
    entries: Numbering
    grades: Floats
    precedence: Ints  # the first three of its `Claim`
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
        per_entry = Numbering(slots, docs, sizes[0]), np.empty(entries), np.empty((entries, 3), np.int64)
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
        for part in range(3):
            pools.precedence[entry, part] = pools.precedence[at, part]
    return pool  # type: ignore[no-any-return]


@step
def set_grade(pools: Pools, pool: int, under: int, doc: int, grade: float) -> int:
    """Only the newest pool can be written to. Returns the document's entry."""
    entry, new = number(entries_of(pools, pool), doc)
    _write(pools, pool, entry, entry_of(pools, under, doc) if new else entry, doc, grade)
    return entry


@step
def _write(pools: Pools, pool: int, entry: int, replaced: int, doc: int, grade: float) -> None:
    lost = 0 if replaced == END else mix(doc, float_bits(pools.grades[replaced]))
    pools.digests[pool] = np.int64(pools.digests[pool] + mix(doc, float_bits(grade)) - lost)
    pools.grades[entry], pools.bounds[pool + 1] = grade, pools.entries.size[0]


@step
def offer(pools: Pools, pool: int, under: int, doc: int, grade: float, claim: Claim) -> None:
    """Set a grade unless the document has one that takes precedence."""
    below = END if under == END else entry_of(pools, under, doc)
    if below == END or _wins(pools, grade, claim, below):
        entry, new = number(entries_of(pools, pool), doc)
        if new or _wins(pools, grade, claim, entry):
            _write(pools, pool, entry, below if new else entry, doc, grade)
            pools.precedence[entry, 0], pools.precedence[entry, 1], pools.precedence[entry, 2] = claim[:3]


@step
def _wins(pools: Pools, grade: float, claim: Claim, rival: int) -> bool:
    (standing, time, line, by_grade), held = claim, pools.precedence[rival]
    if standing != held[0] or time != held[1]:
        return standing > held[0] or (standing == held[0] and time > held[1])  # type: ignore[no-any-return]
    return grade > pools.grades[rival] if by_grade else line > held[2]  # type: ignore[no-any-return]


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
