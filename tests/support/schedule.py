"""Drives the live core through a seeded schedule of skewed partitions, crashes and redelivery."""

import bisect
import random

from monitor.base.stored import pack, unpack
from monitor.base.times import HOUR, SECOND
from monitor.judgments.files import JudgmentFiles
from monitor.ledger.entry import Commit
from monitor.runtime.reporter import Reporter
from monitor.runtime.stream import Stream
from monitor.sources.port import Progress, Records


class Partition:
    def __init__(self, name, speed):
        self.name, self.speed = name, speed
        self.times, self.values = [], []
        self.position = 0

    def end(self, now):
        return bisect.bisect_right(self.times, now)

    def poll(self, most, now):
        offsets = range(self.position, min(self.position + most, self.end(now)))
        self.position, taken = offsets.stop, slice(offsets.start, offsets.stop)
        return Records(self.name, None, self.values[taken], offsets, self.times[taken])


class Schedule:
    """`arrivals` are (time, record) in order. With `backlog`, all were written before the first read."""

    def __init__(self, settings, arrivals, seed, *, partitions=1, backlog=False, crashes=0.0, batch=20):
        self.settings, self.rng, self.crash_chance, self.batch = settings, random.Random(seed), crashes, batch
        speeds = [1, *(self.rng.choice([1, 0.5, 0.1]) for _ in range(partitions - 1))]
        self.partitions = [Partition(f"log/{number}", speed) for number, speed in enumerate(speeds)]
        clicks_apart = self.rng.random() < 0.5
        for time, value in arrivals:
            side = self.partitions[b'"click"' in value :: 2] if clicks_apart else None
            partition = self.rng.choice(side or self.partitions)
            partition.times.append(time)
            partition.values.append(value)
        self._times = [time for time, _ in arrivals]
        self.now = self._times[-1] + HOUR if backlog else self._times[0]
        self.reporter, self.stored, self.crashes = Reporter(settings), {}, 0
        self._judged = JudgmentFiles(settings).load()
        self._start()

    def run(self, after_commit=lambda: None):
        """Until all is read and nothing is pending. Returns the reporter."""
        for _ in range(100_000):
            self._turn()
            if self.rng.random() < self.crash_chance:
                self._crash()
            elif self.rng.random() < 0.3:
                self._commit()
                after_commit()
                unread = any(each.position < len(each.values) for each in self.partitions)
                if not unread and not self.reporter.workers.pending_records:
                    return self.reporter
        raise AssertionError(f"the stream is stuck at {self.reporter.workers}")

    def _start(self):
        self.stream, self._paused = Stream(self.settings, self.stored), set()
        self.stream.worker.judgments.replace_files(self._judged)
        for partition in self.partitions:
            redelivered = self.rng.choice([0, 0, 3, 50])
            partition.position = max(0, self.stream.resume_offsets.get(partition.name, 0) - redelivered)

    def _crash(self):
        self.crashes += 1
        if self.rng.random() < 0.3:
            self.stream.commit()  # and it dies before the ledger has it
        self.reporter = Reporter(self.settings, self.reporter.dump())
        self.now += self.rng.choice([SECOND, 10 * SECOND, 300 * SECOND])
        self._start()

    def _turn(self):
        rng = self.rng
        for partition in rng.sample(self.partitions, len(self.partitions)):
            if partition.name not in self._paused and rng.random() < partition.speed:
                records = partition.poll(rng.randint(1, self.batch), self.now)
                if records.values:
                    self.stream.read(records, self.now)
        progress = {each.name: Progress(each.position, each.end(self.now)) for each in self.partitions}
        self._paused = self.stream.tick(progress, True, self.now)
        self.now += rng.choice([100, 900, 5 * SECOND, 30 * SECOND])
        coming = bisect.bisect_right(self._times, self.now)
        if coming < len(self._times) and all(position == end for position, end in progress.values()):
            self.now += (self._times[coming] - self.now) * 9 // 10  # hurry through a lull

    def _commit(self):
        commit = unpack(pack(self.stream.commit()), Commit)
        self.stored = {
            key: value for key, value in (self.stored | commit.changes).items() if value is not None
        }
        self.reporter.fold(commit.entry)
