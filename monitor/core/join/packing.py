"""Packs the records of scored searches, in the layout of packed.py."""

from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Bools, Hashes, Ints, Row, Rows
from monitor.base.hashing import float_bits, mix, prefetch
from monitor.base.jit import kernel, step
from monitor.base.tables import END, LOOK_AHEAD
from monitor.base.times import ALWAYS, SECOND
from monitor.core.columns.rows import (
    EXCLUDED,
    FUTURE,
    INTERLEAVED,
    LISTED,
    REFINED,
    SEARCH,
    tags_at,
)
from monitor.core.join.groups import (
    Groups,
    fetch_members,
    list_digest,
)
from monitor.core.join.kept_tags import KeptTags, is_kept, is_labelled
from monitor.core.join.memory_index import CLOSED, CLOSED_AS_EXCLUDED, closed_page
from monitor.core.join.packed import (
    BUCKET_SHIFT,
    CONTEXT_WORDS,
    DOUBLE,
    FLAGS_SHIFT,
    HAS_MODEL_POOLS,
    HAS_QUERY,
    HAS_TYPED_SINCE,
    HAS_USER,
    MOST_RECORDS,
    NO_VALUE,
    ONE,
    SINGLE,
    SMALL_SHIFT,
    VALUE_SHIFT,
    WAS_TYPED_ON,
    WIDE,
    Words,
)
from monitor.core.join.pending import Store
from monitor.core.join.rules import Rules
from monitor.core.join.searches import (
    NO_POOL,
    OVER_CAP,
    POOLS,
    SUPERSEDED,
    TYPED_ON,
    UNGRADED,
    SearchPools,
)
from monitor.events.tags import VALUE_MASK

WORDS_PER_RECORD, WORDS_PER_SEARCH = 10, 4 + CONTEXT_WORDS  # at most, beside lists, tags and pools
_PIECE_DOCS = 64  # in a piece of a pool, on average
SHARED = np.dtype([("key", "i8"), ("position", "i8")])


class Writer(NamedTuple):
    words: Words
    size: Ints  # one element: how many are written
    base: int  # the position of words[0]
    shared: Rows  # SHARED: recent items, by the hash of their content
    floor: int  # no item before this position may be referred to


class Booked(NamedTuple):
    """What scoring knows of the searches to be packed."""

    booking: int
    queries: Hashes  # 0 where the query may not be stored
    buckets: Ints
    pools: SearchPools
    tags: KeptTags


@step
def _put(out: Writer, word: int) -> None:
    out.words[out.size[0]] = word
    out.size[0] += 1


@step
def _put_long(out: Writer, value: int) -> None:
    _put(out, value & 0xFFFFFFFF)
    _put(out, value >> 32 & 0xFFFFFFFF)


@step
def _item(out: Writer, key: int) -> tuple[int, bool]:
    """The position of the item with this hash, and whether the caller has to write it there now."""
    slot = out.shared[key & (len(out.shared) - 1)]
    new = slot.key != key or slot.position < out.floor
    if new:
        slot.key, slot.position = key, out.base + out.size[0]
    return slot.position, new


@step
def _list_item(out: Writer, store: Store, row: Row, key: int, rules: Rules) -> int:
    """`key` is the list's digest."""
    teams = row.at + row.results if row.flags & INTERLEAVED else tags_at(row)
    for at in range(teams, tags_at(row)):
        key = mix(key, store.words[at])
    position, new = _item(out, key ^ key >> 32)
    if new:
        for at in range(row.at, row.at + row.results):
            _put(out, store.words[at] >> rules.doc_shift & 0xFFFFFFFF)
        for at in range(teams, tags_at(row)):
            _put_long(out, store.words[at])
    return position


@step
def _tags_item(out: Writer, store: Store, row: Row, kept: KeptTags) -> int:
    """A value without a label of its own is kept as `__other__`, which is where it was booked."""
    key = kept.version
    for at in range(tags_at(row), tags_at(row) + row.tags):
        key = mix(key, store.words[at])
    position, new = _item(out, key)
    if new:
        start = out.size[0]
        _put(out, 0)
        for at in range(tags_at(row), tags_at(row) + row.tags):
            word = store.words[at]
            if is_kept(kept, word):
                _put_long(out, word)
            if not is_labelled(kept, word) and is_labelled(kept, word & ~VALUE_MASK):
                _put_long(out, word & ~VALUE_MASK)
        out.words[start] = (out.size[0] - start) // 2
    return position


@step
def _piece_item(out: Writer, pools: SearchPools, start: int, stop: int, rules: Rules) -> int:
    key = 0
    for at in range(start, stop):
        key += mix(mix(0, pools.docs[at] >> rules.doc_shift), float_bits(pools.grades[at]))
    position, new = _item(out, mix(key, stop - start))
    if new:
        _put(out, stop - start)
        for at in range(start, stop):
            _put(out, pools.docs[at] >> rules.doc_shift & 0xFFFFFFFF)
            _put_long(out, float_bits(pools.grades[at]))
    return position


@step
def _pool_item(out: Writer, pools: SearchPools, pool: int, rules: Rules, positions: Ints) -> int:
    """The position of a pool. NO_POOL and UNGRADED stay as they are.

    A pool refers to pieces, which end at documents chosen by their hash. So the versions of a large pool
    share all but the pieces in which they differ. `positions` has one per pool, and then room for pieces.
    """
    if pool >= 0 and positions[pool] == END:
        start, stop, pieces = pools.bounds[pool], pools.bounds[pool + 1], positions[len(pools.bounds) :]
        count, key = 0, 2
        for at in range(start, stop):
            if at + 1 == stop or (pools.docs[at] >> rules.doc_shift) % _PIECE_DOCS == 0:
                pieces[count] = _piece_item(out, pools, start, at + 1, rules)
                start, count, key = at + 1, count + 1, mix(key, pieces[count])
        positions[pool], new = _item(out, mix(key, count))
        if new:
            _put(out, stop - pools.bounds[pool])
            _put(out, count)
            for at in range(count):
                _put(out, positions[pool] - pieces[at])
    return positions[pool] if pool >= 0 else pool


