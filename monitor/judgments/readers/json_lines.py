"""Reads judgment events, by line or in an array, and objects with keys named like a table's columns."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from monitor.events.model import Judgment, Refused
from monitor.events.tags import spelled
from monitor.formats.json_records import BOM, JsonRecords, count_lines, split_lines
from monitor.judgments.readers import table
from monitor.judgments.readers.columns import Roles, missing_roles, roles_of, segment_keys
from monitor.judgments.readers.entries import Entries, Reading
from monitor.sources.files.delimited import Header
from monitor.sources.files.json_values import json_values, spans_lines
from monitor.sources.files.opening import Unreadable
from monitor.sources.files.text import LONGEST_LINE, whole_lines

_EVENTS = JsonRecords[Judgment](Judgment)
_NO_JUDGMENT = Refused("malformed", "expected `query`, `doc_id` and `grade`")
_roles_of = functools.lru_cache(64)(roles_of)


def read(head: bytes, chunks: Iterable[bytes], reading: Reading) -> Entries:
    other_events, spanning = 0, spans_lines(head)
    for first, block in json_values(chunks) if spanning else _blocks(chunks):
        if not spanning and (judgments := _EVENTS.decode_lines(block)):
            yield first, judgments
            continue
        records = [block] if spanning else split_lines(block)
        judgments, failed = _EVENTS.decode(records)
        decoded, odd = iter(judgments), set(failed)
        for index, line in enumerate(range(first, first + len(records))):
            if index not in odd:
                yield line, next(decoded)
            elif record := records[index].removeprefix(BOM).strip(b" \t\r\n[]"):
                fields = _fields(record, line)
                if fields.get("type", "judgment") != "judgment" and "grade" not in fields:
                    other_events += 1
                else:
                    yield from _as_row(line, record, fields, reading)
    if other_events:
        reading.note(f"{other_events:,} events of other types were not used")


def _blocks(chunks: Iterable[bytes]) -> Iterator[tuple[int, bytes]]:
    """Blocks of whole lines, each with the number of its first."""
    line = 1
    for block in whole_lines(chunks, LONGEST_LINE):
        yield line, block
        line += count_lines(block)


def _fields(record: bytes, line: int) -> dict[str, Any]:
    try:
        return msgspec.json.decode(record.decode(), type=dict[str, Any])
    except UnicodeDecodeError:
        raise Unreadable("it is not UTF-8, which JSON must be", line) from None
    except (ValueError, RecursionError):
        return {}


def _as_row(line: int, record: bytes, fields: dict[str, Any], reading: Reading) -> Entries:
    """Read an object that is no native judgment as a row of a table, with its keys as the header."""
    segment = fields.get("segment") or {}
    if isinstance(segment, dict):
        fields = fields | {f"segment.{key}": value for key, value in segment.items()}
    names = tuple(fields)
    roles: Roles = _roles_of(names, reading.columns)
    values = list(fields.values())
    segments = segment_keys(names, roles, reading)
    flat = not any(isinstance(values[at], list | dict) for at in (*roles, *segments) if at is not None)
    if roles.names_pairs and flat and isinstance(segment, dict) and roles.grade is not None:
        columns = table.TableLayout(Header(",", list(names)), roles, [roles.grade], segments)
        yield from table.read_rows([(line, list(map(spelled, values)))], columns, reading)
    elif fields and not (roles.names_pairs and roles.grade is not None):
        yield line, f"it is a JSON object in no known layout of judgments: {missing_roles(names, roles)}"
    else:
        yield line, (_EVENTS.fault(record) or _NO_JUDGMENT).cause
