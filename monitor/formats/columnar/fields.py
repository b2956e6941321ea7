"""Reads the fields in which most rows differ (ids, times, queries and lists) as Arrow arrays of text.

Arrow converts the usual spellings. Any other goes to the rule's own reader, once per distinct value.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from monitor.base.arrays import Bools, Ints
from monitor.events.timestamps import SMALLEST_MILLISECONDS, YEAR_2200
from monitor.formats.columnar import arrays
from monitor.formats.columnar.arrays import holding, mask
from monitor.formats.columnar.lists import json_lists
from monitor.formats.mapping.reader import RuleReader
from monitor.formats.mapping.times import PLAIN_TIME
from monitor.formats.mapping.values import NO_ID, SEPARATORS, Faults, null_words

_UNUSABLE = "\0"  # in place of a value that the reader refused


class FieldReader:
    """`odd` gathers the rows that must be read as records. In a native table, all text is taken as it is."""

    def __init__(self, reader: RuleReader, size: int, *, native: bool) -> None:
        self.odd = np.zeros(size, bool)
        self._reader, self._native = reader, native

    def texts(self, name: str, column: pa.Array) -> pa.Array:
        texts = _as_text(column)
        missing = is_among(texts, [""] if self._native else null_words(name))
        return pc.if_else(pa.array(missing), None, texts) if missing.any() else texts

    def docs(self, column: pa.Array) -> pa.Array:
        docs = self.texts("doc_id", column)
        if not self._native:  # such a cell may hold several clicks
            self.odd |= holding(docs, "".join(SEPARATORS) + "[{" + (self._reader.separator or "")[:1])
        return docs

    def times(self, column: pa.Array) -> pa.Array:
        """As text, or as whole numbers where all are milliseconds."""
        if pa.types.is_timestamp(column.type):
            numbers = column.cast(pa.int64())
            if (pc.min(numbers).as_py() or 0) < SMALLEST_MILLISECONDS:  # it would be read as seconds
                return column.cast(pa.string())
            return numbers if pc.max(numbers).as_py() < YEAR_2200 else numbers.cast(pa.string())
        texts = column.cast(pa.string())
        if pa.types.is_floating(column.type):  # Arrow would write an exponent
            return self._read("timestamp", texts, mask(column.is_valid()), column)
        if self._native:
            return texts
        unusual = mask(texts.is_valid())
        if not self._reader.rule.timestamp_format:
            unusual = unusual & ~mask(pc.match_substring_regex(texts, f"^(?:{PLAIN_TIME})$"))
        return self._read("timestamp", texts, unusual, column)

    def lists(self, column: pa.Array, rows: Ints) -> pa.Array:
        """The lists in `rows` as JSON, each followed by NUL."""
        if pa.types.is_list(column.type):
            return json_lists(column, _as_text(column.values), rows)
        texts = _as_text(column.take(rows))
        self._reader.watch_for_counts(texts[:100].to_pylist())
        data, given = arrays.bytes_of(texts).tobytes(), self._reader.rule.separator
        separator = given or next((one for one in SEPARATORS[:-1] if one.encode() in data), SEPARATORS[0])
        others = [one for one in SEPARATORS if one != separator and (one == " " or not given)]
        unusual = holding(texts, "".join(others) + "[{") | arrays.needs_escapes(texts)
        unusual |= is_among(texts, NO_ID)
        if not data.isascii():
            unusual |= mask(pc.match_substring_regex(texts, r"[\pZ\x{85}]"))
        inner = pc.replace_substring(texts, separator, '","')
        lists = pc.binary_join_element_wise('["', inner, '"]\0', "")
        return self._read("results", lists, unusual, texts)

    def latencies(self, column: pa.Array) -> pa.Array:
        if pa.types.is_string(column.type):
            unusual = ~mask(pc.match_substring_regex(column, r"^\d{1,15}(\.\d+)?$"))
            if holding(column, ",").any():  # the plain numbers tell what a comma means
                unusual[:] = True
            column = self._read("latency_ms", column, unusual, column)
            column = pc.if_else(pa.array(self.odd), None, column)
        return column.cast(pa.float64(), safe=False)

    def counts(self, column: pa.Array) -> pa.Array:
        """Counts of results, with 1 for every plain one above 0, which leaves few distinct values."""
        if pa.types.is_string(column.type):
            return pc.if_else(pc.match_substring_regex(column, r"^[1-9]\d*$"), "1", column)
        return pc.sign(column)

    def _read(self, name: str, texts: pa.Array, unusual: Bools, source: pa.Array) -> pa.Array:
        def spell(values: list[Any]) -> list[str | None]:
            faults: Faults = {}
            read = self._reader.field(name, values, faults)
            spelled = [
                None if one is None else bytes(one).decode() + "\0" if name == "results" else str(one)
                for one in read
            ]
            return [_UNUSABLE if at in faults else one for at, one in enumerate(spelled)]

        texts = arrays.respelled(texts, unusual, source, spell)
        if unusual.any():
            self.odd |= is_among(texts, [_UNUSABLE])
        return texts


def is_among(texts: pa.Array, words: Collection[str]) -> Bools:
    """Which texts are one of the words. The words are short, so the lengths rule out most columns."""
    lengths = np.diff(arrays.offsets_of(texts))
    if not (lengths <= max(map(len, words))).any():
        return np.zeros(len(texts), bool)
    return mask(pc.is_in(texts, pa.array(list(words))))


def _as_text(column: pa.Array) -> pa.Array:
    """Raises ArrowException unless it holds text or whole numbers."""
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
        if (pc.max(pc.abs(column)).as_py() or 0) >= 2**53:
            raise pa.ArrowInvalid("an id has lost digits")
        column = column.cast(pa.int64())
    if not (
        pa.types.is_string(column.type)
        or pa.types.is_integer(column.type)
        or column.null_count == len(column)
    ):
        raise pa.ArrowInvalid("it holds no ids")
    return column.cast(pa.string())
