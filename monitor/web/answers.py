"""Bounds the time and the memory that clients can take by not reading their answers."""

import asyncio
import contextlib
import io
import socket
from typing import NamedTuple

from aiohttp import web

_MOST_UNREAD_BYTES = 2**26
_LARGE_BYTES = 2**18  # the limit on connections is enough to bound smaller answers
_SPARED_ANSWERS = 2  # so that a few clients can read at once, however large their answers are


class _Answer(NamedTuple):
    size: int
    deadline: asyncio.TimerHandle


class UnreadAnswers:
    def __init__(self, timeout_seconds: float) -> None:
        self._timeout = timeout_seconds
        self._unread: dict[asyncio.Transport, _Answer] = {}  # oldest first

    def watch(self, request: web.Request, response: web.StreamResponse) -> None:
        """Hang up unless this is sent in time. The oldest unread answers make room for it."""
        transport, handling = request.transport, asyncio.current_task()
        if transport is None or handling is None:
            return
        self._forget(transport)
        # With no buffer allowed, the request's task ends only when the system has taken the last byte.
        transport.set_write_buffer_limits(0)
        size = response.content_length or 0
        if size > _LARGE_BYTES and isinstance(response, web.Response):
            _stream(response, handling)
            self._make_room(size)
            self._follow(transport, handling, size)
        else:  # by then it is nearly always sent, and needs no timer
            asyncio.get_running_loop().call_soon(self._follow, transport, handling, size)

    def _follow(self, transport: asyncio.Transport, handling: asyncio.Task[object], size: int) -> None:
        if handling.done():
            return
        deadline = asyncio.get_running_loop().call_later(self._timeout, self._give_up, transport)
        answer = self._unread[transport] = _Answer(size, deadline)

        def sent(_: object) -> None:
            if self._unread.get(transport) is answer:
                self._forget(transport)

        handling.add_done_callback(sent)

    def _make_room(self, size: int) -> None:
        large = {transport: each.size for transport, each in self._unread.items() if each.size > _LARGE_BYTES}
        held = size + sum(large.values())
        for oldest in list(large)[:-_SPARED_ANSWERS]:
            if held > _MOST_UNREAD_BYTES:
                held -= large[oldest]
                self._give_up(oldest)

    def _give_up(self, transport: asyncio.Transport) -> None:
        self._forget(transport)
        hang_up(transport)

    def _forget(self, transport: asyncio.Transport) -> None:
        if answer := self._unread.pop(transport, None):
            answer.deadline.cancel()


def _stream(response: web.Response, handling: asyncio.Task[object]) -> None:
    """Send the body in pieces, and free it at the end. A failed write's traceback would keep all of it."""
    if isinstance(response.body, bytes):
        response.body = body = io.BytesIO(response.body)
        handling.add_done_callback(lambda _: body.close())


def hang_up(transport: asyncio.Transport) -> None:
    """End a connection. Unlike `abort`, this also wakes a task that is sending a file over it."""
    with contextlib.suppress(OSError):
        transport.get_extra_info("socket").shutdown(socket.SHUT_RDWR)
