"""Compares a window or a range with an earlier period, allowing for clicks still to come."""

import math
from collections.abc import Mapping
from operator import itemgetter

from monitor.base.counts import DELAY, DELAY_SECONDS
from monitor.base.times import HOUR, SECOND, parse_duration
from monitor.core.scoring.layout import Record
from monitor.core.windows.history import History
from monitor.core.windows.periods import Range, floor
from monitor.measures import Measure
from monitor.measures.behaviour import zero_results
from monitor.settings import Settings
from monitor.settings.core import ALL, Window
from monitor.web.readings import Readings

_UNSEEN_SLOW = 3  # so many slow clicks are assumed beside those counted, since a few clicks prove little
_SERIES = ("dimension", "segment", "basis", "measure")
_series, _place = itemgetter(*_SERIES), itemgetter("dimension", "segment", "basis")


def asked_range(
    history: History, asked: Mapping[str, str], end: int | None
) -> tuple[Range | None, str | None]:
    """The range of a link's `last`, or `since` and `until`, or else what is wrong with them."""
    try:
        if "last" in asked and history.is_kept and end is not None:
            until = floor(end, HOUR) + HOUR
            return history.used(until - max(parse_duration(asked["last"][:40]), HOUR), until, end), None
        return history.asked({name: asked[name] for name in asked.keys() & {"since", "until"}}, end), None
    except ValueError as error:
        return None, str(error)


def settling_time(settings: Settings) -> int:
    """For how long after its first score a search can still gain feedback."""
    return max(settings.feedback_window + settings.lateness - settings.hold, 0)


def needs_feedback(measure: Measure) -> bool:
    """Whether feedback changes its score on clicks."""
    return measure.definition.name != zero_results.name


def comparison(readings: Readings, shown: Window | Range, report: Record, before: Range) -> list[Record]:
    """Each score's `difference` from an earlier period; None for a loss that slow clicks may make up.

    The newest searches lack their slow clicks. So a loss is certain only when it is more than those clicks'
    part of the score, or when the alarm, which slow clicks do not sway, has found it.
    """
    missing = _unsettled_share(readings, shown) * _slow_share(readings)
    measures = {measure.name: measure for measure in readings.layout.measures}
    segments, sums = readings.history.read(before)
    others = {_series(row): row for row in readings.layout.scores(sums, segments)}
    firing = {_place(alarm) for alarm in report.get("alarms", ()) if not alarm["cleared_at"]}
    rows = []
    for score in report["scores"]:
        measure, earlier = measures[score["measure"]], others.get(_series(score))
        if earlier is None or score["value"] is None:
            continue
        other, errors = earlier["value"], (score["stderr"], earlier["stderr"])
        difference: float | None = round(score["value"] - other, 6)
        if score["basis"] == "clicks" and needs_feedback(measure) and _place(score) not in firing:
            loss = other - score["value"] if measure.higher_is_better else score["value"] - other
            at_stake = 1 - other if measure.bounded and not measure.higher_is_better else other
            difference = None if 0 < loss <= missing * at_stake else difference
        stderr = None if None in errors else round(math.hypot(*errors), 6)
        rows.append(
            {key: score[key] for key in _SERIES}
            | {"difference": difference, "before": other, "stderr": stderr}
        )
    return rows


def _slow_share(readings: Readings) -> float:
    """A high guess at the share of a search's feedback that its first score lacks."""
    settings, counts = readings.settings, readings.view.counts
    slow = total = _UNSEEN_SLOW
    for shortest, longest in zip((0, *DELAY_SECONDS), DELAY_SECONDS, strict=False):
        if shortest * SECOND < settings.feedback_window:
            total += (count := counts.get(f"{DELAY}/{longest}", 0))
            slow += count * (longest * SECOND > settings.first_window)
    return slow / total


def _unsettled_share(readings: Readings, shown: Window | Range) -> float:
    """The share of the searches that can still gain feedback, rounded up to whole buckets or hours."""
    end, settling = readings.workers.complete_until, settling_time(readings.settings)
    if end is None or not settling:
        return 0.0
    if isinstance(shown, Range):
        newest = Range(max(shown.since, floor(end - settling, HOUR)), shown.until)
        recent, whole = (readings.history.of_segment(span, (ALL, ALL))[0] for span in (newest, shown))
        return float(recent / max(whole, 1))
    starts, step, sums = readings.buckets(shown, (ALL, ALL))
    searches = readings.layout.searches(sums).tolist()
    recent = sum(
        count for start, count in zip(starts, searches, strict=True) if start + step > end - settling
    )
    return float(recent / max(sum(searches), 1))
