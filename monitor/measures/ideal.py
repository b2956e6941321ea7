"""The ideal list of each pool: its grades above 0, best first."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Floats, Ints
from monitor.measures.rankings import Overrides, Rankings
from monitor.measures.top import places

_RUNS_AT_ONCE = 2**20


class Runs(NamedTuple):
    """Some ideal lists. A run is one grade at the ranks from `first` to `last`."""

    lists: int
    owner: Ints
    grade: Floats
    first: Ints
    last: Ints


def ideal_lists(rankings: Rankings, cutoff: int | None) -> Iterator[Runs]:
    """Down to the cutoff, in the order of the pools and in as many parts as keep the memory small."""
    owner, grade = rankings.pool_owner, rankings.pool_grade
    rank = places(owner, np.bincount(owner))
    kept = np.flatnonzero(grade > 0 if cutoff is None else (grade > 0) & (rank <= cutoff))
    yield Runs(rankings.pools, owner[kept], grade[kept], rank := rank[kept], rank)
    if rankings.overrides:
        longest = len(grade) + int(np.abs(rankings.overrides.times).sum())
        yield from _overridden(rankings, rankings.overrides, cutoff or longest)


def _overridden(rankings: Rankings, overrides: Overrides, cutoff: int) -> Iterator[Runs]:
    """Each list is made of its changes, and of as many of its base's runs as can reach the cutoff."""
    ones = np.ones(len(rankings.pool_grade), np.int64)
    base_owner, base_grade, base_count = _added_up(rankings.pool_owner, rankings.pool_grade, ones)
    starts = base_owner.searchsorted(np.arange(rankings.pools + 1))
    changes = np.bincount(overrides.owner, minlength=len(overrides.base))
    taken = np.minimum(np.diff(starts)[overrides.base], cutoff + changes)
    cuts = np.flatnonzero(np.diff(taken.cumsum() // _RUNS_AT_ONCE)) + 1
    for pools in np.split(np.arange(len(taken)), cuts):
        owner = np.repeat(np.arange(len(pools)), taken[pools])
        runs = starts[overrides.base[pools]][owner] + places(owner, taken[pools]) - 1
        own = slice(*overrides.owner.searchsorted([pools[0], pools[-1] + 1]))
        owner = np.append(owner, overrides.owner[own] - pools[0])
        grade, count = (
            np.append(base_grade[runs], overrides.grade[own]),
            np.append(base_count[runs], overrides.times[own]),
        )
        order = np.lexsort((-grade, owner))
        owner, grade, count = _added_up(owner[order], grade[order], count[order])
        before = count.cumsum() - count
        before -= before[owner.searchsorted(owner)]
        kept = before < cutoff
        yield Runs(
            len(pools), owner[kept], grade[kept], before[kept] + 1, np.minimum(before + count, cutoff)[kept]
        )


def _added_up(owner: Ints, grade: Floats, count: Ints) -> tuple[Ints, Floats, Ints]:
    """Of sorted grades, those above 0 that an owner has, each with how often."""
    firsts = np.flatnonzero((np.diff(owner, prepend=-1) != 0) | (grade != np.roll(grade, 1)))
    count = np.add.reduceat(count, firsts)
    kept = (count > 0) & (grade[firsts] > 0)
    return owner[firsts[kept]], grade[firsts[kept]], count[kept]
