"""The posts: the messages that the shares of a group send to each other."""

from typing import TypeAlias

from msgspec import Struct

from monitor.base.arrays import Hashes, Rows
from monitor.base.stored import unpack
from monitor.cluster.frames import Reassembled
from monitor.core.join.clock import BatchTimes
from monitor.core.join.memory import HandedOver
from monitor.core.scoring.bookings import Terms
from monitor.events.tags import Tag
from monitor.ledger.migrations import FORMAT, upgrade_post
from monitor.sources.port import Progress


class BatchSummary(Struct, tag=True):
    """Sent to every share for each batch read from a source partition: what all must know about it."""

    partition: str
    read_at: int
    stream_time: int | None  # the sender's, when it read the batch
    shown: BatchTimes  # the batch's timestamps, from which every share keeps stream time
    judgments: Rows | None
    scopes: dict[int, tuple[int, ...]]
    past_queries: Rows  # who searched for what, for the rules about keystrokes and searches per minute
    past_query_words: Hashes
    kept_ids: Hashes  # a sample of the ids that the sender did not re-key, to check co-partitioning


class RoutedRows(Struct, tag=True):
    """Sent to the share that owns these rows' search ids, after the summary of their batch."""

    read_at: int
    rows: Rows
    words: Hashes
    tags: dict[int, Tag]


class RememberedSearches(Struct, tag=True):
    """Sent to the share that owns these searches' ids, when a group starts to re-key."""

    searches: HandedOver
    terms: dict[int, Terms]
    tags: dict[int, Tag]


class Heartbeat(Struct, tag=True):
    """Sent to every share at the end of a transaction, to say that the sender has posted all it read."""

    asked_at: int  # when the partitions' ends were asked for; all records written by then lie before them
    progress: dict[str, Progress]
    rekeys: bool  # whether the sender routes rows to their owners, or relies on co-partitioning
    tenure: int  # a random number that differs for each owner of the share


Post: TypeAlias = BatchSummary | RoutedRows | RememberedSearches | Heartbeat


def read_post(value: Reassembled) -> Post:
    data = value.data if value.format == FORMAT else upgrade_post(value.data)
    return unpack(data, Post)  # type: ignore[arg-type]
