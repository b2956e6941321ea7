"""`serve --role worker`: a member of the consumer group, which scores the shares that Kafka assigns it."""

import contextlib
import dataclasses
import logging
import threading
from collections import Counter
from collections.abc import Callable

from monitor.cluster.jobs import Group, ShareJob, SnapshotJob
from monitor.cluster.kafka import port as group_port
from monitor.cluster.kafka.clients import group_library
from monitor.cluster.process import GroupProcess, Retries
from monitor.cluster.topics import prepare
from monitor.judgments.files import JudgmentFiles
from monitor.runtime.service.tasks import Tasks
from monitor.runtime.service.warmup import warm_up
from monitor.web.status import Status

log = logging.getLogger(__name__)

# A worker whose write was refused has most likely lost its share. It waits long enough to learn that from the
# consumer group, because trying again would fence the new owner.
_SECONDS_TO_HEAR = 3 * group_port.HEARTBEAT_MS / 1000


class _Running:
    """A job on a thread of its own, which is tried again for as long as its share is assigned here."""

    def __init__(
        self,
        job: ShareJob | SnapshotJob,
        still_ours: Callable[[], bool],
        fail: Callable[[BaseException], None],
    ) -> None:
        self.job, self.retries = job, Retries(job.name, _SECONDS_TO_HEAR)
        self._stop = threading.Event()
        self.thread = threading.Thread(target=self._run, args=[still_ours, fail], name=job.name, daemon=True)
        self.thread.start()

    def stop(self) -> None:
        self._stop.set()
        self.job.wake.set()

    def _run(self, still_ours: Callable[[], bool], fail: Callable[[BaseException], None]) -> None:
        try:
            self.retries.until(self._stop, lambda: self.job.run(self._stop) if still_ours() else None)
        except BaseException as error:
            fail(error)


class GroupWorker(GroupProcess):
    _assigned: frozenset[int] | None = None
    _failure: BaseException | None = None

    def status(self) -> Status:
        # Shares that are assigned and not yet begun would otherwise count as ready for a moment.
        has_joined = (assigned := self._assigned) is not None and assigned <= set(self._jobs)
        problems = [] if has_joined else [self.retries.problem or "joining the group"]
        ready, lag, parts = not problems, Counter[str](kafka=0), {"kafka": not problems}
        for running in [each for jobs in list(self._jobs.values()) for each in jobs]:
            loading = running.retries.problem or f"{running.job.name} is loading its state"
            status = running.job.status() or Status(
                ready=False, problems=[loading], lag={}, parts={"ledger": False}
            )
            ready &= status["ready"]
            problems += status["problems"]
            lag.update(status["lag"])
            parts |= {part: up and parts.get(part, True) for part, up in status["parts"].items()}
        return Status(ready=ready, problems=list(dict.fromkeys(problems)), lag=dict(lag), parts=parts)

    def prepare(self) -> None:
        self._jobs: dict[int, list[_Running]] = {}

    def work(self) -> None:
        JudgmentFiles(self.settings).load()  # a broken file must stop the start, not a share
        Tasks(self.settings, {}, self.clock, lambda: None)  # and so must a task's wrong settings
        warm_up(self.settings)
        try:
            self.retries.until(self.stopping, self._work_as_member)
        finally:
            self._release(set(self._jobs))
        if self._failure:
            raise self._failure

    def _work_as_member(self) -> None:
        library = group_library(self.connection)
        with contextlib.closing(library.TopicAdmin(self.connection)) as admin:
            shares = prepare(admin, self.topics, self.settings)
        group = Group(
            dataclasses.replace(self.settings, shares=shares), self.connection, self.topics, self.clock
        )
        with contextlib.closing(
            library.Member(self.connection, self.topics.group, self.topics.members)
        ) as member:
            try:
                while not self.stopping.is_set():
                    self._assigned, self.retries.problem = member.assigned(), None
                    # During a rebalance the shares run on: a new owner fences the old one.
                    if self._assigned is not None and self._assigned != self._jobs.keys():
                        self._change_to(self._assigned, group)
            finally:
                self._assigned = None

    def _change_to(self, assigned: frozenset[int], group: Group) -> None:
        log.info(
            "working on shares %s of %d",
            ", ".join(map(str, sorted(assigned))) or "none",
            group.settings.shares,
        )
        self._release(self._jobs.keys() - assigned, wait=False)
        for number in assigned - self._jobs.keys():

            def still_ours(number: int = number) -> bool:
                return number in (self._assigned or ())

            snapshots = SnapshotJob(group) if number == 0 else None
            jobs = ShareJob(group, number, snapshots), snapshots
            self._jobs[number] = [_Running(job, still_ours, self._fail) for job in jobs if job]

    def _release(self, numbers: set[int], *, wait: bool = True) -> None:
        released = [running for number in numbers for running in self._jobs.pop(number)]
        for running in released:
            running.stop()
        for running in released if wait else ():
            running.thread.join()

    def _fail(self, error: BaseException) -> None:
        self._failure = error
        self.stop()
