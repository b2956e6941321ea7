"""Gathers parsed records into a batch, and drops the events that cannot be used."""

from collections import Counter
from itertools import compress
from typing import Any

import msgspec
import numpy as np

from monitor.base.arrays import Bools, Bytes, Hashes, Ints, Rows
from monitor.base.counts import DROPPED, NOTED, READ
from monitor.formats import ids, timestamps
from monitor.formats.batch import Batch, Rejection, select
from monitor.formats.click_columns import ClickColumns, write_clicks
from monitor.formats.contexts import ContextReader
from monitor.formats.events import (
    Click,
    Impression,
    Judgment,
    Marker,
    Parsed,
    Query,
    Refused,
    Results,
    Search,
)
from monitor.formats.exclusions import Exclusions
from monitor.formats.judgment_rows import JudgmentRows, judgment_rows
from monitor.formats.rows import CLICK, IMPRESSION, PLACE_SHIFT, QUERY, RESULTS, ROW, SEARCH, UNDATED, VERDICT
from monitor.formats.samples import Sampler
from monitor.formats.search_columns import SearchColumns, write_searches
from monitor.settings.core import CoreSettings

LONGEST_MARKER = 200

_MARKER, _REFUSED, _SEVERAL = 8, 9, 10
_KINDS: dict[type, int] = {
    Search: SEARCH,
    Query: QUERY,
    Results: RESULTS,
    Click: CLICK,
    Impression: IMPRESSION,
    Judgment: VERDICT,
    Marker: _MARKER,
    Refused: _REFUSED,
    list: _SEVERAL,
}
_READ_AS = {
    kind: f"{READ}/{event.__struct_config__.tag if issubclass(event, msgspec.Struct) else 'other'}"
    for event, kind in _KINDS.items()
}
_IS_SEARCH, _IS_CLICK, _IS_JUDGMENT, _IS_MARKER, _IS_REFUSED = (
    bytes(kind in kinds for kind in range(256))
    for kinds in ((SEARCH, QUERY, RESULTS), (CLICK, IMPRESSION), (VERDICT,), (_MARKER,), (_REFUSED,))
)


