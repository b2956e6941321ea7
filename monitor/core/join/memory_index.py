"""The index of remembered searches, and how a record finds its search there. An entry is one of its rows."""

from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Row, Rows
from monitor.base.jit import step
from monitor.base.tables import END
from monitor.base.times import SECOND
from monitor.core.join.id_log import IdIndex, newest_of, older_of
from monitor.core.join.rules import Rules

INDEX_ROW = np.dtype(
    [
        ("second", "u4"),  # the search's time; it wraps around, and only differences are used
        ("at", "u4"),  # the position of its packed records, modulo CLOSED
    ]
)
# A closed search has no records left, so it cannot be amended. Its `at` has this bit, perhaps the next one,
# and some bits of the digest of its first page.
CLOSED, CLOSED_AS_EXCLUDED = 2**31, 2**30


class MemoryIndex(NamedTuple):
    by_id: IdIndex
    rows: Rows  # INDEX_ROW


@step
def is_closed(entry: Row) -> bool:
    return bool(entry.at & CLOSED)


@step
def is_excluded(closed: Row) -> bool:
    return bool(closed.at & CLOSED_AS_EXCLUDED)


@step
def closed_page(digest: int) -> int:
    """The bits of a first page's digest that a closed search keeps."""
    return np.int64(digest) & (CLOSED_AS_EXCLUDED - 1)  # type: ignore[return-value]


@step
def time_since(entry: Row, time: int) -> int:
    """How long after the search a time is, in whole seconds of each."""
    return np.int32(time // SECOND - np.int64(entry.second)) * SECOND  # type: ignore[return-value]


@step
def is_near(entry: Row, rules: Rules, record: Row) -> bool:
    return abs(time_since(entry, record.time)) <= rules.reach + SECOND


@step
def find_search(index: MemoryIndex, rules: Rules, record: Row) -> int:
    """The entry of the scored search that a record belongs to, or END."""
    entry = newest_of(index.by_id, record.id)
    while entry != END and not is_near(index.rows[entry], rules, record):
        entry = older_of(index.by_id, record.id, entry)
    return entry
