"""Reads and checks the [[mapping]] rules, which say where another log keeps each field of an event."""

import functools
import json
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from monitor.base.errors import did_you_mean
from monitor.base.setting_fields import choice, count, text

_SEARCH = "search_id timestamp query user_id results result_count offset page page_size latency_ms "
_SEARCH += "interleaving randomized"
# By type of event: the keys that hold paths, the other keys, and groups of keys of which one is needed.
_PATHS = {
    "search": _SEARCH,
    "query": _SEARCH,
    "results": _SEARCH,
    "click": "search_id timestamp doc_id position action",
    "impression": "search_id timestamp doc_id position",
    "judgment": "search_id timestamp doc_id grade query",
    "marker": "timestamp text",
}
_OF_SEARCHES = "segment fields experiments refined separator first_page"
_OPTIONS = {
    "search": _OF_SEARCHES,
    "query": _OF_SEARCHES,
    "results": _OF_SEARCHES,
    "click": "actions first_position separator",
    "impression": "",
    "judgment": "segment",
    "marker": "",
}
_NEEDS = {
    "click": ("search_id", "doc_id position"),
    "impression": ("search_id", "doc_id", "position"),
    "judgment": ("doc_id", "grade", "query search_id"),
    "marker": ("text",),
}
_PATH = re.compile(r"[^.\[\]]+(\.[^.\[\]]+)*")
_LIST_PATH = re.compile(rf"{_PATH.pattern}(\[\]\.{_PATH.pattern})?")
# What JMESPath has and a column's name rarely does: quotes, pipes, wildcards or a function call.
_OF_JMESPATH = re.compile(r"""["'`|*&{]|^[a-z_]+\(""")


class Refining(NamedTuple):
    """A search is refined when this field has a value, other than those of a plain search."""

    field: str
    plain: frozenset[str]


class Rule(NamedTuple):
    """One [[mapping]] table: which records it applies to, and how they become events of one type."""

    type: str
    paths: dict[str, str]  # by the native field
    when: dict[str, tuple[str, ...]]  # by path, globs of which one must match
    segment: dict[str, str]
    fields: dict[str, str]
    experiments: dict[str, str]
    refined: tuple[Refining, ...]
    actions: dict[str, str]
    first_position: int
    separator: str | None
    timestamp_format: str | None
    more_ids: tuple[str, ...]  # the paths that make up `search_id` together with the one in `paths`
    page_size: int | None  # unless `paths` has it
    first_page: int
    pattern: re.Pattern[str] | None


@functools.cache
def is_plain(path: str) -> bool:
    """Whether a path is keys joined by dots, with at most one "[]", and not a JMESPath expression.

    >>> [is_plain(path) for path in ("hits[].id", "Rank (1-10)", "user's id", "a || b", "items[0].id")]
    [True, True, True, False, False]
    """
    return bool(_LIST_PATH.fullmatch(path) and (not _OF_JMESPATH.search(path) or _jmespath_fault(path)))


def _jmespath_fault(path: str) -> str | None:
    import jmespath

    def check(node: Any) -> None:
        """The library looks for a function only when a record reaches it."""
        if isinstance(node, dict):
            if node["type"] == "function_expression":
                known = jmespath.functions.Functions.FUNCTION_TABLE
                if node["value"] not in known:
                    raise ValueError(
                        f'it has no function "{node["value"]}"{did_you_mean(node["value"], known)}'
                    )
            for child in node["children"]:
                check(child)

    try:
        check(jmespath.compile(path).parsed)
    except (ValueError, RecursionError) as error:
        return str(error).partition("\n")[0].rstrip(":")
    return None


def refining(written: Any) -> Refining:
    """
    >>> refining("sort=Relevance")
    Refining(field='sort', plain=frozenset({'relevance'}))
    """
    field, _, plain = text(written).partition("=")
    values = (value.strip().casefold() for value in plain.split(","))
    return Refining(text(field).strip(), frozenset(filter(None, values)))


def rules(written: Any) -> tuple[Rule, ...]:
    """The rules from TOML's [[mapping]] tables, or from the same as JSON text."""
    tables = json.loads(written) if isinstance(written, str) else written
    found = []
    for number, table in enumerate(tables if isinstance(tables, list | tuple) else [tables], 1):
        try:
            found.append(_rule(table))
        except ValueError as error:
            raise ValueError(f"rule {number}: {error}") from None
    return tuple(found)


