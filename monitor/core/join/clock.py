"""Stream time: how far every partition has been read, by the events' own timestamps.

It decides when a search is first scored, and where the windows end. It may guess wrong: a record that comes
after its search was scored amends that search.
"""

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from monitor.base.arrays import Rows
from monitor.base.times import ALWAYS, NEVER, SECOND
from monitor.core.columns.rows import FUTURE
from monitor.sources.port import Progress

CLOCK_SKEW = 30 * SECOND  # by which two clocks may differ without either being wrong

# A partition's time is the median of this many last timestamps, which three wild ones cannot move.
_RECENT = 7
_ENOUGH_TO_LEAD = 3  # a partition needs so many timestamps to move stream time, once that has started
# Producers fill partitions unevenly, so one that is read to its end holds the stream for this long.
_SETTLING = SECOND
_LONGEST_TICK = 2 * SECOND  # after a longer one, a partition with unread records is not keeping up
_LONGEST_PAUSE = SECOND  # then a partition gets a turn, however far ahead it is
# A partition whose last so many records were of no use, as page views are, holds nobody up.
_UNUSED_RUN = 10_000


class BatchTimes(NamedTuple):
    """What a batch tells of its partition's time. Records that are dated after their arrival tell nothing."""

    recent: list[int]  # its last timestamps
    newest: int  # or ALWAYS
    useful: bool = True  # whether it had any search, feedback or judgment

    @classmethod
    def of(cls, rows: Rows, has_judgments: bool) -> "BatchTimes":
        times = rows["time"][rows["flags"] & FUTURE == 0]
        return cls(times[-_RECENT:].tolist(), int(times.max(initial=ALWAYS)), has_judgments or len(rows) > 0)


