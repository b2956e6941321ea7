"""Learns what is usual for a series: its level, its noise, and the dips that recur every day or week."""

import math

from monitor.base.arrays import Ints
from monitor.base.jit import kernel, step
from monitor.base.times import DAY, HOUR, MINUTE
from monitor.features.alarm.state import (
    COUNT,
    HISTORY_HOURS,
    IN_BLOCK,
    RESIDUAL,
    SIZES,
    SQUARE,
    USUAL,
    VALUE,
    WATCHING,
    Series,
    add_sums,
    clear_sums,
)

BLOCK = 10 * MINUTE  # long enough to hold a visit, whose searches are alike
# The age and traffic at which sizes of drop are armed: on a busy series the largest is armed EARLY, all but
# the smallest at ARMED_AGE, and the smallest at FULL_AGE, when the baselines have filled.
EARLY_AGE, EARLY_SEARCHES = HOUR, 1000
ARMED_AGE, ARMED_SEARCHES = DAY, 200
FULL_AGE = 7 * DAY
LEAST_MEAN, LEAST_VARIANCE = 0.001, 1e-4

# A longer pause adds at most a day to a series' age, and nothing after a few stray searches.
_LONGEST_PAUSE, _STRAY_SEARCHES = 18 * HOUR, 50
_STALE_AFTER = 15 * DAY  # after such a pause a series learns anew; a weekly run may miss a week
_USUAL_HALF_LIFE = 3 * DAY
_RARE_HALF_LIFE = 2 * DAY
_PRIOR_SEARCHES = 20
_HINT_OF_A_DROP = 2.0  # evidence; with less, a first day has several times as many false alarms
_OUTLIER = 16  # a block's squared residual counts as at most this many times its variance
_PLAIN_DIP = 2.3  # the standard errors from which a past dip is taken as real
_DIP_LEARNED_PER_WEEK = 0.05  # of the mean: the most that an hour with an alarm adds to the tolerance


@step
def open_slice(all_series: Series, series: int, time: int, armed: Ints) -> None:
    """Move a series on to the slice at `time`, and set the score expected of a query without a past."""
    row = all_series.rows[series]
    pause = time - row.last
    if pause > _STALE_AFTER:
        row.age = 0
    elif pause <= _LONGEST_PAUSE or row.sums[USUAL, COUNT] + row.sums[IN_BLOCK, COUNT] >= _STRAY_SEARCHES:
        row.age += min(pause, DAY)
    if time // BLOCK != row.last // BLOCK:
        _next_block(all_series, series, time, armed)
    row.last = time
    # Rare queries score lower than the rest, and lower still at some hours.
    rare, hour = all_series.rare, time // HOUR % 24
    overall = (rare[series, 24, 1] + 0.5) / (rare[series, 24, 0] + 1)
    weight, total = rare[series, hour, 0], rare[series, hour, 1]
    if row.age < DAY:  # this hour has no past yet and would learn a drop at once, so add the hour before
        weight, total = weight + rare[series, (hour - 1) % 24, 0], total + rare[series, (hour - 1) % 24, 1]
    row.prior = (total + _PRIOR_SEARCHES * overall) / (weight + _PRIOR_SEARCHES)


