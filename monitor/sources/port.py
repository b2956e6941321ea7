"""What a running worker asks of a source. Every source is a set of logs with offsets."""

import abc
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol, Self

from monitor.base.stored import Changes

INDEXES = "opensearch/"  # in place of a topic, for documents of a search engine; no topic can have this name


class Undecodable(bytes):
    """Stands in for a record that its source could not turn into JSON. No format can read its bytes."""

    reason: Literal["malformed", "too_large"]
    cause: str

    @classmethod
    def of(cls, reason: Literal["malformed", "too_large"], cause: str) -> Self:
        record = cls(b"\0")
        record.reason, record.cause = reason, cause
        return record


@dataclass(frozen=True)
class Records:
    """Consecutive records of one partition."""

    partition: str  # unique among all sources, and the same after a restart, such as "kafka/clicks/3"
    topic: str | None  # chooses the format
    values: Sequence[bytes]
    offsets: Sequence[int]  # rising, below 2**47
    times: Sequence[int]  # when each was written, for events without a timestamp
    decoded: Any = None  # their batch, if they were decoded on arrival; `values` and `times` are then empty
    ids: Sequence[str] = ()  # where records are documents, which people look up by id


class Progress(NamedTuple):
    position: int  # everything before it has been returned by `poll`, or holds no record
    end: int


class Reader(Protocol):
    """The worker, as far as a source needs it to report that a log has lost records."""

    def restart_partition(self, partition: str, offset: int) -> None:
        """The partition is a new log under an old name, so its offsets start again."""

    def count(self, key: str, amount: int, /) -> None: ...


class Source(abc.ABC):
    """Any offsets or partitions that it is given hold those of other sources too."""

    name: str  # the `source` label of the lag
    problem: str | None = None  # why it cannot be read right now

    @abc.abstractmethod
    def poll(self, timeout: float) -> list[Records]:
        """The next records, waiting at most about `timeout` seconds for any."""

    @abc.abstractmethod
    def progress(self) -> Mapping[str, Progress]:
        """Every partition. Ends must be no older than the newest record that any source has returned.

        Otherwise a partition would pass for idle while its clicks are still unread.
        """

    @abc.abstractmethod
    def pause(self, partitions: Collection[str]) -> None:
        """Read all but these from now on."""

    def restore(self, stored: Mapping[str, bytes]) -> None:  # noqa: B027
        """Load what `changes` stored. This comes before `start`."""

    def start(self, offsets: Mapping[str, int]) -> None:  # noqa: B027
        """Read each partition named from that offset."""

    def changes(self) -> Changes:
        """What to store with the next commit, beside the offsets."""
        return {}

    def trim(self, offsets: Mapping[str, int]) -> None:  # noqa: B027
        """A commit is stored, and no restart will read from before these offsets."""

    def close(self) -> None:  # noqa: B027
        """Let go of connections and threads."""
