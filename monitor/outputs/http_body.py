"""A posted body to records."""

import gzip
import io
import itertools
import re
import zlib
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

_GZIP = b"\x1f\x8b"
_BOM = b"\xef\xbb\xbf"
_ARRAY_START = re.compile(rb"\s*\[")
# No event is shorter. Without a bound on their number, tiny records would cost many times the body's memory.
_SHORTEST_RECORD_BYTES = 32
_NOT_JSON = {b"NaN": b"111", b"Infinity": b"11111111"}


class Refusal(Exception):
    """Nothing of the request was stored."""

    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status


class Body(NamedTuple):
    records: list[bytes]
    lines: Sequence[int]  # of each record, or its place in the array; from 1


def too_large(most_bytes: int) -> Refusal:
    return Refusal(413, f"the request is larger than {most_bytes} bytes (max_request_bytes)")


def read_body(body: bytes, most_bytes: int) -> Body:
    """
    >>> read_body(b'{"a": 1}\\n\\nnot JSON\\n', 1000)
    Body(records=[b'{"a": 1}', b'not JSON'], lines=[1, 3])
    >>> read_body(b'[{"a": NaN},\\n 7]', 1000)
    Body(records=[b'{"a": NaN}', b'7'], lines=range(1, 3))
    """
    body = (_inflate(body, most_bytes) if body.startswith(_GZIP) else body).removeprefix(_BOM)
    most_records = max(1000, most_bytes // _SHORTEST_RECORD_BYTES)
    if (records := _one_value(body, most_records)) is not None:
        return Body(records, range(1, len(records) + 1))
    lines = body.rstrip().split(b"\n", most_records)
    if len(lines) > most_records:
        raise _too_many(most_records)
    if all(map(bytes.strip, lines)):
        return Body(lines, range(1, len(lines) + 1))
    numbers = [number for number, line in enumerate(lines, 1) if line.strip()]
    return Body([lines[number - 1] for number in numbers], numbers)


def _inflate(body: bytes, most_bytes: int) -> bytes:
    try:
        inflated = gzip.GzipFile(fileobj=io.BytesIO(body)).read(most_bytes + 1)
    except (OSError, EOFError, zlib.error):
        raise Refusal(400, "the gzip data is damaged or cut short") from None
    if len(inflated) > most_bytes:
        raise too_large(most_bytes)
    return inflated


def _one_value(body: bytes, most_records: int) -> list[bytes] | None:
    """The records of a body that is one JSON value, over any number of lines."""
    if _ARRAY_START.match(body):
        return _elements(body, most_records)
    try:
        return [bytes(msgspec.json.decode(body, type=msgspec.Raw))]
    except (ValueError, RecursionError):
        return None


def _elements(body: bytes, most_records: int) -> list[bytes] | None:
    # Python writes NaN. With digits in its place the array can be split, and only that element is lost.
    valid = body
    for word, digits in _NOT_JSON.items():
        valid = valid.replace(word, digits)
    try:
        if body.count(b",") >= most_records:
            _count_objects(valid, most_records)
        elements = list(map(bytes, msgspec.json.decode(valid, type=list[msgspec.Raw])))
    except (ValueError, RecursionError):
        return None
    if valid != body:
        end = valid.index(b"[") + 1
        for index, element in enumerate(elements):
            end = valid.index(element, end) + len(element)
            elements[index] = body[end - len(element) : end]
    return elements


def _count_objects(array: bytes, most_records: int) -> None:
    counter = itertools.count(1)

    class Counted(msgspec.Struct, gc=False):
        def __post_init__(self) -> None:
            if next(counter) > most_records:
                raise _too_many(most_records)

    try:
        msgspec.json.decode(array, type=list[Counted])
    except msgspec.ValidationError as error:
        raise Refusal(400, f"an array this long may hold only objects: {error}") from None


def _too_many(most_records: int) -> Refusal:
    return Refusal(
        413,
        f"the request has more than {most_records} records (max_request_bytes / {_SHORTEST_RECORD_BYTES})",
    )
