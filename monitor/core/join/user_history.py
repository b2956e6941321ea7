"""Every search of every worker, reduced to what the rules about users need."""

from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Hashes, Ints, Rows
from monitor.base.jit import kernel
from monitor.base.times import MINUTE
from monitor.core.columns.batch import select
from monitor.core.columns.rows import FUTURE, PAST_QUERY, ROW, UNDATED, query_at
from monitor.core.join.clock import Clock
from monitor.core.join.pending import GONE, Pending, is_typed
from monitor.core.join.rules import Rules


class _Arrival(NamedTuple):
    number: int
    offset: int
    time: int
    idle: int


def past_queries(rows: Rows, words: Hashes) -> tuple[Rows, Hashes]:
    """A PAST_QUERY row for each row that says what a user typed."""
    reduced = np.zeros(len(rows), ROW)
    return select(reduced, words, np.arange(_reduce(rows, reduced)))


class UserHistory:
    def __init__(self, rules: Rules, clock: Clock) -> None:
        self.pending = Pending(rules)  # its due times hold the number of each row's arrival
        self._clock = clock
        # A search may arrive a hold late, and is then held.
        self._lifetime = 2 * rules.hold + (MINUTE if rules.user_cap else 0)
        self._arrivals: list[_Arrival] = []
        self._count = 0

    def add(self, rows: Rows, words: Hashes, stream_time: int | None, offset: int) -> None:
        """After a restart, reading the posts from `offset` brings these rows back."""
        if len(rows):
            self._count += 1
            time = rows["time"][(rows["flags"] & FUTURE) == 0].max(initial=stream_time or 0)
            self._arrivals.append(_Arrival(self._count, offset, int(time), self._clock.idle))
            self.pending.add(rows, words, np.full(len(rows), self._count))

    def expire(self) -> None:
        """By stream time, or by idle time for rows with a wild timestamp among them."""
        time, idle = (self._clock.time or 0) - self._lifetime, self._clock.idle - 2 * self._lifetime
        old = {arrival.number for arrival in self._arrivals if arrival.time < time or arrival.idle < idle}
        if old:
            self._arrivals = [arrival for arrival in self._arrivals if arrival.number not in old]
            numbers: Ints = self.pending.store.due
            for number in old:
                numbers[numbers == number] = GONE

    def needed_from(self, position: int) -> int:
        return min([position, *(arrival.offset for arrival in self._arrivals)])


@kernel
def _reduce(rows: Rows, reduced: Rows) -> int:
    count = 0
    for index in range(len(rows)):
        row, past_query = rows[index], reduced[count]
        if is_typed(row):
            past_query.id, past_query.time, past_query.subject = row.id, row.time, row.subject
            past_query.at, past_query.query_bytes = query_at(row), row.query_bytes
            past_query.kind, past_query.flags = PAST_QUERY, row.flags & (UNDATED | FUTURE)
            count += 1
    return count
