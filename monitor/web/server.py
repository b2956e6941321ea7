"""The HTTP server, on a thread of its own. It serves whatever routes it is given, behind the guard."""

import asyncio
import heapq
import logging
import os
import socket
import threading
from collections.abc import Iterable

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from monitor.base.errors import UserError
from monitor.settings.service import Address, HttpSettings
from monitor.web.answers import UnreadAnswers, hang_up
from monitor.web.guard import Guard
from monitor.web.parameters import check_parameters
from monitor.web.responses import Refusal, json_response

_GRACE_SECONDS = 0.5
_BACKLOG = 1024
_READ_BUFFER_BYTES = 2**18


def _is_our_fault(record: logging.LogRecord) -> bool:
    """Filter out the errors of broken requests, whose tracebacks would quote headers, and so a token."""
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | ConnectionError))


_server_log = logging.getLogger(f"{__name__}.server")
_server_log.addFilter(_is_our_fault)


class HttpServer:
    """The constructor takes the port; connections wait there until `start`."""

    def __init__(self, settings: HttpSettings) -> None:
        self._settings = settings
        self._guard = Guard(settings)
        family = socket.AF_INET6 if ":" in settings.listen.host else socket.AF_INET
        try:
            self._socket = socket.create_server(settings.listen, family=family, backlog=_BACKLOG)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise UserError(f"cannot listen on {settings.listen}: {cause}; choose another --listen") from None
        self.url = f"http://{Address(settings.listen.host, self._socket.getsockname()[1])}"
        self._last_use: dict[web.RequestHandler, float] = {}
        self._answers = UnreadAnswers(settings.request_timeout / 1000)
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._thread: threading.Thread | None = None

    def start(self, routes: Iterable[web.AbstractRouteDef]) -> None:
        application = web.Application(middlewares=[self._guarded])
        application.add_routes(routes)
        self._thread = threading.Thread(
            target=self._loop.run_until_complete, args=[self._serve(application)], name="http", daemon=True
        )
        self._thread.start()

    def close(self) -> None:
        if self._thread:
            self._loop.call_soon_threadsafe(self._stopping.set)
            self._thread.join()
            self._thread = None
        self._loop.close()
        self._socket.close()

    async def _serve(self, application: web.Application) -> None:
        runner = web.AppRunner(
            application,
            access_log=None,
            logger=_server_log,
            auto_decompress=False,
            read_bufsize=_READ_BUFFER_BYTES,
            keepalive_timeout=self._settings.request_timeout / 1000,
            shutdown_timeout=_GRACE_SECONDS,
        )
        await runner.setup()
        server = runner.server
        assert server
        listener = await self._loop.create_server(
            lambda: self._admit(server), sock=self._socket, backlog=_BACKLOG
        )
        await self._stopping.wait()
        listener.close()
        await runner.cleanup()

    def _admit(self, server: web.Server) -> web.RequestHandler:
        """Accept a connection. At the limit it replaces the one idle longest, so a scrape always gets in."""
        now, connected = self._loop.time(), server.connections
        if (excess := len(connected) + 1 - self._settings.max_connections) > 0:
            for idlest in heapq.nsmallest(excess, connected, lambda known: self._last_use.get(known, 0)):
                if idlest.transport:
                    hang_up(idlest.transport)
        # In a burst, newcomers are not among the connected yet, and must not pass for the idlest.
        if len(self._last_use) > len(connected) + max(self._settings.max_connections, _BACKLOG):
            self._last_use = {known: self._last_use.get(known, 0) for known in connected}
        self._last_use[newcomer := server()] = now
        return newcomer

    @web.middleware
    async def _guarded(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self._last_use[request.protocol] = self._loop.time()
        try:
            self._guard.check(request)
            check_parameters(request)
            response = await handler(request)
        except Refusal as refusal:
            response = json_response({"error": str(refusal)}, refusal.status)
        self._answers.watch(request, response)
        return response