def _rule(table: Any) -> Rule:
    if not isinstance(table, Mapping) or "type" not in table:
        raise ValueError(f"expected a [[mapping]] table with a `type`: {', '.join(_PATHS)}")
    kind = choice(*_PATHS)(table["type"])
    known = ["type", "when", "timestamp_format", "pattern", *_PATHS[kind].split(), *_OPTIONS[kind].split()]
    for key in table:
        if key not in known:
            raise ValueError(f'a {kind} has no "{key}"{did_you_mean(key, known)}')
    for either in map(str.split, _NEEDS.get(kind, ("search_id",))):
        if not table.keys() & either:
            raise ValueError(f"a {kind} needs `{'` or `'.join(either)}`")
    separator = table.get("separator")
    if separator is not None and not (isinstance(separator, str) and separator):
        raise ValueError("`separator` must be text")
    if ("page" in table) != ("page_size" in table) or {"page", "offset"} <= table.keys():
        raise ValueError("`page` needs `page_size`, and both stand in place of `offset`")
    paths = {key: table[key] for key in _PATHS[kind].split() if key in table}
    page_size = count(paths.pop("page_size")) if type(paths.get("page_size")) is int else None
    more_ids = []
    if "search_id" in paths:
        paths["search_id"], *more_ids = _as_list(paths["search_id"]) or [None]
    return Rule(
        kind,
        {key: _path(key, path) for key, path in paths.items()},
        {_path("when", path): _globs(values) for path, values in _table(table, "when").items()},
        _paths(table, "segment"),
        _paths(table, "fields"),
        _paths(table, "experiments"),
        tuple(map(refining, _as_list(table.get("refined", [])))),
        {name.casefold(): text(action) for name, action in _table(table, "actions").items()},
        int(choice("0", "1")(table.get("first_position", 1))),
        separator,
        text(table["timestamp_format"]) if "timestamp_format" in table else None,
        tuple(_path("search_id", path) for path in more_ids),
        page_size,
        int(choice("0", "1")(table.get("first_page", 1))),
        _pattern(table["pattern"]) if "pattern" in table else None,
    )


def _pattern(written: Any) -> re.Pattern[str]:
    try:
        # Logstash, Fluent Bit and JavaScript write a named group without the P.
        pattern = re.compile(re.sub(r"(?<!\\)\(\?<(?=\w)", "(?P<", text(written)))
    except re.error as error:
        raise ValueError(f"`pattern`: {error}") from None
    if not pattern.groupindex:
        raise ValueError("`pattern` needs named groups, as in (?P<url>\\S+)")
    return pattern


def _as_list(written: Any) -> list[Any]:
    return list(written) if isinstance(written, list | tuple) else [written]


def _path(key: str, written: Any) -> str:
    if isinstance(written, str):
        fault = None if is_plain(written) else _jmespath_fault(written)
    else:
        fault = "it is no text"
    if fault is not None:
        example = "hits[].id" if key == "results" else "context.id"
        raise ValueError(
            f'`{key}`: expected a column, or a path such as "{example}", or JMESPath, '
            f"got {written!r}: {fault}"
        )
    return str(written)


def _table(rule: Mapping[str, Any], key: str) -> dict[str, Any]:
    """One of a rule's tables, flattened: TOML reads `a.b = 1` as nested tables, but here a.b is a path."""
    if not isinstance(table := rule.get(key, {}), Mapping):
        raise ValueError(f'`{key}` must be a table, as in {{ name = "value" }}')
    flat: dict[str, Any] = {}
    for name, value in table.items():
        if isinstance(value, Mapping):
            flat |= {f"{name}.{inner}": found for inner, found in _table(table, name).items()}
        else:
            flat[name] = value
    return flat


def _paths(rule: Mapping[str, Any], key: str) -> dict[str, str]:
    return {name: _path(f"{key}.{name}", path) for name, path in _table(rule, key).items()}


def _globs(written: Any) -> tuple[str, ...]:
    if not (values := _as_list(written)):
        raise ValueError("`when` has an empty list, which nothing matches")
    return tuple(str(value).casefold() for value in values)
