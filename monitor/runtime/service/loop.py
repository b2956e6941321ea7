"""A live worker's main loop: polls its sources into the stream, and commits about once a second."""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Sequence

from monitor.base.stored import Changes
from monitor.base.times import SECOND
from monitor.ledger.entry import Acceptance, Commit, WriteFailed
from monitor.runtime.service.clock import ServiceClock
from monitor.runtime.service.drops import DropLog
from monitor.runtime.service.reloading import Reloader
from monitor.runtime.service.tasks import Tasks
from monitor.runtime.stream import Stream
from monitor.settings import Settings
from monitor.sources.port import Source
from monitor.web.status import Status

log = logging.getLogger(__name__)

_COMMIT_SECONDS = 1
_LONGEST_COMMIT_SECONDS = 5
_COMMIT_CPU_FRACTION = 0.04  # of a core; commits that would take more are made less often
_COMMIT_TIME_FRACTION = 0.25  # of wall time at most, so that reading goes on when the disk or the CPU is slow
_IDLE_SECONDS = 0.5
_POLL_SECONDS = 0.3
_WINDOW_STEPS = 30  # without traffic, a window still moves on at least this often within its length


class Loop:
    """`store` makes a commit durable, or raises `WriteFailed`."""

    def __init__(
        self,
        settings: Settings,
        stream: Stream,
        sources: Sequence[Source],
        store: Callable[[Commit], None],
        clock: ServiceClock,
        *,
        tasks: Tasks | None = None,
        commits_when_idle: bool = False,
    ) -> None:
        self.stream = stream
        self._lag = {source.name: 0 for source in sources}
        self.write_problem: str | None = None
        self._sources = sources
        self._store = store
        self._clock = clock
        stream.clock.longest_step = clock.longest_step
        self._files = Reloader(settings, stream.worker)
        self.tasks = tasks
        if tasks:
            stream.worker.observers += tasks.observers(stream.worker.frequent)
            tasks.follow(stream.worker.judgments, self._files.judged_queries)
        self.acceptances: list[Acceptance] = []  # for the next commit; any thread may append
        self._drops = DropLog()
        self._readable: set[str] = set()  # sources with unread records that are not paused
        self._unstored: Commit | None = None  # one whose write failed
        self._carried: Changes = {}  # of idle commits that were skipped; the next stored one takes them
        self._stored_at = self._committed_at = time.monotonic()
        steps = (window.length / _WINDOW_STEPS / SECOND for window in settings.window)
        self._idle_commit_seconds = 0 if commits_when_idle else min([_LONGEST_COMMIT_SECONDS, *steps])
        for source in sources:
            source.start(stream.resume_offsets)

    def status(self) -> Status:
        """Readiness, problems and lag, for the health checks. Any thread may call it."""
        problems = {source.name: source.problem for source in self._sources} | {"ledger": self.write_problem}
        parts = {name: not problem for name, problem in problems.items()}
        ready = all(parts.values())  # a broken judgment file does not count: its last good version serves
        if self._files.has_judgments:
            parts["judgments"] = not self._files.is_broken
            if not parts["judgments"]:  # the cause may quote the file, and anyone can read the health checks
                problems["judgments"] = "a judgment file is broken; see the log"
        return Status(ready=ready, problems=list(filter(None, problems.values())), lag=self._lag, parts=parts)

    def run(self, stop: threading.Event, wake: threading.Event) -> None:
        """Read and commit until `stop` is set. Setting `wake` ends an idle wait."""
        with self.tasks.running() if self.tasks else contextlib.nullcontext():
            interval: float = _COMMIT_SECONDS
            while not stop.is_set():
                wake.clear()
                busy = self.turn()
                if time.monotonic() >= self._committed_at + interval or self.stream.worker.holds_many_sums:
                    interval = self._timed_commit()
                if not busy and not stop.is_set():
                    wake.wait(_IDLE_SECONDS)
            self.commit()

    def turn(self) -> bool:
        """Read what is there and score what is due. Returns whether there is more to read."""
        if self._unstored:
            return False
        timeout = _POLL_SECONDS
        for source in self._sources:
            for records in source.poll(timeout if source.name in self._readable else 0):
                now, timeout = self._clock(), 0
                self._drops.note(records, self.stream.read(records, now, records.decoded).rejections, now)
        # Read the clock before the partitions' ends, so that all records written by `now` lie before those.
        now = self._clock()
        by_source = [(source, source.progress()) for source in self._sources]
        progress = {name: each for _, partitions in by_source for name, each in partitions.items()}
        paused = self.stream.tick(progress, not any(source.problem for source in self._sources), now)
        self._readable, lag = set(), {}
        for source, partitions in by_source:
            source.pause(paused)
            unread = {name: end - position for name, (position, end) in partitions.items() if end > position}
            lag[source.name] = sum(unread.values())
            if unread.keys() - paused and not source.problem:
                self._readable.add(source.name)
        self._lag = lag
        return bool(self._readable)

    def commit(self, *, even_if_idle: bool = True) -> None:
        """Store a commit. One that fails is kept and tried again, and nothing is read meanwhile."""
        self._committed_at = time.monotonic()
        self._unstored = self._unstored or self._next_commit(even_if_idle)
        if not self._unstored:
            return
        try:
            self._store(self._unstored)
        except WriteFailed as failure:
            if not self.write_problem:
                log.warning("%s; reading stops until it can be written", failure)
            self.write_problem = str(failure)
            return
        if self.write_problem:
            log.info("the ledger can be written again")
        self._unstored, self.write_problem, self._stored_at = None, None, self._committed_at
        for source in self._sources:
            source.trim(self.stream.resume_offsets)

    def _timed_commit(self) -> float:
        """Commit, and return the seconds from its start until the next is due."""
        began = time.thread_time()
        self.commit(even_if_idle=time.monotonic() >= self._stored_at + self._idle_commit_seconds)
        for_cpu = min((time.thread_time() - began) / _COMMIT_CPU_FRACTION, _LONGEST_COMMIT_SECONDS)
        took = min(time.monotonic() - self._committed_at, _LONGEST_COMMIT_SECONDS)
        return max(_COMMIT_SECONDS, for_cpu, took / _COMMIT_TIME_FRACTION)

    def _next_commit(self, even_if_idle: bool) -> Commit | None:
        self._files.reload()
        commit = self.stream.commit()
        if self.tasks:
            self.tasks.follow(self.stream.worker.judgments, self._files.judged_queries)
            self.tasks.hand_over(commit)
        while self.acceptances:
            commit.entry.acceptances.append(self.acceptances.pop(0))
        self._carried |= commit.changes
        for source in self._sources:
            self._carried |= source.changes()
        if commit.entry.is_idle and not even_if_idle:
            return None
        commit.changes, self._carried = self._carried, {}
        return commit
