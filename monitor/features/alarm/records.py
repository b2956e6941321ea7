"""The alarm's part of the JSON report."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias, get_args

from monitor.base.alarms import alarm_id
from monitor.base.times import HOUR, NEVER, format_time
from monitor.core.scoring.layout import Record
from monitor.core.windows.segments import Segment
from monitor.features.alarm import learning
from monitor.features.alarm.episodes import Cause, Culprit, Episode, leaders
from monitor.features.alarm.monitored import MonitoredMeasure
from monitor.features.alarm.queue import SEARCHES_PER_USER
from monitor.features.alarm.scan import EDITS_APART
from monitor.features.alarm.state import COUNT, EVERYONE, IN_BLOCK, SIZES, USUAL, VALUE
from monitor.features.alarm.tracker import Tracker

Markers: TypeAlias = Sequence[tuple[int, str]]

_DIGITS = 4
_MARKERS = 5
_MOSTLY_CAPPED = (
    f"The alarm leaves out most searches: it takes {SEARCHES_PER_USER} of one user_id in ten minutes. If many"
    " people share an id, such as 'anonymous', send none for them."
)
_CAUSE_TEXTS: dict[Cause, str] = {
    "feedback_stopped": "Feedback stopped while searches went on, with their usual results. Check click"
    " tracking and its shipper. Ranking is not watched on clicks until feedback is back.",
    "feedback_late": "The score fell, but so much feedback came late or found no search as to explain it."
    " Check the shipper's lag and the search ids, or raise --hold.",
    "feedback_unplaced": "The score fell because feedback cannot be given a rank: searches have lost their"
    " lists, or clicks name documents that are not in them. Check that `results` are logged, with the same"
    " ids as the clicks.",
    "unjudged_results": "The score fell because new results have no judgments, but clicks on the same"
    " searches show that users are no worse off. Judge the new results, which `searchmon judgments todo`"
    " lists.",
    "judgments_edited": "Judgments changed, so the score may have moved without any change in ranking. An"
    " edited query whose results are as usual is compared with its past from the edit on.",
}


def alarm_records(trackers: Sequence[Tracker], markers: Markers) -> list[Record]:
    """The alarms, grouped by incident: firing ones first, then the newest.

    Within an incident, the leading alarm comes before those that it explains.
    """
    groups = [(tracker, group) for tracker in trackers for group in _groups(tracker, None)]
    groups.sort(key=lambda each: (all(one.cleared_at for one in each[1]), -each[1][0].fired_at))
    return [
        _record(tracker, episode, markers)
        | {"explained_by": None if episode is group[0] else _segment(group[0].segment)}
        for tracker, group in groups
        for episode in group
    ]


def firing_incident(tracker: Tracker, wanted: str) -> list[Episode]:
    """The firing episodes of the incident that has the alarm with this id, the leading one first."""
    groups = _groups(tracker, None, only_open=True)
    return next((group for group in groups if wanted in (_id(tracker, each) for each in group)), [])


def notice_records(trackers: Sequence[Tracker], markers: Markers, end: int | None) -> list[Record]:
    """Changes that are not the ranking's fault, one per cause and incident."""
    records = []
    for tracker in trackers:
        for cause in get_args(Cause):
            for lead, *others in _groups(tracker, cause):
                record = _record(tracker, lead, markers) | {"cause": cause, "text": _CAUSE_TEXTS[cause]}
                record["also_in"] = [_segment(each.segment) for each in others]
                if cause == "judgments_edited":
                    record["edited_queries"] = lead.edits
                    record |= {"cleared_at": None} if _still_editing(lead, end) else {}
                records.append(record)
    records.sort(key=lambda record: (record["cleared_at"] is None, record["fired_at"]), reverse=True)
    return records


def status_record(tracker: Tracker, end: int | None, capped_share: float) -> Record:
    """The state of one measure: how far it has learned on all traffic, and how many segments are armed."""
    rows, sums = tracker.series.rows, tracker.series.sums
    age, armed, last = (int(rows[EVERYONE][name]) for name in ("age", "armed", "last"))
    searches = float(sums[EVERYONE, USUAL, COUNT] + sums[EVERYONE, IN_BLOCK, COUNT])
    next_drop, wait = _next_step(armed, age, searches)
    if not last or (
        searches >= learning.ARMED_SEARCHES and not sums[EVERYONE, [USUAL, IN_BLOCK], VALUE].any()
    ):
        state, wait = "no_data", None
    elif rows[EVERYONE]["muted_until"] > (end or 0):
        state = "held"
    else:
        state = "watching" if armed else "learning"
    watched = int((rows["armed"][1:] > 0).sum())
    return {
        **_labels(tracker.monitored),
        "state": state,
        "smallest_drop": SIZES[armed - 1] if armed else None,
        "next_drop": next_drop,
        "learning_until": None if wait is None else format_time(last + wait),
        "segments_watched": watched,
        "segments_learning": int((rows["last"][1:] > 0).sum()) - watched,
        "warning": _MOSTLY_CAPPED if capped_share > 0.75 else None,
    }


