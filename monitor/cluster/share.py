"""One share of a group's traffic. Like `Stream`, it does no I/O and reads no clock.

It reads some of the source partitions, keeps the records whose ids it owns and posts the others to their
owners. It also tells every share each partition's time, so all keep the stream time that one process would.
"""

import logging
from collections import Counter
from collections.abc import Mapping

import msgspec
import numpy as np

from monitor.base.counts import RECEIVED
from monitor.base.stored import as_rows, pack, unpack
from monitor.base.times import SECOND
from monitor.cluster.frames import Reassembled, Reassembly
from monitor.cluster.outbox import Outbox
from monitor.cluster.posts import BatchSummary, Heartbeat, RememberedSearches, RoutedRows, read_post
from monitor.core.columns.batch import Batch, select
from monitor.core.columns.rows import PAST_QUERY, PLACE_SHIFT, ROW
from monitor.core.join.pending import NO_PLACE
from monitor.core.join.rules import Rules
from monitor.core.join.user_history import UserHistory, past_queries
from monitor.events.tags import word_of
from monitor.judgments.rows import JUDGMENT, JudgmentRows
from monitor.ledger.entry import Commit
from monitor.runtime.stream import Stream
from monitor.settings import Settings
from monitor.sources.port import Progress, Records

log = logging.getLogger(__name__)

_KEY = "share"
_SILENCE = 5 * SECOND  # from some share, after which it is taken to be gone
_IDS_CHECKED = 256  # per batch
# A pause lasts until the other shares' next posts, so it pays only once this part of max_pending is held.
_PAUSE_FROM = 0.25


class _Stored(msgspec.Struct):
    rekeys: bool  # whether it sends records to the owner of their id
    posts_read: int = 0  # the posts before this offset are replayed, not counted again
    posts_needed: int = 0  # a restart reads them from here


