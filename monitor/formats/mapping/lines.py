"""Turns lines of text into native events, by the rules of a mapping that have a `pattern`."""

import functools
import re
from collections.abc import Sequence
from typing import Any
from urllib.parse import parse_qsl

from monitor.events.model import Parsed
from monitor.formats.mapping.expressions import expression
from monitor.formats.mapping.reader import RuleReader
from monitor.formats.mapping.rules import Mapped, apply_rules, joined
from monitor.settings import Settings
from monitor.settings.mapping import is_plain

Record = dict[str, Any]


class PatternRules:
    """A rule without a pattern of its own reads the records that the patterns of the others make."""

    def __init__(self, settings: Settings) -> None:
        readers = [RuleReader(rule, settings) for rule in settings.mapping]
        self._readers = {
            rule.pattern: [reader for reader in readers if reader.rule.pattern in (rule.pattern, None)]
            for rule in settings.mapping
            if rule.pattern
        }

    def __bool__(self) -> bool:
        return bool(self._readers)

    def parse(self, lines: Sequence[bytes]) -> list[Parsed]:
        texts = [line.decode(errors="replace").rstrip("\r\n") for line in lines]
        parsed: list[Any] = [None] * len(lines)
        for pattern, readers in self._readers.items():
            records = {at: _record(found) for at, found in enumerate(map(pattern.search, texts)) if found}
            events = apply_rules(readers, [*records.values()], lambda some: functools.partial(_column, some))
            for at, event in zip(records, events, strict=True):
                if event is not None:
                    parsed[at] = event if parsed[at] is None else joined(parsed[at], event)
        return [Mapped.unknown if event is None else event for event in parsed]


def _record(found: re.Match[str]) -> Record:
    """The groups, and each decoded parameter of `url` and `params` under a path such as "url.q"."""
    record = found.groupdict()
    url, params = (record.get(group) or "" for group in ("url", "params"))
    params = params[1:-1] if params[:1] + params[-1:] == "{}" else params.removeprefix("?")
    for group, query in (("url", url.partition("#")[0].partition("?")[2]), ("params", params)):
        for name, value in parse_qsl(query, keep_blank_values=True):
            record.setdefault(f"{group}.{name}", value)
    return record


def _column(records: list[Record], path: str) -> list[Any]:
    if is_plain(path):
        key = path.replace("\\.", ".")
        return [record.get(key) for record in records]
    return [expression(path).of(_nested(record)) for record in records]


def _nested(record: Record) -> Record:
    parameters: Record = {}
    for path, value in record.items():
        if "." in path:
            group, _, name = path.partition(".")
            parameters.setdefault(group, {})[name] = value
    return record | parameters
