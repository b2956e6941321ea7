"""Where reading stands in one shard: which searches to make next, and what their hits mean. It does no I/O.

A shard numbers its writes, and that number is a record's offset. A search may see a write before an earlier
one, and nothing tells such a gap from one that an update or a deletion left for good. So reading passes a
gap at once, and keeps asking for it. Offsets must rise, so what turns up there goes into a second log, the
shard's late records.

An index that is restored over itself gives out old numbers again. Its shards are then read anew, as new logs
that leave out what the earlier ones held.
"""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from msgspec import Struct, field

from monitor.base.times import HOUR, MINUTE, SECOND
from monitor.sources.opensearch.client import Hit, numbered
from monitor.sources.port import Progress

_MOST_GAPS = 10_000  # the newest are kept
_GAPS_WATCHED_FOR = HOUR
_GAPS_ASKED_EVERY = 3 * SECOND
_END_ASKED_EVERY = 5 * SECOND  # in a backlog, where it only serves the lag
_MOST_TAKEN_BACK = 1000  # writes that a failed primary had shown, and whose numbers are given out again
# A quiet shard is asked less often, but often enough to keep the engine refreshing it.
_SHORTEST_PAUSE, _LONGEST_PAUSE = SECOND, 20 * SECOND
_REPLICA_LAG = MINUTE  # after which records that were read before, and cannot be found, count as deleted


class Cursor(Struct):
    """What is stored of a shard."""

    read: int = 0  # every write before this number was read, or is a gap
    term: int = 0  # the newest primary term among them
    # By number: a document there is unread if its primary term is above this one.
    gaps: dict[int, int] = field(default_factory=dict)
    late: list[int] = field(default_factory=list)  # the numbers of the late records that may be replayed
    first_late: int = 0  # the offset of the first of those

    def has_read(self, hit: Hit) -> bool:
        return hit.seq_no < self.read and hit.primary_term <= self.gaps.get(hit.seq_no, self.term)


class Page(NamedTuple):
    log: str
    offsets: Sequence[int]
    hits: list[Hit]


class Question(NamedTuple):
    """A search to make, and what to do with its hits."""

    body: dict[str, Any]
    take: Callable[[list[Hit], int], Page | None]  # is given the hits and the time


