"""Makes an engine's request for a query. The query is escaped for its place, so it stays text."""

import base64
import json
import os
import re
from collections.abc import Callable, Sequence
from typing import Any
from urllib.parse import parse_qs, quote, unquote, urlsplit

from monitor.settings.engines import Engine
from monitor.settings.secrets import read_secret
from monitor.sources.engines.client import Request
from monitor.sources.engines.kinds import KINDS

# Ours, the Search Relevance Workbench's, and Quepid's for the query and for its nth word.
_QUERY = r"\{\{ *(?:query|queryText) *\}\}|%SearchText%|%queryText%|#\$query##|#\$keyword([1-9]\d?)##"
_SECRET = "{{secret}}"
_PLACEHOLDER = re.compile(f"{_QUERY}|{re.escape(_SECRET)}")
_FIELD_NAME = re.compile(r"[\w.@-]+")
_FORM = "application/x-www-form-urlencoded"


class RequestBuilder:
    """It asks for `depth` results with these `fields`, unless the engine's table says otherwise.

    A table that cannot work raises ValueError.
    """

    def __init__(self, engine: Engine, depth: int, fields: Sequence[str]) -> None:
        kind = KINDS[engine.kind]
        # Without fragments, since Quepid's placeholders hold "#".
        url, body = urlsplit(engine.url, allow_fragments=False), engine.request
        if _PLACEHOLDER.search(url.netloc):
            raise ValueError("url: a placeholder cannot be part of the host")
        if not re.search(_QUERY, engine.url + (body or "")):
            if body or not kind.request:
                raise ValueError("neither url nor request holds {{query}}")
            body = kind.request(engine.text)
        if not re.search(kind.is_endpoint, url.path.rstrip("/")):
            url = url._replace(path=url.path.rstrip("/") + kind.endpoint)

        self._is_json = bool(body and body.startswith(("{", "[")))
        content = _parsed(body) if body and self._is_json else None
        named = {*parse_qs(url.query), *(parse_qs(body) if body and content is None else ())}
        if isinstance(content, dict) and not url.path.endswith("/template"):
            named |= {*content, *(content["params"] if isinstance(content.get("params"), dict) else ())}
            if kind.sizes and named.isdisjoint(kind.sizes):
                content[kind.sizes[1]] = depth
            if kind.document and not engine.results and all(map(_FIELD_NAME.fullmatch, fields)):
                content.setdefault(kind.document, list(fields) or False)  # whole documents can be large
        elif content is None and kind.sizes and named.isdisjoint(kind.sizes):
            url = url._replace(query=f"{url.query}&{kind.sizes[0]}={depth}".lstrip("&"))
        self._url = url.geturl()
        if content is not None:
            self._body: str | None = json.dumps(content)
        else:  # Quepid shows a parameter per line
            self._body = body and re.sub(r"&?\s*\n\s*&?", "&", body)

        self._secret = secret = _secret(engine)
        self.headers = {name: value.replace(_SECRET, secret) for name, value in engine.headers.items()}
        placed = any(_SECRET in each for each in (engine.url, body or "", *engine.headers.values()))
        if not secret and (placed or engine.user):
            raise ValueError("it needs secret_env or secret_file")
        if engine.user:
            self.headers["Authorization"] = (
                "Basic " + base64.b64encode(f"{engine.user}:{secret}".encode()).decode()
            )
        elif secret and not placed:
            self.headers["Authorization"] = f"{kind.scheme} {secret}"
        if url.username is not None and "authorization" in map(str.lower, self.headers):
            raise ValueError("url: it names a user, but the engine has other credentials too")
        if not all(f"{name}{value}".isprintable() for name, value in self.headers.items()):
            raise ValueError("a header or the secret holds a line break or a control character")
        self.secrets = [secret, _in_url(secret), _in_json(secret), unquote(url.password or "")]

    def of(self, query: str) -> Request:
        url = self._filled(self._url, query, _in_url)
        if self._body is None:
            return Request("GET", url)
        if self._is_json:
            return Request("POST", url, self._filled(self._body, query, _in_json).encode())
        return Request("POST", url, self._filled(self._body, query, _in_url).encode(), _FORM)

    def _filled(self, template: str, query: str, escape: Callable[[str], str]) -> str:
        """All placeholders are filled in one pass, so none within a query is."""

        def value(found: re.Match[str]) -> str:
            if found[1]:
                return escape("".join(query.split()[int(found[1]) - 1 :][:1]))
            return escape(self._secret if found[0] == _SECRET else query)

        return _PLACEHOLDER.sub(value, template)


def _in_url(text: str) -> str:
    return quote(text, safe="")


def _in_json(text: str) -> str:
    return json.dumps(text)[1:-1]


def _parsed(body: str) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"request: not valid JSON ({error}); a placeholder goes within quotes") from None


def _secret(engine: Engine) -> str:
    value = os.environ.get(engine.secret_env, "") if engine.secret_env else None
    if value is not None and not value.strip():
        raise ValueError("secret_env: that variable is not set")  # unnamed, in case the key itself was given
    return (read_secret("secret", value, engine.secret_file) or "").strip()
