"""The route POST /v1/traces: takes OTLP over HTTP, and stores a search for each retrieval span."""

import functools
import zlib
from collections.abc import Callable, Iterable
from typing import Any

import msgspec
from aiohttp import web

from monitor.formats.json_records import cause_of
from monitor.formats.otlp import json_spans
from monitor.formats.otlp.searches import Otlp
from monitor.formats.otlp.spans import Span
from monitor.settings import Settings
from monitor.web.body import Body, as_lines, inflate, too_large
from monitor.web.events import EventsRoute
from monitor.web.responses import RETRY_AFTER, Refusal

_PROTOBUF, _JSON = "application/x-protobuf", "application/json"
_ENCODINGS = ("identity", "gzip", "x-gzip", "deflate")
# OTLP never retries a 408, and older exporters do not retry a 429.
_RETRIED_AS_503 = (408, 429, 503)

Spans = Iterable[Span | None]


class TracesRoute:
    """Bodies are received by `events`, so both routes share its limits."""

    def __init__(self, settings: Settings, events: EventsRoute) -> None:
        self._most_bytes, self._events = settings.max_request_bytes, events
        self._format = Otlp(settings)
        self.watch: Callable[[Spans], Spans] = iter  # passes the spans on, and may look at them

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/v1/traces", self._post)]

    async def _post(self, request: web.Request) -> web.Response:
        kind, encoding = request.content_type, request.headers.get("Content-Encoding", "identity").lower()
        try:
            if kind not in (_PROTOBUF, _JSON):
                raise Refusal(415, f"the Content-Type must be {_PROTOBUF} or {_JSON}")
            if encoding not in _ENCODINGS:
                raise Refusal(415, "the Content-Encoding must be gzip or deflate, if there is one")
            receipt = await self._events.receive(request, functools.partial(self._read, kind, encoding))
        except Refusal as refusal:
            return _refused(kind, refusal)
        # An ignored span, such as that of a failed retrieval, is nothing that the sender could mend.
        causes = [each["cause"] for each in receipt["rejected"] if each["reason"] != "ignored"]
        return _accepted(kind, len(causes) + receipt.get("rejected_unnamed", 0), "; ".join(sorted({*causes})))

    def _read(self, kind: str, encoding: str, body: bytes) -> Body:
        from monitor.formats.otlp import protobuf_spans

        if encoding != "identity":
            body = (_undeflate if encoding == "deflate" else inflate)(body, self._most_bytes)
        try:
            spans = json_spans.spans(json_spans.decode(body)) if kind == _JSON else protobuf_spans.spans(body)
            return as_lines(list(self._format.records(self.watch(spans))))
        except (ValueError, RecursionError) as error:
            raise Refusal(400, f"the body is no OTLP export of traces: {cause_of(error)}") from None


def _undeflate(body: bytes, most_bytes: int) -> bytes:
    stream = zlib.decompressobj()
    try:
        inflated = stream.decompress(body, most_bytes + 1)
    except zlib.error:
        inflated = b""
    if len(inflated) > most_bytes:
        raise too_large(most_bytes)
    if not stream.eof:
        raise Refusal(400, "the deflate data is damaged or cut short")
    return inflated


def _accepted(kind: str, rejected: int, causes: str) -> web.Response:
    from google.protobuf.json_format import ParseDict
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

    answer: dict[str, Any] = {}
    if rejected:
        answer["partialSuccess"] = {"rejectedSpans": str(rejected), "errorMessage": causes}
    if kind == _JSON:
        return web.Response(body=msgspec.json.encode(answer), content_type=kind)
    body = ParseDict(answer, ExportTraceServiceResponse()).SerializeToString()
    return web.Response(body=body, content_type=kind)


def _refused(kind: str, refusal: Refusal) -> web.Response:
    from google.rpc.status_pb2 import Status

    retried = refusal.status in _RETRIED_AS_503
    if kind == _PROTOBUF:
        body = Status(message=str(refusal)).SerializeToString()
    else:
        kind, body = _JSON, msgspec.json.encode({"message": str(refusal)})
    return web.Response(
        body=body,
        status=503 if retried else refusal.status,
        content_type=kind,
        headers=RETRY_AFTER if retried else None,
    )
