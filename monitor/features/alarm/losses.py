"""Adds up how much score each query lost in a drop.

A drop is found some time after it began, so the losses come from a log of recent searches.
"""

import numpy as np
from msgspec import Struct, field

from monitor.base.arrays import Floats, Ints, Links, Rows
from monitor.base.times import NEVER, SLICE
from monitor.features.alarm.state import FIRING, LOGGED, WATCHING, SearchLog, Series

_MOST_QUERIES = 2000
_SMALLEST_LOG, _MOST_LOGGED = 2**16, 2**18
_PROMISING = 3.0  # a series with this much evidence of a drop is the last to lose its logged searches
_PLAIN, _LIKELY = 3.5, 2.0  # the standard errors from which a query's loss is clear, or likely


class Losses(Struct):
    """The losses per query in one episode."""

    until: int  # the searches before it are in the sums
    queries: Links = field(default_factory=lambda: np.empty(0, np.int32))
    sums: Floats = field(default_factory=lambda: np.empty((3, 0)))  # searches, loss and value, per query

    def extended(self, logged: Rows, until: int) -> "Losses":
        """These losses plus those of the `logged` searches, all of one series, that lie before `until`."""
        first, stop = np.searchsorted(logged["slice"], [self.until // SLICE, until // SLICE])
        if first >= stop:
            return self
        new = logged[first:stop]
        queries, which = np.unique(np.concatenate([self.queries, new["query"]]), return_inverse=True)
        parts = np.concatenate([self.sums, [np.ones(len(new)), new["loss"], new["value"]]], axis=1)
        sums = np.array([np.bincount(which, part) for part in parts], np.float64)
        kept = np.argsort(-(sums[0] + sums[1]), kind="stable")[:_MOST_QUERIES]
        return Losses(until, queries[kept], sums[:, kept])

    def ranked(self, variance: float) -> Ints:
        """The indexes of the queries that lost score, the greatest loss first.

        Where a few queries clearly explain much of the drop, those whose loss is within noise are left out.
        """
        searches, loss, _ = self.sums
        errors = loss / np.sqrt(searches * variance)
        least = _LIKELY if loss[errors > _PLAIN].sum() > loss.sum() / 3 else 0
        found = np.flatnonzero(errors > least)
        return found[np.argsort(-loss[found], kind="stable")]


def by_series(log: SearchLog, wanted: list[int]) -> dict[int, Rows]:
    """The logged searches of each wanted series, in the order of time."""
    if not wanted:
        return {}
    rows = log.rows[: log.size[0]]
    rows = rows.compress(np.isin(rows["series"], wanted, kind="table"))
    rows = rows.take(np.argsort(rows["series"], kind="stable"))
    bounds = np.searchsorted(rows["series"].copy(), np.add(wanted, [[0], [1]])).T.tolist()
    return {series: rows[first:stop] for series, (first, stop) in zip(wanted, bounds, strict=True)}


def new_log() -> SearchLog:
    return SearchLog(np.empty(_SMALLEST_LOG, LOGGED), np.zeros(1, np.int64))


def with_room(log: SearchLog, series: Series, more: int) -> SearchLog:
    """The log with room for `more` rows.

    It keeps the searches that a drop may yet be dated back to, as far as _MOST_LOGGED allows.
    """
    rows, sizes = series.rows, series.sizes
    needed = np.where(sizes["evidence"] > 0, sizes["start"], NEVER).min(axis=1)
    needed = np.where(rows["phase"] == WATCHING, needed, rows["changed_at"])
    _drop_before(log, np.where(rows["phase"] == FIRING, rows["low_until"], needed))
    calm = (rows["phase"] == WATCHING) & (sizes["evidence"].max(axis=1) < _PROMISING)
    for thinned in (calm, np.ones(len(rows), bool)):
        if log.size[0] > _MOST_LOGGED:
            recent = (int(log.rows[log.size[0] - _MOST_LOGGED // 2]["slice"]) + 1) * SLICE
            rows["logged_from"][thinned] = np.maximum(rows["logged_from"][thinned], recent)
            _drop_before(log, rows["logged_from"])
    wanted = 2 * (int(log.size[0]) + more)
    return log if wanted <= len(log.rows) else SearchLog(np.resize(log.rows, wanted + wanted // 4), log.size)


def _drop_before(log: SearchLog, times: Ints) -> None:
    """Remove from the log each search that is older than its series' item of `times`."""
    rows = log.rows[: log.size[0]]
    kept = rows.compress(rows["slice"] * np.int64(SLICE) >= times.take(rows["series"]))
    log.rows[: len(kept)], log.size[0] = kept, len(kept)
