"""The routes that only read: /metrics, the health checks, /v1/report and the page."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from aiohttp import web

from monitor.base.errors import UserError
from monitor.settings.core import TOTAL
from monitor.web import page
from monitor.web.metrics import Exporter
from monitor.web.readings import Readings
from monitor.web.responses import Refusal, json_response
from monitor.web.status import Status

METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"


def health_routes(status: Callable[[], Status]) -> list[web.RouteDef]:
    async def healthy(request: web.Request) -> web.Response:
        return json_response({"healthy": True})

    async def ready(request: web.Request) -> web.Response:
        now = status()
        return json_response(now, 200 if now["ready"] else 503)

    return [web.get("/-/healthy", healthy), web.get("/-/ready", ready)]


class ReadRoutes:
    def __init__(self, readings: Readings, status: Callable[[], Status]) -> None:
        self._readings = readings
        self._render = Exporter(readings).render
        self._status = status
        # A thread each, so that a scrape never queues behind reports.
        self._scraping = ThreadPoolExecutor(1, "scrape")
        self._reporting = ThreadPoolExecutor(1, "report")

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/metrics", self._metrics),
            *health_routes(self._status),
            web.get("/v1/report", self._report),
            *page.routes(self._readings, self._status),
        ]

    def close(self) -> None:
        self._scraping.shutdown(wait=False, cancel_futures=True)
        self._reporting.shutdown(wait=False, cancel_futures=True)

    async def _metrics(self, request: web.Request) -> web.Response:
        status = self._status()
        body = await asyncio.wrap_future(self._scraping.submit(self._render, status["lag"], status["parts"]))
        return web.Response(body=body, headers={"Content-Type": METRICS_TYPE})

    async def _report(self, request: web.Request) -> web.Response:
        readings, asked = self._readings, request.query

        def answer() -> web.Response:
            span = readings.history.asked(asked, readings.workers.complete_until)
            return json_response(
                readings.report_range(span) if span else readings.report(asked.get("window", TOTAL))
            )

        try:
            return await asyncio.wrap_future(self._reporting.submit(answer))
        except UserError as error:
            raise Refusal(400, str(error)) from None