@step
def learn_rare(all_series: Series, series: int) -> None:
    """Add the slice's rare queries to their mean score for this hour of the day, and overall.

    On the first day that mean rests on few searches, and would follow a drop before the test has found it.
    So it then stands still at the first hint of one.
    """
    row = all_series.rows[series]
    if row.armed == 1 and all_series.sizes[series, 0].evidence >= _HINT_OF_A_DROP:
        return
    for hour in (row.last // HOUR % 24, 24):
        all_series.rare[series, hour, 0] += row.rare_weight
        all_series.rare[series, hour, 1] += row.rare_total


@kernel
def _next_block(all_series: Series, series: int, time: int, armed: Ints) -> None:
    """Add the ten-minute block that has ended to what is usual for the series.

    It is a kernel and not a step, because inlining what runs so seldom only slows the compiler.
    """
    row = all_series.rows[series]
    if row.phase == WATCHING and time >= row.muted_until:
        kept = math.exp2((row.last // BLOCK - time // BLOCK) * BLOCK / _USUAL_HALF_LIFE)
        count, residual = row.sums[IN_BLOCK, COUNT], row.sums[IN_BLOCK, RESIDUAL]
        row.block_squares, row.block_count = kept * row.block_squares, kept * row.block_count
        if row.blocks:  # the first block had no baselines, so its residuals say nothing of the noise
            row.block_squares += min(residual * residual, _OUTLIER * count * row.variance)
            row.block_count += count
        row.blocks += count > 0
        add_sums(row, USUAL, kept, IN_BLOCK)
        clear_sums(row, IN_BLOCK)
        _arm(all_series, series, armed)
    if time // HOUR != row.last // HOUR:
        _next_hour(all_series, series, time // HOUR)


@step
def _arm(all_series: Series, series: int, armed: Ints) -> None:
    """Update the series' mean and variance, and set up a test for each size of drop that it is ready for."""
    row = all_series.rows[series]
    count = row.sums[USUAL, COUNT]
    row.mean = row.sums[USUAL, VALUE] / max(count, 1e-9)
    row.variance = max(
        row.block_squares / max(row.block_count, 1e-9),
        row.sums[USUAL, SQUARE] / max(count, 1e-9),
        LEAST_VARIANCE,
    )
    sizes = 0
    if row.mean >= LEAST_MEAN and row.age >= ARMED_AGE and count >= ARMED_SEARCHES:
        sizes = len(SIZES) if row.age >= FULL_AGE else len(SIZES) - 1
    elif row.mean >= LEAST_MEAN and row.age >= EARLY_AGE and count >= EARLY_SEARCHES:
        sizes = 1
    armed[0] += int(sizes > 0) - int(row.armed > 0)
    touched, row.armed = max(sizes, row.armed), sizes
    for index in range(touched):
        size, drop = all_series.sizes[series, index], SIZES[index] * row.mean
        size.slope = min(drop / row.variance, 1.0)
        # Near 1, values fall far more often than they rise far, so the Gaussian bound needs its next term.
        skew = 1 + size.slope * max(2 * row.mean - 1, 0.0) / 2
        size.reference = max(drop, size.slope * row.variance * skew) / 2
        if index >= sizes:
            size.odds = size.evidence = 0


@step
def _next_hour(all_series: Series, series: int, hour: int) -> None:
    """Record the hour that has ended, and set how much of a recurring dip the new hour is allowed."""
    row, hours = all_series.rows[series], all_series.hours
    ended = row.last // HOUR
    for skipped in range(max(ended, hour - HISTORY_HOURS), hour):
        hours[series, skipped % HISTORY_HOURS, 0] = hours[series, skipped % HISTORY_HOURS, 1] = 0
    count, residual = row.hour_count, row.hour_residual
    if row.fired_in_hour:
        count, residual = -count, max(residual, -count * (row.tolerance + _DIP_LEARNED_PER_WEEK * row.mean))
    if hour - ended < HISTORY_HOURS:
        hours[series, ended % HISTORY_HOURS, 0], hours[series, ended % HISTORY_HOURS, 1] = count, residual
    row.hour_count = row.hour_residual = row.fired_in_hour = 0
    # Look at this hour on each day of the past week, and at the four hours up to it and from it a week ago.
    row.tolerance = 0
    for first, stop, stride in ((-168, 0, 24), (-171, -167, 1), (-168, -164, 1)):
        if row.armed:
            row.tolerance = max(row.tolerance, _dip(all_series, series, hour + first, hour + stop, stride))
    if row.phase == WATCHING:
        kept = math.exp2((ended - hour) * HOUR / _RARE_HALF_LIFE)
        for each in range(24 + 1):
            all_series.rare[series, each, 0] *= kept
            all_series.rare[series, each, 1] *= kept


@step
def _dip(all_series: Series, series: int, first: int, stop: int, stride: int) -> float:
    """How far those past hours may have scored below their baselines; 0 unless they clearly did."""
    count = loss = 0.0
    for hour in range(first, stop, stride):
        searches = all_series.hours[series, hour % HISTORY_HOURS, 0]
        if searches > 0 or stride == 1:  # yesterday's incident is not today's normal
            count += abs(searches)
            loss -= all_series.hours[series, hour % HISTORY_HOURS, 1]
    if loss <= 0 or count == 0:
        return 0.0
    row = all_series.rows[series]
    noise = row.sums[USUAL, SQUARE] / max(row.sums[USUAL, COUNT], 1e-9)
    error = math.sqrt(noise / count)
    return loss / count + error if loss / count > _PLAIN_DIP * error else 0.0
