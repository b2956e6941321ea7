"""The HTTP routes of a process in a group. Only a reporter has scores, once it has read the ledger."""

from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler

from monitor.ledger.entry import Acceptance
from monitor.web import acceptance
from monitor.web.metrics import render_status
from monitor.web.readings import Readings
from monitor.web.reads import METRICS_TYPE, ReadRoutes, health_routes
from monitor.web.responses import Refusal
from monitor.web.status import Status


class GroupRoutes:
    def __init__(self, role: str, status: Callable[[], Status]) -> None:
        self._role, self._status = role, status
        self._reads: ReadRoutes | None = None
        self._accepting: acceptance.AcceptRoute | None = None
        self._handlers: dict[str, Handler] = {}

    def routes(self) -> list[web.RouteDef]:
        return [
            *health_routes(self._status),
            web.post("/v1/events", self._post),
            web.post("/v1/traces", self._post),
            web.post(acceptance.PATH, self._accept),
            web.get("/{path:.*}", self._get),
        ]

    def show(self, readings: Readings, submit: Callable[[Acceptance], None]) -> None:
        """Answer from these readings from now on. Any thread may call it."""
        self._accepting = acceptance.AcceptRoute(readings, submit)
        self._reads = ReadRoutes(readings, self._status)
        self._handlers = {route.path: route.handler for route in self._reads.routes()}

    def close(self) -> None:
        if self._reads:
            self._reads.close()

    async def _post(self, request: web.Request) -> web.StreamResponse:
        raise Refusal(404, "a group reads events from Kafka only; produce them to one of its topics")

    async def _accept(self, request: web.Request) -> web.StreamResponse:
        return await (self._accepting.post if self._accepting else self._get)(request)

    async def _get(self, request: web.Request) -> web.StreamResponse:
        if handler := self._handlers.get(request.path):
            return await handler(request)
        status = self._status()
        if request.path == "/metrics":
            body = render_status(status["lag"], status["parts"])
            return web.Response(body=body, headers={"Content-Type": METRICS_TYPE})
        if self._role == "worker":
            raise Refusal(404, "this is a worker; the group's reporters have the scores")
        raise Refusal(404, "no such page") if self._handlers else Refusal(503, "; ".join(status["problems"]))
