"""Rebuilds rows from the records that packing.py packed, so that their searches can be amended."""

from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Hashes, Ints, Row, Rows
from monitor.base.hashing import prefetch
from monitor.base.jit import kernel, step
from monitor.base.tables import LOOK_AHEAD
from monitor.base.times import ALWAYS, SECOND
from monitor.core.columns.rows import (
    INTERLEAVED,
    SEARCH,
    copy_words,
    tags_at,
    word_count,
)
from monitor.core.join.groups import (
    MOST_WORDS,
    Groups,
    add_member,
    fill_group,
    first_opening,
    sort_members,
)
from monitor.core.join.memory_index import time_since
from monitor.core.join.packed import (
    BUCKET_SHIFT,
    DOUBLE,
    FLAGS_SHIFT,
    HAS_MODEL_POOLS,
    HAS_QUERY,
    HAS_TYPED_SINCE,
    HAS_USER,
    MOST_RECORDS,
    ONE,
    POOLS_AT,
    QUERY_AT,
    SINGLE,
    SMALL_SHIFT,
    VALUE_SHIFT,
    WAS_TYPED_ON,
    WIDE,
    Words,
)
from monitor.core.join.pending import REMEMBERED, Store
from monitor.core.join.rules import DIGEST_SHIFT, Rules
from monitor.core.join.searches import (
    NO_POOL,
    POOLS,
    STAND_IN,
    TYPED_ON,
    UNGRADED,
)


class Rebuilt(NamedTuple):
    """Remembered searches as rows again, each followed by the pending records that amend it."""

    store: Store
    before: Groups  # the remembered records alone
    after: Groups
    pools: Ints  # per search, the indexes in the memory's words of its pools; or NO_POOL or UNGRADED


@step
def _signed(words: Words, at: int) -> int:
    return np.int64(np.int32(words[at]))  # type: ignore[return-value]


@step
def _long(words: Words, at: int) -> int:
    return np.int64(words[at]) | _signed(words, at + 1) << 32  # type: ignore[return-value]


@step
def _get_record(words: Words, at: int, second: int, bucket: int, row: Row) -> int:
    """Read all of a record but its references. `second` is its search's. Returns where it ends."""
    head = np.int64(words[at])
    row.kind, row.flags, row.place, row.sample_bytes = head & 7, head >> FLAGS_SHIFT & 255, REMEMBERED, 0
    row.query_bytes, row.tags, is_search = 8 if head & HAS_QUERY else 0, 0, row.kind <= SEARCH
    if head & WIDE:
        row.time, row.rank, row.results = second + _long(words, at + 1), _signed(words, at + 3), words[at + 4]
        at += 5
    else:
        small, row.time = head >> SMALL_SHIFT, second + _signed(words, at + 1)
        row.rank, row.results = 0 if is_search else small - 1, small if is_search else 0
        at += 2
    value, row.value = head >> VALUE_SHIFT & 3, np.nan
    if value == ONE:
        row.value = 1
    elif value == SINGLE:
        row.value, at = np.uint32(words[at]).view(np.float32), at + 1
    elif value == DOUBLE:
        row.value, at = np.int64(_long(words, at)).view(np.float64), at + 2
    if is_search:
        row.subject = bucket << 32 | STAND_IN if head & HAS_USER else 0
        return at
    row.subject = _signed(words, at)
    return at + 1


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
def _get_pools(words: Words, head: int, context: int, pools: Ints) -> None:
    for which in range(2 * POOLS):
        if which < POOLS or head & HAS_MODEL_POOLS:
            distance = np.int64(words[context + POOLS_AT + which])
        else:  # a model's pools were looked up when people's were, and there were none
            distance = np.int64(pools[0] == UNGRADED)
        pools[which] = context - distance + 1 if distance > 1 else NO_POOL - distance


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
        at = header + (4 if head & HAS_TYPED_SINCE else 2)
        for _ in range(head & MOST_RECORDS):
            row = store.rows[count]
            row.id, row.at = record.id, word
            at = _get_record(words, at, second, head >> BUCKET_SHIFT & 255, row)
            if row.kind <= SEARCH:
                at = _get_words(words, at, header, _long(words, context + QUERY_AT), row, store.words)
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
            made.entry, made.flags = group.entry, TYPED_ON if head & WAS_TYPED_ON else 0
            made.typed_since = _long(words, header + 2) if head & HAS_TYPED_SINCE else ALWAYS
        _get_pools(words, head, context, out.pools[number])
        needed += most
        if needed > MOST_WORDS:
            return number + 1, needed
    return len(headers), needed
