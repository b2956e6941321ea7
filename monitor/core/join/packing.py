"""Packs the records of a scored search into 32-bit words, and rebuilds rows from them.

A search is a header, a reference to its context, and its records. What many searches have in common is
written once, as an *item*, and referred to by its distance: a list, a set of tags, a pool of judgments, and a
context (how the search was booked, its query if that may be stored, and its pools). Documents are cut to 32
bits.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from monitor.base.arrays import Bools, Hashes, Ints, Row, Rows
from monitor.base.hashing import float_bits, mix, prefetch
from monitor.base.jit import kernel, step
from monitor.base.tables import END, LOOK_AHEAD, Numbering, number_of, position_of
from monitor.base.times import ALWAYS, SECOND
from monitor.core.columns.rows import (
    EXCLUDED,
    FUTURE,
    INTERLEAVED,
    LISTED,
    REFINED,
    SEARCH,
    copy_words,
    tags_at,
    word_count,
)
from monitor.core.join.entries import CLOSED, CLOSED_AS_EXCLUDED, closed_page, time_since
from monitor.core.join.groups import (
    MOST_WORDS,
    Groups,
    add_member,
    fill_group,
    first_opening,
    list_digest,
    sort_members,
)
from monitor.core.join.pending import REMEMBERED, Store
from monitor.core.join.rules import DIGEST_SHIFT, Rules
from monitor.core.join.searches import (
    NO_POOL,
    OVER_CAP,
    POOLS,
    STAND_IN,
    SUPERSEDED,
    TYPED_ON,
    UNGRADED,
    SearchPools,
)
from monitor.events.tags import VALUE_MASK

Words = NDArray[np.uint32]

MOST_RECORDS = 4095  # of one search; with more it is closed
# A header: the number of records, these bits, and the user's bucket.
_TYPED_ON, _TYPED_SINCE, _MODEL_POOLS, _BUCKET_SHIFT = 1 << 12, 1 << 13, 1 << 14, 24
# A context's words. A pool's reference is 0 for NO_POOL and 1 for UNGRADED. The last two, for a model's
# pools, are there only with _MODEL_POOLS.
BOOKING, _QUERY, _POOLS, _CONTEXT_WORDS = 0, 2, 4, 8
# A record's first word: its kind, its flags, these bits, how its value is written, and its position or the
# length of its list. A wide record has those and the high half of its time in words of their own.
_FLAGS_SHIFT, _HAS_USER, _HAS_QUERY, _WIDE, _VALUE_SHIFT, _SMALL_SHIFT = 3, 1 << 11, 1 << 12, 1 << 13, 14, 16
_NO_VALUE, _ONE, _SINGLE, _DOUBLE = range(4)
WORDS_PER_RECORD, WORDS_PER_SEARCH = 10, 4 + _CONTEXT_WORDS  # at most, beside lists, tags and pools
_PIECE_DOCS = 64  # in a piece of a pool, on average
SHARED = np.dtype([("key", "i8"), ("position", "i8")])


class Writer(NamedTuple):
    words: Words
    size: Ints  # one element: how many are written
    base: int  # the position of words[0]
    shared: Rows  # SHARED: recent items, by the hash of their content
    floor: int  # no item before this position may be referred to


class KeptTags(NamedTuple):
    """Which tags matter to a search's sums. Others may be fields that were read only to be matched."""

    labelled: Numbering  # see `Labels.words`
    scoped: Hashes  # rising: those that some judgment is limited to
    version: int  # a hash that changes with either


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
def _signed(words: Words, at: int) -> int:
    return np.int64(np.int32(words[at]))  # type: ignore[return-value]


@step
def _long(words: Words, at: int) -> int:
    return np.int64(words[at]) | _signed(words, at + 1) << 32  # type: ignore[return-value]


@step
def _item(out: Writer, key: int) -> tuple[int, bool]:
    """The position of the item with this hash, and whether the caller has to write it there now."""
    slot = out.shared[key & (len(out.shared) - 1)]
    new = slot.key != key or slot.position < out.floor
    if new:
        slot.key, slot.position = key, out.base + out.size[0]
    return slot.position, new


