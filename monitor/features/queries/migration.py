"""Withholds the lists of queries that format 1 stored: one user's five searches could put a query there.

The sample of unjudged results is dropped. A query's next few searches replace it anyway.
"""

from monitor.base.stored import pack, unpack
from monitor.features.queries import unjudged_observer
from monitor.features.queries.worst import WorstLists
from monitor.features.queries.worst_observer import NAME, WorstPart
from monitor.ledger.disguise import withhold
from monitor.ledger.migrations import Step, Steps


def _part(data: bytes) -> bytes:
    return pack(WorstPart([], {}, {}, withheld=withhold(unpack(data, WorstPart))))


def _dump(data: bytes) -> bytes:
    return pack(WorstLists({}, {}, withheld=withhold(unpack(data, WorstLists))))


_DROPPED: dict[str, Step] = {unjudged_observer.NAME: lambda _: None}

FROM_FORMAT_1 = Steps(parts={NAME: _part, **_DROPPED}, dumps={NAME: _dump, **_DROPPED})