class Shard:
    def __init__(
        self,
        name: str,
        cursor: Cursor,
        offsets: Mapping[str, int],
        now: int,
        before_restores: Sequence[Cursor] = (),
    ) -> None:
        """`offsets` say from where its logs have to be read again."""
        self._before_restores = before_restores
        self.name, self.late_name, self.cursor = name, f"{name}/late", cursor
        self.position = self.end = offsets.get(name, 0)
        self._late_position = max(offsets.get(self.late_name, 0), cursor.first_late)
        self.is_known = False  # whether its end has been asked for
        self.due = self.written_at = self._began = self._gap_seen_at = self._gaps_due = self._end_due = now
        self._is_dense = False  # the last page was full, so the next numbers are likely to be in use too

    @property
    def is_behind(self) -> bool:
        return self.position < self.end or self._late_position < self._late_end

    def progress(self) -> dict[str, Progress]:
        logs = {self.name: Progress(self.position, max(self.end, self.cursor.read, self.position))}
        if self._late_end:
            logs[self.late_name] = Progress(self._late_position, self._late_end)
        return logs

    def questions(self, size: int, is_paused: Callable[[str], bool], now: int) -> list[Question]:
        """Their answers have to be taken in this order."""
        asked = []
        if self._late_position < self._late_end:
            asked.append(self._replay_late(size))
        elif self.cursor.gaps and now >= self._gaps_due:
            asked.append(self._fill_gaps(size))
        reads = self.position < self.end and not is_paused(self.name)
        if not reads or now >= self._end_due:
            asked.append(self._find_end())
        return [*asked, self._read_on(size)] if reads else asked

    def trim(self, offsets: Mapping[str, int]) -> None:
        """Forget the late records that no restart will ask for."""
        done = max(0, offsets.get(self.late_name, 0) - self.cursor.first_late)
        del self.cursor.late[:done]
        self.cursor.first_late += done

    @property
    def _late_end(self) -> int:
        return self.cursor.first_late + len(self.cursor.late)

    def _find_end(self) -> Question:
        # A lower bound spares the engine sorting the whole shard. What lies below it may still be unread.
        lowest = max(0, self.end - _MOST_TAKEN_BACK)

        def take(hits: list[Hit], now: int) -> None:
            self.is_known, self.end = True, hits[0].seq_no + 1 if hits else lowest
            self._end_due = now + _END_ASKED_EVERY
            if hits and self.end <= self.cursor.read:
                self._note_term(hits[0].primary_term, now)
            if self.end <= self.position < self.cursor.read and now > self._began + _REPLICA_LAG:
                self.position = self.cursor.read
            self._rest(now)

        newest = {"size": 1, "sort": {"_seq_no": "desc"}, "_source": False}
        return Question(newest | {"query": {"range": {"_seq_no": {"gte": lowest}}}}, take)

    def _read_on(self, size: int) -> Question:
        # An upper bound spares the engine sorting the rest of the shard for each page.
        bounded = self._is_dense and self.position + size < self.end
        numbers = {"gte": self.position} | ({"lt": self.position + size} if bounded else {})

        def take(hits: list[Hit], now: int) -> Page:
            self._is_dense = len(hits) >= size / 2
            if hits:
                self._pass(hits, now)
            if not bounded and len(hits) < size:
                self.end = self.position
            elif not bounded:
                self.end = max(self.end, self.position + 1)  # a full page may have left some behind
            self._rest(now)
            for earlier in self._before_restores:
                hits = [hit for hit in hits if not earlier.has_read(hit)]
            return Page(self.name, [hit.seq_no for hit in hits], hits)

        return Question({"size": size, "sort": "_seq_no", "query": {"range": {"_seq_no": numbers}}}, take)

    def _pass(self, hits: list[Hit], now: int) -> None:
        cursor, self.position = self.cursor, hits[-1].seq_no + 1
        if self.position <= cursor.read:
            return
        new = [hit for hit in hits if hit.seq_no >= cursor.read]
        self._note_term(max(hit.primary_term for hit in new), now)
        if len(new) < self.position - cursor.read:
            for before, after in itertools.pairwise([cursor.read - 1, *(hit.seq_no for hit in new)]):
                self._watch(range(before + 1, after)[-_MOST_GAPS:], 0, now)
        cursor.read, self.written_at = self.position, now

    def _note_term(self, term: int, now: int) -> None:
        """A new primary may reuse the last numbers of the old one, for writes that were never confirmed."""
        if term > self.cursor.term:
            self._watch(range(self.cursor.read)[-_MOST_TAKEN_BACK:], self.cursor.term, now)
            self.cursor.term = term

    def _watch(self, numbers: range, term: int, now: int) -> None:
        gaps = self.cursor.gaps
        for number in numbers:
            gaps.setdefault(number, term)
            self._gap_seen_at = now
        for number in list(itertools.islice(gaps, max(0, len(gaps) - _MOST_GAPS))):
            del gaps[number]

    def _fill_gaps(self, size: int) -> Question:
        def take(hits: list[Hit], now: int) -> Page:
            cursor, first = self.cursor, self._late_end
            found = [hit for hit in hits if hit.primary_term > cursor.gaps.pop(hit.seq_no)]
            cursor.late += [hit.seq_no for hit in found]
            self._late_position = self._late_end
            if len(hits) < size:
                self._gaps_due = now + _GAPS_ASKED_EVERY
                if now > self._gap_seen_at + _GAPS_WATCHED_FOR:
                    cursor.gaps.clear()
            return Page(self.late_name, range(first, self._late_end), found)

        return Question(numbered(list(self.cursor.gaps), size), take)

    def _replay_late(self, size: int) -> Question:
        numbers = self.cursor.late[self._late_position - self.cursor.first_late :][:size]

        def take(hits: list[Hit], now: int) -> Page:
            by_number = {hit.seq_no: hit for hit in hits}
            found = {at: by_number[n] for at, n in enumerate(numbers, self._late_position) if n in by_number}
            self._late_position += len(numbers)
            return Page(self.late_name, list(found), list(found.values()))

        return Question(numbered(numbers, size), take)

    def _rest(self, now: int) -> None:
        self.due = now + min(max(_SHORTEST_PAUSE, (now - self.written_at) // 20), _LONGEST_PAUSE)
