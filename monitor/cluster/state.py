"""Stores a share's state, or the group's snapshot, as keys and values in one partition of a compacted topic.

Each frame of a value is a record of its own, whose key is the value's name, "#" and the frame's index.
"""

from collections.abc import Callable, Iterator

import zstandard

from monitor.base.stored import Changes
from monitor.cluster.frames import format_of, frames, joined
from monitor.cluster.kafka.port import KeyedConsumer, Message
from monitor.ledger.migrations import FORMAT
from monitor.sources.kafka.errors import Unavailable
from monitor.sources.kafka.port import EARLIEST, LATEST, Admin, Partition

_POLL_SECONDS = 0.1


class StatePartition:
    """Make the `Writer` before calling `load`: that fences the previous owner, whose last transaction `load`
    could otherwise miss.
    """

    def __init__(
        self, partition: Partition, upgrade: Callable[[str, bytes], bytes | None] = lambda _, value: value
    ) -> None:
        """`upgrade` is given each key and value of an earlier format. Its None deletes the key."""
        self._partition, self._upgrade = partition, upgrade
        self._upgraded: Changes = {}  # written with the next changes, so that compaction drops the old values
        self._pieces: dict[str, int] = {}  # by name, so that the surplus frames of a shrunk value are deleted

    def load(self, admin: Admin, consumer: KeyedConsumer, given_up: Callable[[], bool]) -> dict[str, bytes]:
        partition = self._partition
        found: dict[bytes, bytes | None] = {}
        position, end = (admin.offsets([partition], time)[partition] for time in (EARLIEST, LATEST))
        consumer.assign({partition: position})
        while position < end:
            if given_up():
                raise Unavailable("stopped while loading")
            found.update(consumer.poll_keyed(_POLL_SECONDS))
            position = consumer.positions().get(partition) or position
            if position >= end:  # compaction may have removed a value whose successor was written meanwhile
                end = admin.offsets([partition], LATEST)[partition]
        by_name: dict[str, list[bytes]] = {}
        for key in sorted(found):
            if piece := found.pop(key):
                by_name.setdefault(key.decode().rpartition("#")[0], []).append(piece)
        self._pieces = {name: len(pieces) for name, pieces in by_name.items()}
        old = [name for name, pieces in by_name.items() if format_of(pieces[0]) < FORMAT]
        try:
            stored = {name: joined(by_name.pop(name)) for name in self._pieces}
        except zstandard.ZstdError:
            raise Unavailable(f"{partition.name} changed while it was read") from None
        self._upgraded = {
            name: value for name in old if (value := self._upgrade(name, stored[name])) != stored[name]
        }
        return {name: value for name, value in (stored | self._upgraded).items() if value is not None}

    def messages(self, changes: Changes) -> Iterator[Message]:
        """The records that store these changes."""
        changes, self._upgraded = self._upgraded | changes, {}
        for name, value in changes.items():
            pieces = [] if value is None else frames(0, value)
            for index in range(max(len(pieces), self._pieces.pop(name, 0))):
                key = f"{name}#{index:06}".encode()
                yield Message(self._partition, key, pieces[index] if index < len(pieces) else None)
            if pieces:
                self._pieces[name] = len(pieces)
