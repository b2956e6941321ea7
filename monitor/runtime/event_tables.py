"""Feeds Parquet and large CSV files to the core by column. Importing this loads Arrow."""

import contextlib
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from monitor.core.columns.decoder import PIECE_RECORDS
from monitor.formats.columnar.arrays import mask, respelled
from monitor.formats.columnar.tables import native_readers, split
from monitor.formats.mapping.csv_rows import CsvRecords
from monitor.formats.mapping.paths import EACH, steps_of
from monitor.formats.mapping.reader import RuleReader
from monitor.formats.mapping.rules import Mapped
from monitor.runtime.feeder import Feeder
from monitor.settings import Settings
from monitor.settings.inputs import AUTO, MAPPED
from monitor.settings.mapping import is_plain
from monitor.sources.files.csv_blocks import blocks_under
from monitor.sources.files.delimited import whole_id
from monitor.sources.files.parquet import Parquet

_NATIVE = {"type", "search_id"}
_encode = msgspec.json.Encoder().encode

AsRecords = Callable[[pa.RecordBatch], Iterator[bytes]]


def read_parquet(file: Parquet, feeder: Feeder, settings: Settings) -> None:
    """By the mapping if one of its rules finds its id here. Else as native events, or as any JSON record."""
    name, mapped = settings.format_of(None), Mapped(settings)

    def has(path: str) -> bool:
        return not is_plain(path) or bool({path, steps_of(path.partition(EACH)[0])[0]} & set(file.columns))

    def as_records(batch: pa.RecordBatch) -> Iterator[bytes]:
        return (_encode(_nested(_decoded(row) if is_native else row, dotted)) for row in file.rows(batch))

    roots = {steps_of(path)[0] for path in mapped.paths}
    file.spell_as(roots)
    if {"TYPE", "SEARCH_ID"}.issubset(file.columns):
        file.spell_as([name.lower() for name in file.columns])
    dotted = [path for path in mapped.paths if "." in path and path in file.columns]
    fits = name in (AUTO, MAPPED) and any(has(one.rule.paths.get("search_id", "")) for one in mapped.readers)
    is_native = name in (AUTO, "native") and _NATIVE.issubset(file.columns)
    columns: Collection[str] = file.columns
    if fits and not is_native:
        feeder.check_columns(settings.mapping, has)
        columns = {*mapped.keys, *mapped.paths, *roots}
    first = 1
    for batch in file.batches(columns):
        readers = mapped.readers if fits else []
        if is_native and not fits:
            batch, readers = native_readers(batch, settings)
        _add(batch, first, readers, as_records, feeder, native=not fits, only_mapped=fits and not is_native)
        first += len(batch)


def read_csv(table: CsvRecords, feeder: Feeder, settings: Settings) -> None:
    readers = Mapped(settings).readers

    def as_records(batch: pa.RecordBatch) -> Iterator[bytes]:
        cells = [""] * len(table.header.cells)
        for row in batch.to_pylist():
            for path, at in table.places.items():
                cells[at] = row[path]
            yield table.record(cells)

    for block in blocks_under(table.header, feeder.file.chunks, set(table.places.values())):
        if isinstance(block, tuple):
            first, cells = block
            columns = {path: _tidy(cells[str(at)], path in table.ids) for path, at in table.places.items()}
            _add(pa.record_batch(columns), first, readers, as_records, feeder, native=False, only_mapped=True)
        else:
            feeder.add_records((line, table.record(cells)) for line, cells in block)


def _add(
    batch: pa.RecordBatch,
    first: int,
    readers: Sequence[RuleReader],
    as_records: AsRecords,
    feeder: Feeder,
    *,
    native: bool,
    only_mapped: bool,
) -> None:
    """`first` is the line of the first row. Unless `only_mapped`, other formats try the unmatched rows."""
    events, unmatched, left_over = split(batch, readers, feeder.longest_record, native=native)
    for columns, rows in events:
        feeder.add_columns(columns, rows + first)
    if only_mapped:
        feeder.skip(Mapped.unknown, unmatched + first)
    for rows in (left_over,) if only_mapped else (left_over, unmatched):
        for start in range(0, len(rows), PIECE_RECORDS):
            some = rows[start : start + PIECE_RECORDS]
            feeder.add_records(zip((some + first).tolist(), as_records(batch.take(some)), strict=True))
    feeder.flush()


def _tidy(cells: pa.Array, are_ids: bool) -> pa.Array:
    """The cells as `CsvRecords.record` gives them."""
    cells = pc.utf8_trim_whitespace(cells)
    if not are_ids:
        return cells
    return respelled(cells, mask(pc.ends_with(cells, ".0")), cells, lambda ids: list(map(whole_id, ids)))


def _decoded(row: dict[str, Any]) -> dict[str, Any]:
    """The native event, with the lists and objects that a warehouse has exported as JSON text."""
    for name in ("results", "segment", "experiments", "interleaving"):
        if isinstance(row.get(name), str):
            with contextlib.suppress(ValueError, RecursionError):
                row[name] = msgspec.json.decode(row[name])
    return row


def _nested(row: dict[str, Any], dotted: Sequence[str]) -> dict[str, Any]:
    """The row, with the value of a column such as "context.id" where that path finds it."""
    for path in dotted:
        *parents, key = steps_of(path)
        inner = row
        with contextlib.suppress(AttributeError, TypeError):
            for parent in parents:
                inner = inner.setdefault(parent, {})
            inner[key] = row.get(path)
    return row
