"""The worker's half of findings: users who never click, unused judgments, and ids in two spellings."""

from typing import NamedTuple

import msgspec
import numpy as np

from monitor.base.arrays import Ints, Row, Rows
from monitor.base.hashing import prefetch
from monitor.base.jit import kernel, step
from monitor.base.stored import pack
from monitor.base.tables import LOOK_AHEAD
from monitor.base.times import MINUTE
from monitor.core.scoring.judgments import Judgments, Table
from monitor.core.scoring.scored import Forgetful, Scored
from monitor.features.findings.judged_segments import JudgedSegments, SegmentWatcher
from monitor.features.findings.result_ids import SpellingChecker, Spellings
from monitor.features.port import WorkerContext

NAME = "findings"
SILENT_FROM = 30  # searches without any feedback

_TRACKED_USERS = 2**13
_WEIGHT_OF_A_SEARCH, _MOST_WEIGHT = 2, 1000
_CLICKED = -1
_USER = np.dtype([("user", "i8"), ("minute", "i8"), ("searches", "i8"), ("minutes", "i4"), ("weight", "i4")])


class Silent(NamedTuple):
    """Changes in the counts of users who search much and never click. A click makes them negative."""

    users: int
    searches: int
    minutes: int  # in which one of them searched


class JudgmentUse(NamedTuple):
    """How many judgments a worker has, and how many of them are for a query that was searched."""

    judgments: int = 0
    matched: int = 0
    searches: int = 0  # since the start, or since the files were read


class FindingsPart(msgspec.Struct, array_like=True):
    """What a worker puts into one ledger entry."""

    silent: Silent
    judgment_use: JudgmentUse
    spellings: Spellings = msgspec.field(default_factory=Spellings)
    judged_segments: JudgedSegments = msgspec.field(default_factory=JudgedSegments)


class FindingsObserver(Forgetful):
    """Of users it passes on only counts, so not even the hash of a user is stored."""

    name = NAME

    def __init__(self, context: WorkerContext) -> None:
        self._spellings = SpellingChecker(None if context.bounds.whole_log else context.frequent)
        self._segments = SegmentWatcher(context.settings)
        self._users = np.zeros(_TRACKED_USERS, _USER)
        self._silent = np.zeros(len(Silent._fields), np.int64)
        self._judgments: Judgments | None = None
        self._files: Table | None = None
        self._searches = 0

    def observe(self, scored: Scored) -> None:
        _count_silent(scored.searches.rows, self._users, self._silent)
        self._spellings.observe(scored)
        self._segments.observe(scored)
        self._judgments = scored.judgments
        if self._files is not scored.judgments.files:
            self._files, self._searches = scored.judgments.files, 0
        self._searches += len(scored.searches.rows)

    def drain(self, complete_until: int | None) -> bytes | None:
        judgments, self._judgments = self._judgments, None
        if judgments is None:
            return None
        searches = self._searches if judgments.files is self._files else 0
        silent = Silent(*self._silent.tolist())
        self._silent[:] = 0
        use = JudgmentUse(*judgments.matched(), searches)
        return pack(FindingsPart(silent, use, self._spellings.drain(), self._segments.drain()))


@step
def _add_user(silent: Ints, user: Row, sign: int) -> None:
    silent[0] += sign
    silent[1] += sign * user.searches
    silent[2] += sign * user.minutes


@kernel
def _count_silent(searches: Rows, users: Rows, silent: Ints) -> None:
    """Update the counts of silent users, in a table of fixed size.

    Of the users that hash to one slot, it goes to whoever searches most, as in a majority vote.
    """
    mask = len(users) - 1
    for index in range(len(searches)):
        prefetch(users, searches[min(index + LOOK_AHEAD, len(searches) - 1)].user & mask)
        search = searches[index]
        if search.user == 0:
            continue
        slot = users[search.user & mask]
        if slot.user != search.user:
            slot.weight -= 1
            if slot.weight > 0:
                continue
            slot.user, slot.minute, slot.searches, slot.minutes, slot.weight = search.user, -1, 0, 0, 0
        slot.weight = min(slot.weight + _WEIGHT_OF_A_SEARCH, _MOST_WEIGHT)
        if slot.searches == _CLICKED:
            continue
        if slot.searches >= SILENT_FROM:  # taken out, and put back below if still silent
            _add_user(silent, slot, -1)
        slot.searches = _CLICKED if search.clicks else slot.searches + 1
        slot.minutes += slot.minute != search.time // MINUTE
        slot.minute = search.time // MINUTE
        if slot.searches >= SILENT_FROM:
            _add_user(silent, slot, 1)
