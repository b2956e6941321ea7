"""Implements what a group asks of Kafka (port.py) with confluent-kafka."""

from collections.abc import Iterable, Mapping
from typing import Any

from confluent_kafka import KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import ConfigResource, NewTopic

from monitor.cluster.kafka import port
from monitor.cluster.kafka.port import Message
from monitor.sources.kafka.confluent_client import Admin, Client, Consumer, is_end
from monitor.sources.kafka.connection import Connection
from monitor.sources.kafka.port import POLL_RECORDS, TIMEOUT_MS, Partition

_TIMEOUT = TIMEOUT_MS / 1000
_TRANSACTION = port.TRANSACTION_MS / 1000


class TopicAdmin(Admin):
    def create(self, name: str, partitions: int, config: Mapping[str, str]) -> None:
        with self.explaining():
            wanted = NewTopic(name, partitions, config=dict(config))
            answer = self.client.create_topics([wanted], request_timeout=_TRANSACTION)[name]
            failure = answer.exception()
            if not failure or failure.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                self.result(answer)

    def cleanup_policy(self, name: str) -> str:
        with self.explaining():
            [answer] = self.client.describe_configs(
                [ConfigResource("topic", name)], request_timeout=_TIMEOUT
            ).values()
            return str(self.result(answer)["cleanup.policy"].value)

    def delete_before(self, partition: Partition, offset: int) -> None:
        with self.explaining():
            [answer] = self.client.delete_records(
                [TopicPartition(*partition, offset)], request_timeout=_TIMEOUT
            ).values()
            self.result(answer)


class KeyedConsumer(Consumer):
    def poll_keyed(self, timeout: float) -> list[tuple[bytes, bytes | None]]:
        found = []
        with self.explaining():
            for message in self.client.consume(POLL_RECORDS, timeout):
                partition = Partition(message.topic(), message.partition())
                if not message.error():
                    found.append((message.key(), message.value()))
                    self._positions[partition] = message.offset() + 1
                elif is_end(message):
                    self._positions[partition] = message.offset()
        return found


class Writer(Client):
    def __init__(self, connection: Connection, transactional_id: str) -> None:
        config = {
            "transactional.id": transactional_id,
            "transaction.timeout.ms": port.TRANSACTION_MS,
            "message.max.bytes": 2**20,
            "allow.auto.create.topics": False,
        }
        super().__init__(Producer, connection, config)
        self._topics: set[str] = set()
        with self.explaining():
            self.client.init_transactions(_TRANSACTION)

    def write(self, messages: Iterable[Message]) -> None:
        with self.explaining():
            self.client.begin_transaction()
            for partition, key, value in messages:
                if partition.topic not in self._topics:
                    # Without this, the client finds the topic's leader only a second later.
                    self.client.list_topics(partition.topic, _TIMEOUT)
                    self._topics.add(partition.topic)
                self.client.produce(partition.topic, value, key, partition.number)
            self.client.commit_transaction(_TRANSACTION)

    def close(self) -> None:
        del self.client  # the library disconnects when the last reference goes


class Member(Consumer):
    def __init__(self, connection: Connection, group: str, topic: str) -> None:
        config = {
            "group.id": group,
            "auto.offset.reset": "earliest",
            "enable.partition.eof": False,
            "session.timeout.ms": port.SESSION_MS,
            "heartbeat.interval.ms": port.HEARTBEAT_MS,
            "partition.assignment.strategy": "roundrobin",
        }
        super().__init__(connection, config)
        self._assigned: frozenset[int] | None = None
        self.client.subscribe([topic], on_assign=self._assign, on_revoke=self._revoke, on_lost=self._revoke)

    def assigned(self) -> frozenset[int] | None:
        with self.explaining():
            event = self.client.poll(port.HEARTBEAT_MS / 2000)
            if event is not None and event.error() == KafkaError.GROUP_AUTHORIZATION_FAILED:
                raise KafkaException(event.error())  # or the worker would wait for shares in silence
        return self._assigned

    def _assign(self, client: Any, partitions: list[Any]) -> None:
        self._assigned = frozenset(each.partition for each in partitions)

    def _revoke(self, client: Any, partitions: list[Any]) -> None:
        self._assigned = None
