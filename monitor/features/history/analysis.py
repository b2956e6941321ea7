"""The reporter's half of the history of queries: its routes, and its part of reports and the page."""

from collections.abc import Callable
from typing import Any

import msgspec

from monitor.base.errors import NotFound, UserError
from monitor.base.stored import unpack
from monitor.core.windows.periods import Range
from monitor.events.queries import normalise
from monitor.features.history import top_queries
from monitor.features.history.one_query import story
from monitor.features.history.rows import NAME, HistoryPart
from monitor.features.history.series import over_time
from monitor.features.history.store import QueryStore
from monitor.features.port import Analysis, Reply, ReporterContext, Request, Shown, View
from monitor.ledger.entry import Entry
from monitor.settings.core import ALL

_MOST_FOUND = 20


class QueryHistory(Analysis):
    name = NAME

    def __init__(self, context: ReporterContext) -> None:
        self._store, self._history, self._layout = QueryStore(context), context.history, context.layout

    def fold(self, entry: Entry, view: View) -> None:
        if self._history.is_kept and (part := entry.parts.get(NAME)):
            self._store.add(unpack(part, HistoryPart), entry.stream_time or 0)
        self._store.move_on(view.end)

    def dump(self) -> bytes:
        return self._store.dump()

    def load(self, data: bytes) -> None:
        self._store.load(data)

    def report_range(self, span: Range, view: View) -> dict[str, Any]:
        parts = self._store.rescored(span)
        return {
            **top_queries.worst(self._store.totals(span, (ALL, ALL)), self._store),
            "rescored": {
                key: sum(getattr(part, key) for part in parts)
                for key in ("searches", "without_segment", "not_kept")
            },
        }

    def details(self, shown: Shown, view: View) -> dict[str, Any]:
        store, (span, before, segment, asked) = self._store, shown
        totals, sums = store.totals(span, segment), self._history.of_segment(span, segment)
        counts = dict(zip(self._layout.columns, sums.tolist(), strict=True))
        scored: dict[str, float] = {
            basis: counts[f"{store.columns.prefix(basis)}cells@all/count"] for basis in store.columns.leads
        }
        found: dict[str, Any] = {
            "query_lists": top_queries.worst(totals, store) | {"searches": round(totals.sums[:, 0].sum())},
            "query_changes": before
            and list(top_queries.changes(totals, store.totals(before, segment), store, scored)),
        }
        if text := asked.get("query", "").strip():
            found["story"] = story(store, self._history, text, span, before, segment, view.markers)
            found["found_queries"] = store.catalog.find(normalise([text]).texts()[0], _MOST_FOUND)
        return found

    def routes(self) -> dict[str, Callable[[Request], Reply]]:
        return {"/v1/history": self._over_time, "/v1/query": self._query}

    def _over_time(self, request: Request) -> Reply:
        step, form = request.parameters.get("step", "1d"), request.parameters.get("format", "json")
        return over_time(
            self._history, self._layout, request.span(self._history), request.segment, step, form
        )

    def _query(self, request: Request) -> Reply:
        if not (text := request.parameters.get("text", "").strip()):
            raise UserError("give the query as the parameter text")
        span = request.span(self._history)
        found = story(
            self._store,
            self._history,
            text,
            span,
            self._history.before(span),
            request.segment,
            request.view.markers,
        )
        if not found:
            raise NotFound("this query is not kept: fewer than five users searched it, or nobody did")
        return Reply(msgspec.json.encode(found))