class BatchBuilder:
    """Call `add` any number of times, then `finish`, and so on. For one thread."""

    def __init__(self, settings: CoreSettings, *, sample_everything: bool = False) -> None:
        self._settings = settings
        self._exclusions = Exclusions(settings)
        self._contexts = ContextReader(settings, self._exclusions)
        self._sampler = Sampler.new(sample_everything)
        self._begin()

    def _begin(self) -> None:
        self.records = 0
        self._counts: Counter[str] = Counter()
        self._kinds = bytearray()
        self._places: list[Ints] = []
        self._searches = SearchColumns(self._exclusions, self._counts)
        self._clicks = ClickColumns(dict(self._settings.action))
        self._judgments: list[Judgment] = []
        self._markers: list[Marker] = []
        self._refused: list[Refused] = []
        self._faults: dict[int, Refused] = {}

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
        self._kinds += kinds
        self._places.append(places)
        if searches := list(compress(events, kinds.translate(_IS_SEARCH))):
            self._searches.add(searches)
        if clicks := list(compress(events, kinds.translate(_IS_CLICK))):
            self._clicks.add(clicks)
        if len(searches) + len(clicks) < len(events):
            self._judgments += compress(events, kinds.translate(_IS_JUDGMENT))
            self._markers += compress(events, kinds.translate(_IS_MARKER))
            self._refused += compress(events, kinds.translate(_IS_REFUSED))

    def finish(self, arrivals: Ints, *, in_file: bool = False) -> Batch:
        """`arrivals` holds a time per record, for undated events. In a file, judgments stay undated."""
        kinds = np.frombuffer(self._kinds, np.uint8)
        rows = np.zeros(len(kinds), ROW)
        places = np.concatenate([*self._places, np.empty(0, np.int64)])
        rows["kind"], rows["place"] = kinds, places
        batch = Batch(rows, np.empty(0, np.int64), counts=self._counts)
        if self._searches.count:
            batch.words = self._finish_searches(batch)
        if self._clicks.count:
            self._finish_clicks(rows, kinds)
        if self._judgments:
            batch.judgments = self._finish_judgments(rows, None if in_file else arrivals)
        if self._markers:
            batch.markers = self._finish_markers(rows, arrivals)
        if self._refused:
            self._faults.update(zip(self._slots(_IS_REFUSED).tolist(), self._refused, strict=True))
        if (undated := np.flatnonzero(rows["time"] == timestamps.MISSING)).size:
            rows["time"][undated] = arrivals[places[undated] >> PLACE_SHIFT]
            rows["flags"][undated] |= UNDATED
        self._account(batch, kinds, places)
        self._begin()
        return batch

    def _slots(self, wanted: bytes) -> Ints:
        return np.flatnonzero(np.frombuffer(self._kinds.translate(wanted), bool))

    def _refuse(self, slots: Ints, failing: Bools, reason: Any, cause: str) -> None:
        if failing.any():
            self._faults = dict.fromkeys(slots[failing].tolist(), Refused(reason, cause)) | self._faults

    def _check_basics(self, slots: Ints, search_ids: Hashes, times: Ints) -> None:
        self._refuse(slots, search_ids == 0, "malformed", "`search_id` is empty")
        self._refuse(slots, times == timestamps.UNREADABLE, "malformed", timestamps.UNREADABLE_CAUSE)

    def _finish_searches(self, batch: Batch) -> Hashes:
        slots, fields, most = self._slots(_IS_SEARCH), self._searches.fields(), self._settings.max_results
        contexts, refusals = self._contexts.read(self._searches.objects, len(slots), batch.tags, self._counts)
        self._check_basics(slots, fields.ids.hashes, fields.times)
        not_ids = fields.lists.shapes == ids.OTHER
        self._refuse(slots, not_ids, "malformed", "`results` must be an array of strings or integers")
        self._refuse(slots, fields.offsets < 0, "malformed", "`offset` is negative")
        too_long = fields.offsets + np.diff(fields.lists.bounds) > most
        self._refuse(slots, too_long, "too_large", f"the list passes rank {most} (max_results)")
        for refused in set(refusals.values()):
            failing = np.isin(contexts.of_search, [index for index in refusals if refusals[index] == refused])
            self._refuse(slots, failing, *refused)
        words, misfits = write_searches(batch.rows, slots, fields, contexts, self._sampler)
        self._counts[f"{NOTED}/bad_interleaving"] += misfits
        return words

    def _finish_clicks(self, rows: Rows, kinds: Bytes) -> None:
        slots, fields, most = self._slots(_IS_CLICK), self._clicks.fields(), self._settings.max_results
        feedback, positions = kinds[slots] == CLICK, fields.positions
        self._refuse(
            slots, feedback & np.isnan(fields.grades), "ignored", "`action` is not a kind of feedback"
        )
        self._check_basics(slots, fields.ids, fields.times)
        nameless = feedback & (fields.docs == 0) & ~(positions >= 1)
        self._refuse(slots, nameless, "malformed", "a click needs `doc_id`, or `position` counted from 1")
        self._refuse(slots, positions < 0, "malformed", "`position` is negative")
        self._refuse(slots, positions > most, "too_large", f"`position` passes rank {most} (max_results)")
        self._counts[f"{NOTED}/feedback_position_zero"] += int(np.count_nonzero(feedback & (positions == 0)))
        write_clicks(rows, slots, fields)

    def _finish_judgments(self, rows: Rows, arrivals: Ints | None) -> JudgmentRows:
        slots = self._slots(_IS_JUDGMENT)
        (judged, scopes), faults = judgment_rows(self._judgments)
        self._faults |= {int(slots[index]): Refused("malformed", cause) for index, cause in faults.items()}
        for field, source in (("id", "key"), ("subject", "doc"), ("time", "time"), ("value", "grade")):
            rows[field][slots] = judged[source]
        by_query = judged["by_search"] == 0
        rows["kind"][slots[by_query]] = 0
        if arrivals is not None:
            judged["arrived"] = undated = judged["time"] == timestamps.MISSING
            judged["time"][undated] = arrivals[rows["place"][slots[undated]] >> PLACE_SHIFT]
        by_query[list(faults)] = False
        return JudgmentRows(judged[by_query], scopes)

    def _finish_markers(self, rows: Rows, arrivals: Ints) -> list[tuple[int, str]]:
        slots = self._slots(_IS_MARKER)
        stamps = msgspec.json.encode([marker.timestamp for marker in self._markers])
        times = timestamps.parse_column(bytearray(stamps), len(slots))
        self._refuse(slots, times == timestamps.UNREADABLE, "malformed", timestamps.UNREADABLE_CAUSE)
        times = np.where(times == timestamps.MISSING, arrivals[rows["place"][slots] >> PLACE_SHIFT], times)
        return [
            (time, marker.text[:LONGEST_MARKER])
            for time, marker in zip(times.tolist(), self._markers, strict=True)
            if time != timestamps.UNREADABLE
        ]

    def _account(self, batch: Batch, kinds: Bytes, places: Ints) -> None:
        for kind, count in enumerate(np.bincount(kinds).tolist()):
            if count:
                self._counts[_READ_AS[kind]] += count
        for slot, (reason, cause) in sorted(self._faults.items()):
            self._counts[f"{DROPPED}/{reason}"] += 1
            batch.rejections.append(Rejection(int(places[slot] >> PLACE_SHIFT), reason, cause))
        if self._faults or self._judgments or self._markers:
            kept = (batch.rows["kind"] > 0) & (kinds < _MARKER)
            kept[list(self._faults)] = False
            batch.rows, batch.words = select(batch.rows, batch.words, np.flatnonzero(kept))
