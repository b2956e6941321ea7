"""Collects the fields of clicks and impressions as columns, checks them and writes their rows."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.base.arrays import Bools, Floats, Hashes, Ints, Row
from monitor.base.jit import kernel, step
from monitor.core.columns import faults
from monitor.core.columns.faults import Draft
from monitor.core.columns.rows import CLICK, NO_POSITION, PURCHASED
from monitor.core.columns.search_columns import whole_numbers
from monitor.events import ids, timestamps
from monitor.events.columns import ClickTable
from monitor.events.model import Click

PURCHASE = "purchase"
_append_json = msgspec.json.Encoder().encode_into


class ClickFields(NamedTuple):
    ids: Hashes
    times: Ints
    docs: Hashes
    positions: Floats  # NaN for none
    grades: Floats  # NaN for an action that is not feedback
    purchases: Bools


class ClickColumns:
    def __init__(self, grades: Mapping[str, float]) -> None:
        self.count = 0
        self._grades = grades
        self._ids, self._times, self._docs = bytearray(), timestamps.TimeColumn(), bytearray()
        self._positions: list[int | None] = []
        self._actions: list[str | None] = []

    def add(self, clicks: list[Click]) -> None:
        _append_json([click.search_id for click in clicks], self._ids, -1)
        _append_json([click.timestamp for click in clicks], self._times.text, -1)
        _append_json([click.doc_id for click in clicks], self._docs, -1)
        self._positions += [click.position for click in clicks]
        self._actions += [click.action for click in clicks]
        self.count += len(clicks)

    def add_columns(self, clicks: ClickTable) -> None:
        self._ids += clicks.ids
        self._times.add(self.count, clicks.times)
        self._docs += clicks.docs
        shared = np.array([(click.position, click.action) for click in clicks.shared], object)
        self._positions += shared[clicks.codes, 0].tolist()
        self._actions += shared[clicks.codes, 1].tolist()
        self.count += len(clicks.codes)

    def fields(self) -> ClickFields:
        placed = self._positions.count(None) < self.count
        if self._actions.count(None) < self.count:
            numbers = {action: number for number, action in enumerate(set(self._actions))}
            actions = np.fromiter(map(numbers.__getitem__, self._actions), np.int64, self.count)
        else:
            numbers, actions = {None: 0}, np.zeros(self.count, np.int64)
        names = [(action or "click").casefold() for action in numbers]
        return ClickFields(
            ids.hash_column(self._ids, self.count).hashes,
            self._times.milliseconds(self.count),
            ids.hash_column(self._docs, self.count).hashes,
            whole_numbers(self._positions) if placed else np.full(self.count, np.nan),
            np.array([self._grades.get(name, np.nan) for name in names])[actions],
            np.array([name == PURCHASE for name in names])[actions],
        )


@step
def _fault(row: Row, position: float, max_results: int) -> int:
    if row.kind == CLICK and np.isnan(row.value):
        return faults.NO_FEEDBACK
    fault = faults.of_any_row(row)
    if fault:
        return fault
    if row.kind == CLICK and row.subject == 0 and not position >= 1:
        return faults.NO_TARGET
    if position < 0:
        return faults.NEGATIVE_POSITION
    return faults.FAR_POSITION if position > max_results else faults.NO_FAULT


@kernel
def write_clicks(draft: Draft, slots: Ints, fields: ClickFields) -> int:
    """Fill in `draft.rows[slots]`. Returns how many are feedback at position 0."""
    at_zero = 0
    for click in range(len(slots)):
        row, position = draft.rows[slots[click]], fields.positions[click]
        row.id, row.time, row.subject = fields.ids[click], fields.times[click], fields.docs[click]
        row.value, row.flags = fields.grades[click], fields.purchases[click] * PURCHASED
        row.rank = int(position) if 0 <= position < 2**31 else NO_POSITION
        draft.faults[slots[click]] = _fault(row, position, draft.max_results)
        at_zero += row.kind == CLICK and position == 0
    return at_zero
