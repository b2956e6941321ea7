"""What outputs may ask of a reporter. They lie before the runtime, so they cannot import it."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

from monitor.analysis.port import Analysis, View
from monitor.base.arrays import Floats
from monitor.scoring.layout import Layout
from monitor.settings import Settings
from monitor.settings.core import Window
from monitor.windows.segments import Segment


class Standing(Protocol):
    @property
    def stream_time(self) -> int | None: ...
    @property
    def complete_until(self) -> int | None: ...
    @property
    def pending_searches(self) -> int: ...
    @property
    def pending_records(self) -> int: ...


class Snapshot(Protocol):
    """A copy, so it can be read without the lock."""

    @property
    def version(self) -> int: ...
    @property
    def standing(self) -> Standing: ...
    @property
    def counts(self) -> dict[str, int]: ...
    @property
    def segments(self) -> list[Segment]: ...
    @property
    def sums(self) -> dict[str, Floats]: ...


class Readings(Protocol):
    """Read `analyses` and `view` under `lock`."""

    settings: Settings
    layout: Layout
    version: int

    @property
    def lock(self) -> AbstractContextManager[Any]: ...
    @property
    def analyses(self) -> Mapping[str, Analysis]: ...
    @property
    def view(self) -> View: ...
    @property
    def windows(self) -> list[str]: ...
    @property
    def standing(self) -> Standing: ...

    def window(self, name: str) -> Window | None: ...
    def snapshot(self, windows: Sequence[str] | None = None) -> Snapshot: ...
    def report(self, window: str = ...) -> dict[str, Any]: ...
    def history(self, window: Window, segment: Segment) -> tuple[list[int], int, Floats]: ...
