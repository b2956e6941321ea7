"""What a reporter asks of an analysis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from monitor.ledger.entry import Entry
from monitor.settings.core import Window
from monitor.windows.segments import Segment
from monitor.windows.sums import Sums


@dataclass(frozen=True)
class View:
    """The reporter's state, as of the entry that is being folded or the last one."""

    end: int | None  # every worker has scored the searches before it
    counts: Mapping[str, int]
    segments: Mapping[Segment, int]  # those that are kept
    markers: Sequence[tuple[int, str]]  # in the order of time
    sums: Sums  # only to be read


class Analysis(Protocol):
    """Called under the reporter's lock. Reporters that fold the same entries must agree."""

    name: str  # its observer's part is `entry.parts.get(name)`

    def fold(self, entry: Entry, view: View) -> None: ...

    def report(self, window: Window | None, view: View) -> dict[str, Any]:
        """Keys for the JSON report, over a window or (None) in total."""

    def dump(self) -> bytes: ...

    def load(self, data: bytes) -> None:
        """Take up a dump, which may come from other settings."""
