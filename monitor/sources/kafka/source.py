"""Kafka topics as a source. On any trouble it connects anew, and checks its offsets against the broker's."""

import collections
import dataclasses
import logging
import time
from collections.abc import Collection, Mapping

from msgspec import Struct

from monitor.base.counts import NOTED
from monitor.base.stored import Changes, pack, unpack
from monitor.sources.kafka import port
from monitor.sources.kafka.connector import Connector, Session
from monitor.sources.kafka.errors import Unavailable
from monitor.sources.kafka.port import Partition
from monitor.sources.port import Progress, Reader, Records, Source
from monitor.sources.schemas.registry import RegistryDown

log = logging.getLogger(__name__)

_KEY = "source/kafka"
_ENDS_SECONDS = 1
_TOPICS_SECONDS = 5
# A client forgets what it has fetched for a partition that it pauses. So the records of paused partitions
# are held here, and the client is paused only when they pass this size.
_MOST_HELD_BYTES = 2**24


class _Known(Struct):
    """A topic as it was last seen."""

    id: str | None
    floors: dict[int, int]  # per partition: earlier records were skipped, or are counted as missed


class _Held:
    """Records that were fetched, and cannot be handed on yet."""

    def __init__(self) -> None:
        self.batches: dict[str, collections.deque[Records]] = {}  # by partition
        self.size = 0  # in bytes

    def add(self, records: Records, *, first: bool = False) -> None:
        queue = self.batches.setdefault(records.partition, collections.deque())
        (queue.appendleft if first else queue.append)(records)
        self.size += sum(map(len, records.values))

    def release(self, paused: Collection[str]) -> list[Records]:
        """The oldest batch of each partition that is not paused."""
        released = [queue.popleft() for name, queue in self.batches.items() if name not in paused]
        self.batches = {name: queue for name, queue in self.batches.items() if queue}
        self.size -= sum(sum(map(len, records.values)) for records in released)
        return released

    def first_offsets(self) -> dict[str, int]:
        return {name: queue[0].offsets[0] for name, queue in self.batches.items()}


