"""The arrays in which the alarm keeps one measure. The package's docstring explains the terms."""

from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Floats, Ints, Row, Rows
from monitor.base.jit import step

EVERYONE = 0  # the series of all traffic
SIZES = (0.20, 0.10, 0.05, 0.02)  # relative drops, in the order that they are armed
HISTORY_HOURS = 7 * 24 + 4
WAYS = 4  # the places of the hash table in which one baseline may stand

# The columns of `sums`. A residual is a search's value less what its query's past predicts.
COUNT, RESIDUAL, SQUARE, VALUE, CLICKED = range(5)
# On clicks, the searches with another list than usual. On judgments, the part of the residual that a change
# in the judged share can account for.
SHIFT = 5
UNPLACED = 6  # on clicks, the searches without a list, or with feedback that the usual list does not hold
_COLUMNS = UNPLACED + 1
# On judgments, two columns serve the searches that lost judged results: their past RR on clicks, and theirs.
CLICKS_BEFORE, CLICKS_SINCE = CLICKED, UNPLACED
# The rows of `sums`: over the current slice, the current block, and the past with fading weight.
IN_SLICE, IN_BLOCK, USUAL = range(3)
SINCE_CHANGE, WHILE_LOW = 3, 4  # over an episode: all of it, and without what may be its recovery
OF_SIZE = 5  # from here a row per size of drop, with the sums since its evidence was last 0
SINCE_EDIT = OF_SIZE  # those rows rest during an episode, when this one sums it from its last new grades on

# The phases of a series. It is SUSPECT from when a drop is found until late feedback is ruled out.
WATCHING, SUSPECT, FIRING = range(3)
# The bits of `signals`, by which the kernel asks the tracker to open or close an episode.
FIRED, CLEARED, STOPPED, RESUMED, EDITED = (1 << bit for bit in range(5))

SERIES = np.dtype(
    [
        (name, "i8")
        for name in (
            *("last", "age", "blocks"),  # the start of its latest slice, and how long it has been learning
            *("armed", "phase", "signals"),  # `armed` is how many of SIZES are tested for
            *("changed_at", "warm_since", "low_until", "logged_from", "muted_until"),
            *("stopped", "silent_since", "fired_in_hour"),
            *("edits", "edited_at", "earlier_edits", "earlier_at"),  # of judgments: the last two bursts
        )
    ]
    + [
        (name, "f8")
        for name in (
            *("prior", "rare_weight", "rare_total"),  # for the open slice
            *("mean", "variance", "block_squares", "block_count"),
            *("hour_count", "hour_residual", "tolerance"),
            *("recovery", "silence"),  # cumulative evidence of each
        )
    ]
    + [("sums", "f8", (OF_SIZE + len(SIZES), _COLUMNS))]
)
# The test for one size of drop in one series.
SIZE = np.dtype(
    [
        *((name, "f8") for name in ("slope", "reference", "odds", "evidence")),
        *((name, "i8") for name in ("start", "warm_since")),
    ]
)
# One query's past in one series. `key`, `support` and `digest` are as in a READING (see feed.py).
BASELINE = np.dtype(
    [
        *(("key", "i4"), ("series", "i4"), ("mean", "f8")),
        *(("weight", "f4"), ("support", "f4"), ("digest", "i4"), ("day", "i4")),
    ]
)
# A search in one series. `slice` counts from the epoch.
LOGGED = np.dtype([("slice", "i4"), ("series", "i4"), ("query", "i4"), ("loss", "f4"), ("value", "f4")])


class DetectorRules(NamedTuple):
    """What the kernels need to know of the measure and the settings."""

    judged: bool
    needs_feedback: bool
    threshold: float  # the odds that fire the alarm, before the budget is split among series and sizes
    wait: int  # how long a suspect series waits to fire, in case its feedback has merely stopped
    by_model: bool = False  # new results are graded all the time, which is no edit


class Series(NamedTuple):
    """The state of all series, as arrays with a row for each. A row of zeros has seen nothing yet."""

    rows: Rows  # SERIES
    sizes: Rows  # SIZE
    rare: Floats  # the weight and total of rare queries, per hour of the day and then overall
    hours: Floats  # a ring of counts and residuals; the count is negative where the alarm fired

    @classmethod
    def sized(cls, count: int) -> "Series":
        return cls(
            np.zeros(count, SERIES),
            np.zeros((count, len(SIZES)), SIZE),
            np.zeros((count, 24 + 1, 2)),
            np.zeros((count, HISTORY_HOURS, 2)),
        )

    @property
    def sums(self) -> Floats:
        return self.rows["sums"]


class SearchLog(NamedTuple):
    """The recent searches of each series, from which the queries behind a drop are found."""

    rows: Rows  # LOGGED, in the order of time
    size: Ints  # one element


@step
def add_sums(series: Row, target: int, kept: float, source: int) -> None:
    """The target row becomes `kept` times itself, plus the source."""
    for column in range(_COLUMNS):
        series.sums[target, column] = kept * series.sums[target, column] + series.sums[source, column]


@step
def clear_sums(series: Row, row: int) -> None:
    for column in range(_COLUMNS):
        series.sums[row, column] = 0
