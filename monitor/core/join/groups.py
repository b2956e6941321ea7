"""A group is the records of one search, in an order that does not depend on when they arrived."""

from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Hashes, Row, Rows
from monitor.base.hashing import float_bits, mix, prefetch
from monitor.base.jit import prefetching, step
from monitor.base.tables import LOOK_AHEAD, put, sort_span
from monitor.base.times import NEVER
from monitor.core.columns.rows import FUTURE, SEARCH, opens_search, sample_at, word_count
from monitor.core.join.pending import REMEMBERED, Store
from monitor.core.join.rules import Rules

MOST_WORDS = 2**21  # per round, so that long lists do not multiply the memory

GROUP = np.dtype(
    [
        ("time", "i8"),
        ("due", "i8"),  # for a first score, when its hold ended
        ("entry", "i8"),  # the remembered search that it amends, or END
        # For an amendment, what the rules about users decided at the first score.
        ("typed_since", "i8"),
        ("flags", "i8"),
        # Its members: the search records, then the others.
        ("start", "i4"),
        ("others_at", "i4"),
        ("stop", "i4"),
        ("kinds", "i4"),  # a bit for each kind among them
    ]
)

_AFTER_SEARCH_RECORDS = 2**56  # added to a time, to sort by
# Records of one moment are ordered by what is remembered of them, and then by these bits of all the rest.
_REST_BITS = 16


class Groups(NamedTuple):
    groups: Rows  # GROUP
    members: Rows  # SORTABLE: the item is a row of the store
    keystroke_keys: Hashes  # per group, the key of its first record in `by_user_span`


@prefetching
def fetch_members(store: Store, groups: Groups, number: int) -> None:
    """Prefetch some rows of a group that soon follows this one."""
    soon = groups.groups[min(number + LOOK_AHEAD, len(groups.groups) - 1)]
    for member in (np.int64(soon.start), (soon.start + soon.stop) // 2, soon.stop - 1):
        prefetch(store.rows, groups.members[member].item)


@step
def list_digest(store: Store, row: Row, rules: Rules) -> int:
    """Equal for records with the same list, also where one is remembered. 0 for an empty list or none."""
    digest = 0
    for at in range(row.at, row.at + row.results):
        digest = np.int64(digest * 0x2545F491 + (store.words[np.uint64(at)] >> rules.doc_shift))  # type: ignore[assignment]
    return mix(digest, np.int64(row.results)) | 1 if row.results else 0  # type: ignore[arg-type]


@step
def _content_key(store: Store, row: Row, rules: Rules) -> int:
    """Orders the records of one moment: whole searches before halves, then by a hash of their content."""
    if row.kind <= SEARCH:
        known = mix(list_digest(store, row, rules), 2 * (row.subject != 0) + (row.query_bytes != 0))
    else:
        known = mix(mix(0, row.subject >> rules.doc_shift), float_bits(row.value))
    known = mix(known, row.rank * 2**16 + (row.flags & ~FUTURE) * 8 + np.int64(row.kind))
    rest = 0
    if row.place != REMEMBERED and row.kind <= SEARCH:
        rest = mix(0, row.subject)
        for at in range(np.int64(row.at), sample_at(row)):
            rest = mix(rest, store.words[at])
        rest = rest & (2**_REST_BITS - 1) | 1
    return (row.kind < SEARCH) * 2**56 + (known & (2**56 - 2**_REST_BITS)) + rest  # type: ignore[no-any-return]


@step
def add_member(store: Store, members: Rows, at: int, index: int) -> None:
    row = store.rows[index]
    put(members, at, row.time + (row.kind > SEARCH) * _AFTER_SEARCH_RECORDS, 0, index)


@step
def sort_members(store: Store, rules: Rules, members: Rows, start: int, stop: int) -> None:
    """Search records first; then by time; then by content, so that a record and its retry are neighbours."""
    if stop - start > 1:
        sort_span(members, start, stop)
        tied = False
        for at in range(start + 1, stop):
            tied |= members[at].major == members[at - 1].major
        if tied:
            for at in range(start, stop):
                members[at].minor = _content_key(store, store.rows[members[at].item], rules)
            sort_span(members, start, stop)


@step
def repeats(member: Row, previous: Row) -> bool:
    """Whether two members are alike in their time and in all that is remembered."""
    return bool(member.major == previous.major and (member.minor ^ previous.minor) >> _REST_BITS == 0)


@step
def first_opening(store: Store, members: Rows) -> int:
    """The time of the earliest of these sorted members that opens a search, or NEVER."""
    for at in range(len(members)):
        if opens_search(store.rows[members[at].item]):
            return store.rows[members[at].item].time  # type: ignore[no-any-return]
    return NEVER


@step
def fill_group(
    store: Store, rules: Rules, members: Rows, start: int, stop: int, opened: int, group: Row
) -> int:
    """`opened` is the time of the search's first page. Returns the most words that the search can take."""
    group.time, group.start, group.others_at, group.stop, group.kinds = opened, start, start, stop, 0
    words = length = 0
    for at in range(start, stop):
        row = store.rows[members[at].item]
        if row.kind <= SEARCH:
            group.others_at += 1
            if row.time >= opened - rules.feedback_window:  # a later page may be dated before the first
                group.time = min(group.time, row.time)
        group.kinds |= 1 << row.kind
        words, length = words + word_count(row), max(length, row.rank + row.results + 1)
    return words + 2 * length
