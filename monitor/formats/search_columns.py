"""Search records to rows."""

from collections import Counter
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.base.arrays import Bytes, Floats, Hashes, Ints, Rows
from monitor.base.hashing import leading_bytes, load_word
from monitor.base.jit import kernel, step
from monitor.formats import contexts, ids, queries, timestamps
from monitor.formats.contexts import NO_TEAMS, Contexts
from monitor.formats.events import Search
from monitor.formats.exclusions import Exclusions
from monitor.formats.ids import NULL, IdLists, Ids
from monitor.formats.queries import Queries
from monitor.formats.rows import EXCLUDED, INTERLEAVED, LISTED, RANDOMIZED, REFINED, copy_words, words_for
from monitor.formats.samples import LARGEST_SAMPLE, SAMPLE_RESULTS, Sampler, takes

_OPEN, _CLOSE, _COMMA = b"[],"
_append_json = msgspec.json.Encoder().encode_into


class SearchFields(NamedTuple):
    ids: Ids
    times: Ints
    users: Hashes
    lists: IdLists
    queries: Queries
    offsets: Floats
    latencies: Floats
    flags: Bytes


class SearchColumns:
    """Takes the fields out of a thousand structs at a time, while they are in the processor's cache."""

    def __init__(self, exclusions: Exclusions, counts: Counter[str]) -> None:
        self.count = 0
        self.objects = bytearray()
        self._exclusions, self._counts = exclusions, counts
        self._ids, self._times, self._users = bytearray(), bytearray(), bytearray()
        self._lists, self._queries = bytearray(), bytearray()
        # Fields that many logs never have, as (first search, values).
        self._offsets: list[tuple[int, Floats]] = []
        self._latencies: list[tuple[int, Floats]] = []
        self._flags: list[tuple[int, Bytes]] = []

    def add(self, searches: list[Search]) -> None:
        _append_json([search.search_id for search in searches], self._ids, -1)
        _append_json([search.timestamp for search in searches], self._times, -1)
        _append_json([search.user_id for search in searches], self._users, -1)
        self._lists += ids.join_lists([search.results for search in searches])
        self._queries += queries.fold([search.query or "" for search in searches])
        latencies = [search.latency_ms for search in searches]
        if latencies.count(None) < len(searches):
            self._latencies.append((self.count, np.array(latencies, np.float64)))
        self.objects += contexts.join_objects(searches)
        if [s for s in searches if s.offset is not None or s.refined is not None or s.randomized is not None]:
            self._offsets.append((self.count, whole_numbers([search.offset or 0 for search in searches])))
            flags = [(REFINED if s.refined else 0) | (RANDOMIZED if s.randomized else 0) for s in searches]
            self._flags.append((self.count, np.array(flags, np.uint8)))
        if self._exclusions:
            excluded = self._exclusions.of_searches(searches, self._counts)
            self._flags.append((self.count, excluded * np.uint8(EXCLUDED)))
        self.count += len(searches)

    def fields(self) -> SearchFields:
        offsets, latencies = np.zeros(self.count), np.full(self.count, np.nan)
        flags = np.zeros(self.count, np.uint8)
        for column, parts in ((offsets, self._offsets), (latencies, self._latencies)):
            for first, values in parts:
                column[first : first + len(values)] = values
        for first, bits in self._flags:
            flags[first : first + len(bits)] |= bits
        return SearchFields(
            ids.hash_column(self._ids, self.count),
            timestamps.parse_column(self._times, self.count),
            ids.hash_column(self._users, self.count).hashes,
            ids.hash_lists(self._lists, self.count),
            queries.collapse(self._queries, self.count),
            offsets,
            latencies,
            flags,
        )


def whole_numbers(numbers: list[int] | list[int | None]) -> Floats:
    """NaN for None. JSON's integers can be too large even for a float."""
    try:
        return np.array(numbers, np.float64)
    except OverflowError:
        return np.array([number and max(-(2**62), min(number, 2**62)) for number in numbers], np.float64)


