"""Applies the rules of a mapping to a batch of Arrow rows. A table of native events has rules made for it.

Only the usual is done by column. The rows that are left over are read as records, which names their faults.
"""

import functools
import json
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitor.base.arrays import Bools, Ints, Links
from monitor.events.columns import ClickTable, SearchTable
from monitor.events.model import ABSENT, NO_RESULTS, SOME_RESULTS, Click, Search, results_of
from monitor.events.tags import MOST_KEYS
from monitor.events.timestamps import MISSING
from monitor.formats.columnar import arrays
from monitor.formats.columnar.arrays import distinct, json_array, mask
from monitor.formats.columnar.fields import FieldReader, is_among
from monitor.formats.mapping.paths import EACH, steps_of
from monitor.formats.mapping.reader import BETWEEN_IDS, RuleReader
from monitor.settings import Settings
from monitor.settings.mapping import is_plain, rules

# The fields that are read for each row. The others are read once for each distinct set of their values.
_PER_ROW = ("search_id", "timestamp", "user_id", "query", "results", "latency_ms", "doc_id", "interleaving")
_OF_SEARCHES = (
    "search_id timestamp query user_id results result_count offset latency_ms interleaving randomized"
)
_OF_CLICKS = "search_id timestamp doc_id position action"
_NO_LIST, _EMPTY_LIST, _SOME_LIST = (bytes(raw).decode() + "\0" for raw in (ABSENT, NO_RESULTS, SOME_RESULTS))


class Split(NamedTuple):
    events: list[tuple[SearchTable | ClickTable, Ints]]  # with the row that each comes from
    unmatched: Ints
    left_over: Ints


class _Matches(NamedTuple):
    """The rows that a rule matches, with their fields."""

    rows: Ints
    shared: list[Any]
    codes: Links
    fields: dict[str, pa.Array]


def split(batch: pa.RecordBatch, readers: Sequence[RuleReader], longest: int, *, native: bool) -> Split:
    """`longest` is the limit on a record's size, which the rows that come near it are left over for."""
    matched, odd = np.zeros(len(batch), bool), np.zeros(len(batch), bool)
    values_at = functools.cache(lambda path: distinct([_column(batch, path)], len(batch)))
    found = []
    for reader in readers:
        rows = np.arange(len(batch))
        try:
            matched[rows := np.flatnonzero(_matching(reader, batch, values_at))] = True
            if len(rows) and issubclass(reader.event, Search | Click):
                matches, odd_ones = _read(reader, batch, rows, longest, native)
                found.append(matches)
                rows = rows[odd_ones]
        except (pa.ArrowException, OverflowError):  # a column has a type that Arrow cannot convert
            pass
        odd[rows] = True
    events = [_events(matches, kept) for matches in found if (kept := ~odd[matches.rows]).any()]
    return Split(events, np.flatnonzero(~matched & ~odd), np.flatnonzero(odd))


def native_readers(batch: pa.RecordBatch, settings: Settings) -> tuple[pa.RecordBatch, list[RuleReader]]:
    """The rules that read native events from this batch, and the batch with its maps turned into structs."""
    of_searches: dict[str, Any] = {name: name for name in _OF_SEARCHES.split() if name in batch.schema.names}
    of_clicks = {name: name for name in _OF_CLICKS.split() if name in batch.schema.names}
    for name in {"segment", "experiments"}.intersection(batch.schema.names):
        column = _as_struct(batch[name])
        if column is None:
            return batch, []
        batch = batch.set_column(batch.schema.get_field_index(name), name, column)
        of_searches[name] = {field.name: f"{name}." + field.name.replace(".", "\\.") for field in column.type}
    if "refined" in batch.schema.names:
        of_searches["refined"] = "refined"
    tables = [of_searches | {"type": kind, "when": {"type": kind}} for kind in ("search", "query", "results")]
    if {"doc_id", "position"} & of_clicks.keys():
        tables.append(of_clicks | {"type": "click", "when": {"type": "click"}})
    return batch, _readers(json.dumps(tables), settings.action)


@functools.lru_cache(16)
def _readers(tables: str, actions: tuple[tuple[str, float], ...]) -> list[RuleReader]:
    """Of the settings only `action` applies, since native events have no free fields to name."""
    try:
        settings = Settings(mapping=rules(tables), action=actions)
    except ValueError:  # a key cannot be written as a path
        return []
    return [RuleReader(rule, settings) for rule in settings.mapping]


def _as_struct(column: pa.Array) -> pa.Array | None:
    """None unless it is an object of plain values."""
    if column.null_count == len(column):
        return pa.nulls(len(column), pa.struct([]))
    if pa.types.is_map(column.type) and 0 < len(keys := column.keys.unique()) <= MOST_KEYS:
        values = [pc.map_lookup(column, key, "last") for key in keys]
        return pa.StructArray.from_arrays(values, list(map(str, keys.to_pylist())))
    return column if pa.types.is_struct(column.type) else None


def _column(batch: pa.RecordBatch, path: str) -> pa.Array:
    """Raises ArrowException for a path that only records can be read by."""
    if path in batch.schema.names:
        return batch[path]
    if not is_plain(path):
        raise pa.ArrowNotImplementedError("it is JMESPath")
    array, _, within = path.partition(EACH)
    if within:
        lists = _column(batch, array)
        if not pa.types.is_list(lists.type):
            raise pa.ArrowNotImplementedError("it is no list")
        return arrays.with_values(lists, _under(lists.values, steps_of(within)))
    first, *steps = steps_of(path)
    return _under(batch[first], steps) if first in batch.schema.names else pa.nulls(len(batch), pa.string())


