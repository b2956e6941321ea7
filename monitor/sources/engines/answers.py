"""Reads the result list in an engine's answer. Anything but a whole list is an error, not zero results."""

import contextlib
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jmespath
import msgspec

from monitor.settings.engines import Engine
from monitor.sources.engines.kinds import KINDS

# An expression that ends by taking one field of each hit, as hits[].id does.
_HITS_AND_ID = re.compile(r"([^|]*\[(?:\*?|\?[^\]]*)\])\.([^\[\]|(){}]+)")

Getter = Callable[[Any], Any]


class Answer(NamedTuple):
    results: list[str]
    texts: list[dict[str, str]]  # per result, those of the wanted fields that it has
    seconds: float


class AnswerReader:
    """A wrong expression in the engine's table, and an answer that cannot be used, raise ValueError."""

    def __init__(self, engine: Engine, fields: Sequence[str]) -> None:
        kind = KINDS[engine.kind]
        self._written = engine.results or kind.results
        self._hits = _compiled("results", self._written)
        self._id: Getter = lambda hit: hit
        # Taken apart, since JMESPath would skip a hit without an id, and the later ones would move up.
        if parts := _HITS_AND_ID.fullmatch(self._written):
            self._hits, self._id = _compiled("results", parts[1]), _field(parts[2])
        self._error = _compiled("error", engine.error or kind.error)
        self._document = kind.document
        self._fields = {name: _field(name) for name in fields}

    def read(self, body: bytes, seconds: float) -> Answer:
        try:
            answer = msgspec.json.decode(body)
        except (ValueError, RecursionError):
            raise ValueError("the answer is not JSON") from None
        if error := self._error(answer):
            detail = "" if error is True else f": {msgspec.json.encode(error).decode()}"
            raise ValueError(f"the answer says that the search failed, timed out or is partial{detail}")
        if not isinstance(hits := self._hits(answer), list):
            raise ValueError(f"the answer has no list at {self._written}; check `results`")
        ids = [self._id(hit) for hit in hits]
        if not all(type(doc) in (str, int) and doc != "" for doc in ids):
            raise ValueError(f"a hit has no id at {self._written}; check `results`")
        return Answer(list(map(str, ids)), [self._texts(hit) for hit in hits], seconds)

    def _texts(self, hit: Any) -> dict[str, str]:
        if not self._fields or not isinstance(hit, dict):
            return {}
        document = hit.get(self._document, hit)
        values = ((name, field(document)) for name, field in self._fields.items())
        return {
            name: " ".join(map(str, value)) if isinstance(value, list) else str(value)
            for name, value in values
            if value not in (None, "", [])
        }


def _compiled(key: str, expression: str) -> Getter:
    try:
        path: Getter = jmespath.compile(expression).search
    except ValueError:
        raise ValueError(f'{key}: "{expression}" is not a JMESPath expression') from None
    return path


def _field(name: str) -> Getter:
    """Takes the key of that name, which may be one that JMESPath cannot spell, or else the expression."""
    nested: Getter = lambda _: None  # noqa: E731
    if not name.isidentifier():
        with contextlib.suppress(ValueError):
            nested = _compiled("text", name)
    return lambda hit: hit[name] if isinstance(hit, dict) and name in hit else nested(hit)
