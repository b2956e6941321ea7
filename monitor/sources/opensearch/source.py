"""Follows the shards of some indexes. One round of requests is under way while the last is being scored."""

import concurrent.futures
import itertools
import logging
import threading
import time
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from msgspec import Struct, field

from monitor.base.counts import NOTED
from monitor.base.stored import Changes, pack, unpack
from monitor.base.times import DAY, SECOND
from monitor.settings.opensearch import OpenSearchSettings
from monitor.sources.engines.client import RequestFailed
from monitor.sources.opensearch.client import Hit, Index, IndexClient, ShardSearch
from monitor.sources.opensearch.shard import Cursor, Page, Question, Shard
from monitor.sources.port import INDEXES, Progress, Records, Source, Undecodable

log = logging.getLogger(__name__)

_KEY = "source/opensearch"
_PAGE_RECORDS = 2500
_PAGES_PER_ROUND = 4
_SHARDS_PER_ROUND = 50
_ROUND_EVERY = SECOND  # unless records are waiting
# An index that an alias has left is followed until nothing was written to it for this long.
_FORMER_FOLLOWED_FOR = DAY
_CONNECTING = "OpenSearch: connecting"
_NO_SOURCE = Undecodable.of("malformed", "its `_source` is not kept, is not JSON, or is nested too deeply")


class _Stored(Struct):
    names: tuple[str, ...] = ()  # the `index` setting
    followed: list[str] = field(default_factory=list)  # the indexes that it led to
    cursors: dict[str, Cursor] = field(default_factory=dict)


class _ShardId(NamedTuple):
    index_name: str
    uuid: str
    history_uuid: str
    number: int


class _Round(NamedTuple):
    asked: list[tuple[_ShardId, Question]]
    answers: list[list[Hit] | RequestFailed]
    named: dict[str, Index]  # listed after the searches, so it tells whether they met the same indexes
    former: dict[str, Index]


