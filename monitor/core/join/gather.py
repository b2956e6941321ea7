"""Sorts the records that are due into new searches, amendments, and those that must wait for their search."""

from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Bools, Hashes, Ints, Row, Rows
from monitor.base.jit import kernel, step
from monitor.base.tables import END, LOOK_AHEAD, SORTABLE, fetch_chains, newest, older
from monitor.base.times import ALWAYS, NEVER
from monitor.core.columns.rows import AT_ITS_SEARCH, CLICK, PAST_QUERY, SEARCH, opens_search
from monitor.core.join import outcomes
from monitor.core.join.groups import (
    GROUP,
    MOST_WORDS,
    Groups,
    add_member,
    fill_group,
    first_opening,
    list_digest,
    sort_members,
)
from monitor.core.join.id_log import fetch_bloom
from monitor.core.join.memory_index import (
    MemoryIndex,
    closed_page,
    find_search,
    is_closed,
    is_excluded,
    is_near,
    time_since,
)
from monitor.core.join.outcomes import OutcomeCounts
from monitor.core.join.pending import GONE, Store, keystroke_key, settle
from monitor.core.join.rules import Rules


class Gathered(NamedTuple):
    new: Groups
    words: int  # the most that the new searches can take
    amending: Groups  # their members are not sorted, and only `entry`, `start` and `stop` are filled in
    unmatched: Ints  # rows


class _Work(NamedTuple):
    """What the steps of one round share."""

    store: Store
    memory: MemoryIndex
    rules: Rules
    until: int  # what is due before it is settled
    last_due: int  # but the rows after this one have their turn in a later round
    forgotten_until: int  # a search before this time may have been forgotten to make room
    visited: Bools  # per row of the store
    members: Rows
    unmatched: Ints  # how many rows have no search, and then those rows
    counts: OutcomeCounts


def gather(
    store: Store,
    memory: MemoryIndex,
    rules: Rules,
    due: Ints,
    until: int,
    forgotten_until: int,
    counts: OutcomeCounts,
) -> Gathered:
    """One round, which settles or groups at least one of the `due` rows. `counts` needs room for them all."""
    visited, members = np.zeros(len(store.rows), bool), np.empty(len(store.rows), SORTABLE)
    groups, (turns, ids, keys) = np.empty(len(due), GROUP), np.empty((3, len(due)), np.int64)
    unmatched = np.zeros(1 + len(due), np.int64)
    work = _Work(
        store, memory, rules, until, int(due[-1]), forgotten_until, visited, members, unmatched, counts
    )
    count, stop, words = _gather(work, due, turns, ids, groups, keys)
    groups, members, keys = groups[:count], members[:stop], keys[:count]
    new, amending = Groups(groups, members, keys), Groups(groups[:0], members, keys[:0])
    if (amends := groups["entry"] != END).any():
        new, amending = (Groups(groups.compress(which), members, keys[which]) for which in (~amends, amends))
    return Gathered(new, words, amending, unmatched[1 : 1 + unmatched[0]])


@kernel
def _gather(
    work: _Work, due: Ints, turns: Ints, ids: Hashes, groups: Rows, keystroke_keys: Hashes
) -> tuple[int, int, int]:
    """Returns the number of groups, of their members, and of words needed."""
    store, members = work.store, work.members
    search_ids = ids[: _searches_first(store, due, turns, ids)]
    count = start = words = 0
    for turn in range(len(turns)):
        if turn + LOOK_AHEAD < len(search_ids):
            fetch_bloom(work.memory.by_id, search_ids[turn + LOOK_AHEAD])
            fetch_chains(store.by_id, store.rows, search_ids, turn)
        index = turns[turn]
        if work.visited[index]:
            continue
        if store.rows[index].kind == PAST_QUERY:
            store.due[index] = GONE
            continue
        entry = find_search(work.memory, work.rules, store.rows[index])
        if entry != END and is_closed(work.memory.rows[entry]):
            _drop_for_closed_search(work, index, work.memory.rows[entry])
            continue

        group, stop = groups[count], _collect(work, store.rows[index].id, start)
        if entry != END:
            stop = _keep_amending(work, index, entry, start, stop)
            group.entry, group.start, group.stop = entry, start, stop
            count, start = count + 1, stop
            continue
        sort_members(store, work.rules, members, start, stop)
        opened, group.due = _opening(work, members[start:stop], index)
        stop = _keep_new(work, index, opened, group.due, start, stop)
        if stop > start:
            group.entry = END
            words += fill_group(store, work.rules, members, start, stop, opened, group)
            keystroke_keys[count] = keystroke_key(store.rows[members[start].item], work.rules)
            count, start = count + 1, stop
            if words > MOST_WORDS:
                break
    return count, start, words


