"""The sums of one experiment, per arm (a variant or a team). They merge in any order to the same result.

They are kept twice. By period, they let arms be compared at the same time, whatever happens to their shares.
By bucket of users, they give a variance in which the user is the unit.
"""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Literal, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from monitor.base.arrays import Floats, Ints
from monitor.core.scoring.ragged import run_starts
from monitor.events.tags import NONE

Kind = Literal["experiment", "interleaving"]

MOST_ARMS = 20
# The first column of both kinds counts every search, and sums those without a user id.
ANONYMOUS = "anonymous"
WINS = "wins"

_WORTH_DOUBLING = 256  # periods are doubled in length if that leaves more than this many fewer
_MOST_PERIODS = 8192


class KeyedSums(NamedTuple):
    """An experiment's sums, with a row per period of time or per bucket of users."""

    keys: Ints  # in ascending order
    sums: Floats  # per key and arm: a count per column, and a total per column


class ArmSums(Struct):
    kind: Kind
    name: str
    arms: list[str]  # in the order of `first_arms`
    crowded: bool  # it had more arms than are kept
    columns: list[str]
    shift: int  # a period is 2**shift seconds long
    by_period: KeyedSums
    by_bucket: KeyedSums
    booked_in: int = 0  # in a worker's part: the period of the searches' booking (core/scoring/bookings.py)
    team_results: dict[str, int] = {}  # how many results each team of an interleaving has had

    @property
    def sides(self) -> list[str]:
        """The variants or teams, without an interleaving's arm for searches where both rankings agreed."""
        return [arm for arm in self.arms if arm != NONE or self.kind == "experiment"]


def first_arms(arms: Iterable[str], control: str | None) -> list[str]:
    """The arms to keep: the control, then the others by name, so that the order of arrival does not matter.

    >>> first_arms(["b", "Control", "a"], None), first_arms(["b", "control", "a"], "b")
    (['Control', 'a', 'b'], ['b', 'control', 'a'])
    """
    return sorted(
        arms, key=lambda arm: (arm == NONE, arm != control, arm != "control", arm.lower() != "control", arm)
    )[:MOST_ARMS]


def few_periods(periods: Ints, shift: int) -> tuple[Ints, int]:
    """The distinct periods, doubled in length until there are few enough, and their new shift.

    Doubling does not merge scattered wrong dates, so those cannot blur the periods of all other searches.
    More searches never give a smaller shift, so it does not matter how they were split into parts.
    """
    periods = _once(np.sort(periods))
    while True:
        longer = _once(periods >> 1)
        if len(periods) <= min(len(longer) + _WORTH_DOUBLING, _MOST_PERIODS):
            return periods, shift
        periods, shift = longer, shift + 1


def _once(keys: Ints) -> Ints:
    return keys[run_starts(keys)]


def merged(parts: Sequence[ArmSums], columns: list[str], control: str | None) -> ArmSums:
    """Add up parts of one experiment. Columns are matched by name, so parts may come from other settings."""
    seen = {arm for part in parts for arm in part.arms}
    arms, longest = first_arms(seen, control), max(part.shift for part in parts)
    periods, shift = few_periods(
        np.concatenate([part.by_period.keys >> (longest - part.shift) for part in parts]), longest
    )
    buckets = np.flatnonzero(np.bincount(np.concatenate([part.by_bucket.keys for part in parts])))
    by_period, by_bucket = (
        KeyedSums(keys, np.zeros((len(keys), len(arms), 2, len(columns)))) for keys in (periods, buckets)
    )
    for part in parts:
        for target, (keys, sums), coarser in (
            (by_period, part.by_period, shift - part.shift),
            (by_bucket, part.by_bucket, 0),
        ):
            _add(
                target,
                keys >> coarser,
                _aligned(_aligned(sums, 1, part.arms, arms), 3, part.columns, columns),
            )
    crowded = len(seen) > len(arms) or any(part.crowded for part in parts)
    whole = ArmSums(parts[0].kind, parts[0].name, arms, crowded, columns, shift, by_period, by_bucket)
    if whole.kind == "interleaving":  # format 1 lacks the counts, and none of its searches is taken back
        counts = [part.team_results or dict.fromkeys(part.arms, 1) for part in parts]
        whole.team_results = {arm: sum(each.get(arm, 0) for each in counts) for arm in arms}
    return whole


def with_searches(sums: ArmSums) -> ArmSums:
    """Without the variants whose searches amendments have all taken back, or without any arm."""
    kept = sums.by_bucket.sums[:, :, 0, 0].sum(axis=0) > 0
    if sums.kind == "interleaving":  # a team that has won nothing has no searches in its arm
        kept |= [sums.team_results[arm] > 0 for arm in sums.arms]
    if kept.all():
        return sums
    by_period, by_bucket = (
        KeyedSums(keys, cells[:, kept]) for keys, cells in (sums.by_period, sums.by_bucket)
    )
    return replace(sums, arms=list(compress(sums.arms, kept)), by_period=by_period, by_bucket=by_bucket)


def _aligned(sums: Floats, axis: int, names: list[str], wanted: list[str]) -> Floats:
    """Reorder an axis from `names` to `wanted`, with zeros for the names that it lacks."""
    if names == wanted:
        return sums
    taken = sums.take([names.index(name) if name in names else 0 for name in wanted], axis)
    np.moveaxis(taken, axis, 0)[[name not in names for name in wanted]] = 0
    return taken


def _add(target: KeyedSums, keys: Ints, sums: Floats) -> None:
    starts = run_starts(keys)
    if len(starts) < len(keys):
        keys, sums = keys[starts], np.add.reduceat(sums, starts)
    rows = np.searchsorted(target.keys, keys)
    together = rows[-1] - rows[0] == len(rows) - 1  # a slice is added in place, several times as fast
    target.sums[slice(rows[0], rows[-1] + 1) if together else rows] += sums
