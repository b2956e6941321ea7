"""The route POST /v1/events: hands a body to the intake, unless it is meant for another route."""

import asyncio
import contextlib
import re
import zlib
from collections.abc import Callable

from aiohttp import web

from monitor.settings.service import HttpSettings
from monitor.web.body import GZIP
from monitor.web.intake import BodyReader, Intake, Receipt
from monitor.web.responses import Refusal, json_response
from monitor.web.uploads import Uploads

_ENCODINGS = ("identity", "gzip", "x-gzip")
_OTLP_JSON = re.compile(rb'\s*\{\s*"resource_?(spans|logs|metrics|profiles)"\s*:', re.IGNORECASE)
_HEAD_BYTES = 1024


class EventsRoute:
    """Takes posted events. `obstacle` returns why none can be taken right now, or None."""

    def __init__(self, settings: HttpSettings, intake: Intake, obstacle: Callable[[], str | None]) -> None:
        self._uploads = Uploads(settings)
        self._intake = intake
        self._obstacle = obstacle

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/v1/events", self._post)]

    async def _post(self, request: web.Request) -> web.Response:
        if request.headers.get("Content-Encoding", "identity").lower() not in _ENCODINGS:
            raise Refusal(415, "the only Content-Encoding that is read is gzip")
        return json_response(await self.receive(request))

    async def receive(self, request: web.Request, read: BodyReader | None = None) -> Receipt:
        """Store a request's records. `read` finds them in a body that does not hold plain events."""
        if obstacle := self._obstacle():
            raise Refusal(503, obstacle)
        async with self._uploads.body(request) as body:
            if not read and _is_otlp(request.content_type, body):
                raise Refusal(415, "this route reads neither OTLP nor protobuf; export spans to /v1/traces")
            return await asyncio.wrap_future(self._intake.submit(body, read))


def _is_otlp(content_type: str, body: bytes) -> bool:
    """An exporter looks at the status alone, so it would take a list of rejected lines for success."""
    head = body[:_HEAD_BYTES]
    if head.startswith(GZIP):
        with contextlib.suppress(zlib.error):
            head = zlib.decompressobj(wbits=31).decompress(head, _HEAD_BYTES)
    return "proto" in content_type or "grpc" in content_type or bool(_OTLP_JSON.match(head))
