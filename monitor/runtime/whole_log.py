"""Feeds the rows of a finished log to the join, so that a first score has all records of its search."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Hashes, Rows
from monitor.base.times import NEVER
from monitor.core.columns.batch import select
from monitor.core.columns.rows import AT_ITS_SEARCH, PURCHASED, SEARCH, SEARCH_JUDGMENT, UNDATED
from monitor.core.join.groups import MOST_WORDS
from monitor.core.join.joiner import ROUND_RECORDS, Joiner, Round
from monitor.core.join.lookahead import Lookahead
from monitor.runtime.spool import Spool
from monitor.settings import Settings


class Step(NamedTuple):
    joined: Round
    now: int  # stream time
    complete: int | None  # if an entry is to follow: every search before this time has been joined
    progress: float


class WholeLog:
    """Touches nothing of a worker but its joiner, so it can run beside the scoring."""

    def __init__(self, settings: Settings, joiner: Joiner) -> None:
        self._settings, self._joiner = settings, joiner
        self.spool = Spool()
        # Records that count however long after their search: purchases, judgments, and undated feedback.
        self._timeless = Spool()
        self._dated = False  # whether any other record has a timestamp
        self.forgotten: Counter[str] = Counter()  # see `Joiner.forget`

    def add(self, rows: Rows, words: Hashes) -> None:
        flags, kinds = rows["flags"].copy(), rows["kind"].copy()
        timeless = (kinds == SEARCH_JUDGMENT) | (kinds > SEARCH) & (flags & (UNDATED | PURCHASED) != 0)
        self._dated |= not (timeless | (flags & UNDATED != 0)).all()
        if timeless.any():
            held, no_words = select(rows, words, np.flatnonzero(timeless))
            held["time"][held["flags"] & UNDATED != 0] = AT_ITS_SEARCH
            self._timeless.add(held, no_words)
            rows = rows.compress(~timeless)  # only search records have words
        self.spool.add(rows, words)

    def steps(self, end: int) -> Iterator[Step]:
        """Join all that was added. `end` is the stream time at the end of the log."""
        # The cap on a user's searches must see all those of a minute at once.
        by_time = self._dated or self._settings.max_searches_per_minute
        yield from self._by_time() if by_time else self._by_id(end)
        yield from self._rounds(NEVER, end, None, 1)

    def close(self) -> None:
        self.spool.close()
        self._timeless.close()

    def _by_time(self) -> Iterator[Step]:
        spool, settings = self.spool, self._settings
        spool.sort_by_time()
        rows_per_window = spool.most_rows_within(settings.feedback_window)
        spool.set_due_times(Lookahead(settings, spool.rows, rows_per_window).due_times)
        for rows, words in self._timeless.as_added():
            self._joiner.pending.add(rows, words, np.full(len(rows), NEVER - 1))
        for reached, progress in self._feed():
            yield from self._rounds(reached, reached, reached - self._joiner.rules.hold, progress)

    def _by_id(self, end: int) -> Iterator[Step]:
        """Undated searches all have one time, so a large log of them is fed in the order of their ids."""
        for rows, words in self._timeless.as_added():
            self.spool.add(rows, words)
        self.spool.sort_by_id()
        for reached, progress in self._feed():
            if len(self._joiner.pending.due_before(reached)) > ROUND_RECORDS // 2:
                yield from self._rounds(reached, end, end, progress)

    def _feed(self) -> Iterator[tuple[int, float]]:
        """Make all rows pending. After each round's worth, yields how far it has come and the share fed."""
        pending = self._joiner.pending
        added = new_rows = new_words = 0
        for rows, words, due, reached in self.spool.in_order():
            pending.add(rows, words, due)
            added, new_rows, new_words = added + len(rows), new_rows + len(rows), new_words + len(words)
            if reached != NEVER and (new_rows >= ROUND_RECORDS * 3 // 4 or new_words > MOST_WORDS // 2):
                yield reached, added / self.spool.rows
                pending.reserve(new_rows * 9 // 8, new_words * 9 // 8)
                new_rows = new_words = 0

    def _rounds(self, until: int, now: int, complete: int | None, progress: float) -> Iterator[Step]:
        joiner = self._joiner
        for joined in joiner.rounds(until, now, lambda booking: joiner.rules):
            is_last = complete is not None and not len(joiner.pending.due_before(until))
            yield Step(joined, now, complete if is_last else None, progress)
        self.forgotten.update(joiner.forget(now))
