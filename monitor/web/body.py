"""Turns a posted body (lines, a JSON array or CSV, perhaps gzipped) into a block of one record a line."""

import contextlib
import gzip
import io
import itertools
import re
import zlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec

from monitor.base.errors import UserError
from monitor.core.columns.decoder import lines_fit
from monitor.formats.framing import framed
from monitor.formats.json_records import BOM, count_lines, split_lines
from monitor.formats.wrappers import split_large
from monitor.settings import Settings
from monitor.sources.files.opening import Unreadable
from monitor.web.responses import Refusal

GZIP = b"\x1f\x8b"
_ARRAY_START = re.compile(rb"\s*\[")
_HEAD_BYTES = 2**16
# No event is shorter. Without a bound on their number, tiny records would cost many times the body's memory.
_SHORTEST_RECORD_BYTES = 32
_MOST_GROWTH = 4  # how many times larger CSV may get as JSON, where every row repeats the header


class Body(NamedTuple):
    block: bytes  # every line ends in a newline
    numbers: Sequence[int]  # per line: the line of the request, or the place in its array; from 1


def too_large(most_bytes: int) -> Refusal:
    return Refusal(413, f"the request is larger than {most_bytes} bytes (max_request_bytes)")


def read_body(body: bytes, settings: Settings) -> Body:
    r"""
    >>> read_body(b'{"a": 1}\n\nnot JSON', Settings())
    Body(block=b'{"a": 1}\n\nnot JSON\n', numbers=range(1, 4))
    >>> read_body(b'[{"a":\n1}, 7]', Settings())
    Body(block=b'{"a": 1}\n7\n', numbers=range(1, 3))
    """
    most_bytes, limit = settings.max_request_bytes, settings.max_record_bytes
    most_records = max(1000, most_bytes // _SHORTEST_RECORD_BYTES)
    body = (inflate(body, most_bytes) if body.startswith(GZIP) else body).removeprefix(BOM)
    with contextlib.suppress(ValueError, RecursionError):
        values = _one_value(body, most_records)
        if max(map(len, values), default=0) <= limit:
            return as_lines(values)
        return _gather(split_large(enumerate(values, 1), limit), most_records, most_bytes)
    try:
        if found := framed(body[:_HEAD_BYTES], [body], settings):  # also an array with a broken element
            return _gather(split_large(found, limit), most_records, most_bytes)
    except Unreadable as error:
        raise Refusal(400, f"line {error.line}: {error}" if error.line else str(error)) from None
    except UserError as error:
        raise Refusal(400, str(error)) from None
    block = body if body.endswith(b"\n") else body + b"\n"
    lines = count_lines(block)
    _check_count(lines, most_records)
    if not lines_fit(block, limit):
        return _gather(split_large(enumerate(split_lines(block), 1), limit), most_records, most_bytes)
    return Body(block, range(1, lines + 1))


def inflate(body: bytes, most_bytes: int) -> bytes:
    try:
        inflated = gzip.GzipFile(fileobj=io.BytesIO(body)).read(most_bytes + 1)
    except (OSError, EOFError, zlib.error):
        raise Refusal(400, "the gzip data is damaged or cut short") from None
    if len(inflated) > most_bytes:
        raise too_large(most_bytes)
    return inflated


def _one_value(body: bytes, most_records: int) -> list[bytes]:
    """The records of a body that is one JSON value. A long array is counted first, to bound memory."""
    if not _ARRAY_START.match(body):
        return [bytes(msgspec.json.decode(body, type=msgspec.Raw))]
    if body.count(b",") >= most_records:
        counter = itertools.count(1)

        class Counted(msgspec.Struct, gc=False):
            def __post_init__(self) -> None:
                _check_count(next(counter), most_records)

        msgspec.json.decode(body, type=list[Counted])
    return list(map(bytes, msgspec.json.decode(body, type=list[msgspec.Raw])))


def _gather(found: Iterable[tuple[int, bytes]], most_records: int, most_bytes: int) -> Body:
    lines, records, size = [], [], 0
    for line, record in found:
        lines.append(line)
        records.append(record)
        _check_count(len(records), most_records)
        if (size := size + len(record)) > _MOST_GROWTH * most_bytes:
            raise Refusal(413, f"as JSON, the rows are larger than {_MOST_GROWTH} times max_request_bytes")
    body = as_lines(records)
    return body._replace(numbers=lines) if len(set(lines)) == len(lines) else body


def as_lines(values: list[bytes]) -> Body:
    block = b"\n".join([*(value.replace(b"\n", b" ") for value in values), b""])
    return Body(block, range(1, len(values) + 1))


def _check_count(records: int, most_records: int) -> None:
    if records > most_records:
        limit = f"max_request_bytes / {_SHORTEST_RECORD_BYTES}"
        raise Refusal(413, f"the request has more than {most_records} records ({limit})")
