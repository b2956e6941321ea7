"""The alarm's inner loop: compares each search with its query's baseline, in every series that it is in."""

from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Bools, Ints, Links, Row, Rows
from monitor.base.hashing import prefetch
from monitor.base.jit import kernel, step
from monitor.base.tables import END
from monitor.base.times import DAY, HOUR, SLICE
from monitor.features.alarm import judged
from monitor.features.alarm.baselines import first_place, place_of
from monitor.features.alarm.detector import close_slice
from monitor.features.alarm.feed import EMPTY_LIST, PLACED_FEEDBACK, TIE_BITS, UNKNOWN_LIST, UNPLACED_FEEDBACK
from monitor.features.alarm.learning import open_slice
from monitor.features.alarm.state import (
    CLICKED,
    CLICKS_BEFORE,
    CLICKS_SINCE,
    COUNT,
    EDITED,
    EVERYONE,
    IN_SLICE,
    RESIDUAL,
    SHIFT,
    SINCE_EDIT,
    SQUARE,
    UNPLACED,
    VALUE,
    WATCHING,
    WAYS,
    DetectorRules,
    SearchLog,
    Series,
    clear_sums,
)

EDITS_APART = HOUR  # edits of judgments that are closer than this make one notice

# A search is compared with a mix of its query's mean and that of rare queries. The query's own mean counts
# for half once it has this many searches. With judgments by query, it counts alone from the first.
_CLICK_PRIOR, _BY_SEARCH_PRIOR = 5.0, 0.5
_LOSS_PER_SHARE = 4.0  # one unjudged result in ten, at the top, takes about 0.4 of a score
_AHEAD = 6  # how many searches ahead baselines are prefetched


class ScanInput(NamedTuple):
    searches: Rows
    series: Links  # per search and dimension, EVERYONE first; END for none
    readings: Rows
    clicks: Rows  # the readings of RR on clicks
    counted: Ints  # the searches that have a reading and are within their user's cap


@step
def _key(given: ScanInput, index: int, rules: DetectorRules) -> int:
    """What a search's baselines stand under."""
    reading = given.readings[index]
    return np.int64(reading.key if rules.judged and reading.digest else given.searches[index].query)  # type: ignore[return-value]


@step
def _other_list(baseline: Row, reading: Row, elsewhere: float) -> float:
    """1 if the list differs from the query's last one that got feedback, else 0; 2 if it is empty.

    An empty list explains a lack of feedback best. Where the baseline knows no list, the answer is
    `elsewhere`, which is that of the search's previous series.
    """
    if reading.digest == EMPTY_LIST:
        return 2.0
    return 1.0 * (reading.digest != baseline.digest) if baseline.digest else elsewhere


@step
def _note_edit(row: Row) -> None:
    """Count a query whose judgments changed, and signal when it starts a new burst of edits."""
    if not row.edits or row.last - row.edited_at > EDITS_APART:
        row.signals |= EDITED
        row.earlier_edits, row.earlier_at, row.edits = row.edits, row.edited_at, 0
    row.edits, row.edited_at = row.edits + 1, row.last


