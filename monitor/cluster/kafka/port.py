"""What a worker group asks of a Kafka client, beyond reading. Every failure is `Unavailable`."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple, Protocol

from monitor.sources.kafka.connection import Connection
from monitor.sources.kafka.port import Admin, Consumer, Partition

SESSION_MS = 6000  # until a silent worker's shares go to others; the least that a broker allows by default
HEARTBEAT_MS = 1000
TRANSACTION_MS = 30_000


class Message(NamedTuple):
    partition: Partition
    key: bytes | None
    value: bytes | None


class TopicAdmin(Admin, Protocol):
    def create(self, name: str, partitions: int, config: Mapping[str, str]) -> None:
        """With the broker's default replication. Does nothing where the topic exists."""

    def cleanup_policy(self, name: str) -> str: ...

    def delete_before(self, partition: Partition, offset: int) -> None: ...


class KeyedConsumer(Consumer, Protocol):
    def poll_keyed(self, timeout: float) -> list[tuple[bytes, bytes | None]]:
        """Keys and values. A value of None is a tombstone, which deletes its key."""


class Writer(Protocol):
    """A transactional producer. Making one fences every earlier writer with the same transactional id."""

    def write(self, messages: Iterable[Message]) -> None:
        """Write all messages or none. After a failure, it is unknown which of the two happened."""

    def close(self) -> None: ...


class Member(Protocol):
    """A member of a consumer group, subscribed to a topic whose partitions stand for the shares."""

    def assigned(self) -> frozenset[int] | None:
        """This member's shares, after polling for up to a second. None while the group rebalances."""

    def close(self) -> None: ...


class GroupLibrary(Protocol):
    """The classes that the module for each client library defines."""

    def TopicAdmin(self, connection: Connection) -> TopicAdmin: ...

    def KeyedConsumer(self, connection: Connection) -> KeyedConsumer: ...

    def Writer(self, connection: Connection, transactional_id: str) -> Writer: ...

    def Member(self, connection: Connection, group: str, topic: str) -> Member: ...