@step
def _list_item(out: Writer, store: Store, row: Row, rules: Rules) -> int:
    teams = row.at + row.results if row.flags & INTERLEAVED else tags_at(row)
    key = list_digest(store, row, rules)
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
            labelled = number_of(kept.labelled, mix(word, 0)) != END
            if labelled or position_of(kept.scoped, word) != END:
                _put_long(out, word)
            if not labelled and number_of(kept.labelled, mix(word & ~VALUE_MASK, 0)) != END:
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
    """All but its references."""
    time, is_search = row.time - search.time // SECOND * SECOND, row.kind <= SEARCH
    small = np.int64(row.results) if is_search else row.rank + 1
    wide = small >= 2**16 or abs(time) >= 2**31 or (is_search and row.rank != 0)
    value = _ONE if row.value == 1 else _SINGLE if np.float32(row.value) == row.value else _DOUBLE
    value = _NO_VALUE if np.isnan(row.value) else value
    flags = row.flags & ~FUTURE | search.flags & FUTURE
    head = (
        row.kind | flags << _FLAGS_SHIFT | value << _VALUE_SHIFT | (_WIDE if wide else small << _SMALL_SHIFT)
    )
    _put(out, head | (is_search and row.subject != 0) * _HAS_USER | (row.query_bytes != 0) * _HAS_QUERY)
    if wide:
        _put_long(out, time)
        _put(out, row.rank & 0xFFFFFFFF)
        _put(out, row.results)
    else:
        _put(out, time & 0xFFFFFFFF)
    if value == _SINGLE:
        _put(out, np.float32(row.value).view(np.uint32))  # type: ignore[arg-type]
    elif value == _DOUBLE:
        _put_long(out, float_bits(row.value))
    if not is_search:
        _put(out, row.subject >> rules.doc_shift & 0xFFFFFFFF)


@step
def _get_record(words: Words, at: int, second: int, bucket: int, row: Row) -> int:
    """What `_put_record` wrote. Returns where it ends."""
    head = np.int64(words[at])
    row.kind, row.flags, row.place, row.sample_bytes = head & 7, head >> _FLAGS_SHIFT & 255, REMEMBERED, 0
    row.query_bytes, row.tags, is_search = 8 if head & _HAS_QUERY else 0, 0, row.kind <= SEARCH
    if head & _WIDE:
        row.time, row.rank, row.results = second + _long(words, at + 1), _signed(words, at + 3), words[at + 4]
        at += 5
    else:
        small, row.time = head >> _SMALL_SHIFT, second + _signed(words, at + 1)
        row.rank, row.results = 0 if is_search else small - 1, small if is_search else 0
        at += 2
    value, row.value = head >> _VALUE_SHIFT & 3, np.nan
    if value == _ONE:
        row.value = 1
    elif value == _SINGLE:
        row.value, at = np.uint32(words[at]).view(np.float32), at + 1
    elif value == _DOUBLE:
        row.value, at = np.int64(_long(words, at)).view(np.float64), at + 2
    if is_search:
        row.subject = bucket << 32 | STAND_IN if head & _HAS_USER else 0
        return at
    row.subject = _signed(words, at)
    return at + 1


@step
def _close(search: Row, entry: Row) -> None:
    entry.at = (
        CLOSED | (CLOSED_AS_EXCLUDED if search.flags & EXCLUDED else 0) | closed_page(search.first_page)
    )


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
                items[at, 0] = _list_item(out, store, row, rules) if row.results else 0
                items[at, 1] = _tags_item(out, store, row, booked.tags)
        context, with_model = _context_item(out, booked, number, search, rules, pool_positions)

        position, typed = out.base + out.size[0], search.typed_since != ALWAYS
        entry.at = position % CLOSED
        bits = (
            (_TYPED_ON if search.flags & TYPED_ON else 0) | typed * _TYPED_SINCE | with_model * _MODEL_POOLS
        )
        _put(out, records | bits | booked.buckets[number] << _BUCKET_SHIFT)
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


