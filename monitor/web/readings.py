"""What the routes, the metrics and the page may ask of a reporter.

It is a protocol, because the reporter is in runtime/, which this package must not import.
"""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from monitor.base.arrays import Floats
from monitor.core.scoring.layout import Layout
from monitor.core.windows.history import History
from monitor.core.windows.periods import Range
from monitor.core.windows.segments import Segment
from monitor.features.port import Analysis, View
from monitor.settings import Settings
from monitor.settings.core import Window


class WorkerStatus(NamedTuple):
    """How far one worker, or all of them, have come, and what they still hold."""

    stream_time: int | None = None
    complete_until: int | None = None
    pending_searches: int = 0
    pending_records: int = 0


class WindowSums(NamedTuple):
    """A reporter's counts and sums at one moment, so that all numbers of a scrape agree."""

    workers: WorkerStatus
    counts: dict[str, int]
    segments: list[Segment]
    sums: dict[str, Floats]  # per window's name, with `total`; a row per segment


class Counters(NamedTuple):
    """The counts and total sums for Prometheus. Where an amendment lowered one, its highest value."""

    of_events: dict[str, int]
    segments: list[Segment]
    of_sums: dict[str, list[float]]  # under the names of `Layout.counters`; a value per segment


class Readings(Protocol):
    """A reporter, as its readers see it. Hold `lock` while reading `analyses` or `view`."""

    settings: Settings
    layout: Layout
    history: History

    @property
    def lock(self) -> AbstractContextManager[Any]: ...
    @property
    def analyses(self) -> Mapping[str, Analysis]: ...
    @property
    def view(self) -> View: ...
    @property
    def windows(self) -> list[str]: ...
    @property
    def workers(self) -> WorkerStatus: ...

    def window(self, name: str) -> Window | None: ...
    def window_sums(self, windows: Sequence[str] | None = None) -> WindowSums: ...
    def counters(self) -> Counters: ...
    def report(self, window: str = ...) -> dict[str, Any]: ...
    def report_range(self, span: Range) -> dict[str, Any]: ...
    def buckets(self, window: Window, segment: Segment) -> tuple[list[int], int, Floats]: ...
