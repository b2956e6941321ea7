"""The Kafka source alone, on both clients."""

import contextlib
import threading
import time
from collections import Counter

import pytest

from monitor.base.errors import SettingError
from monitor.base.times import DAY
from monitor.settings import Settings
from monitor.sources.kafka import port as kafka_port
from monitor.sources.kafka import source as module
from monitor.sources.kafka.connector import Connector
from monitor.sources.kafka.source import KafkaSource
from tests.support.kafka import CLIENTS, PASSWORD, USER, Kafka, free_ports
from tests.support.service import START, wait_for


class Reading:
    """Stands where the stream does."""

    def __init__(self, settings, offsets, stored):
        self.counts, self.restarts, self.records = Counter(), [], []
        self.source = KafkaSource(Connector(settings, lambda: START), self)
        self.source.restore(stored)
        self.source.start(offsets)

    def count(self, key, amount):
        self.counts[key] += amount

    def restart_partition(self, partition, offset):
        self.restarts.append((partition, offset))

    def step(self):
        while polled := self.source.poll(0.05):
            self.records += polled
        return self.source.progress()

    def to_the_end(self, at_least=0):
        def done():
            unread = any(position < end for position, end in self.step().values())
            return not unread and not self.source.problem and len(self.values) >= at_least

        wait_for(done, explain=lambda: (self.source.problem, self.source.progress()))
        return self.values

    def until_problem(self, text):
        wait_for(
            lambda: [self.step(), text in (self.source.problem or "")][1], 30, lambda: self.source.problem
        )
        return self.source.problem

    @property
    def values(self):
        return [value for records in self.records for value in records.values]


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@pytest.fixture
def read(client, kafka, monkeypatch):
    monkeypatch.setattr(module, "_TOPICS_SECONDS", 0)
    with contextlib.ExitStack() as closing:

        def start(*topics, offsets=None, stored=None, **settings):
            given = {"kafka": kafka.address, "kafka_client": client, "topic": topics, **settings}
            reading = Reading(Settings.of(**given), offsets or {}, stored or {})
            closing.callback(reading.source.close)
            return reading

        yield start


def numbered(numbers):
    return [b"%d" % number for number in numbers]


def test_every_codec_with_offsets_and_times(kafka, read):
    topic, codecs = kafka.topic(), ("none", "gzip", "snappy", "lz4", "zstd")
    for codec in codecs:
        kafka.send(topic, [codec.encode() * 50] * 20, timestamp=START, config={"compression.type": codec})
    reading = read(topic)
    assert reading.to_the_end() == [codec.encode() * 50 for codec in codecs for _ in range(20)]
    assert [offset for records in reading.records for offset in records.offsets] == list(range(100))
    assert {time for records in reading.records for time in records.times} == {START}
    assert {(records.partition, records.topic) for records in reading.records} == {
        (f"kafka/{topic}/0", topic)
    }


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_batches_that_the_broker_compressed_and_dated(kafka, read, codec):
    """Java frames its compressed data otherwise than librdkafka does."""
    topic = kafka.topic(config={"compression.type": codec, "message.timestamp.type": "LogAppendTime"})
    sent, before = [b"%0400d" % number for number in range(1000)], time.time_ns() // 10**6
    kafka.send(topic, [*sent, None], timestamp=1, config={"linger.ms": 1000})
    reading = read(topic)
    assert reading.to_the_end() == [*sent, b""]
    times = [each for records in reading.records for each in records.times]
    assert before <= min(times) <= max(times) <= time.time_ns() // 10**6


def test_a_record_without_a_timestamp_gets_the_time_of_arrival(kafka, read):
    kafka.send(topic := kafka.topic(), [b"undated"], timestamp=-1)
    reading = read(topic)
    assert (reading.to_the_end(), list(reading.records[0].times)) == ([b"undated"], [START])


def test_aborted_and_open_transactions_are_not_read_and_the_lag_reaches_zero(kafka, read):
    topic = kafka.topic()
    producer = kafka.producer({"transactional.id": topic})
    producer.init_transactions(60)
    for value, end in ((b"kept", "commit"), (b"aborted", "abort"), (None, "commit"), (b"last", "abort")):
        producer.begin_transaction()
        producer.produce(topic, value, b"key")
        producer.flush(60)
        getattr(producer, f"{end}_transaction")(60)
    producer.begin_transaction()
    producer.produce(topic, b"open")
    producer.flush(60)
    reading = read(topic)
    wait_for(lambda: reading.step().get(f"kafka/{topic}/0") == (8, 8))
    assert reading.values == [b"kept", b""]
    producer.commit_transaction(60)
    assert reading.to_the_end(3) == [b"kept", b"", b"open"]


