"""The records whose search has not come. They count as unmatched until it does.

They are stored with the ledger, without user and query, so they no longer hold back their source's offset.
"""

import numpy as np

from monitor.base.arrays import Hashes, Ints, Rows
from monitor.base.jit import kernel
from monitor.base.tables import END, LOOK_AHEAD, distinct
from monitor.core.columns.batch import select
from monitor.core.columns.rows import ROW, SEARCH, tags_at
from monitor.core.join import outcomes
from monitor.core.join.id_log import IdIndex, IdLog, Retention, fetch_bloom, newest_of, older_of
from monitor.core.join.kept_tags import KeptTags, is_kept
from monitor.core.join.pending import NO_PLACE
from monitor.core.join.searches import stand_in_users
from monitor.events.tags import VALUE_MASK

_WORDS_PER_RECORD = 8  # on average; only a later page has any


class Waiting:
    def __init__(self, lifetime: int, most: int) -> None:
        retention = Retention(lifetime, most, max(_WORDS_PER_RECORD * most, 2**20))
        self.log = IdLog("waiting", ROW, np.int64, retention)

    def add(self, rows: Rows, words: Hashes, now: int, kept: KeptTags | None) -> None:
        """Takes copies of pending rows, and the words that those refer to. Without `kept`, all tags stay."""
        pages = rows["kind"] <= SEARCH
        rows["subject"][pages] = stand_in_users(rows["subject"][pages])
        rows["query_bytes"] = rows["sample_bytes"] = rows["origin"] = 0
        rows["place"] = NO_PLACE
        rows, words = select(rows, words, np.arange(len(rows)))
        if kept:
            _blank_other_tags(rows, words, kept)
        rows["at"] += np.uint32(self.log.next_word % 2**32)
        self.log.append(rows["id"], rows, words, self.log.next_word, now)

    def of_searches(self, search_ids: Hashes) -> Ints:
        """The rows that wait for these searches."""
        found = np.empty(len(self.log), np.int64)
        return found[: _find(self.log.index, search_ids[distinct(search_ids)[0]], found)]

    def take(self, chosen: Ints, grain: int) -> tuple[Rows, Hashes, Ints]:
        """Remove these rows. Returns them, their words, and the outcomes that take back their counts."""
        rows = self.log.rows.take(np.sort(chosen))
        rows["at"] -= np.uint32(self.log.word_base % 2**32)
        self.log.remove(chosen)
        counts = outcomes.OutcomeCounts.sized(len(rows), grain)
        _count(rows, counts)
        return *select(rows, self.log.words, np.arange(len(rows))), counts.counted(-1)


@kernel
def _blank_other_tags(rows: Rows, words: Hashes, kept: KeptTags) -> None:
    for index in range(len(rows)):
        for at in range(tags_at(rows[index]), tags_at(rows[index]) + rows[index].tags):
            if not is_kept(kept, words[at]):
                words[at] &= ~VALUE_MASK


@kernel
def _find(index: IdIndex, search_ids: Hashes, found: Ints) -> int:
    count = 0
    for at in range(len(search_ids)):
        fetch_bloom(index, search_ids[min(at + LOOK_AHEAD, len(search_ids) - 1)])
        row = newest_of(index, search_ids[at])
        while row != END:
            found[count], row = row, older_of(index, search_ids[at], row)
            count += 1
    return count


@kernel
def _count(rows: Rows, counts: outcomes.OutcomeCounts) -> None:
    for at in range(len(rows)):
        outcomes.count(counts, rows[at].time, outcomes.without_search(rows[at]))
