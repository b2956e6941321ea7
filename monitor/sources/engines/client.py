"""The client for the service's HTTP requests. It limits its load, and sends secrets to one server only.

Its calls block, and any thread may make them. The requests run on an event loop of the client's own.
"""

import asyncio
import contextlib
import ssl
import threading
import time
from collections.abc import Callable, Coroutine, Iterable, Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple, Self, TypeVar

import aiohttp
from yarl import URL

from monitor.base.errors import SettingError, UserError
from monitor.base.plain import printable
from monitor.base.times import SECOND, format_duration

Result = TypeVar("Result")

_RETRIED = frozenset({408, 429, 500, 502, 503, 504})
_REDIRECTS = frozenset({301, 302, 307, 308})
_MOST_REDIRECTS = 3
_FIRST_PAUSE_SECONDS = 0.25  # doubles with each retry
_BURST_SECONDS = 0.02  # timers are coarse, so starts may catch up by this much
_QUOTED_CHARACTERS = 300
_FAILURES_TO_GIVE_UP = 10  # in a row, within one `read_all`


@dataclass(frozen=True, kw_only=True)
class Limits:
    concurrency: int = 4  # requests under way at once
    rate: float = 100  # requests a second, retries included
    timeout: int = 10 * SECOND  # for one attempt, up to the last byte of its reply
    retries: int = 2
    longest_pause: int = 60 * SECOND  # a longer Retry-After fails the request
    reply_bytes: int = 16 * 2**20  # after decompression
    is_final: Callable[[bytes], bool] = lambda body: False  # whether a failure's body rules out a retry


class Request(NamedTuple):
    method: str
    url: str
    body: bytes | None = None
    content_type: str = "application/json"


class RequestFailed(UserError):
    """No whole, successful reply came. The message names the server, but neither a path nor a secret."""

    def __init__(self, message: str, status: int | None = None, body: bytes = b"") -> None:
        super().__init__(message)
        self.status, self.body = status, body  # of the reply, if there was one


