"""The page's routes. Its links are relative, so it works under a proxy's prefix."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from monitor.base.errors import NotFound, UserError
from monitor.features.port import Reply, Request
from monitor.web.page import assets
from monitor.web.page.data import live_data
from monitor.web.page.first_run import curl_arguments
from monitor.web.readings import Readings
from monitor.web.responses import Refusal
from monitor.web.status import Status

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
    settings = readings.settings
    guarded, curl = bool(settings.token or settings.token_file), curl_arguments(settings)

    async def data(request: web.Request) -> web.Response:
        asked = dict(request.query)
        service = {"status": status(), "needs_token": guarded, "curl_arguments": curl}
        return await _answer(
            lambda: msgspec.json.encode(live_data(readings, asked) | service), "application/json"
        )

    return [
        web.get("/", _fixed(lambda: assets.document(_HEAD, _SCRIPTS), "text/html")),
        web.get("/page/script.js", _fixed(assets.script, "text/javascript")),
        web.get("/page/style.css", _fixed(assets.styles, "text/css")),
        web.get("/page/plotly.js", _plot_library),
        web.get("/page/data", data),
        *(
            web.get(path, _feature_route(readings, answer))
            for analysis in readings.analyses.values()
            for path, answer in analysis.routes().items()
        ),
    ]


async def _answer(make: Callable[[], bytes], content_type: str) -> web.Response:
    body = await asyncio.wrap_future(_WORKER.submit(make))
    return web.Response(body=body, content_type=content_type, charset="utf-8", headers=_HEADERS)


def _feature_route(readings: Readings, answer: Callable[[Request], Reply]) -> Handler:
    def locked(parameters: dict[str, str]) -> Reply:
        with readings.lock:
            return answer(Request(parameters, readings.view, readings.window))

    async def handle(request: web.Request) -> web.Response:
        try:
            reply = await asyncio.wrap_future(_WORKER.submit(locked, dict(request.query)))
        except UserError as error:
            raise Refusal(404 if isinstance(error, NotFound) else 400, str(error)) from None
        response = web.Response(
            body=reply.body, content_type=reply.content_type, charset="utf-8", headers=_HEADERS
        )
        if reply.file_name:
            response.headers["Content-Disposition"] = f'attachment; filename="{reply.file_name}"'
        return response

    return handle


def _fixed(text: Callable[[], str], content_type: str) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        return await _answer(lambda: text().encode(), content_type)

    return handle


async def _plot_library(request: web.Request) -> web.FileResponse:
    headers = _HEADERS | {"Cache-Control": "no-cache", "Content-Type": "text/javascript; charset=utf-8"}
    return web.FileResponse(assets.plot_library(), headers=headers)
