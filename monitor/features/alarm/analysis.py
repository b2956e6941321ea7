"""The alarm's half of a reporter: takes the workers' searches in the order of time, and reports episodes."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from monitor.base.arrays import LabelIds, Links
from monitor.base.bounds import Bounds
from monitor.base.metrics import Samples
from monitor.base.stored import pack, unpack
from monitor.base.tables import END
from monitor.base.times import HOUR, MINUTE, SLICE
from monitor.core.windows.segments import Segment
from monitor.events.tags import OTHER
from monitor.features.alarm import metrics
from monitor.features.alarm.episodes import trimmed
from monitor.features.alarm.examples import Examples, SampleBlock
from monitor.features.alarm.feed import NAME, Feed
from monitor.features.alarm.lost_feedback import LostFeedback
from monitor.features.alarm.monitored import monitored_measures
from monitor.features.alarm.queue import FeedChunk, SearchQueue, StoredQueue
from monitor.features.alarm.records import (
    alarm_records,
    firing_incident,
    notice_records,
    series_records,
    status_record,
)
from monitor.features.alarm.settings import AlarmSettings
from monitor.features.alarm.state import EVERYONE, DetectorRules
from monitor.features.alarm.tracker import StoredTracker, Tracker
from monitor.features.port import Analysis, View
from monitor.ledger.entry import Acceptance, Entry
from monitor.settings import Settings
from monitor.settings.core import ALL, Window

# A factor on the threshold. With known baselines and Gaussian noise, 1 would keep the budget of false
# alarms; the rest allows for the error of learning them.
_ALLOWANCE = 1.5
_LONGEST_FADE = 3 * MINUTE  # nearly all feedback comes this soon after its search, whatever the window
_CLOCK_SKEW = 5 * MINUTE  # how far ahead of stream time a marker may be dated, and still count
_LATE_FEEDBACK_WITHIN = HOUR  # how long after an episode's end late feedback can still explain it


class _Stored(msgspec.Struct):
    segments: list[Segment | None]
    queue: StoredQueue
    examples: list[SampleBlock]
    lost: LostFeedback
    trackers: dict[str, StoredTracker]


class Alarms(Analysis):
    """Feeds the queued searches to one `Tracker` per monitored measure, and numbers the segments for them."""

    name = NAME

    def __init__(self, settings: Settings, bounds: Bounds) -> None:
        self._segments: list[Segment | None] = [(ALL, ALL)]  # by series; None where one is free
        self._series: dict[Segment, int] = {(ALL, ALL): EVERYONE}
        self._queue = SearchQueue(whole_log=bounds.whole_log)
        self._examples, self._lost = Examples([]), LostFeedback()
        self._most_episodes, self._hold = bounds.episodes, settings.hold
        self._explained = True  # whether the open drops' lists of queries are up to date
        self._trackers: list[Tracker] = []
        own, measures = settings.section(AlarmSettings), monitored_measures(settings)
        for monitored in measures:
            rules = DetectorRules(
                judged=monitored.basis != "clicks",
                by_model=monitored.basis == "model",
                needs_feedback=monitored.needs_feedback,
                threshold=_ALLOWANCE * len(measures) * own.false_alarm_every / SLICE,
                wait=monitored.needs_feedback * (min(settings.first_window, _LONGEST_FADE) + 2 * SLICE),
            )
            tracker = Tracker(monitored, rules, own.max_alarm_baselines, self._segments, self._examples)
            self._trackers.append(tracker)

    def fold(self, entry: Entry, view: View) -> None:
        if len(self._series) > 1 and entry.slices and not self._series.keys() <= view.segments.keys():
            self._drop_retired(view)
        feeds = self.items_in(entry, Feed)
        # The clock that has gone back may be the wrong one, so the alarm follows only once searches do.
        if (went_back := view.end is not None and view.end + _CLOCK_SKEW < self._lost.until) and feeds:
            self._set_back((view.end or 0) // SLICE * SLICE)
        for feed in feeds:
            ids = np.array([self._series_of(segment, view) for segment in feed.names], np.int32)
            self._queue.add(FeedChunk(feed.searches, _in_series(feed.segments, ids), feed.readings))
            samples = feed.samples
            self._examples.add(SampleBlock(samples.rows, _in_series(samples.segments, ids), samples.words))
        for chunk, within_cap in self._queue.take(view.end or 0):
            self._explained = False
            for tracker in self._trackers:
                tracker.add(chunk, within_cap)
        self._examples.tidy()
        if view.end is not None and not went_back:
            previous_end = self._lost.until
            self._lost.note(view.end, view.counts)
            for tracker in self._trackers:
                tracker.expire(view.end)
                self._blame_lost_feedback(tracker, previous_end)
                tracker.closed = trimmed(tracker.closed, self._most_episodes)
                del tracker.edits[: -self._most_episodes]

    def accept(self, acceptance: Acceptance, view: View) -> None:
        for tracker in self._trackers:
            if incident := firing_incident(tracker, acceptance.alarm):
                now = max(view.end or 0, *(episode.fired_at for episode in incident))
                tracker.accept(incident, now, acceptance.note)

    def report(self, window: Window | None, view: View) -> dict[str, Any]:
        """Every window gets the same list of alarms, because they are rare and stay of interest."""
        if not self._explained:
            for tracker in self._trackers:
                tracker.explain(list(tracker.drops))
            self._explained = True
        return {
            "alarms": alarm_records(self._trackers, view.markers),
            "alarm_notices": notice_records(self._trackers, view.markers, view.end),
            "alarm_status": [
                status_record(each, view.end, self._queue.capped_share) for each in self._trackers
            ],
        }

    def samples(self, view: View) -> Iterator[Samples]:
        """Unlike `report` it names no queries, so a scrape is cheap."""
        series = [
            record
            for tracker in self._trackers
            for record in series_records(tracker, self._segments, view.end)
        ]
        # A marker from a wrong clock would otherwise stay the latest for good.
        latest = (view.end or 0) + self._hold + _CLOCK_SKEW
        return metrics.samples(series, [marker for marker in view.markers if marker[0] <= latest])

    def dump(self) -> bytes:
        trackers = {tracker.monitored.key: tracker.dump() for tracker in self._trackers}
        return pack(_Stored(self._segments, self._queue.dump(), self._examples.blocks, self._lost, trackers))

    def load(self, data: bytes) -> None:
        stored = unpack(data, _Stored)
        self._segments[:] = stored.segments
        self._series = {segment: series for series, segment in enumerate(stored.segments) if segment}
        self._queue.load(stored.queue)
        self._examples.blocks, self._lost, self._explained = stored.examples, stored.lost, False
        for tracker in self._trackers:
            if tracker.monitored.key in stored.trackers:
                tracker.load(stored.trackers[tracker.monitored.key])

    def _set_back(self, time: int) -> None:
        self._queue.set_back(time)
        self._examples.set_back(time)
        self._lost.set_back(time)
        for tracker in self._trackers:
            tracker.set_back(time)

    def _series_of(self, segment: Segment, view: View) -> int:
        """The number of a segment's series, which is made on first use. END if the segment is not kept."""
        if segment not in view.segments:
            segment = segment[0], OTHER
        if segment not in self._series and segment in view.segments:
            if len(self._series) == len(self._segments):
                self._segments.append(None)
            series = len(self._segments) - 1 if self._segments[-1] is None else self._segments.index(None)
            self._segments[series], self._series[segment] = segment, series
        return self._series.get(segment, END)

    def _drop_retired(self, view: View) -> None:
        """Free the series of the segments that the reporter no longer keeps."""
        retired = sorted(self._series.pop(segment) for segment in self._series.keys() - view.segments.keys())
        for tracker in self._trackers:
            tracker.forget(retired, view.end or 0, "segment_dropped")
        for series in retired:
            self._segments[series] = None

    def _blame_lost_feedback(self, tracker: Tracker, previous_end: int) -> None:
        """Turn an alarm into a notice where late feedback explains it.

        Feedback is known to be late only once it has come, so this may take back an alarm that has ended.
        """
        if not tracker.monitored.needs_feedback:
            return
        for episode in tracker.drops.values():
            if episode.cause != "feedback_unplaced":
                episode.cause = "feedback_late" if self._lost.explains(episode) else None
        for episode in reversed(tracker.closed):
            if (episode.cleared_at or 0) < previous_end - _LATE_FEEDBACK_WITHIN:
                break
            if episode.cause is None and self._lost.explains(episode):
                episode.cause = "feedback_late"


def _in_series(segments: LabelIds, ids: Links) -> Links:
    """Per search, the series that it belongs to: all traffic, and then one per dimension."""
    series = np.full((len(segments), 1 + segments.shape[1]), EVERYONE, np.int32)
    for slot in range(segments.shape[1]):
        series[:, 1 + slot] = ids.take(segments[:, slot])
    return series
