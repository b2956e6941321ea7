"""The page's routes. Its links are relative, so it works under a proxy's prefix."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from monitor.base.errors import UserError
from monitor.outputs.http.body import Refusal
from monitor.outputs.http.status import Status
from monitor.outputs.page import assets
from monitor.outputs.page.data import live_data, unjudged_csv
from monitor.outputs.readings import Readings
from monitor.settings.core import ALL, TOTAL

_SELF = "'self'"
_HEADERS = {
    "Content-Security-Policy": f"{assets.policy(_SELF, _SELF)}; connect-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_HEAD = '<link rel="stylesheet" href="page/style.css">'
_SCRIPTS = '<script id="plotly" src="page/plotly.js" async></script>\n<script src="page/script.js"></script>'
# One thread, so that however many pages are open they cannot crowd out a scrape.
_WORKER = ThreadPoolExecutor(1, "page")


def routes(readings: Readings, status: Callable[[], Status]) -> list[web.RouteDef]:
    async def data(request: web.Request) -> web.Response:
        asked = request.query
        segment = asked.get("dimension", ALL), asked.get("segment", ALL)
        service = {"status": status(), "needs_token": "Authorization" in request.headers}
        return await _answer(
            lambda: msgspec.json.encode(live_data(readings, asked.get("window"), segment) | service),
            "application/json",
        )

    async def todo(request: web.Request) -> web.Response:
        window = request.query.get("window", TOTAL)
        try:
            response = await _answer(lambda: unjudged_csv(readings, window).encode(), "text/csv")
        except UserError as error:
            raise Refusal(400, str(error)) from None
        response.headers["Content-Disposition"] = 'attachment; filename="judgments-todo.csv"'
        return response

    return [
        web.get("/", _fixed(lambda: assets.document(_HEAD, _SCRIPTS), "text/html")),
        web.get("/page/script.js", _fixed(assets.script, "text/javascript")),
        web.get("/page/style.css", _fixed(assets.styles, "text/css")),
        web.get("/page/plotly.js", _plot_library),
        web.get("/page/data", data),
        web.get("/v1/judgments/todo", todo),
    ]


async def _answer(make: Callable[[], bytes], content_type: str) -> web.Response:
    body = await asyncio.wrap_future(_WORKER.submit(make))
    return web.Response(body=body, content_type=content_type, charset="utf-8", headers=_HEADERS)


def _fixed(text: Callable[[], str], content_type: str) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        return await _answer(lambda: text().encode(), content_type)

    return handle


async def _plot_library(request: web.Request) -> web.FileResponse:
    headers = _HEADERS | {"Cache-Control": "no-cache", "Content-Type": "text/javascript; charset=utf-8"}
    return web.FileResponse(assets.plot_library(), headers=headers)
