"""Adapts confluent-kafka to the interface in port.py."""

import concurrent.futures
import contextlib
import itertools
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import confluent_kafka
from confluent_kafka import (
    IsolationLevel,
    KafkaError,
    KafkaException,
    Message,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec

from monitor.sources.kafka import port
from monitor.sources.kafka.connection import Connection
from monitor.sources.kafka.errors import Unavailable
from monitor.sources.kafka.port import Partition, Topic
from monitor.sources.port import Records

_FIELDS = port.Fields(Message.value, Message.offset, lambda message: message.timestamp()[1])


class Client:
    """Wraps the library's consumer, producer or admin client, which connects in the background."""

    def __init__(self, kind: Any, connection: Connection, config: Mapping[str, Any]) -> None:
        settings = connection.settings
        complaints: set[str] = set()
        common = {
            "bootstrap.servers": settings.kafka,
            "client.id": "searchmon",
            "security.protocol": connection.protocol,
            "ssl.ca.location": settings.kafka_ca_file,
            "ssl.certificate.location": settings.kafka_cert_file,
            "ssl.key.location": settings.kafka_key_file or settings.kafka_cert_file,
            "ssl.key.password": settings.kafka_key_password,
            "sasl.mechanism": settings.kafka_sasl.upper() if connection.password else None,
            "sasl.username": settings.kafka_user,
            "sasl.password": connection.password,
            "reconnect.backoff.max.ms": 1000,
            "enable.metrics.push": False,
            "log_level": 0,
            "error_cb": lambda error: complaints.add(error.str()),
        }
        if connection.tokens:
            # The library fetches and renews tokens on a thread of its own. Ours would need constant polling.
            extensions = ",".join(map("=".join, settings.kafka_sasl_extension))
            common |= {
                "sasl.oauthbearer.method": "oidc",
                "sasl.oauthbearer.token.endpoint.url": settings.kafka_token_url,
                "sasl.oauthbearer.client.id": settings.kafka_user,
                "sasl.oauthbearer.client.secret": connection.password,
                "sasl.oauthbearer.scope": settings.kafka_scope,
                "sasl.oauthbearer.extensions": extensions or None,
            }
        self.complaints = complaints
        with self.explaining():
            self.client = kind(
                {key: value for key, value in common.items() if value is not None} | dict(config)
            )

    @contextlib.contextmanager
    def explaining(self) -> Iterator[None]:
        self.complaints.clear()
        try:
            yield
        except KafkaException as error:
            raise Unavailable.explained(error.args[0].str(), tuple(self.complaints)) from None


class Admin(Client):
    def __init__(self, connection: Connection) -> None:
        super().__init__(AdminClient, connection, {})

    def topics(self, names: Collection[str]) -> dict[str, Topic]:
        asked = TopicCollection(list(names))
        topics = {}
        with self.explaining():
            answers = self.client.describe_topics(asked, request_timeout=port.TIMEOUT_MS / 1000)
            for name, answer in answers.items():
                failure = self._failure(answer)
                if failure and (code := failure.args[0].code()) > 0:  # the library's own codes are negative
                    raise Unavailable.topic(name, code, failure.args[0].str())
                topic = self.result(answer)
                topics[name] = Topic(_uuid(topic.topic_id), len(topic.partitions))
        return topics

    def offsets(self, partitions: Collection[Partition], time: int) -> dict[Partition, int]:
        ends = {port.EARLIEST: OffsetSpec.earliest(), port.LATEST: OffsetSpec.latest()}
        spec = ends[time] if time in ends else OffsetSpec.for_timestamp(time)
        with self.explaining():
            answers = self.client.list_offsets(
                {TopicPartition(*partition): spec for partition in partitions},
                isolation_level=IsolationLevel.READ_COMMITTED,
                request_timeout=port.TIMEOUT_MS / 1000,
            )
            found = {
                Partition(at.topic, at.partition): self.result(one).offset for at, one in answers.items()
            }
        return {partition: offset for partition, offset in found.items() if offset >= 0}

    def result(self, future: Any) -> Any:
        self._failure(future)
        return future.result()

    def _failure(self, future: Any) -> Any:
        # `request_timeout` does not cover the requests that list_offsets sends to each broker.
        concurrent.futures.wait([future], 1.2 * port.TIMEOUT_MS / 1000)
        self.client.poll(0)  # runs the error callback
        if not future.done():
            raise KafkaException(KafkaError(KafkaError._TIMED_OUT))
        return future.exception()

    def close(self) -> None:
        del self.client  # the library disconnects when the last reference goes


def _uuid(topic_id: Any) -> str | None:
    """A topic's id as kafka-python spells it, so that the client can be changed between two starts."""
    halves = topic_id.get_most_significant_bits(), topic_id.get_least_significant_bits()
    return str(uuid.UUID(int=halves[0] % 2**64 << 64 | halves[1] % 2**64)) if any(halves) else None


class Consumer(Client):
    def __init__(self, connection: Connection, config: Mapping[str, Any] | None = None) -> None:
        defaults = {
            "group.id": "searchmon",  # the library wants one; it is never joined or committed to
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            "auto.offset.reset": "error",
            "enable.partition.eof": True,  # tells the position after aborted and compacted records
            "fetch.min.bytes": port.FETCH_MIN_BYTES,
            "fetch.wait.max.ms": port.FETCH_WAIT_MS,
            "fetch.max.bytes": port.FETCH_MAX_BYTES,
            "queued.max.messages.kbytes": port.FETCH_MAX_BYTES // 1024,
            "fetch.queue.backoff.ms": 10,
        }
        super().__init__(confluent_kafka.Consumer, connection, defaults | dict(config or {}))
        self._positions: dict[Partition, int] = {}

    def assign(self, offsets: Mapping[Partition, int]) -> None:
        self._positions = dict(offsets)
        self.client.assign([TopicPartition(*partition, offset) for partition, offset in offsets.items()])

    def poll(self, timeout: float) -> list[Records]:
        with self.explaining():
            messages = self.client.consume(port.POLL_RECORDS, timeout)
            events = list(filter(Message.error, messages))
            ends = list(filter(is_end, events))
        if events:
            messages = list(itertools.filterfalse(Message.error, messages))
        batches = []
        topics, numbers = {at.topic for at in self._positions}, {at.number for at in self._positions}
        for of_topic in _runs(messages, Message.topic, topics):
            for run in _runs(of_topic, Message.partition, numbers):
                partition = Partition(run[0].topic(), run[0].partition())
                batches.append(_FIELDS.records(partition, run))
                self._positions[partition] = run[-1].offset() + 1
        for end in ends:
            partition = Partition(end.topic(), end.partition())
            self._positions[partition] = max(end.offset(), self._positions.get(partition, 0))
        return batches

    def positions(self) -> dict[Partition, int]:
        return dict(self._positions)

    def pause(self, partitions: Collection[Partition]) -> None:
        with self.explaining():
            self.client.pause([TopicPartition(*partition) for partition in partitions])

    def resume(self, partitions: Collection[Partition]) -> None:
        with self.explaining():
            self.client.resume([TopicPartition(*partition) for partition in partitions])

    def close(self) -> None:
        self.client.close()


def _runs(messages: list[Any], key: Callable[[Any], object], possible: Collection[object]) -> list[list[Any]]:
    """Cut the messages wherever the key changes, which it cannot if only one value is `possible`."""
    if len(possible) == 1 and messages:
        return [messages]
    return [list(run) for _, run in itertools.groupby(messages, key)]


def is_end(event: Any) -> bool:
    """Whether an event marks the end of a partition. One that means that reading has failed is raised.

    The library looks up its group even when it never joins it. Reading goes on if ACLs refuse that.
    """
    code = event.error().code()
    if code not in (KafkaError._PARTITION_EOF, KafkaError.GROUP_AUTHORIZATION_FAILED):
        raise KafkaException(event.error())
    return bool(code == KafkaError._PARTITION_EOF)
