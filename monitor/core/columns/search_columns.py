"""Collects the fields of search records as columns, which search_rows.py turns into rows."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.base.arrays import Bytes, Floats, Hashes, Ints
from monitor.core.columns import contexts
from monitor.core.columns.rows import EXCLUDED, RANDOMIZED, REFINED
from monitor.events import ids, queries, timestamps
from monitor.events.columns import SearchTable
from monitor.events.exclusions import Exclusions
from monitor.events.ids import IdLists, Ids
from monitor.events.model import ABSENT, Search, results_of
from monitor.events.queries import Queries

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
        self._ids, self._times, self._users = bytearray(), timestamps.TimeColumn(), bytearray()
        self._lists, self._queries = bytearray(), bytearray()
        # Fields that many logs never have, as (first search, values).
        self._offsets: list[tuple[int, Floats]] = []
        self._latencies: list[tuple[int, Floats]] = []
        self._flags: list[tuple[int, Bytes]] = []

    def add(self, searches: list[Search]) -> None:
        _append_json([search.search_id for search in searches], self._ids, -1)
        _append_json([search.timestamp for search in searches], self._times.text, -1)
        _append_json([search.user_id for search in searches], self._users, -1)
        self._lists += ids.join_lists(
            [s.results if s.result_count is None else results_of(s) for s in searches]
        )
        self._queries += queries.fold([search.query or "" for search in searches])
        if _any_extras(searches):
            self._add_extras(searches)
        else:
            self.objects += contexts.join_segments(searches)
        if self._exclusions:
            self._exclude(
                [search.query or "" for search in searches], [search.user_id for search in searches]
            )
        self.count += len(searches)

    def add_columns(self, searches: SearchTable) -> None:
        shared, codes = searches.shared, searches.codes
        self._ids += searches.ids
        self._times.add(self.count, searches.times)
        self._users += searches.users
        self._lists += searches.lists
        self._queries += queries.fold_joined(texts := searches.queries.decode())
        objects = np.array([contexts.join_objects([search]) for search in shared], object)
        self.objects += b"".join(objects[codes].tolist())
        self._offsets.append((self.count, _offsets(shared)[codes]))
        self._flags.append((self.count, _flags(shared)[codes]))
        if searches.latencies is not None:
            self._latencies.append((self.count, searches.latencies))
        if self._exclusions:
            self._exclude(texts.split("\0")[:-1], msgspec.json.decode(searches.users))
        self.count += len(codes)

    def _exclude(self, texts: list[str], users: Sequence[object]) -> None:
        excluded = self._exclusions.of_searches(texts, users, self._counts)
        self._flags.append((self.count, excluded * np.uint8(EXCLUDED)))

    def _add_extras(self, searches: list[Search]) -> None:
        latencies = [search.latency_ms for search in searches]
        if latencies.count(None) < len(searches):
            self._latencies.append((self.count, np.array(latencies, np.float64)))
        self.objects += contexts.join_objects(searches)
        if [s for s in searches if s.offset is not None or s.refined is not None or s.randomized is not None]:
            self._offsets.append((self.count, _offsets(searches)))
            self._flags.append((self.count, _flags(searches)))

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
            self._times.milliseconds(self.count),
            ids.hash_column(self._users, self.count).hashes,
            ids.hash_lists(self._lists, self.count),
            queries.collapse(self._queries, self.count),
            offsets,
            latencies,
            flags,
        )


def _offsets(searches: list[Search]) -> Floats:
    return whole_numbers([search.offset or 0 for search in searches])


def _flags(searches: list[Search]) -> Bytes:
    return np.array(
        [(REFINED if s.refined else 0) | (RANDOMIZED if s.randomized else 0) for s in searches], np.uint8
    )


def _any_extras(searches: list[Search]) -> bool:
    """Whether any search has one of the fields that many logs never have. One pass checks them all."""
    return any(
        True
        for search in searches
        if search.latency_ms is not None
        or search.offset is not None
        or search.refined is not None
        or search.randomized is not None
        or search.experiments is not ABSENT
        or search.interleaving is not ABSENT
        or search.named_fields is not ABSENT
    )


def whole_numbers(numbers: list[int] | list[int | None]) -> Floats:
    """Integers as floats, with NaN for None. One that is too large even for a float is clamped."""
    try:
        return np.array(numbers, np.float64)
    except OverflowError:
        return np.array([number and max(-(2**62), min(number, 2**62)) for number in numbers], np.float64)
