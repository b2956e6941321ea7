"""searchmon's own events."""

from collections.abc import Sequence

import msgspec

from monitor.formats.events import Click, Event, Judgment, Marker, Parsed, Query, Refused, Results, Search
from monitor.formats.json_records import JsonRecords, explain

TYPES = (Search, Query, Results, Click, Judgment, Marker)
_NAMES = {kind.__struct_config__.tag for kind in TYPES}


class _Typed(msgspec.Struct):
    type: str


class Native:
    def __init__(self) -> None:
        self._records = JsonRecords[Event](Search | Query | Results | Click | Judgment | Marker, _recover)

    def parse(self, records: Sequence[bytes]) -> list[Parsed]:
        return self._records.parse(records)

    def parse_lines(self, block: bytes) -> list[Parsed]:
        return self._records.parse_lines(block)


def _recover(record: bytes, error: Exception) -> Refused:
    try:
        if msgspec.json.decode(record.decode(), type=_Typed).type not in _NAMES:
            return Refused("ignored", "`type` is none of search, query, results, click, judgment and marker")
    except (ValueError, RecursionError):
        pass
    return explain(record, error)