class Rebuilt(NamedTuple):
    """Remembered searches as rows again, each followed by the pending records that amend it."""

    store: Store
    before: Groups  # the remembered records alone
    after: Groups
    pools: Ints  # per search, the indexes in the memory's words of its pools; or NO_POOL or UNGRADED


@step
def _get_words(words: Words, at: int, header: int, query: int, row: Row, target: Hashes) -> int:
    """Give a search record its list, tags and query, if `target` has room.

    Returns where its references end.
    """
    tags = header - _signed(words, at)
    row.tags, end = words[tags], np.int64(row.at)
    if end + word_count(row) <= len(target):
        docs = header - _signed(words, at + 1) if row.results else 0
        for rank in range(row.results):
            target[end + rank] = _signed(words, docs + rank)
            if row.flags & INTERLEAVED:
                target[end + row.results + rank] = _long(words, docs + row.results + 2 * rank)
        for tag in range(row.tags):
            target[tags_at(row) + tag] = _long(words, tags + 1 + 2 * tag)
        if row.query_bytes:
            target[tags_at(row) + row.tags] = query
    return at + 1 + (row.results > 0)  # type: ignore[no-any-return]


@step
def _copy_as_digests(pending: Store, index: int, store: Store, at: int, word: int) -> None:
    store.rows[at] = pending.rows[index]
    row = store.rows[at]
    row.sample_bytes, source, row.at = 0, np.int64(row.at), word
    if row.kind > SEARCH:
        row.subject >>= DIGEST_SHIFT
    elif word + word_count(row) <= len(store.words):
        copy_words(pending.words, source, word_count(row), store.words, word)  # type: ignore[arg-type]
        for rank in range(row.results):
            store.words[word + rank] >>= DIGEST_SHIFT


@kernel
def unpack_searches(
    words: Words, headers: Ints, entries: Rows, pending: Store, amending: Groups, rules: Rules, out: Rebuilt
) -> tuple[int, int]:
    """As many searches as fit. Returns how many, and the most words that assembling them takes."""
    store, count, word, needed = out.store, 0, 0, 0
    for number in range(len(headers)):
        prefetch(words, headers[min(number + LOOK_AHEAD, len(headers) - 1)])
        group, header, start = amending.groups[number], headers[number], count
        record = pending.rows[amending.members[group.start].item]
        second = record.time // SECOND * SECOND - time_since(entries[group.entry], record.time)
        head, context = _signed(words, header), header - _signed(words, header + 1)
        at = header + (4 if head & _TYPED_SINCE else 2)
        for _ in range(head & MOST_RECORDS):
            row = store.rows[count]
            at, row.id, row.at = (
                _get_record(words, at, second, head >> _BUCKET_SHIFT & 255, row),
                record.id,
                word,
            )
            if row.kind <= SEARCH:
                at = _get_words(words, at, header, _long(words, context + _QUERY), row, store.words)
            count, word = count + 1, word + word_count(row)
        remembered = count
        for member in range(group.start, group.stop):
            _copy_as_digests(pending, amending.members[member].item, store, count, word)
            count, word = count + 1, word + word_count(store.rows[count])
        if word > len(store.words):
            return number, needed

        for groups, stop in ((out.before, remembered), (out.after, count)):
            for index in range(start, stop):
                add_member(store, groups.members, index, index)
            sort_members(store, rules, groups.members, start, stop)
            made, opened = groups.groups[number], first_opening(store, groups.members[start:stop])
            most = fill_group(store, rules, groups.members, start, stop, opened, made)
            made.entry, made.flags = group.entry, TYPED_ON if head & _TYPED_ON else 0
            made.typed_since = _long(words, header + 2) if head & _TYPED_SINCE else ALWAYS
        for which in range(2 * POOLS):
            if which < POOLS or head & _MODEL_POOLS:
                distance = np.int64(words[context + _POOLS + which])
            else:  # a model's pools were looked up when people's were, and there were none
                distance = np.int64(out.pools[number, 0] == UNGRADED)
            out.pools[number, which] = context - distance + 1 if distance > 1 else NO_POOL - distance
        needed += most
        if needed > MOST_WORDS:
            return number + 1, needed
    return len(headers), needed
