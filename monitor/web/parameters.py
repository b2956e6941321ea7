"""The query parameters that each /v1 route takes. To ignore any other would answer another question."""

from aiohttp import web

from monitor.base.errors import did_you_mean
from monitor.web.responses import Refusal

_PLACE = ("window", "since", "until", "dimension", "segment")
# A route that is not listed takes none.
_KNOWN = {
    "/v1/report": ("window", "since", "until"),
    "/v1/judgments/todo": _PLACE,
    "/v1/history": (*_PLACE, "step", "format"),
    "/v1/query": ("text", *_PLACE),
}


def check_parameters(request: web.Request) -> None:
    if not request.path.startswith("/v1/") or request.match_info.http_exception:
        return
    known = _KNOWN.get(request.path, ())
    for name in request.query:
        if name not in known:
            advice = did_you_mean(name, known) or "; it takes none"
            raise Refusal(400, f'{request.path} has no parameter "{name}"{advice}')
        if len(request.query.getall(name)) > 1:
            raise Refusal(400, f'the parameter "{name}" is given more than once')
