"""The `[[engine]]` tables, which say how to ask a search engine, and the queries to ask."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from monitor.base.errors import SettingError, did_you_mean
from monitor.base.setting_fields import (
    choice,
    count,
    duration_from,
    number,
    setting,
    settings_group,
    specs,
    text,
)

KINDS = ("opensearch", "elasticsearch", "solr", "meilisearch", "http")


def _url(written: Any) -> str:
    """The message does not repeat the URL, which may hold a key."""
    if not isinstance(written, str) or not written.startswith(("http://", "https://")):
        raise ValueError("expected a URL that starts with http:// or https://")
    return written


def _request(written: Any) -> str:
    return json.dumps(written, default=str) if isinstance(written, Mapping) else text(written).strip()


def _pairs(written: Any) -> dict[str, str]:
    if not isinstance(written, Mapping) or not all(isinstance(value, str) for value in written.values()):
        raise ValueError('expected a table of texts, as in { name = "value" }')
    return dict(written)


def _rate(written: Any) -> float:
    if (rate := number(written)) <= 0:
        raise ValueError(f'expected a number above 0, got "{written}"')
    return rate


_text = text  # `Engine` has a field of that name


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Engine:
    """One `[[engine]]` table. It has no repr, since its URL and headers may hold a key."""

    name: str = setting(None, _text, "What commands, metrics and alarms call it.")
    kind: str = setting(None, choice(*KINDS), f"One of {', '.join(KINDS)}.")
    url: str = setting(None, _url, "The index, the core or the whole endpoint. It may hold `{{query}}`.")
    request: str | None = setting(None, _request, "The body to POST: JSON, or else form parameters.")
    results: str | None = setting(None, _text, "A JMESPath expression for the ids in the answer, in order.")
    text: tuple[str, ...] = setting(
        (), _text, "The fields that hold a document's text. The first is its title.", repeated=True
    )
    error: str | None = setting(
        None, _text, "A JMESPath expression that is true of a failed or partial answer."
    )
    segment: Mapping[str, str] = setting({}, _pairs, "The segment whose judgments apply too.")
    headers: Mapping[str, str] = setting({}, _pairs, "More HTTP headers.")
    user: str | None = setting(None, _text, "Log in as this user, with the secret as the password.")
    secret_env: str | None = setting(None, _text, "The variable that holds the key or password.")
    secret_file: str | None = setting(None, _text, "The file that holds it.")
    ca_file: str | None = setting(None, _text, "PEM certificates to trust, in place of the system's.")
    concurrency: int = setting(4, count, "The most requests under way at once.")
    rate: float | None = setting(None, _rate, "The most requests a second: 100 in `serve`, else 2,000.")
    timeout: int = setting("10s", duration_from(1), "How long one attempt may take.")
    max_reply_bytes: int = setting(16 * 2**20, count, "The largest answer, after decompression.")


def _engine(written: Any) -> Engine:
    if not isinstance(written, Mapping):
        raise ValueError("write each engine as an [[engine]] table in the TOML file")
    known, values = specs(Engine), {}
    place = f'"{written["name"]}": ' if "name" in written else ""
    for key, value in written.items():
        if (name := key.replace("-", "_")) not in known:
            raise ValueError(f'{place}unknown key "{key}"{did_you_mean(key, known)}')
        try:
            values[name] = known[name].convert(value)
        except ValueError as error:
            raise ValueError(f"{place}{key}: {error}") from None
    needed = ["name", "kind", "url", *["results"] * (values.get("kind") == "http")]
    if missing := [name for name in needed if not values.get(name)]:
        raise ValueError(f"{place}it needs {' and '.join(missing)}")
    return Engine(**values)


@settings_group
class EngineSettings:
    engine: tuple[Engine, ...] = setting(
        (), _engine, "A search engine to ask.", metavar="TABLE", repeated=True, option=False
    )
    queries: str | None = setting(
        None,
        text,
        "A file with a query per line, to ask engines. Default: the judged queries.",
        metavar="FILE",
    )

    @property
    def engines(self) -> dict[str, Engine]:
        by_name: dict[str, Engine] = {}
        for engine in self.engine:
            if by_name.setdefault(engine.name, engine) is not engine:
                raise SettingError(f'two engines are called "{engine.name}"')
        return by_name
