"""What searchmon asks of a Kafka client library."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from monitor.sources.kafka.connection import Connection
from monitor.sources.port import Records

# Kafka's own stand-ins for a timestamp.
EARLIEST = -2
LATEST = -1

TIMEOUT_MS = 5000
# The broker answers a fetch when it has this much or has waited this long, so live traffic comes in batches.
FETCH_MIN_BYTES = 2**18
FETCH_WAIT_MS = 250
FETCH_MAX_BYTES = 2**23
POLL_RECORDS = 4096


class Partition(NamedTuple):
    topic: str
    number: int

    @property
    def name(self) -> str:
        return f"kafka/{self.topic}/{self.number}"


class Topic(NamedTuple):
    id: str | None  # changes when the topic is created again; brokers before 2.8 have none
    partitions: int


class Lazy(Sequence[int]):
    """A number per item, worked out only when it is asked for, as most records' times never are.

    >>> list(Lazy(len, ["a", "bb", "ccc"])[1:])
    [2, 3]
    """

    def __init__(self, number_of: Callable[[Any], int], items: Sequence[Any]) -> None:
        self._number_of, self._items = number_of, items

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        item = self._items[index]
        return Lazy(self._number_of, item) if isinstance(index, slice) else self._number_of(item)


class Fields(NamedTuple):
    """How to read a library's messages."""

    value: Callable[[Any], Any]
    offset: Callable[[Any], int]
    time: Callable[[Any], int]

    def records(self, partition: Partition, messages: list[Any]) -> Records:
        values = list(map(self.value, messages))
        values = values if all(values) else [value or b"" for value in values]
        span = range(self.offset(messages[0]), self.offset(messages[-1]) + 1)
        offsets = span if len(span) == len(messages) else list(map(self.offset, messages))
        return Records(partition.name, partition.topic, values, offsets, Lazy(self.time, messages))


class Admin(Protocol):
    """Questions about topics. They have their own connection, so they never wait behind a fetch."""

    def topics(self, names: Collection[str]) -> dict[str, Topic]:
        """Raises `Unavailable` for one that is missing, and never creates it."""

    def offsets(self, partitions: Collection[Partition], time: int) -> dict[Partition, int]:
        """The first offset at or after a time, where there is one. LATEST ends at open transactions."""

    def close(self) -> None: ...


class Consumer(Protocol):
    """Reads committed records of partitions that are assigned by hand."""

    def assign(self, offsets: Mapping[Partition, int]) -> None: ...

    def poll(self, timeout: float) -> list[Records]:
        """A tombstone is an empty value. An offset that is out of range raises `Unavailable`."""

    def positions(self) -> dict[Partition, int]:
        """The next offset to read, also past aborted records and transaction markers."""

    def pause(self, partitions: Collection[Partition]) -> None: ...

    def resume(self, partitions: Collection[Partition]) -> None: ...

    def close(self) -> None: ...


class Library(Protocol):
    """A module that adapts one client library."""

    def Admin(self, connection: Connection) -> Admin: ...

    def Consumer(self, connection: Connection) -> Consumer: ...
