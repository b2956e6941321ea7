"""The metrics about the monitor itself and its log, which tell bad search from a broken pipeline."""

from collections.abc import Iterable, Iterator, Mapping

from monitor.base import counts
from monitor.base.metrics import Family, Samples
from monitor.base.times import SECOND
from monitor.web.readings import Counters, WindowSums

EVENTS = Family("searchmon_events_total", "counter", ("type",), "Events read.")
DROPPED = Family("searchmon_events_dropped_total", "counter", ("reason",), "Events read and not used.")
NOTED = Family(
    "searchmon_noted_total", "counter", ("note",),
    "What the log looks like, such as feedback that fits no search.",
)  # fmt: skip
PENDING = Family("searchmon_searches_pending", "gauge", (), "Searches that wait for their feedback.")
STREAM_TIME = Family(
    "searchmon_stream_timestamp_seconds", "gauge", (), "Stream time: how far the slowest worker has read."
)
WINDOW_END = Family(
    "searchmon_window_end_timestamp_seconds",
    "gauge",
    (),
    "Where every window ends: stream time less the hold.",
)
LAG = Family("searchmon_source_lag_records", "gauge", ("source",), "Records that a source holds unread.")
PART_UP = Family(
    "searchmon_part_up", "gauge", ("part",),
    "1 while a source can be read, the ledger be written, or the judgment files be reloaded; else 0.",
)  # fmt: skip
FAMILIES = (EVENTS, DROPPED, NOTED, PENDING, STREAM_TIME, WINDOW_END, LAG, PART_UP)


def samples(
    current: WindowSums, counters: Counters, lag: Mapping[str, int], parts: Mapping[str, bool]
) -> Iterator[Samples]:
    def counted(family: Family, name: str, known: Iterable[str]) -> Samples:
        """Known counts start at 0, or a rate would miss their first rise."""
        return _by_name(family, dict.fromkeys(known, 0) | counts.family(counters.of_events, name))

    yield counted(EVENTS, counts.READ, counts.TYPES)
    yield counted(DROPPED, counts.DROPPED, counts.REASONS)
    yield counted(NOTED, counts.NOTED, counts.NOTES)
    workers = current.workers
    yield PENDING.of([((), workers.pending_searches)])
    for family, time in ((STREAM_TIME, workers.stream_time), (WINDOW_END, workers.complete_until)):
        yield family.of([((), None if time is None else time / SECOND)])
    yield from status_samples(lag, parts)


def status_samples(lag: Mapping[str, int], parts: Mapping[str, bool]) -> Iterator[Samples]:
    yield _by_name(LAG, lag)
    yield _by_name(PART_UP, parts)


def _by_name(family: Family, values: Mapping[str, float]) -> Samples:
    return family.of(((name,), value) for name, value in sorted(values.items()))
