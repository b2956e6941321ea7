"""Finds the searches that are due and their records, and settles the due records that have no search."""

from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Bools, Ints, Row, Rows
from monitor.base.hashing import mix, prefetch
from monitor.base.jit import kernel, step
from monitor.base.tables import END, LOOK_AHEAD, SORTABLE, bucket, newest, put, sort_span
from monitor.base.times import NEVER, SECOND
from monitor.formats.rows import (
    CLICK,
    EXCLUDED,
    GLIMPSE,
    IMPRESSION,
    PURCHASED,
    SEARCH,
    opens_search,
    sample_at,
    word_count,
)
from monitor.join import outcomes
from monitor.join.memory import Remembered, fingerprint, recall, seen_bits, time_since
from monitor.join.outcomes import delayed_by
from monitor.join.pending import GONE, Store
from monitor.join.rules import Rules

_MOST_WORDS = 2**21  # per round, so that long lists do not multiply the memory


class Groups(NamedTuple):
    members: Rows  # SORTABLE: time, content and row; in that order within each group
    bounds: Ints
    times: Ints
    purchases: Rows  # SORTABLE: the purchase's time, nothing, and its search in the memory


def gather(
    store: Store, memory: Remembered, rules: Rules, due: Ints, now: int, histogram: Ints
) -> tuple[Groups, int]:
    """One round, which settles or groups at least one of the `due` rows. Also returns the words needed."""
    groups = Groups(
        np.empty(len(store.rows), SORTABLE),
        np.zeros(len(due) + 1, np.int64),
        np.empty(len(due), np.int64),
        np.empty(len(due), SORTABLE),
    )
    visited = np.zeros(len(store.rows), bool)
    count, purchases, words = _gather(store, memory, rules, due, now, visited, groups, histogram)
    members = groups.members[: groups.bounds[count]]
    return Groups(
        members, groups.bounds[: count + 1], groups.times[:count], groups.purchases[:purchases]
    ), words


@step
def _after_hold(record: Row, search: Row, rules: Rules) -> int:
    if search.flags & EXCLUDED:
        return outcomes.BARRED
    if record.kind == IMPRESSION:
        return outcomes.IGNORED
    delay = time_since(search, record.time)
    if record.kind == SEARCH and record.rank == 0:
        return outcomes.DUPLICATE | (
            outcomes.ID_REUSED if abs(delay) > rules.hold and not _retried(record, search) else 0
        )
    if abs(delay) <= rules.feedback_window + SECOND and _retried(record, search):
        return outcomes.DUPLICATE
    if record.kind != CLICK:
        return outcomes.LATE
    if record.flags & PURCHASED and not search.flags & PURCHASED and delay >= -rules.feedback_window:
        return outcomes.LATE_PURCHASE
    return outcomes.LATE | outcomes.LATE_FEEDBACK | delayed_by(delay)


@step
def _retried(record: Row, search: Row) -> bool:
    return seen_bits(record) & ~np.int64(search.seen) == 0  # type: ignore[no-any-return]


@step
def _unmatched(record: Row) -> int:
    if record.kind == IMPRESSION:
        return outcomes.IGNORED
    return outcomes.UNMATCHED | (outcomes.STRAY_FEEDBACK if record.kind == CLICK else 0)


@step
def _content(store: Store, index: int) -> int:
    """Orders the records of one moment, so that the order of arrival never decides."""
    row = store.rows[index]
    digest = mix(fingerprint(row), np.int64(row.flags))  # type: ignore[arg-type]
    for at in range(np.int64(row.at), sample_at(row)):
        digest = mix(digest, store.words[at])
    return digest


