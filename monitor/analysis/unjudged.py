"""The unjudged pairs of a query and a document that most traffic sees."""

import heapq
import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import msgspec

from monitor.analysis.port import View
from monitor.analysis.worst import WorstQueries
from monitor.base.stored import pack, unpack
from monitor.formats.samples import SAMPLE_RESULTS
from monitor.ledger.entry import Entry
from monitor.scoring.unjudged import NAME, Shown
from monitor.settings.core import Window

_DISCOUNTS = [1 / math.log2(rank + 2) for rank in range(SAMPLE_RESULTS)]
_MOST_QUERIES = 2000
_RECENT_LISTS = 8  # per query; beyond these, the earlier ones count half


class Pair(NamedTuple):
    query: str
    doc: str
    exposure: float  # the searches that showed it, each discounted by its rank as in DCG


class Sightings(msgspec.Struct, array_like=True):
    """Of one query."""

    text: str
    lists: float = 0
    exposures: dict[str, float] = {}  # by document

    def halve(self) -> None:
        self.lists /= 2
        kept = heapq.nlargest(2 * SAMPLE_RESULTS, self.exposures.items(), lambda item: item[1])
        self.exposures = {doc: exposure / 2 for doc, exposure in kept if exposure > _DISCOUNTS[-1] / 4}


def add_lists(by_query: dict[int, Sightings], lists: Iterable[Shown]) -> None:
    """In the order of time, so that a document is struck off once it is seen with a judgment."""
    for shown in lists:
        seen = by_query[shown.query] = by_query.pop(shown.query, Sightings(shown.text))  # now the newest
        seen.lists += shown.searches
        for rank, doc in enumerate(shown.docs):
            if shown.judged >> rank & 1:
                seen.exposures.pop(doc, None)
            elif doc not in shown.docs[:rank]:
                seen.exposures[doc] = seen.exposures.get(doc, 0) + shown.searches * _DISCOUNTS[rank]


def most_seen(by_query: Mapping[int, Sightings], traffic: Mapping[int, float], most: int) -> list[Pair]:
    """`traffic` is the searches of each query, of which its lists are a sample."""
    pairs = (
        Pair(seen.text, doc, round(traffic[query] * exposure / seen.lists, 6))
        for query, seen in by_query.items()
        if query in traffic
        for doc, exposure in seen.exposures.items()
        if doc
    )
    return heapq.nsmallest(most, pairs, lambda pair: (-pair.exposure, pair.query, pair.doc))


class Unjudged:
    """Keeps the recent lists of the queries that were sampled last."""

    name = NAME

    def __init__(self, worst: WorstQueries) -> None:
        self._worst = worst
        self._by_query: dict[int, Sightings] = {}

    def fold(self, entry: Entry, view: View) -> None:
        for shown in unpack(entry.parts[NAME], list[Shown]) if NAME in entry.parts else ():
            add_lists(self._by_query, [shown])
            if self._by_query[shown.query].lists > _RECENT_LISTS:
                self._by_query[shown.query].halve()
            if len(self._by_query) > _MOST_QUERIES:
                del self._by_query[next(iter(self._by_query))]

    def pairs(self, window: Window | None, view: View, most: int) -> list[Pair]:
        counted = self._worst.sums("clicks", window, view.end)
        traffic = dict(zip(counted.queries.tolist(), counted.columns[0].tolist(), strict=True))
        return most_seen(self._by_query, traffic, most)

    def report(self, window: Window | None, view: View) -> dict[str, Any]:
        """The pairs are a download of their own."""
        return {}

    def dump(self) -> bytes:
        return pack(self._by_query)

    def load(self, data: bytes) -> None:
        self._by_query = unpack(data, dict[int, Sightings])