def write_searches(
    rows: Rows, slots: Ints, fields: SearchFields, found: Contexts, sampler: Sampler
) -> tuple[Hashes, int]:
    """Fill in `rows[slots]`. Returns their words, and how many team lists did not fit their results."""
    context_words = int((np.diff(found.starts))[found.of_search].sum())
    text_bytes = len(fields.queries.text) + len(fields.ids.text) + len(fields.lists.text)
    words = np.empty(len(fields.lists.hashes) + context_words + text_bytes // 8 + 3 * len(slots), np.int64)
    used, misfits = _write(rows, slots, fields, found, sampler, words, words.view(np.uint8))
    return words[:used], misfits


@step
def _copy_bytes(source: Bytes, start: int, stop: int, target: Bytes, at: int) -> int:
    for index in range(stop - start):
        target[np.uint64(at + index)] = source[np.uint64(start + index)]
    return at + stop - start


@step
def _write_sample(fields: SearchFields, search: int, sampler: Sampler, target: Bytes, at: int) -> int:
    """A JSON array of the search id and the top results. Returns its size, or 0 for no sample."""
    lists, first = fields.lists, fields.lists.bounds[search]
    stop = min(lists.bounds[search + 1], first + SAMPLE_RESULTS)
    if not takes(
        sampler, fields.ids.hashes[search], fields.queries.hashes[search], lists.hashes, first, stop
    ):
        return 0
    id_start = fields.ids.ends[search - 1] + 1 if search else 1
    id_start += fields.ids.text[id_start] == _OPEN
    list_start = lists.starts[search] + 1
    list_stop = np.int64(lists.ends[stop - 1]) if stop > first else list_start
    if fields.ids.ends[search] - id_start + list_stop - list_start > LARGEST_SAMPLE:
        return 0
    target[at] = _OPEN
    end = _copy_bytes(fields.ids.text, id_start, np.int64(fields.ids.ends[search]), target, at + 1)  # type: ignore[arg-type]
    if stop > first:
        target[end] = _COMMA
        end = _copy_bytes(lists.text, list_start, list_stop, target, end + 1)  # type: ignore[arg-type]
    target[end] = _CLOSE
    return end + 1 - at


@kernel
def _write(
    rows: Rows,
    slots: Ints,
    fields: SearchFields,
    found: Contexts,
    sampler: Sampler,
    words: Hashes,
    text: Bytes,
) -> tuple[int, int]:
    at = misfits = 0
    for search in range(len(slots)):
        row, lists = rows[slots[search]], fields.lists
        row.id, row.time, row.subject = fields.ids.hashes[search], fields.times[search], fields.users[search]
        row.rank = min(max(fields.offsets[search], 0), 2**31 - 1)
        row.value = fields.latencies[search] if 0 <= fields.latencies[search] < 1e15 else np.nan
        row.at, row.results = at, lists.bounds[search + 1] - lists.bounds[search]
        at = copy_words(lists.hashes, lists.bounds[search], np.int64(row.results), words, at)  # type: ignore[arg-type]

        context = found.of_search[search]
        start, tags, team_tags, teams = (
            found.starts[context],
            found.sizes[context, 0],
            found.sizes[context, 1],
            found.sizes[context, 2],
        )
        flags = (
            fields.flags[search]
            | (lists.shapes[search] != NULL) * LISTED
            | found.sizes[context, 3] * EXCLUDED
        )
        if teams == row.results:
            at = copy_words(found.words, start + tags + team_tags, teams, words, at)
            tags += team_tags
            flags |= INTERLEAVED
        elif teams != NO_TEAMS:
            misfits += 1
        at = copy_words(found.words, start, tags, words, at)
        row.tags, row.flags = tags, flags

        start = fields.queries.bounds[search]
        row.query_bytes = size = fields.queries.bounds[search + 1] - start
        for done in range(0, size, 8):
            words[at] = leading_bytes(load_word(fields.queries.text, start + done), size - done)
            at += 1
        row.sample_bytes = size = _write_sample(fields, search, sampler, text, 8 * at)
        at += words_for(size)
    return at, misfits