@step
def _collect(store: Store, search_id: int, visited: Bools, members: Rows, start: int) -> int:
    """Append an id's pending records in the order of time and content. Returns where they end."""
    stop, index = start, newest(store.by_id, search_id)
    while index != END:
        row = store.rows[index]
        if row.id == search_id and store.due[index] != GONE and row.kind != GLIMPSE:
            visited[index] = True
            put(members, stop, row.time, 0, index)
            stop += 1
        index = np.int64(store.by_id.previous[index])  # type: ignore[assignment]
    if stop - start > 1:
        sort_span(members, start, stop)
        tied = False
        for at in range(start + 1, stop):
            tied |= members[at].major == members[at - 1].major
        if tied:
            for at in range(start, stop):
                # Searches before their feedback, and whole ones before halves.
                kind = np.int64(store.rows[members[at].item].kind)
                order = 0 if kind == SEARCH else kind
                members[at].minor = order << 56 | _content(store, members[at].item) & (2**56 - 1)
            sort_span(members, start, stop)
    return stop


@step
def _opening(
    store: Store, memory: Remembered, rules: Rules, members: Rows, start: int, stop: int, known_new: int
) -> tuple[int, int]:
    """The time of the earliest search among an id's records and when it is due; NEVER where there is none."""
    opened = due = NEVER
    for at in range(start, stop):
        index = members[at].item
        row = store.rows[index]
        if opens_search(row) and row.time <= opened + rules.feedback_window:
            if opened == NEVER and index != known_new and recall(memory, rules, row) != END:
                continue
            opened, due = min(opened, row.time), min(due, store.due[index])
    for at in range(start, stop):  # a later page may be dated before the first
        row = store.rows[members[at].item]
        if row.kind <= SEARCH and opened - rules.feedback_window <= row.time:
            return min(opened, row.time), due
    return opened, due


@kernel
def _gather(
    store: Store,
    memory: Remembered,
    rules: Rules,
    due_rows: Ints,
    now: int,
    visited: Bools,
    groups: Groups,
    histogram: Ints,
) -> tuple[int, int, int]:
    members, last = groups.members, len(due_rows) - 1
    count = purchases = words = 0
    for turn in range(len(due_rows)):
        # The memory is far larger than the processor's cache.
        prefetch(
            memory.chains.heads,
            bucket(memory.chains, store.rows[due_rows[min(turn + 2 * LOOK_AHEAD, last)]].id),
        )
        soon = max(0, newest(memory.chains, store.rows[due_rows[min(turn + LOOK_AHEAD, last)]].id))
        prefetch(memory.rows, soon)
        prefetch(memory.chains.previous, soon)

        index = due_rows[turn]
        record = store.rows[index]
        if visited[index]:
            continue
        if record.kind == GLIMPSE:
            store.due[index] = GONE
            continue
        scored = recall(memory, rules, record)
        if scored != END:
            outcome = _after_hold(record, memory.rows[scored], rules)
            if outcome == outcomes.LATE_PURCHASE:
                memory.rows[scored].flags |= PURCHASED
                put(groups.purchases, purchases, record.time, 0, scored)
                purchases += 1
            histogram[outcome] += 1
            store.due[index] = GONE
            continue

        start = kept = groups.bounds[count]
        stop = _collect(store, record.id, visited, members, start)
        opened, due = _opening(store, memory, rules, members, start, stop, index)
        reach = 0
        for at in range(start, stop):
            member = members[at].item
            row = store.rows[member]
            if row.time < opened - rules.hold:
                if store.due[member] < now and (member == index or recall(memory, rules, row) == END):
                    histogram[_unmatched(row)] += 1
                    store.due[member] = GONE
            elif due >= now:
                store.due[member] = max(store.due[member], min(due, NEVER))
            elif row.time <= opened + rules.feedback_window:
                members[kept] = members[at]
                kept += 1
                words += word_count(row)
                if row.kind <= SEARCH or row.kind == IMPRESSION:
                    reach = max(reach, row.rank + row.results + 1)
        if kept > start:
            groups.times[count] = opened
            count += 1
            groups.bounds[count] = kept
            words += 2 * reach
            if words > _MOST_WORDS:
                break
    return count, purchases, words