def series_records(tracker: Tracker, segments: Sequence[Segment | None], end: int | None) -> Iterator[Record]:
    """The current state of each series, from which the metrics are made."""
    rows, labels = tracker.series.rows, _labels(tracker.monitored)
    leading = {group[0].segment for group in _groups(tracker, None, only_open=True)}
    noticed = {
        group[0].segment: cause
        for cause in get_args(Cause)
        for group in _groups(tracker, cause, only_open=True)
    }
    if tracker.edits and _still_editing(tracker.edits[-1], end):
        noticed.setdefault(tracker.edits[-1].segment, "judgments_edited")
    columns = (rows[name].tolist() for name in ("last", "armed", "muted_until"))
    for series, (segment, last, armed, muted_until) in enumerate(zip(segments, *columns, strict=False)):
        if segment and (last or series == EVERYONE):
            drop = tracker.drops.get(series)
            firing = drop is not None and drop.cause is None
            yield labels | _segment(segment) | {
                "firing": firing,
                "leads": firing and segment in leading,
                "drop": drop.before - drop.since if drop and firing else None,
                "smallest_drop": SIZES[armed - 1] if armed and muted_until <= (end or 0) else None,
                "cause": noticed.get(segment),
            }  # fmt: skip


def _next_step(armed: int, age: int, searches: float) -> tuple[float | None, int | None]:
    """The next size of drop to be armed, and how long that takes if traffic stays as it was."""
    if armed:
        steps = {1: (SIZES[-2], learning.ARMED_AGE), len(SIZES) - 1: (SIZES[-1], learning.FULL_AGE)}
        size, at = steps.get(armed, (None, NEVER))
        return size, None if size is None else max(at - age, 0) + learning.BLOCK
    if not searches:
        return None, None
    early, usual = (
        max(least_age, round(age * least / searches))
        for least_age, least in (
            (learning.EARLY_AGE, learning.EARLY_SEARCHES),
            (learning.ARMED_AGE, learning.ARMED_SEARCHES),
        )
    )
    if not age or min(early, usual) > learning.FULL_AGE:  # too little traffic to tell
        return SIZES[-2], learning.ARMED_AGE if age < HOUR else None
    return SIZES[0] if early < usual else SIZES[-2], max(min(early, usual) - age, 0) + learning.BLOCK


def _still_editing(edit: Episode, end: int | None) -> bool:
    return (end or 0) - (edit.cleared_at or edit.fired_at) < EDITS_APART


def _groups(tracker: Tracker, cause: Cause | None, *, only_open: bool = False) -> list[list[Episode]]:
    """The episodes with this cause, as a list per incident that starts with its leading episode."""
    ended = () if only_open else (*tracker.closed, *tracker.edits)
    episodes = [
        each for each in (*tracker.drops.values(), *tracker.silences.values(), *ended) if each.cause == cause
    ]
    episodes.sort(key=lambda each: (each.fired_at, each.segment))
    groups: dict[int, list[Episode]] = {}
    for episode, leader in zip(episodes, leaders(episodes), strict=True):
        group = groups.setdefault(leader, [episodes[leader]])
        if episode is not group[0]:
            group.append(episode)
    return list(groups.values())


def _labels(monitored: MonitoredMeasure) -> Record:
    return {"basis": monitored.basis, "measure": monitored.measure.name}


def _segment(segment: Segment) -> Record:
    return {"dimension": segment[0], "segment": segment[1]}


def _id(tracker: Tracker, episode: Episode) -> str:
    labels = _labels(tracker.monitored) | _segment(episode.segment)
    return alarm_id(labels | {"fired_at": format_time(episode.fired_at)})


def _record(tracker: Tracker, episode: Episode, markers: Markers) -> Record:
    monitored, ended, measured = tracker.monitored, episode.cleared_at, episode.searches > 0
    # A change is dated roughly, and a release takes a while to reach everyone.
    earliest = episode.changed_at - max(HOUR, episode.fired_at - episode.changed_at)
    near = [marker for marker in markers if earliest <= marker[0] <= episode.fired_at]
    near = sorted(sorted(near, key=lambda marker: abs(marker[0] - episode.changed_at))[:_MARKERS])
    return {
        "id": _id(tracker, episode),
        **_segment(episode.segment),
        **_labels(monitored),
        "changed_at": format_time(episode.changed_at),
        "fired_at": format_time(episode.fired_at),
        "cleared_at": None if ended is None else format_time(ended),
        "outcome": episode.outcome,
        "note": episode.note,
        "searches": episode.searches if measured else None,
        "before": _value(monitored, episode.before) if measured else None,
        "since": _value(monitored, episode.since) if measured else None,
        "drop": round(episode.before - episode.since, _DIGITS) if measured else None,
        "unjudged_share": None if episode.unjudged_share is None else round(episode.unjudged_share, 2),
        "markers": [{"timestamp": format_time(time), "text": text} for time, text in near],
        "queries_from": None if episode.queries_from is None else format_time(episode.queries_from),
        "queries": [_culprit(monitored, culprit) for culprit in episode.queries],
    }


def _value(monitored: MonitoredMeasure, value: float) -> float:
    return round(monitored.upright(min(max(value, 0.0), 1.0)), _DIGITS)


def _culprit(monitored: MonitoredMeasure, culprit: Culprit) -> Record:
    return {
        "query": culprit.example.query,
        "searches": culprit.searches,
        "loss": round(culprit.loss, _DIGITS),
        "before": _value(monitored, culprit.before),
        "since": _value(monitored, culprit.since),
        "results_before": culprit.example.before,
        "results_since": culprit.example.since,
        "search_ids": culprit.example.search_ids,
    }
