"""For a finished log: how long each record must be held, found by reading the log backwards.

A search is then held only until its last record, and remembered only if one comes after its feedback window.
"""

from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Ints, Rows
from monitor.base.blocks import zeroed
from monitor.base.hashing import prefetch
from monitor.base.jit import kernel, step
from monitor.base.tables import LOOK_AHEAD, Numbering, number
from monitor.base.times import NEVER
from monitor.core.columns.rows import opens_search
from monitor.settings.core import CoreSettings

# The exact table is emptied this often within a feedback window, at most. Each time, the searches that are
# between two of their records get the longest hold.
_TABLES_PER_WINDOW = 4
_SMALLEST_TABLE = 2**16
_ROWS_PER_BLOOM_WORD, _MOST_BLOOM_WORDS = 6, 2**25


class _Seen(NamedTuple):
    """The ids further on in the log: the nearest exactly, and all others in a Bloom filter."""

    near: Numbering
    last_times: Ints  # by the numbers of `near`
    far: Ints


class Lookahead:
    def __init__(self, settings: CoreSettings, rows: int, rows_per_window: int) -> None:
        """The log has so many `rows`, and at most `rows_per_window` within one feedback window."""
        self._holds = settings.feedback_window, settings.user_rules_window, settings.default_hold
        near = max(rows_per_window // _TABLES_PER_WINDOW, _SMALLEST_TABLE)
        far = min(1 << (rows // _ROWS_PER_BLOOM_WORD).bit_length(), _MOST_BLOOM_WORDS)
        self._seen = _Seen(Numbering.sized(near), np.empty(near, np.int64), zeroed((far,), np.int64))

    def due_times(self, rows: Rows) -> Ints:
        """Call it for each batch of the log, from the last to the first.

        A search that may have a record past its feedback window is due after that window has ended.
        """
        due = np.empty(len(rows), np.int64)
        _find_due_times(rows, self._seen, *self._holds, due)
        return due


@step
def _bloom_bits(search_id: int) -> int:
    """Four of a word's bits, chosen by bits of the id that do not choose the word."""
    bits = 0
    for shift in range(40, 64, 6):
        bits |= 1 << (search_id >> shift & 63)
    return np.int64(bits)  # type: ignore[return-value]


@step
def _empty_near(seen: _Seen) -> None:
    ids, mask = seen.near.keys, len(seen.far) - 1
    for at in range(len(ids)):
        prefetch(seen.far, ids[min(at + LOOK_AHEAD, len(ids) - 1)] & mask)
        seen.far[ids[at] & mask] |= _bloom_bits(ids[at])
    for slot in range(len(seen.near.slots)):
        seen.near.slots[slot] = 0
    seen.near.size[0] = 0


@kernel
def _find_due_times(rows: Rows, seen: _Seen, window: int, user_window: int, hold: int, due: Ints) -> None:
    mask = len(seen.far) - 1
    for index in range(len(rows) - 1, -1, -1):
        row, coming = rows[index], rows[max(index - LOOK_AHEAD, 0)].id
        prefetch(seen.near.slots, coming & (len(seen.near.slots) - 1))
        prefetch(seen.far, coming & mask)
        if seen.near.size[0] == len(seen.last_times):
            _empty_near(seen)
        at, new = number(seen.near, row.id)
        if new:
            seen.last_times[at] = row.time if _bloom_bits(row.id) & ~seen.far[row.id & mask] else NEVER
        last = seen.last_times[at] = max(seen.last_times[at], row.time)
        due[index] = min(last, row.time + window) + user_window if opens_search(row) else row.time + hold
