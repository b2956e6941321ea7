"""The regression alarm: says when search got worse, where, and which queries did it."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from monitor.analysis.alarm.episodes import trimmed
from monitor.analysis.alarm.exhibits import Exhibits, Shelf
from monitor.analysis.alarm.lost_feedback import LostFeedback
from monitor.analysis.alarm.queue import Queue, Run, StoredQueue
from monitor.analysis.alarm.records import (
    Record,
    alarm_records,
    notice_records,
    series_records,
    status_record,
)
from monitor.analysis.alarm.state import EVERYONE, Rules
from monitor.analysis.alarm.watcher import StoredWatcher, Watcher
from monitor.analysis.port import View
from monitor.base.arrays import LabelIds, Links
from monitor.base.stored import pack, unpack
from monitor.base.tables import END
from monitor.base.times import HOUR, MINUTE, SLICE
from monitor.formats.tags import OTHER
from monitor.ledger.entry import Entry
from monitor.scoring.alarm_feed import NAME, Feed
from monitor.scoring.watches import watches
from monitor.settings import Settings
from monitor.settings.core import ALL, Window
from monitor.windows.segments import Segment

# With known baselines and Gaussian noise a factor of 1 would keep the budget. This allows for learning them.
_ALLOWANCE = 1.5
_LONGEST_FADE = 3 * MINUTE  # nearly all feedback comes within this, however long its window
_LATE_FEEDBACK_WITHIN = HOUR  # of an episode's end, it can still explain it
_HISTORY_LIVE, _HISTORY_OF_FILES = 100, 10_000  # ended episodes per measure


class _Stored(msgspec.Struct):
    segments: list[Segment | None]
    queue: StoredQueue
    exhibits: list[Shelf]
    lost: LostFeedback
    watchers: dict[str, StoredWatcher]


class Alarms:
    name = NAME

    def __init__(self, settings: Settings, *, live: bool) -> None:
        self._segments: list[Segment | None] = [(ALL, ALL)]  # by series; None where one is free
        self._series: dict[Segment, int] = {(ALL, ALL): EVERYONE}
        self._queue, self._exhibits, self._lost = Queue(), Exhibits([]), LostFeedback()
        self._history = _HISTORY_LIVE if live else _HISTORY_OF_FILES
        self._explained = True
        self._watchers: list[Watcher] = []
        watched = watches(settings)
        for watch in watched:
            rules = Rules(
                judged=watch.basis == "judgments",
                needs_feedback=watch.needs_feedback,
                threshold=_ALLOWANCE * len(watched) * settings.false_alarm_every / SLICE,
                wait=watch.needs_feedback * (min(settings.feedback_window, _LONGEST_FADE) + 2 * SLICE),
            )
            self._watchers.append(
                Watcher(watch, rules, settings.max_alarm_baselines, self._segments, self._exhibits)
            )

    def fold(self, entry: Entry, view: View) -> None:
        if len(self._series) > 1 and entry.slices and not self._series.keys() <= view.segments.keys():
            self._drop_retired(view)
        for feed in unpack(entry.parts[NAME], list[Feed]) if NAME in entry.parts else ():
            ids = np.array([self._series_of(segment, view) for segment in feed.names], np.int32)
            self._queue.add(Run(feed.searches, _in_series(feed.segments, ids), feed.readings))
            samples = feed.samples
            self._exhibits.add(Shelf(samples.rows, _in_series(samples.segments, ids), samples.words))
        for run, within_cap in self._queue.take(view.end or 0):
            self._explained = False
            for watcher in self._watchers:
                watcher.run(run, within_cap)
        self._exhibits.tidy()
        if view.end is not None:
            previous_end = self._lost.until
            self._lost.note(view.end, view.counts)
            for watcher in self._watchers:
                watcher.expire(view.end)
                self._blame_lost_feedback(watcher, previous_end)
                watcher.closed = trimmed(watcher.closed, self._history)
                del watcher.edits[: -self._history]

    def report(self, window: Window | None, view: View) -> dict[str, Any]:
        """The history is the same for every window: an alarm is rare, and stays of interest."""
        if not self._explained:
            for watcher in self._watchers:
                watcher.explain(list(watcher.drops))
            self._explained = True
        return {
            "alarms": alarm_records(self._watchers, view.markers),
            "alarm_notices": notice_records(self._watchers, view.markers, view.end),
            "alarm_status": [
                status_record(each, view.end, self._queue.capped_share) for each in self._watchers
            ],
        }

    def gauges(self, view: View) -> Iterator[Record]:
        """How every series stands. Unlike `report` it explains nothing, so it is cheap."""
        for watcher in self._watchers:
            yield from series_records(watcher, self._segments, view.end)

    def dump(self) -> bytes:
        watchers = {watcher.watch.key: watcher.dump() for watcher in self._watchers}
        return pack(_Stored(self._segments, self._queue.dump(), self._exhibits.shelves, self._lost, watchers))

    def load(self, data: bytes) -> None:
        stored = unpack(data, _Stored)
        self._segments[:] = stored.segments
        self._series = {segment: series for series, segment in enumerate(stored.segments) if segment}
        self._queue.load(stored.queue)
        self._exhibits.shelves, self._lost, self._explained = stored.exhibits, stored.lost, False
        for watcher in self._watchers:
            if watcher.watch.key in stored.watchers:
                watcher.load(stored.watchers[watcher.watch.key])

    def _series_of(self, segment: Segment, view: View) -> int:
        if segment not in view.segments:
            segment = segment[0], OTHER
        if segment not in self._series and segment in view.segments:
            if len(self._series) == len(self._segments):
                self._segments.append(None)
            series = len(self._segments) - 1 if self._segments[-1] is None else self._segments.index(None)
            self._segments[series], self._series[segment] = segment, series
        return self._series.get(segment, END)

    def _drop_retired(self, view: View) -> None:
        retired = sorted(self._series.pop(segment) for segment in self._series.keys() - view.segments.keys())
        for watcher in self._watchers:
            watcher.forget(retired, view.end or 0, "segment_dropped")
        for series in retired:
            self._segments[series] = None

    def _blame_lost_feedback(self, watcher: Watcher, previous_end: int) -> None:
        """Late feedback shows only when it has come, so an alarm may be taken back."""
        if not watcher.watch.needs_feedback:
            return
        for episode in watcher.drops.values():
            if episode.cause != "feedback_unplaced":
                episode.cause = "feedback_late" if self._lost.explains(episode) else None
        for episode in reversed(watcher.closed):
            if (episode.cleared_at or 0) < previous_end - _LATE_FEEDBACK_WITHIN:
                break
            if episode.cause is None and self._lost.explains(episode):
                episode.cause = "feedback_late"


def _in_series(segments: LabelIds, ids: Links) -> Links:
    series = np.full((len(segments), 1 + segments.shape[1]), EVERYONE, np.int32)
    for slot in range(segments.shape[1]):
        series[:, 1 + slot] = ids.take(segments[:, slot])
    return series
