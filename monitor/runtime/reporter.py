"""The reporter: adds up ledger entries, and makes reports from the sums. Any thread may call it."""

import threading
from collections import Counter
from collections.abc import Sequence
from typing import Any

import msgspec

from monitor import features
from monitor.base.arrays import Floats
from monitor.base.bounds import Bounds
from monitor.base.counts import DROPPED, READ, RECEIVED, SENT, USED, family
from monitor.base.errors import UserError, did_you_mean
from monitor.base.stored import pack, unpack
from monitor.base.times import format_time
from monitor.core.scoring.layout import Layout
from monitor.core.scoring.slices import bucket_length
from monitor.core.windows.history import History
from monitor.core.windows.peaks import Peaks
from monitor.core.windows.periods import Archive, Range
from monitor.core.windows.segments import Caps, Segment
from monitor.core.windows.sums import Sums
from monitor.features.port import Analysis, ReporterContext, View
from monitor.ledger.archive import SqliteArchive
from monitor.ledger.entry import Acceptance, Entry
from monitor.runtime.bounds import of_service
from monitor.runtime.worker import ONLY_SHARE
from monitor.settings import Settings
from monitor.settings.core import TOTAL, Window
from monitor.web.readings import Counters, WindowSums, WorkerStatus

_MOST_MARKERS = 200
_LAST_TIME = 253_402_300_799_000  # the end of the year 9999


class _Stored(msgspec.Struct):
    shares: dict[str, WorkerStatus]
    counts: dict[str, int]
    markers: list[tuple[int, str]]
    sums: bytes
    analyses: dict[str, bytes]
    peaks: Peaks = msgspec.field(default_factory=Peaks)
    history: bytes | None = None