class OpenSearchSource(Source):
    """`count` adds to the worker's counts, `wake` is set when a poll is due, and `complain` gets failures."""

    name = "opensearch"
    problem: str | None = _CONNECTING

    def __init__(
        self,
        settings: OpenSearchSettings,
        clock: Callable[[], int],
        count: Callable[[str, int], None],
        wake: threading.Event,
        complain: Callable[[str], None] = lambda failure: log.warning("%s; trying again", failure),
    ) -> None:
        assert settings.opensearch
        self._client, self._names = IndexClient(settings.opensearch, settings), settings.index
        self._clock, self._count, self._wake, self._complain = clock, count, wake, complain
        self.failure: str | None = None
        self._state, self._stored = _Stored(self._names), b""
        self._offsets: dict[str, int] = {}
        self._shards: dict[_ShardId, Shard] = {}
        self._paused: Collection[str] = ()
        self._round: concurrent.futures.Future[_Round] | None = None
        self._round_due, self._has_begun = 0, False
        self._page = self._largest_page = _PAGE_RECORDS

    def restore(self, stored: Mapping[str, bytes]) -> None:
        if _KEY in stored:
            state = unpack(stored[_KEY], _Stored)
            followed = state.followed if state.names == self._names else []
            self._state = _Stored(self._names, followed, state.cursors)

    def changes(self) -> Changes:
        before, self._stored = self._stored, pack(self._state)
        return {} if before == self._stored else {_KEY: self._stored}

    def trim(self, offsets: Mapping[str, int]) -> None:
        for shard in self._shards.values():
            shard.trim(offsets)

    def start(self, offsets: Mapping[str, int]) -> None:
        self._offsets = dict(offsets)

    def poll(self, timeout: float) -> list[Records]:
        self._ask()
        if not self._round:
            time.sleep(timeout)
            return []
        if not concurrent.futures.wait([self._round], timeout).done:
            return []
        done, self._round = self._round, None
        self._round_due = _ticks() + _ROUND_EVERY
        try:
            batches = self._take(done.result())
        except RequestFailed as failure:
            known, self.failure = self.failure, f"OpenSearch: {failure}"
            self.problem = self.failure
            if not known:
                self._complain(self.failure)
            self._page = max(1, self._page // 2)  # its answer may have been too large, for it or for us
            return []
        self.failure, self._page = None, min(self._page * 2, self._largest_page)
        self.problem = None if self._has_begun else _CONNECTING
        self._ask()
        return batches

    def progress(self) -> Mapping[str, Progress]:
        return {name: each for shard in self._shards.values() for name, each in shard.progress().items()}

    def pause(self, partitions: Collection[str]) -> None:
        self._paused = partitions

    def close(self) -> None:
        self._client.close()

    def _ask(self) -> None:
        """Start a round, if none is under way and one is due."""
        if self._round:
            return
        now, is_paused = _ticks(), self._paused.__contains__
        in_turn = sorted(self._shards.items(), key=lambda pair: pair[1].due)
        behind = dict([pair for pair in in_turn if pair[1].is_behind and not is_paused(pair[1].name)])
        is_urgent = behind or not all(shard.is_known for shard in self._shards.values())
        if now < self._round_due and (self.failure or not is_urgent):
            return
        due = [(at, shard) for at, shard in in_turn if shard.due <= now and at not in behind]
        chosen = [*itertools.islice(behind.items(), _PAGES_PER_ROUND), *due[:_SHARDS_PER_ROUND]]
        asked = [(at, each) for at, shard in chosen for each in shard.questions(self._page, is_paused, now)]
        self._round = concurrent.futures.Future()
        # Not a pool's thread, which the process would wait for at its exit.
        arguments = self._round, asked, set(self._state.followed)
        threading.Thread(target=self._request, args=arguments, name="opensearch", daemon=True).start()

    def _request(
        self,
        outcome: "concurrent.futures.Future[_Round]",
        asked: list[tuple[_ShardId, Question]],
        followed: set[str],
    ) -> None:
        try:
            answers = self._client.search(
                [ShardSearch(at.index_name, at.number, each.body) for at, each in asked]
            )
            named = self._client.indexes(self._names)
            former = self._client.indexes(sorted(left)) if (left := followed - named.keys()) else {}
            for name in self._names if named and not asked and not self._shards else ():
                if not (name in named or name.startswith("-") or self._client.indexes([name])):
                    log.warning("OpenSearch: no open index matches %s", name)
            outcome.set_result(_Round(asked, answers, named, former))
        except BaseException as error:
            outcome.set_exception(error)
        self._wake.set()

    def _take(self, done: _Round) -> list[Records]:
        now = _ticks()
        self._follow(done.named, done.former, now)
        if not self._shards:
            raise RequestFailed(f"no open index matches {' or '.join(self._names)}")
        answered = [(each, hits) for (at, each), hits in zip(done.asked, done.answers, strict=True)
                    if at in self._shards]  # fmt: skip
        for _, hits in answered:
            if isinstance(hits, RequestFailed):
                raise hits
        taken = [each.take(hits, now) for each, hits in answered if isinstance(hits, list)]
        self._has_begun |= all(shard.is_known for shard in self._shards.values())
        return [_records(page, self._clock()) for page in taken if page and page.hits]

    def _follow(self, named: dict[str, Index], former: dict[str, Index], now: int) -> None:
        """Take up the shards of new indexes, and let go of those that are gone."""
        quiet = {at.index_name for at in self._shards} - {
            at.index_name
            for at, shard in self._shards.items()
            if shard.is_behind or now < shard.written_at + _FORMER_FOLLOWED_FOR
        }
        indexes = named | {name: index for name, index in former.items() if name not in quiet}
        wanted = [
            _ShardId(name, index.uuid, index.history_uuid, number)
            for name, index in indexes.items()
            for number in range(index.number_of_shards)
        ]
        for at in self._shards.keys() - wanted:
            self._let_go(self._shards.pop(at))
        for at in wanted:
            if at not in self._shards:
                self._shards[at] = self._take_up(at, now)
                if at.number == 0:
                    shards = indexes[at.index_name].number_of_shards
                    log.info("reading index %s (shards: %d)", at.index_name, shards)
        self._state.followed = sorted(indexes)
        self._largest_page = min([_PAGE_RECORDS, *(index.max_result_window for index in indexes.values())])
        self._page = min(self._page, self._largest_page)

    def _take_up(self, at: _ShardId, now: int) -> Shard:
        cursors, name = self._state.cursors, f"opensearch/{at.index_name}/{at.uuid}/{at.number}"
        earlier = []
        if at.history_uuid:
            plain, name = name, f"{name}@{at.history_uuid}"
            earlier = [
                cursors[each] for each in cursors if each != name and f"{each}@".startswith(f"{plain}@")
            ]
        return Shard(name, cursors.setdefault(name, Cursor()), self._offsets, now, earlier)

    def _let_go(self, shard: Shard) -> None:
        """Its cursor stays, since a closed index may be opened again."""
        self._offsets |= {name: position for name, (position, _) in shard.progress().items()}
        if (unread := shard.end - max(shard.position, shard.cursor.read)) > 0:
            log.warning("%s is gone; about %d records were missed", shard.name, unread)
            self._count(f"{NOTED}/records_missed", unread)


def _ticks() -> int:
    return time.monotonic_ns() // 10**6


def _records(page: Page, now: int) -> Records:
    values = [bytes(hit.source) or _NO_SOURCE for hit in page.hits]
    ids = [hit.id for hit in page.hits]
    return Records(page.log, INDEXES, values, page.offsets, [now] * len(ids), ids=ids)
