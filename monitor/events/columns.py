"""Many events of one kind as columns, for formats that make no object per event.

Fields that few events differ in are not repeated: event i has those of `shared[codes[i]]`.
"""

from typing import NamedTuple

from monitor.base.arrays import Floats, Ints, Links
from monitor.events.model import Click, Search


class SearchTable(NamedTuple):
    shared: list[Search]
    codes: Links
    ids: bytes  # a JSON array, as msgspec writes it; so are `times` and `users`
    times: bytes | Ints  # or milliseconds
    users: bytes
    lists: memoryview  # JSON arrays or null, each followed by NUL
    queries: bytes  # UTF-8 texts, each followed by NUL
    latencies: Floats | None


class ClickTable(NamedTuple):
    shared: list[Click]
    codes: Links
    ids: bytes  # a JSON array, as msgspec writes it; so are the others
    times: bytes | Ints  # or milliseconds
    docs: bytes
