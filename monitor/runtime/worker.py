"""Batches in, ledger entries out. `serve`, `report` and the Python API all drive this."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from monitor.base.counts import NOTED
from monitor.base.stored import Stateful
from monitor.base.times import DAY, NEVER
from monitor.formats.batch import Batch
from monitor.join.joiner import Joiner
from monitor.join.labels import Labels, Limits
from monitor.ledger.entry import Entry
from monitor.runtime import analyses
from monitor.scoring.grading import Graded
from monitor.scoring.judgments import Judgments
from monitor.scoring.layout import Layout
from monitor.scoring.scored import Observer, Scored
from monitor.scoring.slices import Slices
from monitor.scoring.summing import coarsen, sum_slices
from monitor.settings import Settings
from monitor.windows.segments import Caps

ONLY_SHARE = "all"
FILE_CAPS = Caps(dimensions=100, segments=10_000, idle=NEVER)
# A worker tells more segments apart than a reporter keeps, so that the ledger's order decides which.
_SPARE_SEGMENTS = 4
_MANY_SUMS_BYTES = 2**23


def live_caps(settings: Settings) -> Caps:
    idle = max(DAY, *(window.length for window in settings.window), 0)
    return Caps(max(settings.max_dimensions, len(settings.by)), settings.max_segments, idle)


def _label_limits(settings: Settings, live: bool) -> Limits:
    if not live:
        return Limits(FILE_CAPS.dimensions, FILE_CAPS.dimensions, FILE_CAPS.segments, NEVER)
    caps = live_caps(settings)
    idle = max(caps.idle, settings.id_memory) + 2 * settings.hold
    return Limits(caps.dimensions, settings.max_experiments, _SPARE_SEGMENTS * caps.segments, idle)


class Worker:
    def __init__(self, settings: Settings, *, live: bool, share: str = ONLY_SHARE) -> None:
        self._settings, self._share = settings, share
        self._layout = Layout(settings.measure, settings.collection_size)
        self.counts: Counter[str] = Counter()
        self.labels = Labels(_label_limits(settings, live), settings.by)
        self.joiner = Joiner(settings, self.labels, self.counts)
        self.judgments = Judgments(settings.max_judgments if live else NEVER)
        self.observers: list[Observer] = analyses.observers(settings, live=live)
        self._slices: list[Slices] = []
        self._markers: list[tuple[int, str]] = []

    @property
    def stateful(self) -> list[Stateful]:
        return [self.labels, self.joiner.memory, self.judgments, *self.observers]

    @property
    def holds_many_sums(self) -> bool:
        """A commit needs them twice over, so it should not wait for more."""
        return sum(slices.sums.nbytes for slices in self._slices) > _MANY_SUMS_BYTES

    def take(self, batch: Batch, now: int) -> None:
        """All of a batch but its rows, which go to `joiner.pending` with the times that they are due."""
        self.counts.update(batch.counts)
        self.labels.admit(batch.tags, now)
        self._markers += batch.markers
        if batch.judgments:
            self.judgments.add_events(batch.judgments, self.counts)

    def score(self, until: int, now: int, windows: Sequence[int], windows_end: int | None) -> None:
        for searches in self.joiner.close(until, now):
            if self._slices and windows_end is not None and self._slices[-1].reached != windows_end:
                coarsen(self._slices[-1], windows_end)
            scored = Scored(searches, self.labels, self.judgments, self._settings.feedback_window, now)
            self._slices.append(sum_slices(scored, self._layout, windows, windows_end, not self._settings.by))
            if "judgments" in scored.graded:
                self._note_judged(scored.graded["judgments"])
            for observer in self.observers:
                observer.observe(scored)

    def entry(self, stream_time: int | None, complete_until: int | None, pending: tuple[int, int]) -> Entry:
        parts = {observer.name: observer.drain(complete_until) for observer in self.observers}
        entry = Entry(
            self._share,
            stream_time,
            complete_until,
            *pending,
            counts={key: count for key, count in self.counts.items() if count},
            slices=self._slices,
            markers=self._markers,
            parts={name: part for name, part in parts.items() if part is not None},
        )
        self.counts.clear()
        self._slices, self._markers = [], []
        return entry

    def _note_judged(self, graded: Graded) -> None:
        rankings, judged = graded.rankings, graded.of_search[graded.of_search >= 0]
        disjoint = (np.bincount(rankings.owner, minlength=len(rankings.length)) == 0) & (rankings.length > 0)
        self.counts[f"{NOTED}/searches_judged"] += len(judged)
        self.counts[f"{NOTED}/searches_judged_without_overlap"] += int(np.count_nonzero(disjoint[judged]))
