"""Implements what a group asks of Kafka (port.py) with kafka-python."""

import contextlib
from collections.abc import Iterable, Mapping

from kafka import KafkaProducer, TopicPartition
from kafka.admin import ConfigResource
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from kafka.errors import KafkaError, TopicAlreadyExistsError
from kafka.structs import MemberState

from monitor.cluster.kafka import port
from monitor.cluster.kafka.port import Message
from monitor.sources.kafka.connection import Connection
from monitor.sources.kafka.errors import Unavailable
from monitor.sources.kafka.port import TIMEOUT_MS, Partition
from monitor.sources.kafka.python_client import Admin, Consumer, connect, consumer, explaining


class TopicAdmin(Admin):
    def create(self, name: str, partitions: int, config: Mapping[str, str]) -> None:
        with explaining(), contextlib.suppress(TopicAlreadyExistsError):
            wanted = {name: {"num_partitions": partitions, "configs": dict(config)}}
            self.client.create_topics(wanted, wait_for_metadata=True)

    def cleanup_policy(self, name: str) -> str:
        with explaining():
            described = self.client.describe_configs([ConfigResource("topic", name)], config_filter="all")
        return str(described["topic"][name]["cleanup.policy"]["value"])

    def delete_before(self, partition: Partition, offset: int) -> None:
        with explaining():
            self.client.delete_records({TopicPartition(*partition): offset})


class KeyedConsumer(Consumer):
    def poll_keyed(self, timeout: float) -> list[tuple[bytes, bytes | None]]:
        with explaining():
            polled = self.client.poll(timeout * 1000)
        return [(record.key, record.value) for records in polled.values() for record in records]


class Writer:
    def __init__(self, connection: Connection, transactional_id: str) -> None:
        self._client = connect(
            KafkaProducer,
            connection,
            transactional_id=transactional_id,
            transaction_timeout_ms=port.TRANSACTION_MS,
            delivery_timeout_ms=port.TRANSACTION_MS,
            max_block_ms=port.TRANSACTION_MS,
            request_timeout_ms=port.TRANSACTION_MS // 2,
            retry_backoff_ms=20,
            linger_ms=1000,  # a flush ends the wait, so each transaction is one request
            batch_size=2**19,
            allow_auto_create_topics=False,
            metrics_enabled=False,
        )
        try:
            with explaining():
                self._client.init_transactions()
        except Unavailable:
            self.close()
            raise

    def write(self, messages: Iterable[Message]) -> None:
        with explaining():
            self._client.begin_transaction()
            sent = [
                self._client.send(partition.topic, value, key, partition=partition.number)
                for partition, key, value in messages
            ]
            self._client.flush(port.TRANSACTION_MS / 1000)
            for future in sent:
                future.get(0)
            self._client.commit_transaction()

    def close(self) -> None:
        with contextlib.suppress(KafkaError):
            self._client.close(timeout=0.1)


class Member:
    def __init__(self, connection: Connection, group: str, topic: str) -> None:
        self._client = consumer(
            connection,
            group_id=group,
            auto_offset_reset="earliest",
            session_timeout_ms=port.SESSION_MS,
            heartbeat_interval_ms=port.HEARTBEAT_MS,
            partition_assignment_strategy=[RoundRobinPartitionAssignor],
        )
        with explaining():
            self._client.subscribe([topic])
            # This fetches metadata, without which the first join is assigned nothing.
            self._client.partitions_for_topic(topic)

    def assigned(self) -> frozenset[int] | None:
        with explaining():
            self._client.poll(port.HEARTBEAT_MS)  # shorter polls can make a rebalance start over for ever
        if self._client.group_metadata().state != MemberState.STABLE:
            return None
        return frozenset(each.partition for each in self._client.assignment())

    def close(self) -> None:
        self._client.close(timeout_ms=TIMEOUT_MS)
