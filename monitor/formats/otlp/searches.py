"""Turns retrieval spans into native searches, which keep no document's content."""

import re
from collections import ChainMap
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from monitor.events.model import ABSENT, CUT_LIST, Event, ModelJudgment, Parsed, Refused, Search
from monitor.events.tags import LONGEST_NAME
from monitor.formats.attributes import Attributes, as_raw, flattened
from monitor.formats.json_records import JsonFormat, Keys, with_foreign
from monitor.formats.otlp import json_spans
from monitor.formats.otlp.retrievals import retrieval_of
from monitor.formats.otlp.spans import Span
from monitor.settings import Settings

is_request = re.compile(rb'[\s\[]*\{\s*"resourceSpans"').match

# A span that is dropped is stored as one of these names, so that it is counted like any dropped record.
_REFUSALS = {
    "undecodable": Refused("malformed", "a retrieval span is damaged, or nested too deeply"),
    "no_id": Refused("malformed", "a retrieval span has no valid `spanId`"),
    "bad_list": Refused("malformed", "`gen_ai.retrieval.documents` is not a whole JSON array of objects"),
    "cut": CUT_LIST,
    "failed": Refused("ignored", "the retrieval ended in an error, so it has no results"),
    "none": Refused("ignored", "these traces have no retrieval or reranking span"),
}


class _Record(json_spans.Request):
    # What is stored of a span. It has a key of its own, so it is read whatever the format of other events.
    retrieval_span: Search | str | None = None
    # The grades that the service's judge gave to a span's results.
    model_grades: list[ModelJudgment] = msgspec.field(default_factory=list)


def grades_record(judgments: list[ModelJudgment]) -> bytes:
    return msgspec.json.encode({"modelGrades": judgments})


class Otlp(JsonFormat[_Record]):
    unknown = Refused("malformed", "it has no `resourceSpans`, which OTLP's traces have")

    def __init__(self, settings: Settings) -> None:
        super().__init__(_Record, strict=False)
        self._attributes = Attributes(settings)

    def claims(self, keys: Keys) -> bool:
        return "resourceSpans" in keys or "retrievalSpan" in keys or "modelGrades" in keys

    def convert(self, decoded: list[_Record]) -> tuple[list[Any], list[int]]:
        return with_foreign(list(map(self._read, decoded)))

    def records(self, spans: Iterable[Span | None]) -> Iterator[bytes]:
        """A line of JSON for each retrieval span. It is all that may be stored of the span."""
        for found in self._searches(spans):
            yield msgspec.json.encode({"retrievalSpan": found})

    def split(self, values: Iterable[tuple[int, bytes]]) -> Iterator[tuple[int, bytes]]:
        """A file's numbered values, with each request replaced by its `records`.

        A request holds thousands of spans, so the limit on a record's size is not for it.
        """
        line, found = 0, False
        for line, value in values:
            try:
                records = list(self.records(json_spans.spans(json_spans.decode(value))))
            except (ValueError, RecursionError):
                records = [value]
            for record in records or ([] if is_request(value) else [value]):
                found = True
                yield line, record
        if not found:
            yield line, msgspec.json.encode({"retrievalSpan": "none"})

    def _read(self, record: _Record) -> Parsed | None:
        if record.resource_spans is not None:
            return list(map(_event, self._searches(json_spans.spans(record))))
        if record.model_grades:
            return [each if each.search_id else self.unknown for each in record.model_grades]
        return _event(record.retrieval_span) if record.retrieval_span else None

    def _searches(self, spans: Iterable[Span | None]) -> Iterator[Search | str]:
        """A search for each retrieval span, or else the name of its refusal."""
        return filter(None, (self._search(span) if span else "undecodable" for span in spans))

    def _search(self, span: Span) -> Search | str | None:
        try:
            retrieval = retrieval_of(span)
        except (ValueError, RecursionError):
            return "bad_list"
        if retrieval is None:
            return None
        if not span.id:
            return "no_id"
        if span.failed:
            return "failed"
        if retrieval.cut:
            return "cut"
        fields = ChainMap(span.attributes, span.resource, {"span.name": span.name})
        # Many spans share a resource, so a long name in it must not be copied whole into each search.
        service = name[:LONGEST_NAME] if isinstance(name := span.resource.get("service.name"), str) else None
        ids = None if retrieval.documents is None else [document.id for document in retrieval.documents]
        timed = 0 < span.start_ns <= span.end_ns < 2**64
        search = Search(
            span.id,
            span.start_ns // 10**6 or None,
            retrieval.query,
            flattened(span.attributes.get("user.id") or span.attributes.get("enduser.id")) or None,
            ABSENT if ids is None or (ids and not any(ids)) else as_raw(ids),
            as_raw({"service": service, "stage": retrieval.stage}),
            latency_ms=(span.end_ns - span.start_ns) / 1e6 if timed else None,
        )
        self._attributes.extras(fields.get).put_on(search)
        return search


def _event(found: Search | str) -> Event | Refused:
    return _REFUSALS.get(found, Otlp.unknown) if isinstance(found, str) else found