def test_large_batches_are_read_from_any_offset_in_small_polls(kafka, read, monkeypatch):
    monkeypatch.setattr(kafka_port, "POLL_RECORDS", 7)
    topic = kafka.topic()
    producer = kafka.producer({"transactional.id": topic, "linger.ms": 1000})
    producer.init_transactions(60)
    producer.list_topics(topic, 60)
    for first, end in ((0, "commit"), (21, "abort"), (42, "commit")):  # a marker takes an offset too
        producer.begin_transaction()
        for offset in range(first, first + 20):
            producer.produce(topic, b"%d" % offset, timestamp=START + offset, headers={"a": "b"})
        producer.flush(60)
        getattr(producer, f"{end}_transaction")(60)
    (earlier := read(topic)).to_the_end(40)
    name, kept = f"kafka/{topic}/0", [*range(5, 20), *range(42, 62)]
    reading = read(topic, offsets={name: 5}, stored=earlier.source.changes())
    while len(reading.values) < len(kept):
        reading.records += wait_for(lambda: reading.source.poll(0.05))
        unread = kept[len(reading.values) :]
        assert not unread or reading.source.progress()[name].position <= unread[0]
    assert reading.values == numbered(kept)
    assert [offset for records in reading.records for offset in records.offsets] == kept
    assert [time - START for records in reading.records for time in records.times] == kept