@step
def _searches_first(store: Store, due: Ints, turns: Ints, ids: Hashes) -> int:
    """Order the due rows in `turns`, and put the ids of the search records in `ids`. Returns their number.

    Feedback is then found with its search, and needs no look into the memory.
    """
    searches, last = 0, len(turns) - 1
    for turn in range(len(turns)):
        row = store.rows[due[turn]]
        is_search, ids[searches] = row.kind <= SEARCH, row.id
        turns[searches if is_search else last - turn + searches] = due[turn]
        searches += is_search
    for turn in range((len(turns) - searches) // 2):
        turns[searches + turn], turns[last - turn] = turns[last - turn], turns[searches + turn]
    return searches


@step
def _drop_for_closed_search(work: _Work, index: int, entry: Row) -> None:
    """Settle a record whose search is remembered by its id alone."""
    record, rules = work.store.rows[index], work.rules
    delay = time_since(entry, record.time)
    if is_excluded(entry):
        outcome = outcomes.OF_EXCLUDED
    elif opens_search(record):
        page = closed_page(list_digest(work.store, record, rules))
        reused = record.results and closed_page(entry.at) not in (0, page)
        outcome = outcomes.DUPLICATE | (outcomes.ID_REUSED if reused else 0)
    else:
        outcome = outcomes.too_late(record, delay)
    outcomes.count(work.counts, record.time - delay, outcome)
    if settle(work.store, index, rules.keystroke_window > 0 or rules.user_cap > 0, rules):
        record.kind, work.visited[index] = PAST_QUERY, True


@step
def _collect(work: _Work, search_id: int, start: int) -> int:
    """Make members of an id's pending records that this round has not dealt with. Returns where they end."""
    store, visited = work.store, work.visited
    stop, index = start, newest(store.by_id, search_id)
    while index != END:
        row = store.rows[index]
        if row.id == search_id and store.due[index] != GONE and row.kind != PAST_QUERY and not visited[index]:
            add_member(store, work.members, stop, index)
            stop += 1
        index = older(store.by_id, index)
    return stop


@step
def _keep_amending(work: _Work, index: int, entry: int, start: int, stop: int) -> int:
    """Of these members, keep and settle those that belong to a remembered search. Returns where they end."""
    members, memory, kept = work.members, work.memory, start
    for at in range(start, stop):
        member = members[at].item
        row = work.store.rows[member]
        near = is_near(memory.rows[entry], work.rules, row)  # far quicker than `find_search`
        if member == index or (near and find_search(memory, work.rules, row) == entry):
            members[kept], work.visited[member], work.store.due[member] = members[at], True, GONE
            kept += 1
    return kept


@step
def _opening(work: _Work, members: Rows, index: int) -> tuple[int, int]:
    """The time of the new search that a row belongs to, and when that is due; NEVER where it has none."""
    store, rules = work.store, work.rules
    opened, first_due, last_due, time = NEVER, NEVER, ALWAYS, store.rows[index].time
    for at in range(len(members)):
        member = members[at].item
        row = store.rows[member]
        if not opens_search(row) or row.time > opened + rules.feedback_window:
            continue
        if opened == NEVER and member != index:
            far = time != AT_ITS_SEARCH and abs(row.time - time) > rules.reach
            if far or find_search(work.memory, rules, row) != END:
                continue
        opened = min(opened, row.time)
        first_due, last_due = min(first_due, store.due[member]), max(last_due, store.due[member])
    if rules.whole_log and opened != NEVER:  # a half's due time covers only the records that follow it
        return opened, min(last_due, opened + rules.hold)
    return opened, first_due


@step
def _keep_new(work: _Work, index: int, opened: int, due: int, start: int, stop: int) -> int:
    """Of these sorted members, keep those that are in the first score of the search that `_opening` found.

    The others stay pending, or wait for a search. Returns where the kept ones end.
    """
    store, rules, members, kept = work.store, work.rules, work.members, start
    has_opening = opened != NEVER or first_opening(store, members[start:stop]) != NEVER
    for at in range(start, stop):
        member = members[at].item
        row = store.rows[member]
        if row.time == AT_ITS_SEARCH and due < work.until:
            row.time = opened
        if opened == NEVER or abs(row.time - opened) > rules.reach:
            # An id's unmatched rows of this round are settled together, so that they are collected once.
            in_round = store.due[member] < work.until and member <= work.last_due
            if member == index or (
                in_round and not has_opening and find_search(work.memory, rules, row) == END
            ):
                _let_wait(work, member)
            continue
        work.visited[member] = True
        if due >= work.until:
            store.due[member] = max(store.due[member], due)
        elif row.time > opened + rules.first_window:
            store.due[member] = ALWAYS  # it amends the search in the next round
        else:
            members[kept] = members[at]
            kept += 1
    return kept


@step
def _let_wait(work: _Work, index: int) -> None:
    row = work.store.rows[index]
    outcome = outcomes.without_search(row) | (row.kind == CLICK) * outcomes.MISSED_HOLD
    past_cap = row.time - work.rules.feedback_window <= work.forgotten_until
    outcomes.count(work.counts, row.time, outcome | past_cap * outcomes.PAST_CAP)
    work.unmatched[0] += 1
    work.unmatched[work.unmatched[0]], work.visited[index], work.store.due[index] = index, True, GONE
