"""Drives the shares of a group through a seeded schedule of skew, pauses, crashes and takeovers."""

import bisect
import dataclasses
import random

from monitor.base.stored import pack, unpack
from monitor.base.times import SECOND
from monitor.cluster.share import Share
from monitor.ledger.entry import Commit
from monitor.runtime.reporter import Reporter
from monitor.sources.port import Progress
from tests.support.schedule import Partition, Schedule


class _Owner:
    """One share, with the partitions that it reads and the state that outlives its owners."""

    def __init__(self, number, partitions):
        self.number, self.inbox = number, Partition(f"posts/{number}", 1)
        self.partitions, self.stored = [*partitions, self.inbox], {}
        self.share, self.paused, self.away_until = None, set(), 0


class GroupSchedule(Schedule):
    """With `key`, a function of a record, the producers put each record in the partition of its key."""

    def __init__(self, settings, arrivals, seed, *, shares, key=None, **options):
        super().__init__(dataclasses.replace(settings, shares=shares), arrivals, seed, **options)
        if key:
            for partition in self.partitions:
                partition.times, partition.values = [], []
            for time, value in arrivals:
                partition = random.Random(key(value)).choice(self.partitions)
                partition.times.append(time)
                partition.values.append(value)
        self.reporter = Reporter(self.settings, shares=[str(number) for number in range(shares)])
        self.owners = [_Owner(number, self.partitions[number::shares]) for number in range(shares)]

    def run(self):
        rng = self.rng
        for _ in range(6000):
            for owner in rng.sample(self.owners, len(self.owners)):
                if owner.away_until <= self.now and rng.random() < 0.9:
                    self._work(owner)
            self.now += rng.choice([100, 900, 3 * SECOND])
            if rng.random() < 0.3:
                self._lull()
            self._skip_quiet_hours()
            account = self.reporter.report()["events"] if self._all_read() else None
            if account and account["read"] == len(self._times) and not account["pending"]:
                return self.reporter
        raise AssertionError(f"the group is stuck at {self.reporter.workers}")

    def _start(self):
        """Each share starts when it first has a turn."""

    def _lull(self):
        """Minutes pass only while every share is at work, as they would with a commit a second."""
        for _ in range(6):
            self.now += 4 * SECOND
            for owner in self.owners:
                if owner.share and owner.away_until <= self.now:
                    self._read(owner, self.batch)
                    self._write(owner)

    def _skip_quiet_hours(self):
        coming = bisect.bisect_right(self._times, self.now)
        caught_up = all(each.position == each.end(self.now) for each in self.partitions)
        if coming < len(self._times) and caught_up and not self.reporter.workers.pending_records:
            self.now = self._times[coming]

    def _all_read(self):
        standing = self.reporter.workers
        return not standing.pending_records and all(p.position == len(p.values) for p in self.partitions)

    def _work(self, owner):
        rng = self.rng
        if owner.share is None:
            owner.share = Share(
                self.settings, owner.stored, owner.number, owner.inbox.name, rng.getrandbits(62)
            )
            owner.share.worker.judgments.replace_files(self._judged)
            owner.paused = set()
            for partition in owner.partitions:
                partition.position = owner.share.resume_offsets.get(partition.name, 0)
        self._read(owner, rng.randint(1, self.batch))
        if rng.random() < self.crash_chance:
            self.crashes += 1
            if rng.random() < 0.3:
                owner.share.commit()  # and it is fenced before Kafka has it
            owner.share, owner.away_until = None, self.now + rng.choice([0, 10, 200]) * SECOND
        elif rng.random() < self.crash_chance:
            owner.away_until = self.now + 60 * SECOND  # it is stopped, and then goes on
        elif rng.random() < 0.6:
            self._write(owner)

    def _read(self, owner, most):
        for partition in owner.partitions:
            if partition.name not in owner.paused and self.rng.random() < partition.speed:
                records = partition.poll(most * (3 if partition is owner.inbox else 1), self.now)
                if records.values:
                    owner.share.read(records, self.now)
        progress = {each.name: Progress(each.position, each.end(self.now)) for each in owner.partitions}
        owner.paused = owner.share.tick(progress, True, self.now)

    def _write(self, owner):
        commit = unpack(pack(owner.share.commit()), Commit)
        owner.stored = {
            key: value for key, value in (owner.stored | commit.changes).items() if value is not None
        }
        # The frames of different senders' transactions may be mixed, but here each is written whole.
        for target, frame in owner.share.outbox.take():
            self.owners[target].inbox.times.append(self.now)
            self.owners[target].inbox.values.append(frame)
        self.reporter.fold(commit.entry)
