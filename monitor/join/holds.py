"""When each record of a live stream is due."""

from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Ints, Rows
from monitor.base.times import ALWAYS, SECOND
from monitor.formats.rows import FUTURE
from monitor.join.clock import RECENT, Clock
from monitor.join.pending import Pending
from monitor.settings.core import CoreSettings

_CLOCK_SKEW = 30 * SECOND


class _Doubt(NamedTuple):
    """A record that is ahead of its partition: wild, or the start of a gap. The next records will tell."""

    partition: str
    search_id: int
    time: int
    records_read: int
    idle: int


class Holds:
    """A hold runs from the record's time, clamped between its arrival and the time of its partition."""

    def __init__(self, settings: CoreSettings, clock: Clock) -> None:
        self._hold, self._lateness = settings.hold, settings.lateness
        self._clock = clock
        self._records_read: dict[str, int] = {}
        self._doubts: list[_Doubt] = []

    def mark_future(self, rows: Rows, now: int) -> Ints:
        """Flag the rows that are dated after `now`, and return the indexes of the others."""
        future = rows["time"] > now + max(self._lateness, _CLOCK_SKEW)
        if future.any():
            rows["flags"][future] |= FUTURE
        return np.flatnonzero(~future)

    def arrive(self, partition: str, rows: Rows, now: int) -> Ints:
        """Show new rows to the clock, and return when they are due."""
        times, last = rows["time"], self.mark_future(rows, now)[-RECENT:]
        self._clock.observe(partition, times[last].tolist(), now)
        read = self._records_read[partition] = self._records_read.get(partition, 0) + len(rows)
        latest = self._latest_start(partition, now)
        starts = np.clip(times, ALWAYS if self._clock.time is None else self._clock.time, latest)
        for index in last[times[last] > latest].tolist():
            starts[index] = time = int(times[index])
            self._doubts.append(_Doubt(partition, int(rows["id"][index]), time, read, self._clock.idle))
        due: Ints = starts + self._hold
        return due

    def doubt_again(self, partition: str, rows: Rows, due: Ints, now: int) -> None:
        """After a restart, for the replayed rows that are the last of their partition."""
        last = self.mark_future(rows, now)[-RECENT:]
        self._clock.observe(partition, rows["time"][last].tolist(), now)
        read = self._records_read[partition] = self._records_read.get(partition, 0) + len(rows)
        for row in rows[due > self._latest_start(partition, now) + self._hold]:
            self._doubts.append(_Doubt(partition, int(row["id"]), int(row["time"]), read, self._clock.idle))

    def settle_doubts(self, pending: Pending, now: int) -> None:
        doubts, self._doubts = self._doubts, []
        for doubt in doubts:
            followed = self._records_read[doubt.partition] - doubt.records_read >= RECENT
            if not followed and self._clock.idle - doubt.idle <= self._lateness:
                self._doubts.append(doubt)
            elif doubt.time > (latest := self._latest_start(doubt.partition, now)):
                pending.hasten(doubt.search_id, doubt.time, latest + self._hold)

    def _latest_start(self, partition: str, now: int) -> int:
        known = [time for time in (self._clock.time, self._clock.time_of(partition)) if time is not None]
        return max(known, default=now) + self._lateness
