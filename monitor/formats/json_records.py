"""Decodes JSON records into structs, so that a bad record costs only itself."""

import re
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np

from monitor.formats.events import Event, Refused

T = TypeVar("T")

_QUOTED_VALUE = re.compile(r"(Invalid (?:enum )?value) .*?( - at `[^`]*`)?$", re.DOTALL)
_BOM = b"\xef\xbb\xbf"


def explain(record: bytes, error: Exception) -> Refused:
    """The cause, without any of the record's content."""
    if isinstance(error, RecursionError):
        return Refused("too_large", "it is nested too deeply")
    if isinstance(error, UnicodeDecodeError):
        return Refused("malformed", "it is not UTF-8")
    return Refused("malformed", _QUOTED_VALUE.sub(r"\1\2", str(error))[:200])


def split_lines(block: bytes) -> list[bytes]:
    return block.removesuffix(b"\n").split(b"\n") if block else []


class JsonRecords(Generic[T]):
    """`recover` gets each record that does not fit `shape`, and says what it holds instead."""

    def __init__(
        self, shape: Any, recover: Callable[[bytes, Exception], Refused | list[Event | Refused]] = explain
    ) -> None:
        self._decoder: msgspec.json.Decoder[T] = msgspec.json.Decoder(shape)
        self._recover = recover

    def parse(self, records: Sequence[bytes]) -> list[T | Refused | list[Event | Refused]]:
        # msgspec does not check the UTF-8 of the fields that it skips or leaves raw.
        decode = self._decoder.decode if all(map(bytes.isascii, records)) else self._decode_checked
        parsed: list[T | Refused | list[Event | Refused]] = []
        remaining = iter(records)
        while True:
            try:
                parsed.extend(map(decode, remaining))
                return parsed
            except (ValueError, RecursionError) as error:
                parsed.append(self._parse_odd(records[len(parsed)], error))

    def parse_lines(self, block: bytes) -> list[T | Refused | list[Event | Refused]]:
        lines = np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")) + (not block.endswith(b"\n"))
        try:
            if not block.isascii():
                block.decode()
            parsed: list[Any] = self._decoder.decode_lines(block)
            if len(parsed) == lines:
                return parsed
        except (ValueError, RecursionError):
            pass
        return self.parse(split_lines(block))

    def _decode_checked(self, record: bytes) -> T:
        record.decode()
        return self._decoder.decode(record)

    def _parse_odd(self, record: bytes, error: Exception) -> T | Refused | list[Event | Refused]:
        if record.startswith(_BOM):
            return self.parse([record.replace(_BOM, b"")])[0]
        return self._recover(record, error) if record.strip() else []
