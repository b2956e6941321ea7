"""What a worker commits to the ledger, in one transaction: an entry, and changes to its own state."""

from msgspec import Struct

from monitor.base.stored import Changes
from monitor.core.scoring.slices import Slices


class Acceptance(Struct):
    """Someone's word that the level of a firing alarm is the new normal."""

    alarm: str  # its id
    note: str | None


class Entry(Struct):
    """What one worker found since its last entry. Reporters add entries up, in the ledger's order."""

    share: str  # the part of the traffic that the worker scores; a single process has just one
    stream_time: int | None
    complete_until: int | None  # stream time less the hold; searches made before then have been scored
    pending_searches: int
    pending_records: int
    counts: dict[str, int]  # increments, under the keys of monitor.base.counts
    slices: list[Slices]  # the sums of the scored searches, by slice of time and segment
    markers: list[tuple[int, str]]  # the time and text of each
    parts: dict[str, bytes]  # what each observer found, for the analysis of the same name
    # Those of `counts` that have a time, by the start of their slice. An amendment makes some negative.
    timed_counts: dict[int, dict[str, int]] = {}
    acceptances: list[Acceptance] = []  # in a single process; a group's reporters write their own

    @property
    def is_idle(self) -> bool:
        """Whether it adds nothing to any sum. It only moves time on, so a later entry can replace it."""
        return not (self.counts or self.slices or self.markers or self.parts or self.acceptances)


class Commit(Struct):
    entry: Entry
    changes: Changes  # to the worker's own state, the offsets to resume from included


class WriteFailed(Exception):
    """Nothing was stored, and the same commit may be tried again."""