def test_the_gaps_that_compaction_leaves_are_not_missed_records(own_broker, read):
    def read_anew():
        kafka.send(topic, [b"again"], key=b"same")  # only a segment that has been closed is compacted
        reading = read(topic, kafka=own_broker.address)
        return reading if b"replaced" not in reading.to_the_end() else None

    with Kafka(own_broker.address) as kafka:
        eager = {"cleanup.policy": "compact", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
        topic = kafka.topic(config=eager)
        kafka.send(
            topic, [b"a", b"replaced", b"b", b"replaced"], key=lambda v: v.replace(b"replaced", b"same")
        )
        reading = wait_for(read_anew)
    offsets = [offset for records in reading.records for offset in records.offsets]
    assert (reading.values[:2], offsets[:2], reading.counts) == ([b"a", b"b"], [0, 2], {})


def test_start_from_applies_to_the_first_start_only(kafka, read):
    topic = kafka.topic(2)
    kafka.send(topic, [b"old"], partition=0, timestamp=START - 8 * DAY)
    kafka.send(topic, [b"recent"], partition=0, timestamp=START - 6 * DAY)
    kafka.send(topic, [b"old"], partition=1, timestamp=START - 8 * DAY)
    first = read(topic, start_from="7d")
    assert first.to_the_end() == [b"recent"]
    stored = first.source.changes()
    for later in ({"start_from": "1d"}, {}):
        assert read(topic, stored=stored, **later).to_the_end() == [b"recent"]


def test_a_new_partition_is_read_from_its_start(kafka, read):
    topic = kafka.topic()
    kafka.send(topic, [b"first"])
    reading = read(topic, start_from="7d")
    reading.to_the_end()
    kafka.grow(topic, 2)
    kafka.send(topic, [b"second"], partition=1, timestamp=START - 8 * DAY)
    assert reading.to_the_end(2) == [b"first", b"second"]


def test_records_that_retention_deleted_are_counted_once(kafka, read):
    topic = kafka.topic()
    kafka.send(topic, numbered(range(3)))
    reading = read(topic)
    reading.to_the_end()
    reading.source.pause({f"kafka/{topic}/0"})
    stored = reading.source.changes()
    kafka.send(topic, numbered(range(3, 10)))
    kafka.delete_records(topic, before=8)

    resumed = read(topic, offsets={f"kafka/{topic}/0": 3}, stored=stored)
    assert (resumed.to_the_end(), resumed.counts) == ([b"8", b"9"], {"noted/records_missed": 5})
    again = read(topic, offsets={f"kafka/{topic}/0": 3}, stored=resumed.source.changes())
    assert (again.to_the_end(), again.counts) == ([b"8", b"9"], {})


def test_retention_overtakes_a_running_reader(kafka, read):
    topic = kafka.topic()
    reading = read(topic)
    reading.to_the_end()
    kafka.send(topic, [b"x" * 900_000] * 24 + [b"last"])  # more than a client fetches ahead
    kafka.delete_records(topic, before=24)
    wait_for(lambda: [reading.step(), b"last" in reading.values][1])
    assert reading.counts["noted/records_missed"] == 25 - len(reading.values) > 0


def test_a_topic_made_again_is_read_from_its_start_even_if_it_is_longer(kafka, read, client):
    topic = kafka.topic()
    name = f"kafka/{topic}/0"
    kafka.send(topic, numbered(range(2)))
    running = read(topic)
    running.to_the_end()
    stored = running.source.changes()
    kafka.delete(topic)
    kafka.topic(name=topic)
    kafka.send(topic, numbered(range(10, 15)))

    assert running.to_the_end(7) == numbered([0, 1, *range(10, 15)])
    restarted = read(topic, offsets={name: 2}, stored=stored)
    assert restarted.to_the_end() == numbered(range(10, 15))
    assert running.restarts == restarted.restarts == [(name, 0)]
    other = next(other for other in CLIENTS if other != client)
    switched = read(topic, offsets={name: 4}, stored=restarted.source.changes(), kafka_client=other)
    assert (switched.to_the_end(), switched.restarts) == ([b"14"], [])


def test_a_paused_partition_yields_nothing_and_loses_nothing(kafka, read, monkeypatch):
    monkeypatch.setattr(module, "_MOST_HELD_BYTES", 1000)
    fast, slow = kafka.topic(), kafka.topic()
    sent = [b"%0400d" % number for number in range(10_000)]
    kafka.send(fast, sent)
    kafka.send(slow, sent)
    reading = read(fast, slow)
    reading.source.pause({f"kafka/{fast}/0"})
    wait_for(lambda: reading.step().get(f"kafka/{slow}/0") == (10_000, 10_000))
    assert (reading.values, reading.step()[f"kafka/{fast}/0"]) == (sent, (0, 10_000))
    reading.source.pause(())
    assert reading.to_the_end() == sent + sent


def test_a_missing_topic_is_named_is_not_created_and_is_read_once_it_is_there(kafka, read, client):
    topic = f"{kafka.topic()}-missing"
    reading = read(topic)
    reading.until_problem(f'topic "{topic}" does not exist')
    kafka.send(kafka.topic(name=topic), [b"here"])
    assert reading.to_the_end() == [b"here"]


def test_a_broker_that_stops_answering_is_noticed(own_broker, read, monkeypatch):
    with Kafka(own_broker.address) as kafka:
        reading = read(topic := kafka.topic(), kafka=own_broker.address)
        reading.to_the_end()
        with monkeypatch.context() as patch, own_broker.frozen():
            patch.setattr(kafka_port, "TIMEOUT_MS", 300)
            reading.until_problem("no answer in time")
        kafka.send(topic, [b"later"])
        assert reading.to_the_end(1) == [b"later"]


def test_sasl_and_tls(own_broker, read):
    login = {"kafka_user": USER, "kafka_password": PASSWORD}
    trust = {"kafka_ca_file": own_broker.ca_file}
    with Kafka(own_broker.address) as kafka:
        kafka.send(topic := kafka.topic(), [b"guarded"])
        readings = [
            read(topic, kafka=own_broker.sasl_address, **login),
            read(topic, kafka=own_broker.tls_address, kafka_cert_file=own_broker.client_file, **trust),
            read(topic, kafka=own_broker.sasl_tls_address, kafka_sasl="SCRAM-SHA-512", **login, **trust),
        ]
        assert [reading.to_the_end() for reading in readings] == [[b"guarded"]] * 3


@pytest.mark.parametrize(
    "cause", ["wrong user or password", "certificate is not trusted", "connection refused"]
)
def test_the_cause_of_a_failure_is_named(own_broker, read, cause, caplog, monkeypatch):
    monkeypatch.setattr(kafka_port, "TIMEOUT_MS", 1000)
    settings = {
        "wrong user or password": {
            "kafka": own_broker.sasl_address,
            "kafka_user": USER,
            "kafka_password": "hunter2",
        },
        "certificate is not trusted": {"kafka": own_broker.tls_address, "kafka_tls": True},
        "connection refused": {"kafka": f"127.0.0.1:{free_ports()}"},
    }[cause]
    reading = read("any", **settings)
    assert "hunter2" not in reading.until_problem(cause) + caplog.text
    assert cause in caplog.text
    reading.source.close()
    wait_for(lambda: not [thread for thread in threading.enumerate() if thread.name.startswith("kafka")])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"topic": []}, "--kafka needs at least one --topic"),
        ({"kafka": None}, "--topic needs --kafka"),
        ({"kafka": "localhost"}, "expected HOST:PORT"),
        ({"topic": "a,b"}, "give each topic on its own"),
        ({"kafka_user": "u"}, "SEARCHMON_KAFKA_PASSWORD"),
        (
            {"kafka_user": "u", "kafka_password_file": "/no/such"},
            "kafka_password_file: /no/such: No such file",
        ),
        ({"kafka_password": 123456}, "kafka_password: expected text$"),
        ({"kafka_ca_file": "/no/such"}, "kafka_ca_file: /no/such: No such file"),
        ({"kafka_cert_file": __file__}, "not valid PEM"),
    ],
)
def test_a_wrong_setting_is_named_before_connecting(settings, message):
    with pytest.raises(SettingError, match=message):
        Connector(Settings.of(**{"kafka": "127.0.0.1:1", "topic": "t", **settings}), lambda: START)
