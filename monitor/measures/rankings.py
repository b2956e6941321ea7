"""The inputs of measures: graded rankings, and what users did in each search."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from monitor.base.arrays import Bools, Floats, Hashes, Ints

Basis: TypeAlias = Literal["judgments", "clicks", "model"]
BASES: tuple[Basis, ...] = ("judgments", "clicks")  # those that are always there
WITH_MODEL: tuple[Basis, ...] = (*BASES, "model")
PoolChanges: TypeAlias = tuple[tuple[float, int], ...]  # of one pool: its `grade` and `times` in `Overrides`


class Overrides(NamedTuple):
    """Further pools, each given by how it differs from a plain one, which may be far larger."""

    base: Ints  # per such pool: the plain one

    # Per grade that one of them gains so many times, or loses if that is negative; ordered by pool.
    owner: Ints
    grade: Floats
    times: Ints


@dataclass(frozen=True)
class Rankings:
    """Many ranked lists, reduced to their graded results. Searches that look alike share one ranking."""

    basis: Basis  # on clicks, a listed result without a grade is known not to be relevant

    # Per ranking.
    length: Ints  # reaches at least the last graded rank
    listed: Bools  # False where the list is unknown and only positions of feedback were logged
    pool: Ints  # which pool holds all of its grades

    # Per graded result, ordered by ranking and then by rank.
    owner: Ints
    rank: Ints  # from 1
    grade: Floats  # NaN for a judged document shown again: it has a judgment, but is of neither class

    # Per known grade, retrieved or not, ordered by pool and then best first.
    pools: int
    pool_owner: Ints
    pool_grade: Floats

    overrides: Overrides | None = None  # their pools are numbered from `pools` on
    # Per ranking on judgments: a hash of its query and scope, and one of the grades by query (or 0).
    digests: Hashes | None = None

    def count_in_pool(self, counts: Callable[[Floats], Bools]) -> Ints:
        """Per ranking: how many of its known grades pass this test."""
        found = np.bincount(self.pool_owner[counts(self.pool_grade)], minlength=self.pools)
        if self.overrides:
            base, owner, grade, times = self.overrides
            changes = np.bincount(owner, times * counts(grade), len(base)).astype(np.int64)
            found = np.append(found, found[base] + changes)
        return found[self.pool]

    def grades_of(self, plain: int) -> Floats:
        """Those of a plain pool, best first."""
        return self.pool_grade[slice(*self.pool_owner.searchsorted([plain, plain + 1]))]

    def changes_of(self, pool: int) -> tuple[int, PoolChanges]:
        """The plain pool that a pool is or overrides, and how it differs from that."""
        if not self.overrides or pool < self.pools:
            return pool, ()
        base, owner, grade, times = self.overrides
        own = slice(*owner.searchsorted([pool - self.pools, pool - self.pools + 1]))
        return base[pool - self.pools], tuple(
            sorted(zip(grade[own].tolist(), times[own].tolist(), strict=True))
        )


@dataclass(frozen=True)
class Behaviour:
    """What happened in each search, whether or not it can be ranked."""

    results: Ints  # the length of the list; -1 where it is unknown
    clicked: Bools  # it had any feedback
    purchased: Bools
    first_rank: Ints  # the best rank with feedback; 0 where there is none
    first_click_seconds: Floats  # from the search to its earliest feedback, at least 0; NaN without any
    latency_seconds: Floats  # NaN where it was not logged
