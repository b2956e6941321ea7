"""Keeps a reporter up to date with a group: loads the last snapshot, then folds the later entries."""

import contextlib
import dataclasses
import logging
import threading
import time
import typing
from typing import Any

import msgspec

from monitor.base.setting_fields import specs
from monitor.base.stored import pack, unpack
from monitor.cluster.frames import FROM_REPORTER, Reassembled, Reassembly
from monitor.cluster.kafka.clients import group_library
from monitor.cluster.state import StatePartition
from monitor.cluster.topics import GroupTopics
from monitor.ledger.archive import SqliteArchive
from monitor.ledger.entry import Acceptance, Entry
from monitor.ledger.migrations import FORMAT
from monitor.runtime.migration import from_format_1
from monitor.runtime.reporter import Reporter
from monitor.settings import FEATURE_SCORING, Settings
from monitor.settings.core import CoreSettings, LiveSettings
from monitor.sources.kafka.connection import Connection
from monitor.sources.kafka.port import EARLIEST, LATEST

log = logging.getLogger(__name__)

_SNAPSHOT = "snapshot"
_HISTORY = "history/"  # the archive's keys lie beside the snapshot, under this prefix
_POLL_SECONDS = 0.3
_SHARED = [name for group in (CoreSettings, LiveSettings, *FEATURE_SCORING) for name in specs(group)]


class Announcement(msgspec.Struct):
    """How the workers score, so that a reporter needs no settings of its own."""

    shares: int
    settings: dict[str, Any]

    @classmethod
    def of(cls, settings: Settings) -> "Announcement":
        return cls(settings.shares or 1, {name: getattr(settings, name) for name in _SHARED})


class LedgerItem(msgspec.Struct):
    """A value in the ledger topic."""

    entry: Entry
    announcement: Announcement | None = None  # in a worker's first commit for a share


class _Snapshot(msgspec.Struct):
    announcement: Announcement
    resume: int  # the offset in the ledger topic to read from
    folded: int  # entries whose last frame lies before this offset are in the dump already
    dump: bytes


class Follower(contextlib.AbstractContextManager["Follower"]):
    """Any call may raise `Unavailable`; a new follower then starts from the snapshot."""

    def __init__(
        self, settings: Settings, connection: Connection, topics: GroupTopics, stop: threading.Event
    ) -> None:
        self._settings, self._topics = settings, topics
        self.reporter: Reporter | None = None
        self.archive = SqliteArchive()
        self.lag = 0
        self.has_changes = False
        self._position = self._folded = 0
        self._announcement: Announcement | None = None
        self._reassembly = Reassembly()
        self._migration = from_format_1()
        self.state = StatePartition(topics.snapshot, lambda _, value: self._migration.group_snapshot(value))
        library = group_library(connection)
        with contextlib.ExitStack() as closing:
            self.admin = closing.enter_context(contextlib.closing(library.TopicAdmin(connection)))
            self.admin.topics([topics.snapshot.topic, topics.ledger.topic])
            self._consumer = closing.enter_context(contextlib.closing(library.KeyedConsumer(connection)))
            stored = self.state.load(self.admin, self._consumer, stop.is_set)
            snapshot = stored.pop(_SNAPSHOT, None)
            self.archive.changes = {key.removeprefix(_HISTORY): stored.pop(key) for key in list(stored)}
            self.archive.spill()
            self._start(snapshot)
            self._closing = closing.pop_all()

    def __exit__(self, *error: object) -> None:
        self._closing.close()

    @property
    def caught_up(self) -> bool:
        """Whether it has read all that the ledger held when this follower started."""
        return self._position >= self._end_at_start

    def poll(self) -> None:
        for records in self._consumer.poll(_POLL_SECONDS):
            for value in self._reassembly.read(records):
                if value.last_offset < self._folded:
                    continue
                if value.sender != FROM_REPORTER:
                    self._fold(self._item(value))
                elif self.reporter:
                    self.reporter.accept(unpack(value.data, Acceptance))
                    self.has_changes = True
        self._position = self._consumer.positions().get(self._topics.ledger) or self._position
        if time.monotonic() > self._asked_at + 1:
            self.lag = max(0, self._end() - self._position)

    def snapshot(self) -> tuple[dict[str, bytes | None], int] | None:
        """A new snapshot as changes for `state`, and the offset before which it makes the ledger needless."""
        if not (self.reporter and self._announcement):
            return None
        self.has_changes, resume = False, self._reassembly.complete_before(self._position)
        stored = _Snapshot(
            self._announcement, resume, max(self._position, self._folded), self.reporter.dump()
        )
        history = {_HISTORY + key: value for key, value in self.archive.changes.items()}
        self.spill()
        return {_SNAPSHOT: pack(stored), **history}, resume

    def spill(self) -> None:
        """Move the changes of the history from memory to its temporary file."""
        if self.reporter and self.archive.changes:
            with self.reporter.lock:
                self.archive.spill()

    def _start(self, stored: bytes | None) -> None:
        ledger = self._topics.ledger
        if stored:
            snapshot = unpack(stored, _Snapshot)
            self._adopt(snapshot.announcement, snapshot.dump)
            self._position, self._folded = snapshot.resume, snapshot.folded
        earliest, self._end_at_start = self.admin.offsets([ledger], EARLIEST)[ledger], self._end()
        if not earliest <= self._position <= self._end_at_start:
            log.warning("%s has lost entries that no snapshot holds; totals lack them", ledger.topic)
            self._position = self._folded = earliest
        self._consumer.assign({ledger: self._position})

    def _end(self) -> int:
        self._asked_at = time.monotonic()
        return self.admin.offsets([self._topics.ledger], LATEST)[self._topics.ledger]

    def _item(self, value: Reassembled) -> LedgerItem:
        if value.format == FORMAT:
            return unpack(value.data, LedgerItem)
        pending = self.reporter.pending_by_share if self.reporter else {}
        return unpack(self._migration.group_item(value.data, pending), LedgerItem)

    def _fold(self, item: LedgerItem) -> None:
        if item.announcement and item.announcement != self._announcement:
            self._adopt(item.announcement, self.reporter.dump() if self.reporter else None)
        if self.reporter:
            self.reporter.fold(item.entry)
            self.has_changes |= not item.entry.is_idle

    def _adopt(self, announcement: Announcement, dump: bytes | None) -> None:
        """Make a new reporter, with the workers' value for each setting that is at its default here."""
        defaults, types = Settings(), typing.get_type_hints(Settings)
        adopted = {
            name: msgspec.convert(value, types[name])
            for name, value in announcement.settings.items()
            if name in _SHARED and getattr(self._settings, name) == getattr(defaults, name)
        }
        settings = dataclasses.replace(self._settings, shares=announcement.shares, **adopted)
        shares = [str(share) for share in range(announcement.shares)]
        self.reporter = Reporter(settings, dump, shares=shares, archive=self.archive)
        self._announcement = announcement
