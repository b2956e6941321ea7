"""The reporter's half of the worst queries: the frequent ones that lose most score, or find nothing."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from monitor.base.arrays import Floats, Hashes
from monitor.base.bounds import UNLIMITED, Bounds
from monitor.base.stored import pack, unpack
from monitor.base.tables import distinct
from monitor.core.scoring.layout import Record
from monitor.core.scoring.lead import LEAD_MEASURES
from monitor.core.windows.buckets import Buckets, by_bucket
from monitor.features.port import Analysis, View
from monitor.features.queries.sums import add_up
from monitor.features.queries.worst_observer import (
    CLICKED,
    LISTS,
    LONGEST_TEXT,
    NAME,
    UNCLICKED,
    ZERO_RESULTS,
    Tally,
    WorstPart,
)
from monitor.ledger.disguise import withheld, withhold
from monitor.ledger.entry import Entry
from monitor.measures import unlisted
from monitor.settings.core import Window

LISTED_QUERIES = 25
_PER_BUCKET = 512  # a bucket's list is cut back to this many queries when it has twice as many
_DIGITS = 6  # so that the order of summation does not show


class HeavyHitters(msgspec.Struct, array_like=True):
    """The most frequent queries, with their sums since each was last admitted.

    It is a Misra-Gries summary, which can be merged as in Agarwal et al. 2012.
    """

    queries: Hashes = msgspec.field(default_factory=lambda: np.empty(0, np.int64))
    columns: Floats = msgspec.field(default_factory=lambda: np.empty((3, 0)))  # searches, sum, weight

    def add(self, queries: Hashes, columns: Floats, most: int) -> None:
        queries = np.concatenate([self.queries, queries])
        firsts, columns = add_up(queries, np.concatenate([self.columns, columns], axis=1))
        self.queries, self.columns = queries[firsts], columns
        if len(firsts) > 2 * most:
            columns[2] -= np.partition(columns[2], -most - 1)[-most - 1]
            kept = columns[2] > 0
            self.queries, self.columns = self.queries[kept], columns[:, kept]


class WorstLists(msgspec.Struct):
    lists: dict[str, Buckets[HeavyHitters]]
    texts: dict[int, bytes]
    most_texts: int = 0  # with more texts than this, those of forgotten queries are cleared out
    withheld: bytes = b""  # the ticket of the lists in format 1

    def keep_to(self, windows: Sequence[int]) -> "WorstLists":
        """Give it every one of LISTS, with exactly these windows."""
        for name in LISTS:
            self.lists.setdefault(name, Buckets(HeavyHitters(), {})).keep_to(windows)
        return self


class WorstQueries(Analysis):
    name = NAME

    def __init__(self, bounds: Bounds) -> None:
        self._windows, self._most = bounds.windows, bounds.queries
        self._state = WorstLists({}, {}).keep_to(self._windows)
        self._waiting: dict[str, list[Tally]] = {name: [] for name in LISTS}

    def fold(self, entry: Entry, view: View) -> None:
        state = self._state
        for buckets in state.lists.values():
            buckets.expire(view.end)
        if NAME not in entry.parts:
            return
        part = unpack(entry.parts[NAME], WorstPart)
        state.texts.update(part.texts)
        if old := withheld(part.withheld):
            self._withhold(old, view.end)
        self._release(part.texts)
        for name, tally in part.tallies.items():
            if self._most < UNLIMITED:
                self._add(state.lists[name], self._with_text(tally), part.windows, view.end)
                continue
            # Over files a list keeps every query. Adding only once as many are waiting keeps the work linear.
            self._waiting[name].append(tally)
            if sum(len(each.queries) for each in self._waiting[name]) >= len(state.lists[name].total.queries):
                self._add_waiting(name)
        if self._most < UNLIMITED and len(state.texts) > state.most_texts:
            held = [held.queries for buckets in state.lists.values() for held in buckets.every()]
            state.texts = {query: state.texts[query] for query in np.unique(np.concatenate(held)).tolist()}
            state.most_texts = self._most + 2 * len(state.texts)

    def report(self, window: Window | None, view: View) -> dict[str, Any]:
        worst: list[Record] = []
        for basis, measure in LEAD_MEASURES.items():
            worst += (
                {
                    "query": text,
                    "basis": basis,
                    "measure": measure.name,
                    "searches": round(searches),
                    "value": round(1 - loss / searches, _DIGITS),
                    "loss": round(loss, _DIGITS),
                }
                for text, searches, loss in self._costliest(basis, window, view.end)
            )
        empty = self._costliest(ZERO_RESULTS, window, view.end)
        return {
            "worst_queries": worst,
            "zero_result_queries": [
                {"query": text, "searches": round(searches)} for text, searches, _ in empty
            ],
        }

    def dump(self) -> bytes:
        for name in LISTS:
            self._add_waiting(name)
        return pack(self._state)

    def load(self, data: bytes) -> None:
        self._state = unpack(data, WorstLists).keep_to(self._windows)
        if old := withheld(self._state.withheld):
            old.keep_to(self._windows)

    def traffic(self, window: Window | None, end: int | None) -> dict[int, float]:
        """The searches of each frequent query over a window, by the query's hash."""
        counted = self._sums("clicks", window, end)
        return dict(zip(counted.queries.tolist(), counted.columns[0].tolist(), strict=True))

    def _with_text(self, tally: Tally) -> Tally:
        """An amendment brings no text, so it counts only for a query that is still known."""
        firsts, numbers = distinct(tally.queries)
        known = np.fromiter(map(self._state.texts.__contains__, tally.queries[firsts].tolist()), bool)
        return tally if known.all() else Tally(*(column[known[numbers]] for column in tally))

    def _sums(self, name: str, window: Window | None, end: int | None) -> HeavyHitters:
        """The sums of one of LISTS over a window or (None) in total."""
        self._add_waiting(name)
        parts, whole = self._state.lists[name].of(window, end), HeavyHitters()
        if parts:
            columns = np.concatenate([part.columns for part in parts], axis=1)
            whole.add(np.concatenate([part.queries for part in parts]), columns, UNLIMITED)
        return whole

    def _left_out(self, queries: Hashes, window: Window | None, end: int | None) -> Floats:
        """Per query: the unclicked searches that match those which could not be ranked."""

        def of_queries(name: str) -> Floats:
            sums = self._sums(name, window, end)
            columns = np.hstack([np.zeros((2, len(queries))), np.maximum(sums.columns[:2], 0)])
            return add_up(np.concatenate([queries, sums.queries]), columns)[1][:, : len(queries)]

        (clicked, placed), unclicked = of_queries(CLICKED), of_queries(UNCLICKED)[0]
        return unlisted.left_out_of_query(np.array([unclicked, placed, np.maximum(clicked - placed, 0)]))

    def _withhold(self, part: WorstPart, end: int | None) -> None:
        if not (old := withheld(self._state.withheld)):
            self._state.withheld = withhold(old := WorstLists({}, {}).keep_to(self._windows))
        old.texts.update(part.texts)
        for name, tally in part.tallies.items():
            self._add(old.lists[name], tally, part.windows, end)

    def _release(self, frequent: dict[int, bytes]) -> None:
        """Give these queries the sums that they had before the upgrade."""
        if not (old := withheld(self._state.withheld)):
            return
        if not (queries := [query for query in frequent if old.texts.pop(query, None) is not None]):
            return
        for name, own in self._state.lists.items():
            moves = [(old.lists[name].total, own.total, self._most)]
            for window, buckets in old.lists[name].windows.items():
                for start, bucket in buckets.items():
                    moves.append((bucket, own.windows[window].setdefault(start, HeavyHitters()), _PER_BUCKET))
            for source, target, most in moves:
                if (found := np.isin(source.queries, queries)).any():
                    target.add(source.queries[found], source.columns[:, found], most)

    def _add_waiting(self, name: str) -> None:
        if waiting := self._waiting[name]:
            self._add(self._state.lists[name], Tally.joined(waiting), [], None)
            waiting.clear()

    def _add(self, buckets: Buckets[HeavyHitters], tally: Tally, windows: list[int], end: int | None) -> None:
        columns = np.array([tally.searches, tally.sums, tally.searches], float)
        buckets.total.add(tally.queries, columns, self._most)
        for window in buckets.windows.keys() & windows:
            for start, within in by_bucket(tally.starts, window, end):
                bucket = buckets.windows[window].setdefault(start, HeavyHitters())
                bucket.add(tally.queries[within], columns[:, within], _PER_BUCKET)

    def _costliest(self, name: str, window: Window | None, end: int | None) -> list[tuple[str, float, float]]:
        """The text, searches and loss of the queries that lost most. A search with zero results loses 1."""
        whole = self._sums(name, window, end)
        # A query that was admitted again may have got amendments of searches that its sums lack.
        gone = self._left_out(whole.queries, window, end) if name == "clicks" else 0
        searches = np.maximum(whole.columns[0] - gone, 0)
        losses = searches - np.maximum(whole.columns[1], 0)
        ranks = np.round(losses, _DIGITS)
        least = np.sort(ranks)[-LISTED_QUERIES:].min(initial=np.inf)
        texts = {
            at: self._state.texts[int(whole.queries[at])]
            for at in np.flatnonzero((ranks >= least) & (ranks > 0)).tolist()
        }
        order = sorted(texts, key=lambda at: (-ranks[at], texts[at]))[:LISTED_QUERIES]
        return [(_shown(texts[at]), float(searches[at]), float(losses[at])) for at in order]


def _shown(text: bytes) -> str:
    return text[:LONGEST_TEXT].decode(errors="ignore") + "…" * (len(text) > LONGEST_TEXT)