@kernel
def scan(
    given: ScanInput,
    start: int,
    stop: int,
    rules: DetectorRules,
    baselines: Rows,
    pasts: Rows,
    all_series: Series,
    log: SearchLog,
    armed: Ints,
    touched: Ints,
    is_open: Bools,
) -> tuple[int, int]:
    """Process the counted searches from `start` to `stop`, a slice at a time, until a slice raises a signal.

    Returns where it stopped and, if the log was too full for the next slice, how many rows that needs.
    """
    searches, counted, slots = given.searches, given.counted, given.series.shape[1]
    signals = 0
    while start < stop and not signals:
        number = (searches[counted[start]].order >> TIE_BITS) // SLICE
        time, end = number * SLICE, start
        while end < stop and searches[counted[end]].order >> TIE_BITS < time + SLICE:
            end += 1
        logged, opened, day = log.size[0], 0, time // DAY
        if logged + (end - start) * slots > len(log.rows):
            return start, (end - start) * slots

        for at in range(start, end):
            index, soon = counted[at], counted[min(at + _AHEAD, stop - 1)]
            reading, clicks, shift = given.readings[index], given.clicks[index], 0.0
            value, key, next_key = (
                np.float64(reading.value),
                _key(given, index, rules),
                _key(given, soon, rules),
            )
            for slot in range(slots):
                coming = first_place(baselines, next_key, np.int64(given.series[soon, slot]))  # type: ignore[arg-type]
                prefetch(baselines, coming)
                prefetch(baselines, coming + WAYS - 1)
                if rules.judged:
                    prefetch(pasts, coming)
                    prefetch(pasts, coming + WAYS - 1)
                series = np.int64(given.series[index, slot])
                if series == END:
                    continue
                if not is_open[series]:
                    open_slice(all_series, series, time, armed)  # type: ignore[arg-type]
                    is_open[series], touched[opened] = True, series
                    opened += 1
                row = all_series.rows[series]
                place = place_of(baselines, key, np.int64(reading.key), series, day)  # type: ignore[arg-type]
                baseline, past = baselines[place], pasts[place if rules.judged else 0]

                prior = _CLICK_PRIOR
                if rules.judged:
                    prior = 0.0 if reading.digest else _BY_SEARCH_PRIOR
                    judged.match(past, baseline, reading)
                    edited = baseline.weight > 0 and baseline.digest != reading.digest
                    if edited and not (
                        rules.by_model and judged.take_growth(past, baseline, reading, clicks)
                    ):
                        if series == EVERYONE:
                            _note_edit(row)
                        in_drop = row.phase != WATCHING
                        if judged.take_edit(past, baseline, reading, clicks, in_drop) and in_drop:
                            clear_sums(row, SINCE_EDIT)
                    baseline.digest, past.grades, past.worth = reading.digest, reading.grades, reading.worth
                weight = np.float64(baseline.weight)
                if weight + prior > 0:
                    rarity = prior / (weight + prior)
                    residual = value - baseline.mean - rarity * (row.prior - baseline.mean)
                    if rules.judged:
                        moved = _LOSS_PER_SHARE * (np.float64(reading.support) - baseline.support)
                        known = weight > 0 and moved == moved
                        shift = min(max(moved, -abs(residual)), abs(residual)) if known else 0.0
                        if shift < 0 and past.weight and clicks.value == clicks.value:
                            row.sums[IN_SLICE, CLICKS_BEFORE] += past.clicks
                            row.sums[IN_SLICE, CLICKS_SINCE] += clicks.value
                    else:
                        shift = _other_list(baseline, reading, shift)
                        row.sums[IN_SLICE, CLICKED] += reading.support > 0
                        strayed = (reading.support == UNPLACED_FEEDBACK) & (shift == 0)
                        row.sums[IN_SLICE, UNPLACED] += strayed | (reading.digest == UNKNOWN_LIST)
                    row.sums[IN_SLICE, COUNT] += 1
                    row.sums[IN_SLICE, RESIDUAL] += residual
                    row.sums[IN_SLICE, SQUARE] += residual * residual
                    row.sums[IN_SLICE, VALUE] += value
                    row.sums[IN_SLICE, SHIFT] += shift
                    row.rare_weight += rarity
                    row.rare_total += rarity * value
                    if row.armed and time >= row.muted_until:
                        entry = log.rows[logged]
                        entry.slice, entry.series, entry.query = number, series, searches[index].query
                        entry.loss, entry.value = -residual, value
                        logged += weight > 0

                # A drop must not become normal, so during one only new queries update their baselines.
                # A private one may only seem new, after a restart, so it stays with the mean of rare queries.
                new = weight <= prior and (prior == 0 or key != reading.key)
                if time >= row.muted_until and (row.phase == WATCHING or new):
                    pace = 1 / (weight + 1)
                    baseline.weight = weight + 1
                    baseline.mean += pace * (value - baseline.mean)
                    if rules.judged:
                        judged.learn(past, baseline, reading, clicks, pace)
                    elif reading.support == PLACED_FEEDBACK:
                        baseline.digest = reading.digest

        log.size[0], start = logged, end
        for at in range(opened):
            close_slice(all_series, touched[at], rules, armed[0])
            is_open[touched[at]] = False
            signals |= all_series.rows[touched[at]].signals
    return start, 0
