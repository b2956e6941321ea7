"""The simulated events, in the order of their timestamps.

>>> [event["type"] for event in events(Traffic(searches=100))].count("search")
100
"""

import time
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from monitor.base.arrays import Ints
from monitor.base.times import NEVER
from monitor.simulator import engine
from monitor.simulator.records import (
    LATEST_PURCHASE,
    LONGEST_VISIT,
    Event,
    Timed,
    block_events,
    opening_events,
)
from monitor.simulator.traffic import Traffic
from monitor.simulator.visits import blocks


class Chunk(NamedTuple):
    times: Ints  # rising
    lines: NDArray[Any]  # one JSON object each, as bytes without a line end

    def split(self, time: int) -> tuple["Chunk", "Chunk"]:
        """The events before a time, and the rest."""
        cut = np.searchsorted(self.times, time)
        return Chunk(self.times[:cut], self.lines[:cut]), Chunk(self.times[cut:], self.lines[cut:])


NOTHING = Chunk(np.empty(0, np.int64), np.empty(0, object))


def chunks(traffic: Traffic) -> Iterator[Chunk]:
    """The traffic's events. Only one block of searches is in memory, with the feedback still to come."""
    if traffic.fault:
        engine.check(traffic.fault)
    return _chunks(traffic)


def lines(traffic: Traffic) -> Iterator[bytes]:
    for chunk in chunks(traffic):
        yield from chunk.lines


def events(traffic: Traffic) -> Iterator[Event]:
    return map(msgspec.json.decode, lines(traffic))


def last_search(traffic: Traffic) -> int:
    """How long after the start the searches are over."""
    if traffic.searches is None:
        return NEVER if traffic.duration is None else traffic.duration
    return max(int(block.searches["time"].max(initial=0)) for block in blocks(traffic))


def longest_delay(traffic: Traffic) -> int:
    """How long after a search its feedback can come."""
    return LATEST_PURCHASE if traffic.late_purchases else LONGEST_VISIT


class LiveFeed:
    """Hands each event out once its time has come."""

    def __init__(self, traffic: Traffic) -> None:
        self._chunks = chunks(traffic)
        self._ahead = NOTHING
        self.ended = False

    def due(self) -> Chunk:
        """The next events whose time has come; none only if no event is due now."""
        while not len(self._ahead.times) and not self.ended:
            self._ahead = next(self._chunks, NOTHING)
            self.ended = self._ahead is NOTHING
        due, self._ahead = self._ahead.split(time.time_ns() // 1_000_000)
        return due

    def __iter__(self) -> Iterator[Chunk]:
        while not self.ended:
            if len((due := self.due()).times):
                yield due
            if len(self._ahead.times):
                time.sleep(0.2)


def _chunks(traffic: Traffic) -> Iterator[Chunk]:
    ahead = _merged(NOTHING, opening_events(traffic), traffic.start)
    for block in blocks(traffic):
        ready, ahead = _merged(ahead, block_events(block, traffic), traffic.start).split(
            traffic.start + block.end
        )
        yield ready
    yield ahead


def _merged(chunk: Chunk, groups: Iterable[Timed], start: int) -> Chunk:
    encode = msgspec.json.Encoder().encode
    times, encoded = [chunk.times], [chunk.lines]
    for offsets, group in groups:
        times.append(offsets + start)
        encoded.append(np.fromiter(map(encode, group), object, len(group)))
    order = np.argsort(all_times := np.concatenate(times), kind="stable")
    return Chunk(all_times[order], np.concatenate(encoded)[order])
