"""Gathers parsed records into a batch, and drops the events that cannot be used."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

import msgspec
import numpy as np

from monitor.base.arrays import Bytes, Ints, Rows
from monitor.base.counts import DROPPED, NOTED, READ
from monitor.base.jit import kernel
from monitor.core.columns import faults
from monitor.core.columns.batch import Batch, Rejection, select
from monitor.core.columns.click_columns import ClickColumns, write_clicks
from monitor.core.columns.contexts import ContextReader
from monitor.core.columns.faults import Draft
from monitor.core.columns.rows import (
    BY_MODEL,
    CLICK,
    IMPRESSION,
    PLACE_SHIFT,
    QUERY,
    RESULTS,
    ROW,
    SEARCH,
    SEARCH_JUDGMENT,
    UNDATED,
)
from monitor.core.columns.samples import Sampler
from monitor.core.columns.search_columns import SearchColumns
from monitor.core.columns.search_rows import write_searches
from monitor.core.columns.search_tags import TagReader
from monitor.events import timestamps
from monitor.events.columns import ClickTable, SearchTable
from monitor.events.exclusions import Exclusions
from monitor.events.model import (
    CUT_LIST,
    Click,
    Impression,
    Judgment,
    Marker,
    ModelJudgment,
    Parsed,
    Query,
    Refused,
    Results,
    Search,
)
from monitor.judgments.rows import JudgmentRows, judgment_rows
from monitor.settings.core import CoreSettings

LONGEST_MARKER = 200

Arrivals = Sequence[int] | Ints

_MARKER, _REFUSED, _SEVERAL = 8, 9, 10
_KINDS: dict[type, int] = {
    Search: SEARCH,
    Query: QUERY,
    Results: RESULTS,
    Click: CLICK,
    Impression: IMPRESSION,
    Judgment: SEARCH_JUDGMENT,
    ModelJudgment: SEARCH_JUDGMENT,
    Marker: _MARKER,
    Refused: _REFUSED,
    list: _SEVERAL,
}
_READ_AS = {
    kind: f"{READ}/{event.__struct_config__.tag if issubclass(event, msgspec.Struct) else 'other'}"
    for event, kind in _KINDS.items()
}
# Tables for `bytes.translate`, which turn a string of kinds into a mask.
_IS_SEARCH, _IS_CLICK, _IS_JUDGMENT, _IS_MARKER, _IS_REFUSED = (
    bytes(kind in kinds for kind in range(256))
    for kinds in ((SEARCH, QUERY, RESULTS), (CLICK, IMPRESSION), (SEARCH_JUDGMENT,), (_MARKER,), (_REFUSED,))
)


class Columns:
    """The fields of the events of some records. Another process may gather them, so they can be pickled."""

    def __init__(self, exclusions: Exclusions, grades: Mapping[str, float]) -> None:
        self.records = 0
        self.counts: Counter[str] = Counter()
        self.kinds = bytearray()
        self.places: list[Ints] = []
        self.searches = SearchColumns(exclusions, self.counts)
        self.clicks = ClickColumns(grades)
        self.judgments: list[Judgment] = []
        self.markers: list[Marker] = []
        self.refused: list[Refused] = []

    def add(self, parsed: list[Parsed]) -> None:
        """Take one item per record. A few hundred records at a time are quickest."""
        events: list[Any] = parsed
        kinds = bytes([_KINDS[type(event)] for event in events])
        places = np.arange(self.records, self.records + len(parsed)) << PLACE_SHIFT
        if _SEVERAL in kinds:
            groups = [event if type(event) is list else (event,) for event in events]
            sizes = np.array([len(group) for group in groups])
            events = [event for group in groups for event in group]
            kinds = bytes([_KINDS[type(event)] for event in events])
            within = np.arange(len(events)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
            places = np.repeat(places, sizes) + np.minimum(within, 2**PLACE_SHIFT - 1)
        self.records += len(parsed)
        self.kinds += kinds
        self.places.append(places)
        if searches := list(compress(events, kinds.translate(_IS_SEARCH))):
            self.searches.add(searches)
        if clicks := list(compress(events, kinds.translate(_IS_CLICK))):
            self.clicks.add(clicks)
        if len(searches) + len(clicks) < len(events):
            self.judgments += compress(events, kinds.translate(_IS_JUDGMENT))
            self.markers += compress(events, kinds.translate(_IS_MARKER))
            self.refused += compress(events, kinds.translate(_IS_REFUSED))

    def add_columns(self, events: SearchTable | ClickTable) -> None:
        """Take events of one kind, each of which counts as a record."""
        count = len(events.codes)
        self.kinds += bytes([_KINDS[type(events.shared[0])]]) * count
        self.places.append(np.arange(self.records, self.records + count) << PLACE_SHIFT)
        self.records += count
        if isinstance(events, SearchTable):
            self.searches.add_columns(events)
        else:
            self.clicks.add_columns(events)

    def slots(self, wanted: bytes) -> Ints:
        return np.flatnonzero(np.frombuffer(self.kinds.translate(wanted), bool))


class BatchBuilder:
    """Builds batches: call `add` any number of times, then `finish`, and start again. Not thread-safe."""

    def __init__(self, settings: CoreSettings, *, sample_everything: bool = False) -> None:
        self._settings = settings
        self._exclusions = Exclusions(settings)
        self._contexts = ContextReader(TagReader(settings.by, self._exclusions))
        self._refusals, self._grades = faults.refusals(settings.max_results), dict(settings.action)
        self._sampler = Sampler.new(sample_everything)
        self._faults: dict[int, Refused] = {}
        self.columns = self.new_columns()

    @property
    def records(self) -> int:
        return self.columns.records

    def new_columns(self) -> Columns:
        return Columns(self._exclusions, self._grades)

    def add(self, parsed: list[Parsed]) -> None:
        self.columns.add(parsed)

    def take(self) -> Columns:
        """What was added since the last call."""
        taken, self.columns = self.columns, self.new_columns()
        return taken

    def finish(self, arrivals: Arrivals) -> Batch:
        """The batch of what was added. `arrivals` holds a time per record, for undated events."""
        return self.build(self.take(), arrivals)

    def build(self, columns: Columns, arrivals: Arrivals, *, in_file: bool = False) -> Batch:
        """The second half of `finish`. In a file, judgments stay undated."""
        self._faults = {}
        kinds = np.frombuffer(columns.kinds, np.uint8)
        draft = Draft(np.zeros(len(kinds), ROW), np.zeros(len(kinds), np.uint8), self._settings.max_results)
        rows, slots, read = draft.rows, np.empty((2, len(kinds)), np.int64), np.zeros(_SEVERAL, np.int64)
        _lay_out(kinds, np.concatenate([*columns.places, np.empty(0, np.int64)]), rows, slots, read)
        batch = Batch(rows, np.empty(0, np.int64), counts=columns.counts)
        if count := columns.searches.count:
            found = self._contexts.read(columns.searches.objects, count, batch.tags, columns.counts)
            fields = columns.searches.fields()
            batch.words, misfits = write_searches(draft, slots[0, :count], fields, *found, self._sampler)
            columns.counts[f"{NOTED}/bad_interleaving"] += misfits
        if count := columns.clicks.count:
            at_zero = write_clicks(draft, slots[1, :count], columns.clicks.fields())
            columns.counts[f"{NOTED}/feedback_position_zero"] += at_zero
        if np.count_nonzero(draft.faults):
            self._faults = {
                slot: self._refusals[draft.faults[slot]] for slot in np.flatnonzero(draft.faults).tolist()
            }
        if columns.judgments:
            batch.judgments = self._finish_judgments(columns, rows, None if in_file else arrivals)
        if columns.markers:
            batch.markers = self._finish_markers(columns, rows, arrivals)
        if columns.refused:
            self._faults.update(zip(columns.slots(_IS_REFUSED).tolist(), columns.refused, strict=True))
            columns.counts[f"{NOTED}/lists_cut"] += columns.refused.count(CUT_LIST)
        if len(undated := (rows["time"] == timestamps.MISSING).nonzero()[0]):
            rows["time"][undated] = _arrived(rows, undated, arrivals)
            rows["flags"][undated] |= UNDATED
        self._account(columns, batch, kinds, read)
        return batch

    def _finish_judgments(self, columns: Columns, rows: Rows, arrivals: Arrivals | None) -> JudgmentRows:
        slots = columns.slots(_IS_JUDGMENT)
        (judged, scopes, names), causes = judgment_rows(columns.judgments)
        self._faults |= {int(slots[index]): Refused("malformed", cause) for index, cause in causes.items()}
        for field, source in (("id", "key"), ("subject", "doc"), ("time", "time"), ("value", "grade")):
            rows[field][slots] = judged[source]
        rows["rank"][slots] = [BY_MODEL * (type(each) is ModelJudgment) for each in columns.judgments]
        by_query = judged["by_search"] == 0
        rows["kind"][slots[by_query]] = 0
        if arrivals is not None:
            judged["arrived"] = undated = judged["time"] == timestamps.MISSING
            judged["time"][undated] = _arrived(rows, slots[undated], arrivals)
        by_query[list(causes)] = False
        return JudgmentRows(judged[by_query], scopes, names)

    def _finish_markers(self, columns: Columns, rows: Rows, arrivals: Arrivals) -> list[tuple[int, str]]:
        slots = columns.slots(_IS_MARKER)
        stamps = msgspec.json.encode([marker.timestamp for marker in columns.markers])
        times = timestamps.parse_column(bytearray(stamps), len(slots))
        unreadable = slots[times == timestamps.UNREADABLE].tolist()
        self._faults |= dict.fromkeys(unreadable, self._refusals[faults.BAD_TIME])
        times = np.where(times == timestamps.MISSING, _arrived(rows, slots, arrivals), times)
        return [
            (time, marker.text[:LONGEST_MARKER])
            for time, marker in zip(times.tolist(), columns.markers, strict=True)
            if time != timestamps.UNREADABLE
        ]

    def _account(self, columns: Columns, batch: Batch, kinds: Bytes, read: Ints) -> None:
        """Count the events that were read and dropped, and take the rows that the join does not need out."""
        for kind, count in enumerate(read.tolist()):
            if count:
                columns.counts[_READ_AS[kind]] += count
        places = batch.rows["place"]
        for slot, (reason, cause) in sorted(self._faults.items()):
            columns.counts[f"{DROPPED}/{reason}"] += 1
            batch.rejections.append(Rejection(int(places[slot] >> PLACE_SHIFT), reason, cause))
        if self._faults or columns.judgments or columns.markers:
            kept = (batch.rows["kind"] > 0) & (kinds < _MARKER)
            kept[list(self._faults)] = False
            batch.rows, batch.words = select(batch.rows, batch.words, np.flatnonzero(kept))


def _arrived(rows: Rows, slots: Ints, arrivals: Arrivals) -> Ints:
    records: Ints = rows["place"][slots] >> PLACE_SHIFT
    return np.asarray(arrivals, np.int64)[records]


@kernel
def _lay_out(kinds: Bytes, places: Ints, rows: Rows, slots: Ints, read: Ints) -> None:
    """Give each row its kind and place, and count the kinds into `read`.

    `slots[0]` gets the indexes of the search records, and `slots[1]` those of the clicks and impressions.
    """
    searches = clicks = 0
    for index in range(len(kinds)):
        rows[index].kind, rows[index].place = kinds[index], places[index]
        slots[0, searches] = slots[1, clicks] = index
        searches += kinds[index] <= SEARCH
        clicks += (kinds[index] == CLICK) | (kinds[index] == IMPRESSION)
        read[kinds[index]] += 1
