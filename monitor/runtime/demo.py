"""`searchmon demo`: the service, fed by the simulator with two weeks of history and then live traffic."""

import dataclasses
import logging
import math
import tempfile
import time
from collections.abc import Collection, Mapping

from monitor.base.jit import work
from monitor.base.times import DAY, HOUR
from monitor.runtime.service.single import serve
from monitor.settings import Settings
from monitor.simulator.log import Chunk, LiveFeed
from monitor.simulator.traffic import Fault, Traffic
from monitor.sources.port import Progress, Records, Source

HISTORY = 26 * HOUR  # the alarm learns for a day
EARLIER = 14 * DAY  # before that, so that a week can be compared with the one before
_EARLIER_RATE = 0.04  # searches a second; few, so that the demo starts quickly
FAULT = Fault(
    drop=0.9,
    after=HISTORY - HOUR,
    segment=(("device", "mobile"),),
    queries=("shoes", "jacket", "black shoes", "dress", "red shoes", "shoes for women", "blue shoes"),
)
_PARTITION = "simulator"


class SimulatedSource(Source):
    name = "simulator"

    def __init__(self, *traffic: Traffic) -> None:
        """Each traffic follows when the one before it has ended."""
        self._feeds = [LiveFeed(each) for each in traffic]
        self._unread = self._due()
        self._position = 0
        self._paused = False

    def poll(self, timeout: float) -> list[Records]:
        if self._paused:
            return []
        chunk, self._unread = self._unread, self._due()
        offsets = range(self._position, self._position + len(chunk.lines))
        self._position = offsets.stop
        records = Records(_PARTITION, None, chunk.lines.tolist(), offsets, chunk.times.tolist())
        return [records] if offsets else []

    def progress(self) -> Mapping[str, Progress]:
        return {_PARTITION: Progress(self._position, self._position + len(self._unread.lines))}

    def pause(self, partitions: Collection[str]) -> None:
        self._paused = _PARTITION in partitions

    def _due(self) -> Chunk:
        while not len((due := self._feeds[0].due()).times) and self._feeds[0].ended and self._feeds[1:]:
            del self._feeds[0]
        return due


def traffic(now: int) -> Traffic:
    return Traffic(
        start=now - HISTORY, refined=True, fault=FAULT, ab_test=True, interleave=0.05, randomize=0.15
    )


def demo(settings: Settings) -> None:
    logging.getLogger(__name__).info("simulating a shop: the last 15 days, then live; Ctrl-C stops it")
    work.foresee(math.inf)  # its history is too large to read uncompiled
    recent = traffic(time.time_ns() // 1_000_000)
    earlier = Traffic(
        seed=2, start=recent.start - EARLIER, duration=EARLIER, rate=_EARLIER_RATE, refined=True
    )
    source = SimulatedSource(earlier, recent)
    with tempfile.TemporaryDirectory(prefix="searchmon-demo-") as folder:
        # A broker that the environment names for `serve` has real traffic, which does not belong here.
        serve(dataclasses.replace(settings, state_dir=folder, kafka=None, topic=()), sources=[source])
