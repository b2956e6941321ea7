"""UnreadAnswers in JSON, and the exception that ends a request with an error."""

import msgspec
from aiohttp import web

RETRY_AFTER = {"Retry-After": "1"}
_REFUSAL_HEADERS = {
    401: {"WWW-Authenticate": 'Basic realm="searchmon (any name, the token as password)", charset="UTF-8"'},
    429: RETRY_AFTER,
    503: RETRY_AFTER,
}


class Refusal(Exception):
    """Ends a request with an HTTP error status. Nothing of the request was stored."""

    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status


def json_response(value: object, status: int = 200) -> web.Response:
    body = msgspec.json.encode(value) + b"\n"
    return web.Response(
        body=body, status=status, content_type="application/json", headers=_REFUSAL_HEADERS.get(status)
    )
