"""The baselines: the mean score of each query in each series, in a hash table of fixed size.

A baseline may stand in any of WAYS neighbouring places. When they are full, the one with the least weight is
replaced. The weight counts its searches, and halves every week.
"""

import numpy as np

from monitor.base.arrays import Ints, Links, Rows
from monitor.base.blocks import zeroed
from monitor.base.hashing import mix
from monitor.base.jit import step
from monitor.base.tables import END
from monitor.core.scoring.ragged import spans
from monitor.features.alarm.state import BASELINE, WAYS

_HALF_LIFE_DAYS = 7
_FADED = 0.5 ** (np.arange(128) / _HALF_LIFE_DAYS)


def new_baselines(most: int) -> Rows:
    """An empty table, whose size is `most` rounded down to a power of two."""
    return zeroed((max(WAYS, 1 << (most.bit_length() - 1)),), BASELINE)


class Withheld:
    """Baselines of format 1, each of which waits in memory for its query to become frequent."""

    def __init__(self, rows: Rows, places: Ints) -> None:
        order = np.argsort(rows["key"])
        self._rows, self._places, self._keys = rows[order], places[order], rows["key"][order]

    def release(self, queries: Links, baselines: Rows) -> None:
        """Put those of these queries back in their places. A private query's alias matches none."""
        queries = np.unique(queries)
        starts, stops = (np.searchsorted(self._keys, queries, side) for side in ("left", "right"))
        found = spans(starts, stops - starts)
        found = found[self._rows["weight"][found] > 0]
        baselines[self._places[found]] = self._rows[found]
        self._rows["weight"][found] = 0

    def forget(self, series: list[int]) -> None:
        self._rows["weight"][np.isin(self._rows["series"], series)] = 0


@step
def first_place(baselines: Rows, key: int, series: int) -> int:
    """The first of the WAYS places in which this baseline may stand."""
    return mix(0, np.int64(key) ^ (series << 32)) & (len(baselines) - WAYS)  # type: ignore[arg-type]


@step
def _weight_on(baselines: Rows, place: int, day: int) -> float:
    return baselines[place].weight * _FADED[min(day - baselines[place].day, len(_FADED) - 1)]  # type: ignore[no-any-return]


@step
def _find(baselines: Rows, key: int, series: int, day: int) -> int:
    """Where the baseline stands, with its weight faded to `day`; END if there is none."""
    first = first_place(baselines, key, series)
    found = END
    for place in range(first, first + WAYS):
        matches = (baselines[place].key == key) & (baselines[place].series == series)
        found = place if matches else found
    if found != END and baselines[found].day != day:
        baselines[found].weight, baselines[found].day = _weight_on(baselines, found, day), day
    return found


@step
def place_of(baselines: Rows, key: int, alias: int, series: int, day: int) -> int:
    """Like `_find`, but a missing baseline is made.

    It has weight 0, unless the query had one under `alias` while it was private: then that one moves here.
    """
    found = _find(baselines, key, series, day)
    if found != END:
        return found
    former = _find(baselines, alias, series, day) if alias != key else END
    weight = mean = support = 0.0
    digest = 0
    if former != END:
        old = baselines[former]
        weight, mean, support, digest = old.weight, old.mean, old.support, old.digest
        old.weight = 0
    first = first_place(baselines, key, series)
    found, least = first, _weight_on(baselines, first, day)
    for place in range(first + 1, first + WAYS):
        other = _weight_on(baselines, place, day)
        found, least = place if other < least else found, min(other, least)
    fresh = baselines[found]
    fresh.key, fresh.series, fresh.day = key, series, day
    fresh.weight, fresh.mean, fresh.support, fresh.digest = weight, mean, support, digest
    return found