@step
def _context_item(
    out: Writer, booked: Booked, number: int, search: Row, rules: Rules, positions: Ints
) -> tuple[int, bool]:
    """Its position, and whether it has a model's pools."""
    pools = booked.pools.of_search[number]
    graded = search.flags & (LISTED | REFINED | SUPERSEDED | EXCLUDED) == LISTED
    with_model = graded and len(pools) > POOLS and (pools[POOLS] != NO_POOL or pools[POOLS + 1] != NO_POOL)
    key, count = mix(mix(1, booked.booking), booked.queries[number]), POOLS * (1 + with_model)
    for which in range(count):
        key = mix(key, _pool_item(out, booked.pools, pools[which] if graded else UNGRADED, rules, positions))
    position, new = _item(out, key)
    if new:
        _put_long(out, booked.booking)
        _put_long(out, booked.queries[number])
        for which in range(count):
            pool = pools[which] if graded else UNGRADED
            _put(out, position - positions[pool] + 1 if pool >= 0 else NO_POOL - pool)
    return position, with_model


@step
def _put_record(out: Writer, row: Row, search: Row, rules: Rules) -> None:
    """Write all of a record but its references to its list and tags."""
    time, is_search = row.time - search.time // SECOND * SECOND, row.kind <= SEARCH
    small = np.int64(row.results) if is_search else row.rank + 1
    wide = small >= 2**16 or abs(time) >= 2**31 or (is_search and row.rank != 0)
    value = ONE if row.value == 1 else SINGLE if np.float32(row.value) == row.value else DOUBLE
    value = NO_VALUE if np.isnan(row.value) else value
    flags = row.flags & ~FUTURE | search.flags & FUTURE
    head = row.kind | flags << FLAGS_SHIFT | value << VALUE_SHIFT | (WIDE if wide else small << SMALL_SHIFT)
    _put(out, head | (is_search and row.subject != 0) * HAS_USER | (row.query_bytes != 0) * HAS_QUERY)
    if wide:
        _put_long(out, time)
        _put(out, row.rank & 0xFFFFFFFF)
        _put(out, row.results)
    else:
        _put(out, time & 0xFFFFFFFF)
    if value == SINGLE:
        _put(out, np.float32(row.value).view(np.uint32))  # type: ignore[arg-type]
    elif value == DOUBLE:
        _put_long(out, float_bits(row.value))
    if not is_search:
        _put(out, row.subject >> rules.doc_shift & 0xFFFFFFFF)


@step
def _close(search: Row, entry: Row) -> None:
    entry.at = CLOSED | closed_page(search.first_page)
    entry.at |= CLOSED_AS_EXCLUDED if search.flags & EXCLUDED else 0


@kernel
def close_searches(searches: Rows, entries: Rows) -> None:
    for number in range(len(searches)):
        entries[number].second = searches[number].time // SECOND
        _close(searches[number], entries[number])


@kernel
def pack_searches(
    searches: Rows,
    store: Store,
    groups: Groups,
    matters: Bools,
    booked: Booked,
    rules: Rules,
    out: Writer,
    entries: Rows,
    items: Ints,
    pool_positions: Ints,
) -> int:
    """`items` is scratch for two positions per member. Returns how many searches had too many records."""
    crowded = 0
    for number in range(len(searches)):
        search, group, entry = searches[number], groups.groups[number], entries[number]
        soon = searches[min(number + LOOK_AHEAD, len(searches) - 1)].first_page
        prefetch(out.shared, (soon ^ soon >> 32) & (len(out.shared) - 1))
        fetch_members(store, groups, number)
        entry.second, records = search.time // SECOND, 0
        for at in range(group.start, group.stop):
            records += matters[at]
        # One that a pattern excludes stays open: an earlier record may yet replace the one that matched.
        if search.flags & OVER_CAP or records > MOST_RECORDS:
            crowded += not search.flags & EXCLUDED
            _close(search, entry)
            continue
        for at in range(group.start, group.others_at):
            row = store.rows[groups.members[at].item]
            if matters[at]:
                known = group.others_at - group.start == 1 and search.first_page != 0
                digest = search.first_page if known else list_digest(store, row, rules)
                items[at, 0] = _list_item(out, store, row, digest, rules) if row.results else 0
                items[at, 1] = _tags_item(out, store, row, booked.tags)
        context, with_model = _context_item(out, booked, number, search, rules, pool_positions)

        position, typed = out.base + out.size[0], search.typed_since != ALWAYS
        entry.at = position % CLOSED
        bits = WAS_TYPED_ON if search.flags & TYPED_ON else 0
        bits |= typed * HAS_TYPED_SINCE | with_model * HAS_MODEL_POOLS
        _put(out, records | bits | booked.buckets[number] << BUCKET_SHIFT)
        _put(out, position - context)
        if typed:
            _put_long(out, search.typed_since)
        for at in range(group.start, group.stop):
            row = store.rows[groups.members[at].item]
            if matters[at]:
                _put_record(out, row, search, rules)
                if row.kind <= SEARCH:
                    _put(out, position - items[at, 1])
                    if row.results:
                        _put(out, position - items[at, 0])
    return crowded