class Share(Stream):
    def __init__(
        self, settings: Settings, stored: Mapping[str, bytes], number: int, posts: str, tenure: int
    ) -> None:
        """`posts` is the partition that other shares post to. `tenure` differs from any earlier owner's."""
        super().__init__(settings, stored, str(number))
        self._number, self._shares, self._posts, self._tenure = number, settings.shares or 1, posts, tenure
        self._state = unpack(stored[_KEY], _Stored) if _KEY in stored else _Stored(not settings.copartitioned)
        self._must_rekey = self._state.rekeys or not settings.copartitioned
        self._replay_before, self._posts_from = self._state.posts_read, self._state.posts_needed
        self.outbox = Outbox(number, self._shares, self.worker.counts)
        self._reassembly = Reassembly()
        self._heartbeats: dict[int, Heartbeat] = {}
        self._own_heartbeat: Heartbeat | None = None
        self._heard_until = self._heard_at = 0
        self._history = UserHistory(Rules.of(settings), self.clock)
        self._follows_users = bool(settings.keystroke_window or settings.max_searches_per_minute)
        self.worker.joiner.history = self._history.pending
        self.waiting_for: list[int] = []  # the shares whose silence holds this one up

    @property
    def resume_offsets(self) -> dict[str, int]:
        offsets = super().resume_offsets
        return offsets | {self._posts: min(offsets.get(self._posts, 0), self._state.posts_needed)}

    def read(self, records: Records, now: int, batch: Batch | None = None) -> Batch:
        if records.partition != self._posts:
            return super().read(records, now, batch)
        for value in self._reassembly.read(records):
            self._receive(value, now)
        return Batch(np.empty(0, ROW), np.empty(0, np.int64))

    def restart_partition(self, partition: str, offset: int) -> None:
        super().restart_partition(partition, offset)
        if partition == self._posts:
            self._reassembly, self._replay_before, self._posts_from = Reassembly(), offset, offset
            self._state = _Stored(self._state.rekeys, offset, offset)

    def tick(self, progress: Mapping[str, Progress], reachable: bool, now: int) -> set[str]:
        logs = dict(progress)
        own = {name: each for name, each in progress.items() if name != self._posts}
        if self._posts in logs:
            position, end = logs[self._posts]
            self._posts_from = self._reassembly.complete_before(position)
            self._state.posts_read = max(self._state.posts_read, position)
            logs[self._posts] = Progress(self._posts_from, end)
        if self._must_rekey and not self._state.rekeys and not self._checkpoint.awaited():
            self._hand_over(now)
        self._own_heartbeat = Heartbeat(now, own, self._state.rekeys, self._tenure) if reachable else None
        self._follow_logs(logs, reachable, now)

        heard = self._heard_from_all(now)
        others = [beat for share, beat in self._heartbeats.items() if share != self._number]
        everything = {name: each for beat in others for name, each in beat.progress.items()} | own
        paused = self._follow_time(everything, logs, reachable and heard, min(now, self._heard_until))
        worth_pausing = len(self._pending) > _PAUSE_FROM * self._settings.max_pending
        return paused - {self._posts} if worth_pausing or self._checkpoint.awaited() else set()

    def commit(self) -> Commit:
        """Its changes and `outbox.take()` must be written in one transaction."""
        commit = super().commit()
        self._history.expire()
        self._state.posts_needed = self._history.needed_from(self._posts_from)
        commit.changes[_KEY] = pack(self._state)
        if self._own_heartbeat:
            self.outbox.to_all(self._own_heartbeat)
        return commit

    def _accept(self, partition: str, batch: Batch, now: int) -> None:
        shown = self._observe(partition, batch, now)
        seen = past_queries(batch.rows[: None if self._follows_users else 0], batch.words)
        ids = batch.rows["id"][: 0 if self._state.rekeys else None : len(batch.rows) // _IDS_CHECKED + 1]
        judged, scopes, *_ = batch.judgments or (None, {})
        self.outbox.to_all(BatchSummary(partition, now, self.clock.time, shown, judged, scopes, *seen, ids))
        self._history.add(*seen, self.clock.time, self._posts_from)
        if self._state.rekeys and self._shares > 1:
            own = self.outbox.to_owners(batch.rows, batch.words, batch.tags, now)
            batch.rows, batch.words = select(batch.rows, batch.words, own)
        self._hold(batch, now)

    def _receive(self, value: Reassembled, now: int) -> None:
        post = read_post(value)
        replayed = value.last_offset < self._replay_before
        if isinstance(post, Heartbeat):
            if not replayed and (value.sender != self._number or post.tenure == self._tenure):
                self._heartbeats[value.sender] = post
                self._must_rekey |= post.rekeys
        elif isinstance(post, RememberedSearches):
            if not replayed:
                self.worker.bookings.terms = post.terms | self.worker.bookings.terms
                self.worker.labels.admit(post.tags, self.clock.time or now)
                self.worker.joiner.memory.take_over(post.searches, self.clock.time or now)
        elif isinstance(post, RoutedRows):
            rows = as_rows(post.rows, ROW)
            rows["place"] = (value.first_offset << PLACE_SHIFT) + np.arange(len(rows))
            rows["origin"] = self._checkpoint.origin(self._posts)
            batch = Batch(rows, post.words, post.tags)
            if replayed:
                self._replay(self._posts, batch, post.read_at)
            else:
                self.count(RECEIVED, len(rows))
                self._hold(batch, min(post.read_at, now))
        # What this share posted in its present tenure, it knows already.
        elif value.sender != self._number or value.sender not in self._heartbeats:
            self._history.add(
                as_rows(post.past_queries, ROW), post.past_query_words, post.stream_time, value.first_offset
            )
            if value.sender != self._number:
                self._hear(post, replayed, now)

    def _hear(self, summary: BatchSummary, replayed: bool, now: int) -> None:
        self.clock.observe(summary.partition, summary.shown, min(summary.read_at, now))
        if replayed:
            return
        if summary.judgments is not None:  # the sender has counted them
            self.worker.judgments.add_events(
                JudgmentRows(as_rows(summary.judgments, JUDGMENT), summary.scopes), Counter()
            )
        if not self._must_rekey and self.worker.joiner.knows_any(summary.kept_ids):
            log.warning(
                "the topics are not co-partitioned: a search has records in two partitions; re-keying"
            )
            self._must_rekey = True

    def _heard_from_all(self, now: int) -> bool:
        """Whether every share has sent a heartbeat lately. Also notes up to when all partitions are known."""
        beats = {share: self._heartbeats.get(share) for share in range(self._shares)}
        # Until a share re-keys too, it may hold records of this one's searches.
        times = {
            share: beat.asked_at if beat and beat.rekeys == self._must_rekey else 0
            for share, beat in beats.items()
        }
        if min(times.values()) not in (0, self._heard_until):
            self._heard_until, self._heard_at = min(times.values()), now
        heard = min(times.values()) > 0 and now - self._heard_at <= _SILENCE
        self.waiting_for = (
            [] if heard else [share for share, time in times.items() if time <= self._heard_until]
        )
        return heard

    def _hand_over(self, now: int) -> None:
        """Start to re-key: send remembered searches, and pending and waiting records, to their owners."""
        self._state.rekeys = True
        worker, memory = self.worker, self.worker.joiner.memory
        tags = {word_of(tag): tag for tag in worker.labels.tags.values()}
        entries = memory.log.live_rows()
        owners = self.outbox.owners(memory.log.index.ids[entries])
        for share in {*owners.tolist()} - {self._number}:
            handed = memory.hand_over(entries[owners == share])
            self.outbox.to_one(share, RememberedSearches(handed, worker.bookings.terms, tags))
        # Even this share's own waiting records are posted: their search may be on its way here.
        worker.counting.add_outcomes(worker.joiner.stop_waiting(worker.joiner.waiting.log.live_rows()), None)
        store = self._pending.store
        elsewhere = self.outbox.owners(store.rows["id"]) != self._number
        leaving = self._pending.release(elsewhere | (store.rows["place"] == NO_PLACE))
        leaving = leaving[store.rows["kind"][leaving] != PAST_QUERY]
        self.outbox.to_owners(*select(store.rows, store.words, leaving), tags, now, even_own=True)
