"""Turns any JSON log into native events by the `mapping` setting. Rules work on whole columns, for speed."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

from monitor.events.model import Refused
from monitor.formats.json_records import JsonFormat, with_foreign
from monitor.formats.mapping import values
from monitor.formats.mapping.expressions import expression
from monitor.formats.mapping.paths import EACH, PathValues, Shape, steps_of, values_of
from monitor.formats.mapping.reader import RAW_FIELDS, Column, RuleReader
from monitor.settings import Settings
from monitor.settings.mapping import is_plain


class Mapped(JsonFormat[Any]):
    """The rules without a `pattern`."""

    unknown = Refused("ignored", "no rule of the mapping matches it")

    def __init__(self, settings: Settings) -> None:
        self.readers = [RuleReader(rule, settings) for rule in settings.mapping if not rule.pattern]
        every = [path for reader in self.readers for path in reader.paths]
        lists = [path for one in self.readers for name, path in one.rule.paths.items() if name in RAW_FIELDS]
        raw = {path for path in lists if every.count(path) == lists.count(path)}
        plain = set(filter(is_plain, every))
        self.keys = {key for path in set(every) - plain for key in (path, *expression(path).keys)}
        self.paths = {path.partition(EACH)[0] for path in plain}
        whole = {path for path in plain if EACH not in path}
        self._shape = Shape(
            [*map(steps_of, whole - raw), *((key,) for key in self.keys)],
            map(steps_of, whole & raw),
            [
                (steps_of(array), steps_of(inner))
                for array, inner in (path.split(EACH) for path in plain - whole)
            ],
        )
        super().__init__(self._shape.struct)

    def convert(self, decoded: list[Any]) -> tuple[list[Any], list[int]]:
        def column_of(records: list[Any]) -> Column:
            return functools.partial(_column, PathValues(self._shape, records))

        return with_foreign(apply_rules(self.readers, decoded, column_of))


def apply_rules(
    readers: Sequence[RuleReader], records: list[Any], column_of: Callable[[list[Any]], Column]
) -> list[Any]:
    """Per record, the events of every rule that matches it, or None if there is no such rule."""
    parsed: list[Any] = [None] * len(records)
    of_all = column_of(records)
    for reader in readers:
        matching = reader.matching(of_all)
        if not (chosen := list(itertools.compress(records, matching))):
            continue
        events = reader.read(column_of(chosen))
        for index, event in zip(itertools.compress(itertools.count(), matching), events, strict=True):
            parsed[index] = event if (earlier := parsed[index]) is None else joined(earlier, event)
    return parsed


def joined(*parsed: Any) -> list[Any]:
    return [event for some in parsed for event in (some if type(some) is list else (some,))]


def _column(columns: PathValues, path: str) -> list[Any]:
    if not is_plain(path):
        search = expression(path)
        keys = [path, *search.keys]
        rows = zip(*(columns.at((key,)) for key in keys), strict=True)
        return [search.of(dict(zip(keys, row, strict=True))) for row in rows]
    array, _, within = path.partition(EACH)
    found = columns.at(steps_of(array))
    if not within:
        return found
    elements, steps = columns.shape_of_elements(steps_of(array)), steps_of(within)

    def ids(hits: object, shape: Shape | None = elements) -> object:
        """The value at `steps` in each hit; None if there are no hits, and False if they are no list."""
        if isinstance(hits, str):
            try:
                hits, shape = None if hits and hits in values.NO_ID else values.embedded(hits or "[]"), None
            except ValueError:
                return False
        if not isinstance(hits, list):
            return None if hits is None else False
        for step in steps:
            hits, shape = values_of(shape, hits, step), shape and shape.objects.get(step)
        return hits

    return list(map(ids, found))
