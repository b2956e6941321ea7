"""What became of a record or a search. Kernels count these outcomes by slice of time, as small numbers."""

import functools
from typing import NamedTuple

import numpy as np

from monitor.base import counts
from monitor.base.arrays import Ints, Row
from monitor.base.counts import DELAY, DELAY_SECONDS, DROPPED, NOTED
from monitor.base.hashing import mix
from monitor.base.jit import step
from monitor.base.tables import Numbering, number
from monitor.base.times import SECOND
from monitor.core.columns.rows import CLICK, EXCLUDED, IMPRESSION, LISTED, REFINED
from monitor.core.join.searches import OVER_CAP, SUPERSEDED, UNRANKED

# A record's outcome is a fate, a delay, one note and some bits. The fate says whether it was used.
USED, DUPLICATE, LATE, UNMATCHED, IGNORED, KEYSTROKE, OF_EXCLUDED = range(7)
_REASONS = (None, "duplicate", "late", "unmatched", "ignored", "superseded", "excluded")
_FATE_MASK = 7

_DELAY_SHIFT = 3  # four bits: which of DELAY_SECONDS would have caught the feedback, from 1
_DELAY_BOUNDS = np.array(DELAY_SECONDS) * SECOND

_NOTE_SHIFT = 7  # four bits
_NOTES = (
    (),
    ("feedback",),
    ("feedback", "feedback_not_in_list"),
    ("feedback", "feedback_with_position"),
    ("feedback", "feedback_with_position", "feedback_position_wrong"),
    ("feedback", "feedback_with_position", "feedback_position_wrong", "feedback_position_one_low"),
    ("feedback_unmatched",),
    ("feedback_late",),
    ("late_purchases",),
    ("later_pages",),
    ("ids_reused",),
)
(
    JOINED,
    NOT_IN_LIST,
    POSITION_RIGHT,
    POSITION_WRONG,
    POSITION_ONE_LOW,
    STRAY_FEEDBACK,
    LATE_FEEDBACK,
    LATE_PURCHASE,
    LATER_PAGE,
    ID_REUSED,
) = (note << _NOTE_SHIFT for note in range(1, len(_NOTES)))

MISSED_HOLD = 1 << 11  # feedback that is in no first score: it is late, it waits, or it amends
PAST_CAP = 1 << 12  # its search may have been forgotten to make room

# A search's outcome is this bit and, above it, some of the search's flags.
_OF_SEARCH, _CLICKED, _FLAGS_SHIFT = 1 << 13, 1 << 14, 15
_COUNTED_FLAGS = LISTED | REFINED | EXCLUDED | SUPERSEDED | UNRANKED | OVER_CAP


class OutcomeCounts(NamedTuple):
    """Each distinct slice of time and outcome has a row."""

    numbering: Numbering
    rows: Ints  # the slice's start, the outcome, and its count
    grain: int  # the length of a slice; 0 where time does not matter

    @classmethod
    def sized(cls, most: int, grain: int) -> "OutcomeCounts":
        return cls(Numbering.sized(most), np.empty((most, 3), np.int64), grain)

    def counted(self, sign: int = 1) -> Ints:
        rows: Ints = self.rows[: self.numbering.distinct] * (1, 1, sign)
        return rows


@step
def count(tally: OutcomeCounts, time: int, outcome: int) -> None:
    start = time - time % tally.grain if tally.grain else 0
    row, new = number(tally.numbering, mix(mix(0, start), outcome))
    if new:
        tally.rows[row, 0], tally.rows[row, 1], tally.rows[row, 2] = start, outcome, 0
    tally.rows[row, 2] += 1


@step
def fate_of(outcome: int) -> int:
    return outcome & _FATE_MASK


@step
def delayed_by(delay: int) -> int:
    bound = 0
    while bound < len(_DELAY_BOUNDS) - 1 and abs(delay) > _DELAY_BOUNDS[bound]:
        bound += 1
    return (bound + 1) << _DELAY_SHIFT


@step
def of_search(search: Row) -> int:
    return _OF_SEARCH | (search.clicks > 0) * _CLICKED | (search.flags & _COUNTED_FLAGS) << _FLAGS_SHIFT  # type: ignore[no-any-return]


@step
def without_search(record: Row) -> int:
    """The outcome of a record while it waits for its search."""
    if record.kind == IMPRESSION:
        return IGNORED
    return UNMATCHED | (STRAY_FEEDBACK if record.kind == CLICK else 0)


@step
def too_late(record: Row, delay: int) -> int:
    """The outcome of a record, other than a first page, that is outside its search's feedback window."""
    if record.kind == CLICK:
        return LATE | LATE_FEEDBACK | MISSED_HOLD | delayed_by(delay)
    return IGNORED if record.kind == IMPRESSION else LATE


@functools.cache
def count_keys(outcome: int) -> tuple[str, ...]:
    """The counts (see monitor.base.counts) that an outcome adds to."""
    if outcome & _OF_SEARCH:
        return tuple(f"{NOTED}/{note}" for note in _search_notes(outcome))
    reason, delay = _REASONS[outcome & _FATE_MASK], outcome >> _DELAY_SHIFT & 15
    notes = [
        *_NOTES[outcome >> _NOTE_SHIFT & 15],
        *["feedback_missed_hold"] * bool(outcome & MISSED_HOLD),
        *["unmatched_past_cap"] * bool(outcome & PAST_CAP),
    ]
    return (
        f"{DROPPED}/{reason}" if reason else counts.USED,
        *([f"{DELAY}/{DELAY_SECONDS[delay - 1]}"] if delay else []),
        *(f"{NOTED}/{note}" for note in notes),
    )


def _search_notes(outcome: int) -> list[str]:
    flags = outcome >> _FLAGS_SHIFT
    if flags & (EXCLUDED | SUPERSEDED):
        applying = {
            "searches_superseded": flags & SUPERSEDED,
            "searches_excluded": flags & EXCLUDED,
            "searches_over_cap": flags & OVER_CAP,
        }
    else:
        applying = {
            "searches": True,
            "searches_with_feedback": outcome & _CLICKED,
            "searches_without_list": not flags & LISTED,
            "searches_unranked": flags & UNRANKED,
            "searches_refined": flags & REFINED,
        }
    return [note for note, applies in applying.items() if applies]
