"""A sheet is the grades in force for a search: one per document, after segments, sources and versions."""

from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Floats, Hashes, Ints, Row, Rows
from monitor.base.hashing import float_bits, mix
from monitor.base.jit import step
from monitor.base.tables import END, Numbering, newest, number, older
from monitor.base.times import ALWAYS, NEVER
from monitor.scoring.judgments import Scopes, Table

# Which judgment of a document wins, before its time is asked.
_FROM_EVENT = 1
_PER_SEGMENT_KEY = 2
_FOR_THIS_SEARCH = 2**20


class Known(NamedTuple):
    files: Table
    events: Table
    scopes: Scopes
    any_by_search: bool
    feedback_window: int


class Sheets(NamedTuple):
    # By document. Each sheet has a span of the slots, which keeps its lookups in the cache.
    entries: Numbering
    grades: Floats
    standings: Ints
    times: Ints
    # Per sheet.
    bounds: Ints
    slot_bounds: Ints
    valid_from: Ints
    valid_until: Ints
    yardsticks: Hashes

    @classmethod
    def sized(cls, sheets: int, entries: int) -> "Sheets":
        per_entry = np.empty(entries), np.empty(entries, np.int64), np.empty(entries, np.int64)
        numbering = Numbering(
            np.empty(4 * entries, np.int32), np.empty(entries, np.int64), np.zeros(1, np.int64)
        )
        bounds, valid = np.zeros((2, sheets + 1), np.int64), np.empty((2, sheets), np.int64)
        return cls(
            numbering, *per_entry, bounds[0], bounds[1], valid[0], valid[1], np.zeros((sheets, 2), np.int64)
        )


@step
def entries_of(sheets: Sheets, sheet: int) -> Numbering:
    slots, docs, size = sheets.entries
    return Numbering(slots[sheets.slot_bounds[sheet] : sheets.slot_bounds[sheet + 1]], docs, size)


@step
def _position(rising: Ints, value: int) -> int:
    low, high = 0, len(rising)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if rising[middle] < value else (low, middle)
    return low if low < len(rising) and rising[low] == value else END


@step
def audience(known: Known, search: Row, words: Hashes) -> int:
    """A hash that is equal for searches to which the same judgments by query apply at one time."""
    key = search.query
    for at in range(search.tags_at, search.tags_at + (search.tags if len(known.scopes.ids) else 0)):
        if _position(known.scopes.any_tags, words[at]) != END:
            key = mix(key, words[at])
    return key  # type: ignore[no-any-return]


@step
def count_rows(table: Table, key: int, most: int) -> int:
    count, index = 0, newest(table.by_key, key)
    while index != END and count < most:
        count += table.rows[index].key == key
        index = older(table.by_key, index)
    return count


@step
def _keys_matched(scopes: Scopes, scope: int, search: Row, words: Hashes) -> int:
    """END unless the search is in the scope."""
    if scope == 0:
        return 0
    index = _position(scopes.ids, scope)
    for wanted in range(scopes.bounds[index], scopes.bounds[index + 1]):
        found = False
        for at in range(search.tags_at, search.tags_at + search.tags):
            found |= words[at] == scopes.tags[wanted]
        if not found:
            return END
    return scopes.bounds[index + 1] - scopes.bounds[index]  # type: ignore[no-any-return]


@step
def _offer(
    sheets: Sheets, sheet: int, doc: int, grade: float, standing: int, time: int, higher_wins: bool
) -> None:
    """Judgments are offered last read first."""
    entry, new = number(entries_of(sheets, sheet), doc)
    replaced = 0 if new else mix(doc, float_bits(sheets.grades[entry]))
    if not new and standing == sheets.standings[entry]:
        new = time > sheets.times[entry] or (
            time == sheets.times[entry] and higher_wins and grade > sheets.grades[entry]
        )
    if new or standing > sheets.standings[entry]:
        sheets.grades[entry], sheets.standings[entry], sheets.times[entry] = grade, standing, time
        if standing < _FOR_THIS_SEARCH:
            sheets.yardsticks[sheet, 1] += mix(doc, float_bits(grade)) - replaced


@step
def _slots_for(entries: int) -> int:
    slots = 2
    while slots < 2 * entries:
        slots *= 2
    return slots


@step
def _give_back_room(sheets: Sheets, sheet: int) -> None:
    """A query that is judged again and again has far more rows than documents, and a sheet per version."""
    first, stop, start = sheets.bounds[sheet], sheets.bounds[sheet + 1], sheets.slot_bounds[sheet]
    if start + _slots_for(stop - first) < sheets.slot_bounds[sheet + 1]:
        sheets.slot_bounds[sheet + 1], sheets.entries.size[0] = start + _slots_for(stop - first), first
        entries = entries_of(sheets, sheet)
        entries.slots[:] = 0
        for entry in range(first, stop):
            number(entries, entries.keys[entry])


@step
def _make_room(sheets: Sheets, sheet: int, known: Known, search: Row) -> bool:
    most = search.verdicts + count_rows(known.events, search.query, NEVER)
    for key in (search.query, search.id * known.any_by_search):
        most += count_rows(known.files, key, NEVER) if key else 0
    slots = _slots_for(most)
    start = sheets.slot_bounds[sheet]
    if sheets.entries.size[0] + most > len(sheets.grades) or start + slots > len(sheets.entries.slots):
        return False
    sheets.slot_bounds[sheet + 1] = start + slots
    sheets.entries.slots[start : start + slots] = 0
    return True


@step
def fill_sheet(sheets: Sheets, sheet: int, known: Known, search: Row, words: Hashes, verdicts: Rows) -> bool:
    """Returns False when there is no room."""
    if not _make_room(sheets, sheet, known, search):
        return False
    valid_from, valid_until = ALWAYS, NEVER
    for source in range(3 if known.any_by_search else 2):
        from_event, by_search = source == 0, source == 2
        table, key = known.events if from_event else known.files, search.id if by_search else search.query
        index = newest(table.by_key, key)
        while index != END:
            row = table.rows[index]
            if row.key == key and row.by_search == by_search:
                table.matched[index] = True
                keys = _keys_matched(known.scopes, np.int64(row.scope), search, words)  # type: ignore[arg-type]
                applies_from = row.time - known.feedback_window if from_event else ALWAYS
                if keys != END and applies_from > search.time:
                    valid_until = min(valid_until, applies_from)
                elif keys != END:
                    valid_from = max(valid_from, applies_from)
                    standing = (
                        by_search * _FOR_THIS_SEARCH + keys * _PER_SEGMENT_KEY + from_event * _FROM_EVENT
                    )
                    # Events of one moment have no order, whereas a file's lines do.
                    _offer(
                        sheets, sheet, row.doc, row.grade, standing, row.time, from_event and not row.arrived
                    )
            index = older(table.by_key, index)
    for at in range(search.verdicts_at, search.verdicts_at + search.verdicts):
        _offer(sheets, sheet, verdicts[at].doc, verdicts[at].grade, 2 * _FOR_THIS_SEARCH, at, False)
    sheets.yardsticks[sheet, 0] = audience(known, search, words)
    sheets.bounds[sheet + 1] = sheets.entries.size[0]
    _give_back_room(sheets, sheet)
    sheets.valid_from[sheet], sheets.valid_until[sheet] = valid_from, valid_until
    return True
