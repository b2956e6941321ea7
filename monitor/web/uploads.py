"""Receives posted bodies within the limits of size and time, and bounds the memory of all of them."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from aiohttp import web

from monitor.settings.service import HttpSettings
from monitor.web.body import too_large
from monitor.web.responses import Refusal

# The bodies that are in memory at once may add up to this many times max_request_bytes.
_LARGEST_AT_ONCE = 4


@dataclass(eq=False)
class _Upload:
    deadline: asyncio.Timeout
    chunks: list[bytes] = field(default_factory=list)
    size: int = 0
    crowded_out: bool = False


class Uploads:
    def __init__(self, settings: HttpSettings) -> None:
        self._most_bytes = settings.max_request_bytes
        self._timeout = settings.request_timeout / 1000
        self._held_bytes = 0
        self._unfinished: dict[_Upload, None] = {}  # the one that has been silent longest comes first

    @contextlib.asynccontextmanager
    async def body(self, request: web.Request) -> AsyncIterator[bytes]:
        """The whole body, which counts as held in memory until the block ends."""
        if (request.content_length or 0) > self._most_bytes:
            raise too_large(self._most_bytes)
        upload = _Upload(asyncio.timeout(self._timeout))
        try:
            yield await self._receive(request, upload)
        finally:
            self._release(upload)

    async def _receive(self, request: web.Request, upload: _Upload) -> bytes:
        try:
            async with upload.deadline:
                async for chunk in request.content.iter_any():
                    self._add(upload, chunk)
        except TimeoutError:
            if not upload.crowded_out:
                cause = f"the body took longer than {self._timeout:g}s (request_timeout)"
                raise Refusal(408, cause) from None
        except (ConnectionError, web.RequestPayloadError):
            raise Refusal(400, "the body was cut short") from None
        finally:
            self._unfinished.pop(upload, None)
        if upload.crowded_out:
            raise Refusal(429, f"requests under way hold {_LARGEST_AT_ONCE} times max_request_bytes")
        chunks, upload.chunks = upload.chunks, []
        return b"".join(chunks)

    def _add(self, upload: _Upload, chunk: bytes) -> None:
        """Keep a chunk. Uploads that have stalled make room for it, and its own is the last to go."""
        if upload.crowded_out:
            return
        if upload.size + len(chunk) > self._most_bytes:
            raise too_large(self._most_bytes)
        upload.chunks.append(chunk)
        upload.size += len(chunk)
        self._held_bytes += len(chunk)
        self._unfinished[upload] = self._unfinished.pop(upload, None)
        while self._held_bytes > _LARGEST_AT_ONCE * self._most_bytes:
            idlest = next(iter(self._unfinished))
            self._release(idlest)
            idlest.crowded_out = True
            if not idlest.deadline.expired():
                idlest.deadline.reschedule(0)

    def _release(self, upload: _Upload) -> None:
        self._unfinished.pop(upload, None)
        self._held_bytes -= upload.size
        upload.chunks, upload.size = [], 0