class Client:
    """`headers` go with every request. They, and any other `secrets`, are blanked out of error messages.

    Certificates are always verified: against `ca_file` if there is one, else against the system's.
    """

    def __init__(
        self,
        limits: Limits = Limits(),
        *,
        headers: Mapping[str, str] | None = None,
        secrets: Iterable[str] = (),
        ca_file: str | None = None,
    ) -> None:
        self._limits, self._headers = limits, dict(headers or {})
        # A server may echo a credential without its scheme, such as "Bearer".
        credentials = (value.rpartition(" ")[2] for value in self._headers.values())
        self._secrets = sorted(filter(None, {*secrets, *credentials}), key=len, reverse=True)
        try:
            self._tls = ssl.create_default_context(cafile=ca_file) if ca_file else True
        except OSError as error:
            raise SettingError(f"{ca_file}: cannot read PEM certificates: {error.strerror}") from None
        self._next_start = self._paused_until = 0.0
        self._slots = asyncio.Semaphore(limits.concurrency)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="http-client", daemon=True)
        self._thread.start()
        self._session = self._run(self._open())

    def send(self, request: Request) -> bytes:
        """The body of a 2xx reply. Anything else raises `RequestFailed`, after the retries."""
        return self._run(self._send(request))[0]

    def read_all(
        self, requests: Iterable[Request], read: Callable[[bytes, float], Result]
    ) -> list[Result | RequestFailed]:
        """For each request, in order, what `read` makes of its reply's body and its latency in seconds.

        `read` may raise `RequestFailed`. Once the server seems down, the rest fail unsent.
        """
        return self._run(self._send_all(list(requests), read))

    def close(self) -> None:
        """Calls under way in other threads raise `concurrent.futures.CancelledError`."""
        if not self._loop.is_closed():
            self._run(self._close())
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _run(self, work: Coroutine[Any, Any, Result]) -> Result:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _open(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._tls, limit=0),
            headers={"User-Agent": "searchmon", **self._headers},
            timeout=aiohttp.ClientTimeout(total=None),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def _close(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._session.close()

    async def _send_all(
        self, requests: list[Request], read: Callable[[bytes, float], Result]
    ) -> list[Result | RequestFailed]:
        outcomes: dict[int, Result | RequestFailed] = {}
        unsent = enumerate(requests)
        in_a_row: list[RequestFailed] = []

        async def work() -> None:
            for index, request in unsent:
                if len(in_a_row) >= _FAILURES_TO_GIVE_UP:
                    outcomes[index] = RequestFailed(f"not sent, because {in_a_row[-1]}")
                    continue
                try:
                    outcomes[index] = read(*await self._send(request))
                    in_a_row.clear()
                except RequestFailed as failure:
                    outcomes[index] = failure
                    if failure.status != 400:  # a 400 is the fault of this request, not of the server
                        in_a_row.append(failure)

        await asyncio.gather(*(work() for _ in range(self._limits.concurrency)))
        return [outcomes[index] for index in range(len(requests))]

    async def _send(self, request: Request) -> tuple[bytes, float]:
        url, limits = _parse(request.url), self._limits
        server, retries, redirects = str(url.origin()), 0, 0
        async with self._slots:
            while True:
                await self._wait_for_turn()
                began = time.monotonic()
                try:
                    async with asyncio.timeout(limits.timeout / SECOND):
                        status, headers, body = await self._attempt(request, url)
                except (aiohttp.ClientError, TimeoutError) as error:
                    failure, pause = RequestFailed(f"{server} {self._cause(error)}"), 0.0
                    if isinstance(error, aiohttp.ClientSSLError):
                        raise failure from None
                else:
                    if 200 <= status < 300:
                        return body, time.monotonic() - began
                    if status in _REDIRECTS and redirects < _MOST_REDIRECTS:
                        url, redirects = _redirected(url, headers.get("Location", "")), redirects + 1
                        continue
                    quoted = self.quote(body.decode(errors="replace"))
                    failure = RequestFailed(
                        f"{server} answered {status}: {quoted}".rstrip(": "), status, body
                    )
                    pause = _retry_after(headers.get("Retry-After", ""))
                    if status not in _RETRIED or limits.is_final(body):
                        raise failure
                    if pause > limits.longest_pause / SECOND:
                        raise RequestFailed(f"{failure} (it asks to wait {pause:.0f}s)", status, body)
                self._paused_until = max(self._paused_until, time.monotonic() + pause)  # holds all requests
                if retries == limits.retries:
                    raise failure
                await asyncio.sleep(_FIRST_PAUSE_SECONDS * 2**retries)
                retries += 1

    async def _wait_for_turn(self) -> None:
        while (wait := max(self._next_start, self._paused_until) - time.monotonic()) > 0:
            await asyncio.sleep(wait)
        self._next_start = max(self._next_start, time.monotonic() - _BURST_SECONDS) + 1 / self._limits.rate

    async def _attempt(self, request: Request, url: URL) -> tuple[int, Mapping[str, str], bytes]:
        typed = request.body is None or "Content-Type" in self._session.headers
        headers = None if typed else {"Content-Type": request.content_type}
        async with self._session.request(
            request.method, url, data=request.body, headers=headers, allow_redirects=False
        ) as reply:
            body = bytearray()
            async for chunk in reply.content.iter_any():
                body += chunk
                if len(body) > (most := self._limits.reply_bytes):
                    raise RequestFailed(f"{url.origin()} sent a reply of more than {most:,} bytes")
            return reply.status, reply.headers, bytes(body)

    def quote(self, text: str) -> str:
        """The start of a server's text, fit for a message: on one line, and without secrets."""
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return printable(" ".join(text[:_QUOTED_CHARACTERS].split()))

    def _cause(self, error: Exception) -> str:
        """What went wrong, in our words: aiohttp's own messages may hold the whole URL."""
        if isinstance(error, TimeoutError):
            return f"did not answer within {format_duration(self._limits.timeout)}"
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            return f"has a certificate that is not trusted: {error.certificate_error}"
        if isinstance(error, aiohttp.ClientConnectorError):
            return f"cannot be reached: {error.strerror}"
        return f"sent no whole reply ({type(error).__name__})"


def _parse(written: str) -> URL:
    with contextlib.suppress(ValueError):
        if (url := URL(written)).scheme in ("http", "https") and url.host:
            return url
    raise RequestFailed("expected a URL that starts with http:// or https:// and names a host")


def _redirected(url: URL, location: str) -> URL:
    """Where a redirect leads. Another server is refused: the headers, URL and body may hold secrets."""
    with contextlib.suppress(ValueError):
        if (target := url.join(URL(location))).origin() == url.origin():
            return target
    raise RequestFailed(f"{url.origin()} redirects to another server, which is not followed")


def _retry_after(header: str) -> float:
    """The seconds to wait, from a number or a date.

    >>> _retry_after("3"), _retry_after("Wed, 21 Oct 2015 07:28:00 GMT"), _retry_after("soon")
    (3.0, 0.0, 0.0)
    """
    for read in (float, lambda date: parsedate_to_datetime(date).timestamp() - time.time()):
        with contextlib.suppress(ValueError):
            return max(0.0, read(header))
    return 0.0
