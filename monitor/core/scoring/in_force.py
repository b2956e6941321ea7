"""Finds the judgments that are in force for each search of a batch, and makes its pools of them.

Searches with the same query and the same tags of any scope are an *audience*. An audience's judgments come
in *lists*, one per scope and source. Audiences that have the same long lists share one pool of those, which
is made anew only once many further events have begun to apply. All else goes into a small pool on top.
"""

import math
from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Bools, Hashes, Ints, Row, Rows
from monitor.base.bounds import UNLIMITED
from monitor.base.hashing import mix
from monitor.base.jit import kernel, step
from monitor.base.tables import END, SORTABLE, Numbering, fetch_chains, newest, number, older, put, sort_span
from monitor.base.times import ALWAYS
from monitor.core.columns.rows import LISTED, REFINED
from monitor.core.join.rules import DIGEST_SHIFT
from monitor.core.join.searches import NO_POOL, UNGRADED, Searches, SearchPools
from monitor.core.scoring.judgments import Judgments, Table, is_judged, match_scoped, next_in_list
from monitor.core.scoring.pools import (
    NO_ROOM,
    OVERRIDES,
    OWN,
    SHARED,
    Pools,
    begin,
    give_back_room,
    more_room,
    offer,
    set_grade,
)
from monitor.core.scoring.scopes import Scopes, audience, is_in_scope, scoped_tag

LONGEST_SHORT_LIST = 64  # or the square root of all judgments, which balances the costs of the two pools
_ROWS_IN_CACHE = 20_000
# What adds to a judgment's standing. Among equal standings, the time decides.
_FROM_EVENT, _PER_SEGMENT_KEY, _BY_SEARCH = 1, 2, 2**32

# The judgments of an audience's short lists, or of some long lists: a span of `_Timelines.rows`. Those before
# `next` have begun to apply. For an audience, `long` is the timeline of its long lists, and `made_at` tells
# whether either has moved on since `pool` was made. For long lists, `pool` holds all before `start`.
_TIMELINE = np.dtype([(name, "i8") for name in ("start", "next", "stop", "pool", "long", "made_at")])


class Found(NamedTuple):
    pools: Pools
    pool_of: Ints  # per search: SHARED, OVERRIDES and OWN, or END
    digests: Hashes  # per search: a hash of its audience, and one of its grades by query (or 0)


class _Known(NamedTuple):
    files: Table
    events: Table
    scopes: Scopes
    any_by_search: bool
    feedback_window: int
    last_time: int  # of the searches
    doc_shift: int  # makes a judgment's document comparable with those of the searches
    longest_short: int


class _Timelines(NamedTuple):
    """Those of a batch, whose searches are taken in the order of time."""

    numbering: Numbering
    each: Rows  # _TIMELINE
    # SORTABLE: from when a judgment applies, its line negated, and whether it is an event.
    rows: Rows
    size: Ints  # one element: how many of `rows` are used, or would be if there were room

    @classmethod
    def sized(cls, most: int, rows: int) -> "_Timelines":
        each = np.empty(most, _TIMELINE)
        return cls(Numbering.sized(most), each, np.empty(rows, SORTABLE), np.zeros(1, np.int64))


def find_pools(
    searches: Searches, judgments: Judgments, feedback_window: int, booked: SearchPools | None
) -> Found:
    """A search that has `booked` pools keeps them. Raises TooManyGrades."""
    rows, count = searches.rows, len(searches.rows)
    files, events, scopes = judgments.files, judgments.events, judgments.scopes
    longest_short = max(LONGEST_SHORT_LIST, math.isqrt(len(files.rows) + len(events.rows)))
    known = _Known(
        *(files, events, scopes, judgments.any_by_search, feedback_window),
        last_time=int(rows["time"].max(initial=ALWAYS)),
        doc_shift=DIGEST_SHIFT - searches.doc_shift,
        # Without versions and scopes, each query has one pool anyway.
        longest_short=longest_short if len(events.rows) or len(scopes.tags) else UNLIMITED,
    )
    booked, room = booked or SearchPools.same_for(count, UNGRADED), max(2**14, 12 * count)
    order = np.argsort(rows["time"], kind="stable") if len(events.rows) else np.arange(count)
    given = rows, order, rows["query"][order], searches.words, searches.grades, known, booked
    while True:
        found = Found(Pools.sized(4 * count, room), np.full((count, 3), END), np.zeros((count, 2), np.int64))
        if _find(*given, found, _Timelines.sized(2 * count, room), np.full(len(booked.bounds), END)):
            return found
        room = more_room(room, count)


