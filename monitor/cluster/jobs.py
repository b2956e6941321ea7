"""A worker's jobs: scoring a share, and writing the group's snapshots.

Each job has a thread, and starts over from its stored state after any failure of Kafka.
"""

import contextlib
import logging
import random
import threading
import time
from typing import Any, NamedTuple

from monitor.base.stored import pack
from monitor.cluster.follower import Announcement, Follower, LedgerItem
from monitor.cluster.frames import frames
from monitor.cluster.kafka.clients import group_library
from monitor.cluster.kafka.port import Message, TopicAdmin
from monitor.cluster.share import Share
from monitor.cluster.state import StatePartition
from monitor.cluster.topics import GroupTopics
from monitor.ledger.entry import Commit
from monitor.runtime.migration import from_format_1
from monitor.runtime.reporter import Reporter
from monitor.runtime.service.clock import ServiceClock
from monitor.runtime.service.loop import Loop
from monitor.runtime.service.tasks import Tasks
from monitor.settings import Settings
from monitor.sources.kafka.connection import Connection
from monitor.sources.kafka.connector import Connector
from monitor.sources.kafka.errors import Unavailable
from monitor.sources.kafka.port import Partition
from monitor.sources.kafka.source import KafkaSource
from monitor.web.status import Status

log = logging.getLogger(__name__)

_TRIM_SECONDS = 60
_SNAPSHOT_SECONDS = 5
_SNAPSHOT_BYTES_PER_SECOND = 200_000


class Group(NamedTuple):
    """What every job of a worker is given."""

    settings: Settings
    connection: Connection
    topics: GroupTopics
    clock: ServiceClock


class ShareJob:
    """Runs one share. Its posts, its state and its ledger entry are committed in one Kafka transaction."""

    def __init__(self, group: Group, number: int, snapshots: "SnapshotJob | None" = None) -> None:
        """The share that has the `snapshots` beside it also runs the features' tasks."""
        self.name = f"share {number}"
        self._group, self._number, self._snapshots = group, number, snapshots
        self._running: tuple[Loop, Share] | None = None
        self.wake = threading.Event()

    def status(self) -> Status | None:
        if not (running := self._running):
            return None
        status = running[0].status()
        if silent := running[1].waiting_for:
            status["problems"].append(
                f"{self.name} is waiting to hear from shares {', '.join(map(str, silent))}"
            )
        return status

    def run(self, stop: threading.Event) -> None:
        settings, connection, topics, clock = self._group
        library, posts = group_library(connection), topics.posts(self._number)
        state = StatePartition(topics.state(self._number), from_format_1().worker_state)
        with contextlib.ExitStack() as closing:
            closing.callback(setattr, self, "_running", None)
            # The writer comes first: it fences the previous owner, so the state cannot change once loaded.
            writer = library.Writer(connection, topics.transactional_id(self._number))
            closing.callback(writer.close)
            admin = closing.enter_context(contextlib.closing(library.TopicAdmin(connection)))
            with contextlib.closing(library.KeyedConsumer(connection)) as consumer:
                stored = state.load(admin, consumer, stop.is_set)
            share = Share(settings, stored, self._number, posts.name, random.getrandbits(62))
            connector = Connector(settings, clock, self._reads, posts)
            source = closing.enter_context(contextlib.closing(KafkaSource(connector, share)))
            source.restore(stored)
            tasks = Tasks(settings, stored, clock, self._snapshots.report) if self._snapshots else None
            del stored
            trimmer = _Trimmer(admin, posts)
            announcements = [Announcement.of(settings)]

            def store(commit: Commit) -> None:
                item = pack(LedgerItem(commit.entry, announcements.pop() if announcements else None))
                messages = [Message(topics.posts(to), None, frame) for to, frame in share.outbox.take()]
                messages += state.messages(commit.changes)
                messages += (Message(topics.ledger, None, frame) for frame in frames(self._number, item))
                writer.write(messages)
                trimmer.needed_from(share.resume_offsets[posts.name])

            loop = Loop(settings, share, [source], store, clock, tasks=tasks, commits_when_idle=True)
            self._running = loop, share
            loop.run(stop, self.wake)

    def _reads(self, partition: Partition) -> bool:
        return partition.number % (self._group.settings.shares or 1) == self._number


class SnapshotJob:
    """Folds the ledger into a snapshot, so that old entries can be deleted. The owner of share 0 runs it."""

    name = "snapshots"

    def __init__(self, group: Group) -> None:
        self._group = group
        self._reporter: Reporter | None = None
        self.wake = threading.Event()

    def report(self) -> dict[str, Any] | None:
        """The group's report, once the ledger has been read. Any thread may call it."""
        return self._reporter.report() if self._reporter else None

    def status(self) -> Status:
        return Status(ready=True, problems=[], lag={}, parts={})

    def run(self, stop: threading.Event) -> None:
        settings, connection, topics, _ = self._group
        writer = group_library(connection).Writer(connection, topics.transactional_id(self.name))
        with contextlib.closing(writer), Follower(settings, connection, topics, stop) as follower:
            trimmer = _Trimmer(follower.admin, topics.ledger)
            written_at, pause = time.monotonic(), float(_SNAPSHOT_SECONDS)
            while not stop.is_set():
                follower.poll()
                if follower.caught_up:
                    self._reporter = follower.reporter
                due = written_at + (pause if follower.has_changes else max(pause, _TRIM_SECONDS))
                is_due = time.monotonic() > due or follower.archive.holds_many_changes
                if is_due and (snapshot := follower.snapshot()):
                    writer.write(messages := list(follower.state.messages(snapshot[0])))
                    trimmer.needed_from(snapshot[1])
                    size = sum(len(message.value or b"") for message in messages)
                    pause = max(_SNAPSHOT_SECONDS, size / _SNAPSHOT_BYTES_PER_SECOND)
                    written_at = time.monotonic()


class _Trimmer:
    """Deletes records a while after they stop being needed, to spare a reader that is a little behind."""

    def __init__(self, admin: TopicAdmin, partition: Partition) -> None:
        self._admin, self._partition = admin, partition
        self._marked_at, self._marked = time.monotonic(), 0
        self._warned = False

    def needed_from(self, offset: int) -> None:
        if time.monotonic() < self._marked_at + _TRIM_SECONDS:
            return
        try:
            if self._marked:
                self._admin.delete_before(self._partition, min(offset, self._marked))
        except Unavailable as error:
            if not self._warned:
                log.warning("cannot delete old records of %s: %s", self._partition.topic, error)
            self._warned = True
        self._marked_at, self._marked = time.monotonic(), offset