@dataclass
class _Partition:
    recent: list[int] = field(default_factory=list)
    read_at: int = ALWAYS  # by the wall clock
    last_end: int | None = None
    useful_at: int | None = None  # its position after the last useful batch; None until the next tick
    # Once it is read to where it ended at some moment, it is as far as the newest partition was then,
    # whatever its own timestamps say. So a producer with a slow clock holds nobody up.
    caught_up_to: int = ALWAYS
    goal: tuple[int, int, int] | None = None  # that end, the newest time then, and the moment

    def time(self, least: int = 1) -> int:
        """ALWAYS with fewer than `least` timestamps."""
        recent = sorted(self.recent)
        return recent[(len(recent) - 1) // 2] if len(recent) >= least else ALWAYS

    def reached(self, least: int) -> int:
        return max(self.time(least), self.caught_up_to)


class Clock:
    def __init__(self, time: int | None, hold: int) -> None:
        self.time, self._hold = time, hold
        self.idle = 0  # wall-clock time spent with every source reachable and read to its end
        # More time than this between two ticks is a step of the wall clock, or a process that stood still.
        # Stream time does not follow it: a wrong step would empty the windows and the memory of searches.
        self.longest_step = NEVER
        self._has_rows = False
        self._forget()

    def _forget(self) -> None:
        self._partitions: dict[str, _Partition] = {}
        self._behind: list[str] = []  # those with unread records that matter
        self._newest = ALWAYS  # of all timestamps
        self._quiet_since = NEVER  # in idle time; NEVER just after a record
        self._last_tick: int | None = None
        self._read_at = ALWAYS
        # Pairs of when records were last read, and the newest partition's time then.
        self._leads: deque[tuple[int, int]] = deque()

    def observe(self, name: str, times: BatchTimes, now: int) -> None:
        partition = self._partitions.setdefault(name, _Partition())
        partition.recent = (partition.recent + times.recent)[-_RECENT:]
        partition.read_at, self._read_at = now, max(self._read_at, now)
        if times.useful:
            partition.useful_at = None
        if times.newest != ALWAYS:
            self._newest, self._quiet_since = max(self._newest, times.newest), NEVER

    def begin(self) -> None:
        """Records are held. If none has a credible timestamp, stream time starts from the wall clock."""
        self._has_rows = True

    def set_back(self, now: int) -> int:
        """Follow a wall clock that has gone back. Returns how far stream time went back, mostly 0."""
        excess = 0 if self.time is None else self.time - now
        if max(excess, self._read_at - now) <= CLOCK_SKEW:
            return 0
        self._forget()
        self.time = self.time and min(self.time, now)
        return max(excess, 0)

    def tick(self, progress: Mapping[str, Progress], reachable: bool, now: int) -> None:
        elapsed = 0 if self._last_tick is None else max(0, now - self._last_tick)
        self._last_tick = now if reachable else None
        self._behind, keeps_up = [], True
        for name, (position, end) in progress.items():
            partition = self._partitions.setdefault(name, _Partition())
            if partition.useful_at is None:
                partition.useful_at = position
            if position < end and position - partition.useful_at < _UNUSED_RUN:
                self._behind.append(name)
                # Under steady traffic a partition only ever gets to where it ended a moment ago.
                last_end = NEVER if partition.last_end is None else partition.last_end
                keeps_up &= elapsed <= _LONGEST_TICK and position >= last_end
            partition.last_end = end
        if reachable and keeps_up and elapsed <= self.longest_step:
            self._run_on(elapsed, now)
        if reachable:
            self._follow(progress, now)

    def ahead(self, margin: int, now: int) -> set[str]:
        """The partitions to pause: those that are more than `margin` past the slowest with unread records."""
        behind = (self._partitions[name] for name in self._behind)
        slowest = min(
            (each.reached(1) for each in behind if each.recent or each.read_at == ALWAYS), default=NEVER
        )
        return {
            name
            for name, partition in self._partitions.items()
            if partition.time(_ENOUGH_TO_LEAD) > max(slowest + margin, ALWAYS)
            and now - partition.read_at < _LONGEST_PAUSE
        }

    def _run_on(self, elapsed: int, now: int) -> None:
        """With nothing left to read, stream time runs like the wall clock.

        Once no record has come for a hold, it moves past the newest one, which then cuts no hold short.
        """
        self.idle += elapsed
        self._quiet_since = min(self._quiet_since, self.idle)
        if self.time is not None:
            quiet = self.idle - self._quiet_since
            past_newest = self._newest + quiet if quiet > self._hold else ALWAYS
            self.time = max(self.time, min(max(self.time + elapsed, past_newest), now))

    def _follow(self, progress: Mapping[str, Progress], now: int) -> None:
        """Move up to the newest partition's time, but not past any that may still have older records."""
        least = 1 if self.time is None else _ENOUGH_TO_LEAD
        lead = max((self._partitions[name].time(least) for name in progress), default=ALWAYS)
        if lead == ALWAYS and self.time is None and self._has_rows and not self._behind:
            self.time = now
        if lead == ALWAYS or (lead := self._lead_at(lead, now)) == ALWAYS:
            return
        reached = lead
        for name, (position, end) in progress.items():
            partition = self._partitions[name]
            if partition.goal and position >= partition.goal[0] and now - partition.goal[2] >= _SETTLING:
                partition.caught_up_to, partition.goal = partition.goal[1], None
            partition.goal = partition.goal or (end, lead, now)
            if name in self._behind:
                reached = min(reached, partition.reached(_ENOUGH_TO_LEAD))
            elif position >= end and now - partition.read_at < _SETTLING:
                reached = min(reached, partition.reached(1))
        if reached != ALWAYS:
            self.time = reached if self.time is None else max(self.time, reached)

    def _lead_at(self, lead: int, now: int) -> int:
        """The newest partition's time as of `now`. In a group, some records are newer than the ends known."""
        self._leads.append((self._read_at, lead))
        while len(self._leads) > 1 and self._leads[1][0] <= now:
            self._leads.popleft()
        read_at, lead = self._leads[0]
        return min(lead, now) if read_at <= now else ALWAYS
