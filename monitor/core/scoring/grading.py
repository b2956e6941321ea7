"""Searches to rankings on each basis. Searches that look alike share one, so measures run once for them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Bools, Floats, Hashes, Ints, Rows
from monitor.base.hashing import float_bits, mix
from monitor.base.jit import kernel, step
from monitor.base.tables import END, Numbering, number, number_of
from monitor.core.columns.rows import LISTED
from monitor.core.join.searches import UNRANKED, Searches, SearchPools
from monitor.core.scoring.in_force import Found, find_pools
from monitor.core.scoring.judgments import Judgments
from monitor.core.scoring.pools import NO_ROOM, OWN, SHARED, Pools, entries_of, entry_of, more_room, span_of
from monitor.measures.rankings import Basis, Overrides, Rankings


class Graded(NamedTuple):
    rankings: Rankings
    of_search: Ints  # END where the search does not count on this basis


class _Overriding(NamedTuple):
    """The arrays of `Overrides`, while kernels fill them. Pools with the same changes share a place."""

    alike: Numbering
    base: Ints
    owner: Ints
    grade: Floats
    times: Ints
    size: Ints  # one element: how many grades are gained or lost

    @classmethod
    def sized(cls, pools: int, changes: int) -> "_Overriding":
        per_change = np.empty(changes, np.int64), np.empty(changes), np.empty(changes, np.int64)
        return cls(Numbering.sized(pools), np.empty(pools, np.int64), *per_change, np.zeros(1, np.int64))

    def filled(self) -> Overrides:
        size = self.size[0]
        return Overrides(
            self.base[: self.alike.distinct], self.owner[:size], self.grade[:size], self.times[:size]
        )


class _Out(NamedTuple):
    """The arrays of `Rankings`, while kernels fill them."""

    of_search: Ints
    alike: Numbering
    length: Ints
    listed: Bools
    pool: Ints
    owner: Ints
    rank: Ints
    grade: Floats

    @classmethod
    def sized(cls, searches: int, hits: int) -> "_Out":
        per_search = np.empty(searches, np.int64), np.empty(searches, bool), np.empty(searches, np.int64)
        per_hit = np.empty(hits, np.int64), np.empty(hits, np.int64), np.empty(hits)
        return cls(np.full(searches, END), Numbering.sized(searches), *per_search, *per_hit)

    def rankings(self, basis: Basis, hits: int, sizes: Ints, pool_grades: Floats) -> Rankings:
        """`sizes` are those of the pools, whose grades lie end to end."""
        count, pool_of = self.alike.distinct, np.repeat(np.arange(len(sizes)), sizes)
        return Rankings(
            basis,
            *(self.length[:count], self.listed[:count], self.pool[:count]),
            *(self.owner[:hits], self.rank[:hits], self.grade[:hits]),
            *(len(sizes), pool_of, pool_grades[np.lexsort((-pool_grades[: len(pool_of)], pool_of))]),
        )


def by_clicks(searches: Searches) -> Graded:
    count, most = len(searches.rows), len(searches.grades)
    out, pool_bounds, pool_grades = _Out.sized(count, most), np.zeros(count + 1, np.int64), np.empty(most)
    hits = _by_clicks(searches.rows, searches.grades, out, pool_bounds, pool_grades)
    sizes = np.diff(pool_bounds[: out.alike.distinct + 1])
    return Graded(out.rankings("clicks", hits, sizes, pool_grades), out.of_search)


def by_judgments(
    searches: Searches, judgments: Judgments, feedback_window: int, booked: SearchPools | None = None
) -> tuple[Graded, SearchPools]:
    """Also returns the pools that were used. Raises TooManyGrades."""
    found = find_pools(searches, judgments, feedback_window, booked)
    pools, pool_of, rows, count = found.pools, found.pool_of, searches.rows, len(searches.rows)
    results = int(rows["results"][(pool_of[:, SHARED] != END) | (pool_of[:, OWN] != END)].sum())
    bounds, room = pools.bounds[: pools.size[0] + 1], pools.entries.distinct
    while True:
        out, overriding = _Out.sized(count, results), _Overriding.sized(count, room)
        digests, last_shown_in = np.empty((count, 2), np.int64), np.full(pools.entries.distinct, END)
        if (
            hits := _by_pools(rows, searches.words, found, last_shown_in, overriding, digests, out)
        ) != NO_ROOM:
            break
        room = more_room(room, count)
    # Measures need no grades of the pools that only override others.
    overrides, sizes, ranked = overriding.filled(), np.diff(bounds), out.alike.distinct
    needed = np.bincount(np.append(out.pool[:ranked], overrides.base), minlength=len(sizes))[: len(sizes)] > 0
    grades = pools.grades[: bounds[-1]][np.repeat(needed, sizes)]
    rankings = replace(
        out.rankings("judgments", hits, sizes * needed, grades),
        overrides=overrides if len(overrides.base) else None,
        digests=digests[:ranked],
    )
    return Graded(rankings, out.of_search), SearchPools(
        pool_of[:, :OWN], bounds, pools.entries.keys, pools.grades
    )


@step
def _add_hit(out: _Out, hit: int, ranking: int, rank: int, grade: float) -> int:
    out.owner[hit], out.rank[hit], out.grade[hit] = ranking, rank, grade
    return hit + 1


@kernel
def _by_clicks(searches: Rows, grades: Rows, out: _Out, pool_bounds: Ints, pool_grades: Floats) -> int:
    hits = 0
    for index in range(len(searches)):
        search = searches[index]
        if search.flags & UNRANKED:
            continue
        clicks = grades[search.clicks_at : search.clicks_at + search.clicks]
        key = mix(0, 2 * search.results + (search.flags & LISTED))
        for at in range(len(clicks)):
            key = mix(mix(key, clicks[at].rank), float_bits(clicks[at].grade))
        ranking, new = number(out.alike, key)
        out.of_search[index] = ranking
        if new:
            out.length[ranking], out.listed[ranking], out.pool[ranking] = (
                search.results,
                search.flags & LISTED,
                ranking,
            )
            pool_bounds[ranking + 1] = pool_bounds[ranking] + len(clicks)
            for at in range(len(clicks)):
                pool_grades[pool_bounds[ranking] + at] = clicks[at].grade
                if clicks[at].rank:
                    hits = _add_hit(out, hits, ranking, clicks[at].rank, clicks[at].grade)
                    out.length[ranking] = max(out.length[ranking], clicks[at].rank)
    return hits


@step
def _add_change(out: _Overriding, owner: int, grade: float, times: int) -> int:
    """Returns what the change adds to a hash of all changes."""
    at = out.size[0]
    out.owner[at], out.grade[at], out.times[at], out.size[0] = owner, grade, times, at + 1
    return times * mix(0, float_bits(grade))


@step
def _overridden(pools: Pools, shared: int, own: int, out: _Overriding) -> int:
    """The number in `Rankings` of the pool `shared` as `own` overrides it; or NO_ROOM."""
    (first, stop), start, owner, key = span_of(pools, own), out.size[0], out.alike.size[0], 0
    if start + 2 * (stop - first) > len(out.grade):
        return NO_ROOM
    for entry in range(first, stop):
        key += _add_change(out, owner, pools.grades[entry], 1)
        replaced = entry_of(pools, shared, pools.entries.keys[entry])
        if replaced != END:
            key += _add_change(out, owner, pools.grades[replaced], -1)
    owner, new = number(out.alike, mix(mix(0, shared), key))
    out.base[owner] = shared
    if not new:
        out.size[0] = start
    return pools.size[0] + owner  # type: ignore[no-any-return]


@kernel
def _by_pools(
    searches: Rows,
    words: Hashes,
    found: Found,
    last_shown_in: Ints,
    overriding: _Overriding,
    digests: Hashes,
    out: _Out,
) -> int:
    """Returns the number of graded results, or NO_ROOM."""
    pools, hits = found.pools, 0
    for index in range(len(searches)):
        search, shared, own = searches[index], found.pool_of[index, SHARED], found.pool_of[index, OWN]
        (first, stop), (own_first, own_stop) = span_of(pools, shared), span_of(pools, own)
        if first == stop and own_first == own_stop:
            continue
        audience, by_query = found.digests[index, 0], found.digests[index, 1]
        key = mix(mix(mix(audience, by_query), shared), 0 if own == END else pools.digests[own])
        for at in range(search.results_at, search.results_at + search.results):
            key = mix(key, words[at])
        ranking, new = number(out.alike, key)
        out.of_search[index] = ranking
        if not new:
            continue
        out.length[ranking], out.listed[ranking] = search.results, True
        digests[ranking, 0], digests[ranking, 1] = audience, by_query
        if first == stop or own_first == own_stop:
            out.pool[ranking] = own if first == stop else shared
        else:
            out.pool[ranking] = _overridden(pools, shared, own, overriding)
            if out.pool[ranking] == NO_ROOM:
                return NO_ROOM
        own_entries, shared_entries = entries_of(pools, own), entries_of(pools, shared)
        for rank in range(1, search.results + 1):
            doc = words[search.results_at + rank - 1]
            entry = END if own == END else number_of(own_entries, doc)
            entry = number_of(shared_entries, doc) if entry == END and shared != END else entry
            if entry != END and last_shown_in[entry] != ranking:
                last_shown_in[entry] = ranking
                hits = _add_hit(out, hits, ranking, rank, pools.grades[entry])
            elif entry != END and pools.grades[entry] >= 0:  # shown again: it is judged, but of no class
                hits = _add_hit(out, hits, ranking, rank, np.nan)
    return hits
