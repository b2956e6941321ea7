"""Decides which requests are served: checks the token, and keeps other sites' pages out."""

import base64
import contextlib
import hmac
import ipaddress
import socket

from aiohttp import web

from monitor.base.errors import SettingError
from monitor.settings.service import Address, HttpSettings
from monitor.web.responses import Refusal

OPEN_PATHS = frozenset({"/metrics", "/-/healthy", "/-/ready"})


class Guard:
    def __init__(self, settings: HttpSettings) -> None:
        token = settings.read_token()
        if token is None and not all(map(_is_loopback, _addresses(settings.listen))):
            raise SettingError(
                f"--listen {settings.listen} can be reached from other machines, so it needs a token: "
                "set SEARCHMON_TOKEN or --token-file"
            )
        self._token = token and _encode(token)
        self._names = {_host_name(name) for name in ("localhost", settings.listen.host, *settings.allow_host)}

    def check(self, request: web.Request) -> None:
        host = request.headers.get("Host", "localhost")  # a browser always sends one
        if not self._token:
            if (name := _host_name(host)) not in self._names and not _is_loopback(name):
                raise Refusal(403, "the Host header names another site; set a token, or allow_host")
        elif request.path in OPEN_PATHS:
            return
        else:
            scheme, _, credentials = request.headers.get("Authorization", "").partition(" ")
            if not hmac.compare_digest(_presented(scheme.lower(), credentials.strip()), self._token):
                raise Refusal(401, "send the token as `Authorization: Bearer TOKEN`, or as a Basic password")
            if scheme.lower() == "bearer":
                return  # unlike a Basic password, a browser never adds this to another site's request
        origin = request.headers.get("Origin")
        if origin is not None and origin.lower() not in (f"http://{host.lower()}", f"https://{host.lower()}"):
            raise Refusal(403, "the Origin header names another site")


def _presented(scheme: str, credentials: str) -> bytes:
    if scheme == "basic":
        with contextlib.suppress(ValueError):
            return base64.b64decode(credentials).partition(b":")[2]
    return _encode(credentials) if scheme == "bearer" else b""


def _encode(token: str) -> bytes:
    return token.encode(errors="surrogateescape")


def _host_name(host: str) -> str:
    """
    >>> _host_name("[::1]:9770"), _host_name("LocalHost:80"), _host_name("example.org")
    ('::1', 'localhost', 'example.org')
    """
    name, colon, port = host.lower().rpartition(":")
    return (name if colon and port.isdecimal() else host.lower()).strip("[]")


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False


def _addresses(listen: Address) -> list[str]:
    try:
        return [str(found[4][0]) for found in socket.getaddrinfo(listen.host, None, type=socket.SOCK_STREAM)]
    except (OSError, UnicodeError):
        raise SettingError(f'--listen: the host "{listen.host}" does not resolve') from None
