"""Gathers what the page draws: the JSON report, with history and an earlier period to compare with."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from monitor.base.arrays import Floats
from monitor.base.plain import REASON_DESCRIPTIONS
from monitor.base.times import DAY, HOUR, format_duration, format_time
from monitor.core.scoring.layout import Record, rounded
from monitor.core.scoring.lead import lead_measure
from monitor.core.windows.periods import Range, floor
from monitor.core.windows.segments import Segment
from monitor.features.port import Shown
from monitor.settings.core import ALL, TOTAL, Window
from monitor.web.page.comparison import asked_range, comparison, needs_feedback, settling_time
from monitor.web.readings import Readings

EVERYTHING = (ALL, ALL)
_MOST_HISTORIES = 100  # in one file; those of the largest segments
_PER_SEGMENT = ("confusion", "curves", "latency")


def live_data(readings: Readings, asked: Mapping[str, str]) -> Record:
    """The data for one update of the served page. Only the chosen segment has details, to keep it small."""
    windows = sorted(readings.settings.window, key=lambda each: each.length)
    names, history = [*(each.name for each in windows), TOTAL], readings.history
    with readings.lock:
        current, window = readings.window_sums(), asked.get("window")
        workers, end = current.workers, current.workers.complete_until
        searches = {name: readings.layout.searches(sums) for name, sums in current.sums.items()}
        span, problem = asked_range(history, asked, end)
        if span:
            window = TOTAL
        elif window not in names:  # the shortest of an hour or more that has searches
            usual = [each.name for each in windows if each.length >= HOUR] or names[-2:]
            window = next((name for name in [*usual, TOTAL] if searches[name][0]), usual[0])
        chosen, report = readings.window(window), readings.report(window)
        segments, sums = history.read(span) if span else (current.segments, current.sums[window])
        segment = asked.get("dimension", ALL), asked.get("segment", ALL)
        segment = segment if segment in segments else EVERYTHING
        shown = span or history.of_window(chosen and chosen.length, end)
        if span:  # alarms, experiments and the like know no range
            report |= readings.report_range(span)
        if chosen or history.since is None:
            histories = [_history(readings, each, segment) for each in ([chosen] if chosen else windows[-1:])]
        else:
            histories = [_range_history(readings, shown, segment)]
        week = asked.get("versus") == "week" and shown.until - shown.since <= 7 * DAY + HOUR
        before = history.before(shown, chosen and chosen.length, week=week) if span or chosen else None
        compared = before and {
            **history.described(before),
            "week": week,
            "scores": comparison(readings, chosen or shown, report, before),
        }
        details: Record = {}
        kept = None
        if history.since is not None:
            kept = {"since": format_time(history.since), "shown": history.described(shown)}
            for analysis in readings.analyses.values():
                details |= analysis.details(Shown(shown, before, segment, asked), readings.view)
    for key in _PER_SEGMENT:
        report[key] = [row for row in report[key] if (row["dimension"], row["segment"]) == segment]
    return {
        **_common(readings, report, segments, readings.layout.searches(sums).tolist(), histories),
        **details,
        "windows": names,
        "window_lengths": [each.length for each in windows],
        "kept": kept,
        "range_problem": problem,
        "comparison": compared,
        "settling": settling_time(readings.settings),
        "searches_ever": int(searches[TOTAL][0]),
        "pending_searches": workers.pending_searches,
        "stream_time": None if workers.stream_time is None else format_time(workers.stream_time),
    }


def file_data(readings: Readings) -> Record:
    """The data of the page as a file. A run over files has at most one window, which spans the log."""
    current = readings.window_sums([TOTAL])
    searches = readings.layout.searches(current.sums[TOTAL])
    largest = [current.segments[at] for at in np.argsort(-searches, kind="stable")[:_MOST_HISTORIES]]
    histories = [
        _history(readings, span, segment) for span in readings.settings.window for segment in largest
    ]
    report = readings.report(TOTAL)
    embedded: Record = {}
    with readings.lock:
        for analysis in readings.analyses.values():
            embedded |= analysis.embedded(readings.view)
    return {
        **_common(readings, report, current.segments, searches.tolist(), histories),
        "windows": [TOTAL],
        "window_lengths": [],
        "comparison": None,
        "settling": 0,
        "searches_ever": report["searches"],
        **embedded,
    }


def _common(
    readings: Readings,
    report: Record,
    segments: Sequence[Segment],
    searches: list[int],
    histories: list[Record],
) -> Record:
    return {
        "report": report,
        "histories": histories,
        "segments": [
            {"dimension": dimension, "segment": segment, "searches": count}
            for (dimension, segment), count in zip(segments, searches, strict=True)
        ],
        "measures": [
            {
                "name": measure.name,
                "family": measure.definition.name,
                "description": measure.definition.description,
                "bounded": measure.bounded,
                "higher_is_better": measure.higher_is_better,
                "needs_feedback": needs_feedback(measure),
                "leads": [basis for basis in readings.layout.bases if lead_measure(basis).key == measure.key],
            }
            for measure in readings.layout.measures
        ],
        "with_model": "model" in readings.layout.bases,
        "reasons": REASON_DESCRIPTIONS,
        "hold": format_duration(readings.settings.hold),
    }


def _history(readings: Readings, window: Window, segment: Segment) -> dict[str, Any]:
    starts, step, sums = readings.buckets(window, segment)
    frame = {"length": window.length, "end": readings.workers.complete_until, "step": step, "starts": starts}
    return frame | _series(readings, segment, sums)


def _range_history(readings: Readings, span: Range, segment: Segment) -> dict[str, Any]:
    step, steps = readings.history.plotted(span, hourly_for=7 * DAY)
    rows = {floor(each.since, step): readings.history.of_segment(each, segment) for each in steps}
    starts = [start for start, row in rows.items() if row[0]]
    sums = np.array([rows[start] for start in starts]).reshape(-1, len(readings.layout.columns))
    end = min(span.until, readings.workers.complete_until or span.until)
    frame = {
        "length": end - max(span.since, readings.history.since or 0),
        "end": end,
        "step": step,
        "starts": starts,
    }
    return frame | {"ranged": True} | _series(readings, segment, sums)


def _series(readings: Readings, segment: Segment, sums: Floats) -> dict[str, Any]:
    layout, series = readings.layout, []
    for basis in layout.bases:
        for measure in (measure for measure in layout.measures if measure.applies_to(basis)):
            value, _, stderr = layout.estimate(sums, measure, basis)
            if not np.isnan(value).all():
                values, errors = rounded(np.round([value, stderr], 6))
                series.append({"basis": basis, "measure": measure.name, "values": values, "errors": errors})
    return {
        "dimension": segment[0],
        "segment": segment[1],
        "searches": layout.searches(sums).tolist(),
        "series": series,
    }