def _under(column: pa.Array, steps: Sequence[str]) -> pa.Array:
    for step in steps:
        if pa.types.is_map(column.type):
            column = pc.map_lookup(column, step, "last")
        elif pa.types.is_struct(column.type) and step in column.type.names:
            column = pc.struct_field(column, [column.type.get_field_index(step)])
        elif pa.types.is_string(column.type) and pc.any(pc.starts_with(column, "{")).as_py():
            raise pa.ArrowNotImplementedError("it is JSON text")
        else:
            return pa.nulls(len(column), pa.string())
    return column


def _matching(reader: RuleReader, batch: pa.RecordBatch, values_at: Callable[[str], Any]) -> Bools:
    matching = np.ones(len(batch), bool)
    for path, matcher in reader.when.items():
        codes, [values] = values_at(path)
        matching &= np.array(matcher.each([None if one != one else one for one in values]))[codes]
    for names in reader.identifying:
        present = np.zeros(len(batch), bool)
        for name in names:
            column = _column(batch, reader.rule.paths[name])
            has = ~mask(column.is_null(nan_is_null=True))
            if pa.types.is_string(column.type):
                has &= ~is_among(column, reader.no_value(name))
            elif pa.types.is_list(column.type) and name != "results":
                has &= mask(pc.greater(column.value_lengths(), 0))
            present |= has
        matching &= present
    return matching


def _read(
    reader: RuleReader, batch: pa.RecordBatch, rows: Ints, longest: int, native: bool
) -> tuple[_Matches, Bools]:
    """The fields of the rows that a rule matches, and which of these rows must be left over."""
    paths, read, taken = reader.rule.paths, FieldReader(reader, len(rows), native=native), pa.array(rows)

    def column(path: str) -> pa.Array:
        whole = _column(batch, path)
        return whole if len(rows) == len(batch) else whole.take(taken)

    ways: dict[str, Callable[[pa.Array], pa.Array]]
    ways = {"timestamp": read.times, "doc_id": read.docs}
    ways |= {name: functools.partial(read.texts, name) for name in ("search_id", "user_id", "query")}
    fields = {name: way(column(paths[name])) for name, way in ways.items() if name in paths}
    if "results" in paths:
        fields["results"] = read.lists(_column(batch, paths["results"]), rows)
    if more := [read.texts("search_id", column(path)) for path in reader.rule.more_ids]:
        fields["search_id"] = pc.binary_join_element_wise(fields["search_id"], *more, BETWEEN_IDS)
    read.odd |= mask(fields["search_id"].is_null())
    texts = (field for field in fields.values() if pa.types.is_string(field.type))
    read.odd |= sum(np.diff(arrays.offsets_of(field)) for field in texts) > longest // 2
    if "interleaving" in paths:
        read.odd |= mask(column(paths["interleaving"]).is_valid())
    if "latency_ms" in paths:
        fields["latency_ms"] = read.latencies(column(paths["latency_ms"]))
    others = {path: column(path) for name, path in paths.items() if name not in _PER_ROW}
    others |= {path: column(path) for path in reader.label_paths}
    if (path := paths.get("result_count")) and reader.paths.count(path) == 1:
        others[path] = read.counts(others[path])
    codes, values = distinct(list(others.values()), len(rows))
    by_path = {
        path: [None if one != one else one for one in some] for path, some in zip(others, values, strict=True)
    }
    size = int(codes.max()) + 1
    shared = reader.read(lambda path: by_path.get(path) or [None] * size, without=_PER_ROW)
    read.odd |= np.array([type(event) is not reader.event for event in shared])[codes]
    shared = [event if type(event) is reader.event else reader.event("") for event in shared]
    return _Matches(rows, shared, codes, fields), read.odd


def _events(matches: _Matches, kept: Bools) -> tuple[SearchTable | ClickTable, Ints]:
    shared, codes = matches.shared, matches.codes[kept]
    fields = {name: column if kept.all() else column.filter(kept) for name, column in matches.fields.items()}
    nothing = pa.nulls(len(codes), pa.string())
    ids, stamps = json_array(fields["search_id"]), fields.get("timestamp", nothing)
    times = json_array(stamps) if pa.types.is_string(stamps.type) else stamps.fill_null(MISSING).to_numpy()
    if isinstance(shared[0], Click):
        docs = json_array(fields.get("doc_id", nothing))
        return ClickTable(shared, codes, ids, times, docs), matches.rows[kept]
    lists = fields.get("results", nothing)
    if any(search.result_count is not None for search in shared):
        counted = pa.array([bytes(results_of(search)).decode() + "\0" for search in shared]).take(codes)
        contradicted = is_among(lists, [_EMPTY_LIST]) & is_among(counted, [_SOME_LIST])
        unknown = mask(lists.is_null()) | is_among(lists, [_NO_LIST])
        lists = pc.if_else(pa.array(unknown | contradicted), counted, lists)
    queries = fields.get("query", nothing).fill_null("")
    if not arrays.bytes_of(queries).all():
        queries = pc.replace_substring(queries, "\0", " ")
    searches = SearchTable(
        *(shared, codes, ids, times, json_array(fields.get("user_id", nothing))),
        arrays.bytes_of(lists.fill_null(_NO_LIST) if lists.null_count else lists).data,
        b"".join((arrays.joined(queries, "\0"), b"\0")),
        fields["latency_ms"].to_numpy(zero_copy_only=False) if "latency_ms" in fields else None,
    )
    return searches, matches.rows[kept]
