"""The topics of a stopped group, which every later version must go on from.

To write them: python -m tests.support.group_state BROKER
Do so at each release that has a new `FORMAT`, and keep the files of the earlier formats.
"""

import contextlib
import lzma
import struct
import sys
import threading
from pathlib import Path

import msgspec
from confluent_kafka import Consumer, TopicPartition

from monitor.cluster import jobs
from monitor.cluster.follower import Follower
from monitor.cluster.frames import frames, joined
from monitor.cluster.topics import GroupTopics
from monitor.ledger.migrations import FORMAT
from monitor.settings import Settings
from monitor.sources.kafka.connection import Connection
from tests.support.kafka import Kafka
from tests.support.service import Clock, wait_for
from tests.support.service_totals import shop

GROUP, SOURCE, SHARES = "stored", "stored-events", 2
HOLD = ("--feedback-window", "4s", "--lateness", "2s")  # that of the stored group
_STOPPED_AT = 1_700_000_000_000
_TOPICS = GroupTopics(GROUP)
# Readers skip the second piece of a value whose first piece they have not seen.
_FILLER = struct.pack("<HHII", 1, 2**16 - 1, 1, 2)


class Record(msgspec.Struct, array_like=True):
    topic: str
    partition: int
    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None


def archive(number):
    return Path(__file__).parents[1] / "cluster" / f"topics-{number}.msgpack.xz"


def records(number):
    return msgspec.msgpack.decode(lzma.decompress(archive(number).read_bytes()), type=list[Record])


def load(kafka, stored):
    """Make the topics again. The state names offsets, so fillers stand where transactions left gaps."""
    _make_topics(kafka)
    producer, ends = kafka.producer(), {}
    for topic, partition, offset, timestamp, key, value in map(msgspec.structs.astuple, stored):
        if (topic, partition) not in ends:
            producer.list_topics(topic, 60)
        if topic != _TOPICS.snapshot.topic:
            for _ in range(ends.get((topic, partition), 0), offset):
                producer.produce(topic, _FILLER, None, partition)
        producer.produce(topic, value, key, partition, timestamp=timestamp if topic == SOURCE else 0)
        ends[topic, partition] = offset + 1
    for topic, partition in ends:  # and for the marker that ended the last transaction
        if topic not in (SOURCE, _TOPICS.snapshot.topic):
            producer.produce(topic, _FILLER, None, partition)
    assert producer.flush(60) == 0


def _make_topics(kafka):
    kafka.topic(SHARES, SOURCE, {"retention.ms": "-1"})
    for name, (partitions, config) in _TOPICS.wanted(SHARES).items():
        kafka.topic(partitions, name, config)


@contextlib.contextmanager
def _running(task):
    thread = threading.Thread(target=task.run, args=[stop := threading.Event()])
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def _run_and_stop(kafka):
    """Leaves a snapshot, later entries, pending searches, and unread posts and events."""
    events = shop(120, ending=_STOPPED_AT, rate=4.0, pages=True, keystrokes=True, ab_test=True)
    judgments = [event for event in events if event["type"] == "judgment" and " " not in event["query"]]
    events = judgments[:100] + [event for event in events if event["type"] != "judgment"][:300]
    settings = Settings.of(
        kafka=kafka.address,
        topic=[SOURCE],
        group=GROUP,
        role="worker",
        shares=SHARES,
        feedback_window="4s",
        lateness="2s",
    )
    connection, clock = Connection.of(settings), Clock(_STOPPED_AT)
    group = jobs.Group(settings, connection, _TOPICS, clock)

    def send(part, partition=lambda event: len(str(event)) % SHARES):
        clock.now += 1
        kafka.send(SOURCE, part, partition=partition, timestamp=clock.now)

    def has_read(count, *, in_snapshot=False):
        with Follower(settings, connection, _TOPICS, threading.Event()) as follower:
            while not (in_snapshot or follower.caught_up):
                follower.poll()
            found = follower.reporter and follower.reporter.report()["events"]
        clock.now += 1  # shares wait for each other's time to move
        return found and found["read"] == count and found["used"] > len(judgments[:100]) and found["pending"]

    with _running(jobs.ShareJob(group, 0)):
        with _running(jobs.ShareJob(group, 1)):
            with _running(jobs.SnapshotJob(group)):
                send(events[:-120])
                wait_for(lambda: has_read(len(events) - 120, in_snapshot=True))
            send(events[-120:-60])
            wait_for(lambda: has_read(len(events) - 60))
        send(events[-60:-30], 0)
        wait_for(lambda: has_read(len(events) - 30))
    send([*events[-30:], next(event for event in events if event["type"] == "search")])  # and a late repeat


def _read_topics(kafka):
    config = {"bootstrap.servers": kafka.address, "group.id": "unused", "enable.partition.eof": True}
    widths = {name: width for name, (width, _) in _TOPICS.wanted(SHARES).items()} | {SOURCE: SHARES}
    partitions = [TopicPartition(name, each, 0) for name, width in widths.items() for each in range(width)]
    found, unfinished = {}, len(partitions)
    with contextlib.closing(Consumer(config | {"enable.auto.commit": False})) as consumer:
        consumer.assign(partitions)
        while unfinished:
            if (message := consumer.poll(60)).error():
                unfinished -= 1
                continue
            place, key, value = (message.topic(), message.partition()), message.key(), message.value()
            if key and key.startswith(b"source/kafka#"):
                value = _without_topic_ids(value)
            # Of each key only the last value is kept, as by compaction.
            found[*place, key or message.offset()] = Record(
                *place, message.offset(), message.timestamp()[1], key, value
            )
    return sorted(found.values(), key=lambda record: (record.topic, record.partition, record.offset))


def _without_topic_ids(frame):
    """A topic that is made again gets a new id, and a worker would then read it from the start."""
    topics = msgspec.msgpack.decode(joined([frame]))
    return frames(0, msgspec.msgpack.encode({name: each | {"id": None} for name, each in topics.items()}))[0]


def main(address):
    with Kafka(address) as kafka:
        _make_topics(kafka)
        _run_and_stop(kafka)
        archive(FORMAT).write_bytes(lzma.compress(msgspec.msgpack.encode(_read_topics(kafka))))
    print(archive(FORMAT))


if __name__ == "__main__":
    main(*sys.argv[1:])
