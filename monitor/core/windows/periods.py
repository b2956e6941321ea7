"""Keeps tables of sums by the hour, by the day and by 16 days, so that any range is a few blocks.

New sums wait in memory, and are part of the reporter's snapshot. Once there are enough they are added to the
blocks in the archive. Only the entries decide when, so all reporters of a group hold the same.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import zstandard
from msgspec import Struct

from monitor.base.stored import pack, unpack
from monitor.base.times import DAY, HOUR
from monitor.core.scoring.slices import HOURLY_FOR
from monitor.core.windows.tables import Table, added

LONGEST_BLOCK = 16 * DAY
_LENGTHS = (LONGEST_BLOCK, DAY, HOUR)
_MOST_WAITING_BYTES = 2**25
_MOST_WAITING_HOURS = 48


class Archive(Protocol):
    """Values by key, outside the snapshot. What is put here is stored together with the next snapshot."""

    def get(self, key: str) -> bytes | None: ...
    def put(self, key: str, value: bytes | None) -> None: ...
    def keys(self, first: str, stop: str) -> list[str]: ...


class Range(NamedTuple):
    """The searches from `since` up to, but not including, `until`."""

    since: int
    until: int


class _State(Struct):
    waiting: dict[int, list[Table]] = {}  # by hour
    waiting_bytes: int = 0
    # Earlier days, and earlier hours, have been deleted.
    days_from: int = 0
    hours_from: int = 0
    end: int = 0
    leapt_to: int = 0  # a leap of the end may be a wrong clock, so for a day nothing is deleted


class Periods:
    """A subclass may cut a block into named parts, and bound their size."""

    def __init__(self, archive: Archive, name: str, kept_for: int) -> None:
        self._archive, self._name, self._kept_for = archive, name, kept_for
        self._state = _State()

    def parts(self, table: Table) -> dict[str, Table]:
        """What a table adds to each part of a block that is longer than an hour."""
        return {"": table}

    def bounded(self, table: Table, length: int, part: str) -> Table:
        """What is kept of one part of a block of this length."""
        return table

    @property
    def days_from(self) -> int:
        """The first day that can be read."""
        return max(self._state.days_from, floor(self._state.end - self._kept_for, DAY))

    @property
    def deleted_until(self) -> int:
        return self._state.days_from

    @property
    def _hours_from(self) -> int:
        return max(self._state.hours_from, self.days_from, floor(self._state.end - HOURLY_FOR, DAY))

    def add(self, hour: int, table: Table) -> None:
        if hour >= self._state.days_from:
            self._state.waiting.setdefault(hour, []).append(table)
            self._state.waiting_bytes += _size(table)

    def move_on(self, end: int | None) -> None:
        """Call it after each entry. It deletes what is too old, and writes what has waited long enough."""
        state = self._state
        if end is not None:
            if state.end and end - state.end > min(self._kept_for, HOURLY_FOR):
                state.leapt_to = end
            state.end = end
            if abs(end - state.leapt_to) > DAY:
                today = floor(end, DAY)
                self._delete_before(min(self.days_from, today), min(self._hours_from, today))
        is_full = state.waiting_bytes > _MOST_WAITING_BYTES
        if is_full:  # where keys repeat, adding up makes room, and costs far less than writing
            state.waiting_bytes = sum(_size(self._waiting(hour)) for hour in state.waiting)
            is_full = state.waiting_bytes > _MOST_WAITING_BYTES // 2
        if is_full or len(state.waiting) > _MOST_WAITING_HOURS:
            self._write()

    def delete_blocks(self) -> None:
        for key in self._archive.keys(f"{self._name}/", f"{self._name}0"):
            self._archive.put(key, None)

    def step_at(self, time: int) -> int:
        """The shortest period that is kept of this time."""
        return HOUR if time >= self._hours_from else DAY

    def widened(self, since: int, until: int) -> Range:
        """The least range that holds what is kept of this one, and can be read."""
        since = max(floor(since, self.step_at(since)), self.days_from)
        return Range(since, max(since, -floor(-until, self.step_at(until))))

    def read(self, span: Range, parts: Sequence[str] = ("",)) -> Iterator[tuple[Table, bool]]:
        """Tables that add up to a widened range. Each is one of these parts (True), or a whole hour."""
        at = span.since
        while at < span.until:
            length = next(each for each in _LENGTHS if at % each == 0 and at + each <= span.until)
            for part in ("",) if length == HOUR else parts:
                if stored := self._archive.get(self._key(length, at, part)):
                    yield _unpacked(stored), length != HOUR
            at += length
        for hour in sorted(self._state.waiting):
            if span.since <= hour < span.until:
                yield self._waiting(hour), False

    def dump(self) -> bytes:
        for hour in self._state.waiting:
            self._waiting(hour)
        return pack(self._state)

    def load(self, data: bytes) -> None:
        self._state = unpack(data, _State)

    def _delete_before(self, days_from: int, hours_from: int) -> None:
        state = self._state
        if (days_from, hours_from) != (state.days_from, state.hours_from):
            state.days_from, state.hours_from = days_from, hours_from
            state.waiting = {hour: each for hour, each in state.waiting.items() if hour >= days_from}
            for length in _LENGTHS:
                for key in self._archive.keys(self._key(length, 0), self._key(length, self._from(length))):
                    self._archive.put(key, None)

    def _waiting(self, hour: int) -> Table:
        tables = self._state.waiting[hour]
        if len(tables) > 1:
            tables[:] = [added(tables)]
        return tables[0]

    def _write(self) -> None:
        tables = {hour: self._waiting(hour) for hour in self._state.waiting}
        self._state.waiting, self._state.waiting_bytes = {}, 0
        cut, parts = None, {}  # a block with just one new day gets the same parts as that day
        for length in reversed(_LENGTHS):
            by_start: dict[int, list[Table]] = {}
            for start in sorted(tables):
                by_start.setdefault(floor(start, length), []).append(tables[start])
            tables = {start: added(each) if each[1:] else each[0] for start, each in by_start.items()}
            for start in (start for start in tables if start >= self._from(length)):
                if length != HOUR and tables[start] is not cut:
                    parts = self.parts(cut := tables[start])
                for part, table in ({"": tables[start]} if length == HOUR else parts).items():
                    stored = self._archive.get(key := self._key(length, start, part))
                    whole = added([_unpacked(stored), table]) if stored else table
                    self._archive.put(key, zstandard.compress(pack(self.bounded(whole, length, part)), 1))

    def _from(self, length: int) -> int:
        return self._state.hours_from if length == HOUR else self._state.days_from

    def _key(self, length: int, start: int, part: str = "") -> str:
        """Keys sort by time."""
        return f"{self._name}/{length // HOUR}h/{start // HOUR:08}/{part}"


def _size(table: Table) -> int:
    return table.sums.nbytes + table.keys.nbytes


def _unpacked(block: bytes) -> Table:
    return unpack(zstandard.decompress(block), Table)


def floor(time: int, length: int) -> int:
    return time - time % length