def audiences(searches: Rows, words: Hashes, judgments: Judgments) -> Hashes:
    """Equal for searches to which the same judgments by query apply at one time."""
    found = np.empty(len(searches), np.int64)
    _audiences(searches, words, judgments.scopes, found)
    return found


def has_judgments(queries: Hashes, judgments: Judgments) -> Bools:
    found = np.zeros(len(queries), bool)
    if judgments:
        _has_judgments(queries, judgments.files, judgments.events, found)
    return found


@kernel
def _audiences(searches: Rows, words: Hashes, scopes: Scopes, found: Hashes) -> None:
    for index in range(len(searches)):
        found[index] = audience(scopes, searches[index], words)


@kernel
def _has_judgments(queries: Hashes, files: Table, events: Table, found: Bools) -> None:
    for index in range(len(queries)):
        found[index] = is_judged(files, queries[index]) or is_judged(events, queries[index])


@step
def _add_list(
    known: _Known, from_event: int, key: int, by_search: bool, scope: int, long: bool, out: _Timelines
) -> int:
    """Add a list to `out.rows` if its length is as asked. Returns a hash of it if it is long, or else 0."""
    table, start, count = known.events if from_event else known.files, out.size[0], 0
    most = UNLIMITED if by_search else known.longest_short
    index = next_in_list(table, key, scope, newest(table.by_list, key + scope))
    while index != END and (long or count <= most):
        row = table.rows[index]
        if row.by_search == by_search:
            table.matched[index] = True
            count += 1
            since = row.time - known.feedback_window if from_event else ALWAYS
            if since <= known.last_time:
                if out.size[0] < len(out.rows):
                    put(out.rows, out.size[0], since, -index, from_event)
                out.size[0] += 1
        index = next_in_list(table, key, scope, older(table.by_list, index))
    if (count > most) != long:
        out.size[0] = start
    return mix(0, 2 * scope + from_event) if count > most else 0


@kernel
def _add_lists(known: _Known, search: Row, words: Hashes, key: int, long: bool, out: _Timelines) -> int:
    """Add the search's short or long lists under `key`, its query or id. Returns a hash of the long, or 0."""
    by_search, scopes, digest = key != search.query, known.scopes, 0
    for from_event in range(2):
        table = known.events if from_event else known.files
        match_scoped(table, key)
        digest ^= _add_list(known, from_event, key, by_search, 0, long, out)
        for nth in range(search.tags if len(scopes.tags) else 0):
            anchor = scoped_tag(scopes, search, words, nth)
            index = newest(table.by_anchor, key + anchor) if anchor else END
            while index != END:
                scope = np.int64(table.rows[index].scope)
                is_anchored = table.rows[index].key == key and scopes.anchors[scope] == anchor
                if is_anchored and is_in_scope(scopes, scope, search, words):  # type: ignore[arg-type]
                    digest ^= _add_list(known, from_event, key, by_search, scope, long, out)  # type: ignore[arg-type]
                index = older(table.by_anchor, index)
    return digest


@step
def _begin_timeline(
    known: _Known, search: Row, words: Hashes, long: bool, timeline: Row, out: _Timelines
) -> int:
    timeline.start = timeline.next = out.size[0]
    digest = _add_lists(known, search, words, search.query, long, out)
    timeline.stop, timeline.pool, timeline.made_at = min(out.size[0], len(out.rows)), END, END
    if len(known.events.rows):
        sort_span(out.rows, timeline.start, timeline.stop)
    return digest


@step
def _move_on(timeline: Row, rows: Rows, time: int) -> None:
    while timeline.next < timeline.stop and rows[timeline.next].major <= time:
        timeline.next += 1


@kernel
def _new_pool(pools: Pools, known: _Known, like: int, under: int, some: Rows, more: Rows) -> int:
    """A pool on top of `under`: that of `like`, and those of these rows that win; or NO_ROOM."""
    pool, keys = begin(pools, like, under, len(some) + len(more)), known.scopes.bounds
    if pool != NO_ROOM:
        for at in range(len(some) + len(more)):
            listed = some[at] if at < len(some) else more[at - len(some)]
            line, from_event = -listed.minor, listed.item
            row = (known.events if from_event else known.files).rows[line]
            standing = (keys[row.scope + 1] - keys[row.scope]) * _PER_SEGMENT_KEY
            standing += from_event * _FROM_EVENT + row.by_search * _BY_SEARCH
            # Events of one moment have no order, whereas a file's lines do.
            claim = standing, row.time, line, from_event != 0 and not row.arrived
            offer(pools, pool, under, row.doc >> known.doc_shift, row.grade, claim)
        give_back_room(pools, pool)
    return pool