class KafkaSource(Source):
    name = "kafka"

    def __init__(self, connector: Connector, reader: Reader) -> None:
        self.problem = connector.problem
        self._connector = connector
        self._reader = reader
        self._session: Session | None = None
        self._known: dict[str, _Known] = {}
        self._stored = pack(self._known)
        self._positions: dict[str, int] = {}
        self._ends: dict[str, int] = {}
        self._ends_asked = self._topics_asked = 0.0
        self._paused: Collection[str] = ()
        self._paused_in_client: set[Partition] = set()
        self._held = _Held()
        self._registry_problem: str | None = None

    def restore(self, stored: Mapping[str, bytes]) -> None:
        self._stored = stored.get(_KEY, self._stored)
        self._known = unpack(self._stored, dict[str, _Known])

    def changes(self) -> Changes:
        before, self._stored = self._stored, pack(self._known)
        return {} if before == self._stored else {_KEY: self._stored}

    def start(self, offsets: Mapping[str, int]) -> None:
        self._positions = dict(offsets)
        self._connector.open()

    def poll(self, timeout: float) -> list[Records]:
        if not self._session and (session := self._connector.take()):
            self._begin(session)
        batches = self._held.release(self._paused)
        if self._session and not batches and self._has_unread():
            try:
                batches = self._fetch(self._session, timeout)
            except Unavailable as error:
                self._reconnect(error)
        batches = self._as_json(batches)
        self.problem = self._connector.problem or self._registry_problem
        return batches

    def progress(self) -> Mapping[str, Progress]:
        caught_up = any(self._positions[name] >= end for name, end in self._ends.items())
        if self._session and (caught_up or time.monotonic() > self._ends_asked + _ENDS_SECONDS):
            try:
                self._ask_ends(self._session)
            except Unavailable as error:
                self._reconnect(error)
        positions = self._positions | self._held.first_offsets()
        return {
            name: Progress(positions[name], max(end, self._positions[name]))
            for name, end in self._ends.items()
        }

    def pause(self, partitions: Collection[str]) -> None:
        self._paused = partitions

    def close(self) -> None:
        self._connector.close()
        if self._session:
            self._session.closing.close()

    def _has_unread(self) -> bool:
        return any(
            self._positions[name] < end and name not in self._paused for name, end in self._ends.items()
        )

    def _fetch(self, session: Session, timeout: float) -> list[Records]:
        self._limit_held(session)
        batches = list(map(self._dated, session.consumer.poll(timeout)))
        self._positions |= {partition.name: at for partition, at in session.consumer.positions().items()}
        for records in batches:
            if records.partition in self._paused:
                self._held.add(records)
        return [records for records in batches if records.partition not in self._paused]

    def _as_json(self, batches: list[Records]) -> list[Records]:
        """Records whose schema cannot be had go back to the front of those that are held."""
        done: list[Records] = []
        try:
            done.extend(map(self._connector.transcoder.as_json, batches))
        except RegistryDown as outage:
            if not self._registry_problem:
                log.warning("%s; reading waits for it", outage)
            self._registry_problem = str(outage)
            for records in reversed(batches[len(done) :]):
                self._held.add(records, first=True)
        else:
            if done or not self._held.batches:
                self._registry_problem = None
        return done

    def _dated(self, records: Records) -> Records:
        """Give the current time to records without a timestamp, as in Kafka's oldest formats."""
        now = self._connector.clock()
        times = port.Lazy(lambda time: time if (time or 0) > 0 else now, records.times)
        return dataclasses.replace(records, times=times)

    def _limit_held(self, session: Session) -> None:
        """Pause partitions in the client when too much is held here, and resume them once it is handed on."""
        held = self._held.batches
        if resumed := {partition for partition in self._paused_in_client if partition.name not in held}:
            session.consumer.resume(resumed)
            self._paused_in_client -= resumed
        if self._held.size > _MOST_HELD_BYTES:
            full = {partition for partition in session.ends if partition.name in held}
            if full := full - self._paused_in_client:
                session.consumer.pause(full)
                self._paused_in_client |= full

    def _ask_ends(self, session: Session) -> None:
        """Ask where each partition ends. Raises `Unavailable` if a topic is no longer as it was."""
        self._ends_asked = time.monotonic()
        ends = {at.name: end for at, end in session.admin.offsets(session.ends, port.LATEST).items()}
        # New records are read only once the topic is known to be the same one.
        if ends != self._ends or self._ends_asked > self._topics_asked + _TOPICS_SECONDS:
            self._topics_asked = self._ends_asked
            if session.admin.topics(session.topics) != session.topics:
                raise Unavailable("a topic has gained partitions, or was created again")
        if any(end < self._ends[name] for name, end in ends.items()):
            raise Unavailable("a partition has become shorter")
        self._ends |= ends

    def _reconnect(self, cause: Unavailable) -> None:
        self._connector.complain(cause)
        self._connector.open(self._session)
        self.problem, self._session = self._connector.problem, None
        self._positions |= self._held.first_offsets()
        self._held, self._paused_in_client = _Held(), set()

    def _begin(self, session: Session) -> None:
        jumps = {at: offset for at in session.ends if (offset := self._jump(at, session)) is not None}
        offsets = {at: jumps[at] if at in jumps else self._next_offset(at) for at in session.ends}
        for name, topic in session.topics.items():
            known = self._known.get(name)
            floors = known.floors if known else {}
            self._known[name] = _Known(topic.id, {n: floors.get(n, 0) for n in range(topic.partitions)})
        for partition, offset in jumps.items():
            self._known[partition.topic].floors[partition.number] = offset
        self._positions = {partition.name: offset for partition, offset in offsets.items()}
        self._ends = {partition.name: end for partition, end in session.ends.items()}
        session.consumer.assign(offsets)
        self._session, self._connector.problem = session, None
        topics = (f"topic {name} (partitions: {each.partitions})" for name, each in session.topics.items())
        waiting = sum(max(0, session.ends[partition] - offset) for partition, offset in offsets.items())
        log.info("reading Kafka %s; %d records are waiting", ", ".join(topics), waiting)

    def _next_offset(self, partition: Partition) -> int:
        floor = self._known[partition.topic].floors.get(partition.number, 0)
        return max(floor, self._positions.get(partition.name, 0))

    def _jump(self, partition: Partition, session: Session) -> int | None:
        """The offset at which to read a partition, or None to go on where reading left off."""
        name, earliest, end = partition.name, session.earliest[partition], session.ends[partition]
        known, topic_id = self._known.get(partition.topic), session.topics[partition.topic].id
        if known is None:
            return session.first_wanted[partition]
        offset = self._next_offset(partition)
        if known.id != topic_id if known.id and topic_id else offset > end:
            unread = max(0, self._ends.get(name, 0) - offset)
            self._missed(
                unread + earliest, f"{name}: the topic was created again; at least %d records were missed"
            )
            self._reader.restart_partition(name, earliest)
            return earliest
        if offset > end:
            log.warning("%s: the broker lost its last %d records, which were read", name, offset - end)
            self._reader.restart_partition(name, end)
            return end
        if offset < earliest:
            self._missed(earliest - offset, f"{name}: %d records were missed; retention deleted them unread")
            return earliest
        return None

    def _missed(self, count: int, message: str) -> None:
        log.warning(message, count)
        self._reader.count(f"{NOTED}/records_missed", count)