class Reporter:
    def __init__(
        self,
        settings: Settings,
        snapshot: bytes | None = None,
        *,
        bounds: Bounds | None = None,
        shares: Sequence[str] = (ONLY_SHARE,),
        archive: Archive | None = None,
        with_features: bool = True,
    ) -> None:
        """Windows are empty until every one of `shares` has an entry. The default bounds are a service's."""
        self.settings, bounds = settings, bounds or of_service(settings)
        self.layout = Layout(settings.measure, settings.collection_size, settings.model_id)
        self.lock = threading.RLock()
        archive = archive or SqliteArchive()
        self.history = History(archive, self.layout.columns, bounds.history)
        context = ReporterContext(settings, bounds, self.layout, self.lock, archive, self.history)
        makers = features.provided("feature", "analyses") if with_features else []
        self.analyses: dict[str, Analysis] = {each.name: each for make in makers for each in make(context)}
        self._windows = {window.name: window for window in settings.window}
        caps = Caps(bounds.dimensions, bounds.segments, bounds.segment_idle)
        self._sums = Sums(
            self.layout.columns,
            [window.length for window in settings.window],
            caps,
            settings.by,
            self.history if bounds.history else None,
        )
        self._is_service = not bounds.whole_log
        self._shares = dict.fromkeys(shares, WorkerStatus())
        self._counts: Counter[str] = Counter()
        self._peaks = Peaks()
        self._markers: list[tuple[int, str]] = []
        if snapshot:
            self._load(unpack(snapshot, _Stored))

    @property
    def windows(self) -> list[str]:
        return [*self._windows, TOTAL]

    @property
    def workers(self) -> WorkerStatus:
        """The times of the slowest share, and what is pending in all shares together."""
        with self.lock:
            stream_times, ends, searches, records = zip(*self._shares.values(), strict=True)
        slowest = [None if None in times else min(times) for times in (stream_times, ends)]
        return WorkerStatus(slowest[0], slowest[1], sum(searches), sum(records))

    @property
    def pending_by_share(self) -> dict[str, int]:
        """How many records each share held at its last entry."""
        with self.lock:
            return {share: status.pending_records for share, status in self._shares.items()}

    @property
    def view(self) -> View:
        """What analyses may see of the reporter. Hold `lock` while using it."""
        end = self.workers.complete_until
        return View(end, self._counts, self._sums.segments.rows, self._markers, self._sums)

    def fold(self, entry: Entry) -> None:
        with self.lock:
            self._shares[entry.share] = WorkerStatus(
                entry.stream_time, entry.complete_until, entry.pending_searches, entry.pending_records
            )
            self._peaks.note_counts(self._counts, entry.counts)
            self._counts.update(entry.counts)
            if entry.markers:
                dated = [marker for marker in entry.markers if 0 <= marker[0] <= _LAST_TIME]
                # The nearest are kept, so that markers from a wrong clock cannot push out the others.
                now = entry.stream_time or _LAST_TIME
                nearest = sorted({*self._markers, *dated}, key=lambda marker: (abs(marker[0] - now), marker))
                self._markers = sorted(nearest[:_MOST_MARKERS])
            view = self.view
            self._add_slices(entry, view.end)
            if view.end is not None:
                self._sums.expire(view.end)
            if self._is_service:
                self.history.periods.move_on(view.end)
            for analysis in self.analyses.values():
                analysis.fold(entry, view)
            for acceptance in entry.acceptances:
                self.accept(acceptance)

    def accept(self, acceptance: Acceptance) -> None:
        """Fold an acceptance that was read from the ledger."""
        with self.lock:
            for analysis in self.analyses.values():
                analysis.accept(acceptance, self.view)

    def window(self, name: str) -> Window | None:
        """The window of this name, or None for `total`."""
        if name not in self.windows:
            raise UserError(f'unknown window "{name[:40]}"{did_you_mean(name[:40], self.windows)}')
        return self._windows.get(name)

    def window_sums(self, windows: Sequence[str] | None = None) -> WindowSums:
        """The counts and the sums of these windows (by default all), as of one moment."""
        with self.lock:
            workers, segments = self.workers, self._sums.segments.in_order()
            lengths = {
                name: (window := self.window(name)) and window.length for name in windows or self.windows
            }
            sums = {
                name: self._sums.read(length or None, workers.complete_until, segments)
                for name, length in lengths.items()
            }
            return WindowSums(workers, dict(self._counts), segments, sums)

    def counters(self) -> Counters:
        with self.lock:
            segments = self._sums.segments.in_order()
            sums = self.layout.counters(self._sums.read(None, None, segments))
            return Counters(
                self._peaks.held_counts(self._counts), segments, self._peaks.held_sums(segments, sums)
            )

    def report(self, window: str = TOTAL) -> dict[str, Any]:
        """The JSON report."""
        with self.lock:
            workers, counts, segments, by_window = self.window_sums([window])
            view = self.view
            found: dict[str, Any] = {}
            markers = self._markers
            for analysis in self.analyses.values():
                for key, value in analysis.report(self.window(window), view).items():
                    found[key] = found[key] + value if key in found else value
        sums, end = by_window[window], workers.complete_until
        since, until = self.settings.since, self.settings.until
        asked = ({"since": since} if since else {}) | {"until": until or end}
        return {
            "window": window,
            **{name: None if time is None else format_time(time) for name, time in asked.items()},
            **self._scores(segments, sums, _event_account(counts, workers), markers),
            **found,
        }

    def report_range(self, span: Range) -> dict[str, Any]:
        """The JSON report over a range of the history, with the keys that history can give."""
        with self.lock:
            segments, sums = self.history.read(span)
            events, found = _event_account(self._counts, self.workers), dict[str, Any]()
            markers = [marker for marker in self._markers if span.since <= marker[0] < span.until]
            for analysis in self.analyses.values():
                found |= analysis.report_range(span, self.view)
        return {
            "window": None,
            **self.history.described(span),
            **self._scores(segments, sums, events, markers),
            **found,
        }

    def _scores(
        self, segments: list[Segment], sums: Floats, events: dict[str, Any], markers: list[tuple[int, str]]
    ) -> dict[str, Any]:
        return {
            "searches": int(self.layout.searches(sums)[0]),
            "events": events,
            "scores": self.layout.scores(sums, segments),
            "confusion": self.layout.confusion(sums, segments),
            "curves": self.layout.curves(sums, segments),
            "latency": self.layout.latencies(sums, segments),
            "markers": [{"timestamp": format_time(time), "text": text} for time, text in markers],
        }

    def buckets(self, window: Window, segment: Segment) -> tuple[list[int], int, Floats]:
        """The buckets of a window that have searches: their starts, their length, and a row of sums each."""
        with self.lock:
            starts, sums = self._sums.buckets(window.length, self.workers.complete_until, segment)
        return starts, bucket_length(window.length), sums

    def dump(self) -> bytes:
        """All that it has folded, to be stored. A new reporter takes it as its `snapshot`."""
        with self.lock:
            dumps = {name: analysis.dump() for name, analysis in self.analyses.items()}
            return pack(
                _Stored(
                    self._shares,
                    dict(self._counts),
                    self._markers,
                    self._sums.dump(),
                    dumps,
                    self._peaks,
                    self.history.dump(),
                )
            )

    def _add_slices(self, entry: Entry, end: int | None) -> None:
        """Add an entry's sums, and note the counters that its amendments lower."""
        kept = self._sums.segments.rows
        segments = list(kept) if any(slices.takes_back for slices in entry.slices) else []
        before = self._sums.read(None, None, segments)
        for slices in entry.slices:
            self._sums.add(slices, entry.stream_time or 0, end)
        if still := [at for at, segment in enumerate(segments) if segment in kept]:
            segments = [segments[at] for at in still]
            after = self._sums.read(None, None, segments)
            self._peaks.note_sums(segments, self.layout.counters(before[still]), self.layout.counters(after))
        if entry.slices:
            self._peaks.keep_to(kept)

    def _load(self, stored: _Stored) -> None:
        self._shares |= stored.shares
        self._counts.update(stored.counts)
        self._markers, self._peaks = stored.markers, stored.peaks
        if stored.history:
            self.history.load(stored.history)
        self._sums.load(stored.sums, self.workers.complete_until, seeds_history=not stored.history)
        for name in self.analyses.keys() & stored.analyses.keys():
            self.analyses[name].load(stored.analyses[name])


def _event_account(counts: dict[str, int], workers: WorkerStatus) -> dict[str, Any]:
    """What became of all events so far. Each figure is counted apart, and read = used + pending + dropped."""
    by_type, dropped = family(counts, READ), family(counts, DROPPED)
    between_shares = counts.get(SENT, 0) - counts.get(RECEIVED, 0)
    return {
        "read": sum(by_type.values()),
        "used": counts.get(USED, 0),
        "pending": workers.pending_records + between_shares,
        "dropped": {reason: count for reason, count in sorted(dropped.items()) if count},
        "types": dict(sorted(by_type.items())),
    }