@step
def _pools_by_query(
    pools: Pools, known: _Known, search: Row, words: Hashes, key: int, out: _Timelines
) -> tuple[int, int]:
    """For the audience `key` at the search's time: the pool of its long lists or END, and the one on top."""
    at, new = number(out.numbering, key)
    own, rows = out.each[at], out.rows
    if new:
        digest = _begin_timeline(known, search, words, False, own, out)
        own.long, new = number(out.numbering, mix(search.query, digest) if digest else 1)
        if new:
            _begin_timeline(known, search, words, True, out.each[own.long], out)
        if out.size[0] > len(rows):
            return NO_ROOM, NO_ROOM
    long = out.each[own.long]
    _move_on(own, rows, search.time)
    _move_on(long, rows, search.time)
    if long.next - long.start > known.longest_short:
        long.pool = _new_pool(pools, known, long.pool, END, rows[long.start : long.next], rows[:0])
        long.start = long.next
    if own.made_at != own.next + long.next and long.pool != NO_ROOM:
        own.made_at, recent = own.next + long.next, rows[long.start : long.next]
        own.pool = _new_pool(pools, known, END, long.pool, recent, rows[own.start : own.next])
    return long.pool, own.pool


@step
def _look_up(found: Found, index: int, known: _Known, search: Row, words: Hashes, out: _Timelines) -> bool:
    """Fill in the search's SHARED and OVERRIDES, and its digests. False without room."""
    pools, pool_of = found.pools, found.pool_of[index]
    by_id = known.any_by_search and is_judged(known.files, search.id)
    if (
        by_id
        or search.judgments
        or is_judged(known.files, search.query)
        or is_judged(known.events, search.query)
    ):
        key = audience(known.scopes, search, words)
        under, pool = _pools_by_query(pools, known, search, words, key, out)
        if under == NO_ROOM or pool == NO_ROOM:
            return False
        found.digests[index, 0], found.digests[index, 1] = key, pools.digests[pool]
        pool_of[SHARED] = pool if under == END else under
        if under != END and pools.bounds[pool] < pools.bounds[pool + 1]:
            pool_of[OVERRIDES] = pool
    if by_id:
        start = out.size[0]
        _add_lists(known, search, words, search.id, False, out)
        if out.size[0] > len(out.rows):
            return False
        rows, out.size[0] = out.rows[start : out.size[0]], start
        pool_of[OVERRIDES] = _new_pool(pools, known, pool_of[OVERRIDES], pool_of[SHARED], rows, rows[:0])
    return pool_of[OVERRIDES] != NO_ROOM  # type: ignore[no-any-return]


@step
def _restore(found: Found, index: int, booked: SearchPools, copies: Ints) -> bool:
    """Give a search the pools of its first score. `copies` is the pool made of each. False without room."""
    for which in range(OWN):
        pool = booked.of_search[index, which]
        if pool != NO_POOL:
            if copies[pool] == END:
                copies[pool] = begin(found.pools, END, END, booked.bounds[pool + 1] - booked.bounds[pool])
                if copies[pool] == NO_ROOM:
                    return False
                for at in range(booked.bounds[pool], booked.bounds[pool + 1]):
                    set_grade(found.pools, copies[pool], END, booked.docs[at], booked.grades[at])
            found.pool_of[index, which] = copies[pool]
    return True


@kernel
def _find(
    searches: Rows,
    order: Ints,
    queries: Hashes,
    words: Hashes,
    own_judgments: Rows,
    known: _Known,
    booked: SearchPools,
    found: Found,
    timelines: _Timelines,
    copies: Ints,
) -> bool:
    """`queries` are in `order`. False without room."""
    for nth in range(len(order)):
        index = order[nth]
        for table in (known.files, known.events):
            if len(table.rows) > _ROWS_IN_CACHE:
                fetch_chains(table.by_list, table.rows, queries, nth)
        search, pool_of = searches[index], found.pool_of[index]
        if search.flags & (LISTED | REFINED) != LISTED:
            continue
        if booked.of_search[index, SHARED] != UNGRADED:
            has_room = _restore(found, index, booked, copies)
        else:
            has_room = _look_up(found, index, known, search, words, timelines)
        if not has_room:
            return False
        pool_of[OWN] = pool_of[OVERRIDES]
        if search.judgments:
            pool_of[OWN] = begin(found.pools, pool_of[OVERRIDES], END, np.int64(search.judgments))  # type: ignore[arg-type]
            if pool_of[OWN] == NO_ROOM:
                return False
            for at in range(search.judgments_at, search.judgments_at + search.judgments):  # oldest first
                set_grade(found.pools, pool_of[OWN], END, own_judgments[at].doc, own_judgments[at].grade)
    return True
