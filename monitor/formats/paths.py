"""The values at some paths of many JSON records, as columns. All else in a record is skipped undecoded."""

import re
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

import msgspec

from monitor.formats.events import ABSENT

EACH = "[]."  # between the path of an array and the path within each of its objects

_DOT = re.compile(r"(?<!\\)\.")
_NO_OBJECT = str | int | float | bool | None

Steps = tuple[str, ...]


def steps_of(path: str) -> Steps:
    r"""
    >>> steps_of(r"labels.app\.name")
    ('labels', 'app.name')
    """
    return tuple(step.replace("\\.", ".") for step in _DOT.split(path))


class Shape:
    """A struct for the given paths. Those in `raw` stay JSON text, unless another path needs their value."""

    def __init__(
        self, paths: Iterable[Steps], raw: Iterable[Steps] = (), each: Iterable[tuple[Steps, Steps]] = ()
    ):
        paths, raw, each = set(paths), set(raw), set(each)
        keys = sorted({steps[0] for steps in (*paths, *raw, *(array for array, _ in each))})
        self.getters = {key: attrgetter(f"f{number}") for number, key in enumerate(keys)}
        self.objects: dict[str, Shape] = {}
        self.arrays: dict[str, Shape] = {}
        fields = [(f"f{number}", *self._field(key, paths, raw, each)) for number, key in enumerate(keys)]
        self.struct = msgspec.defstruct(
            "Record", fields, rename={f"f{number}": key for number, key in enumerate(keys)}, gc=False
        )
        self.empty = self.struct()

    def _field(
        self, key: str, paths: set[Steps], raw: set[Steps], each: set[tuple[Steps, Steps]]
    ) -> tuple[Any, Any]:
        inner_paths, inner_raw = ([steps[1:] for steps in some if steps[0] == key] for some in (paths, raw))
        inner_each = [(array[1:], within) for array, within in each if array[0] == key]
        inner = [*inner_paths, *inner_raw, *(array for array, _ in inner_each)]
        if all(inner):
            self.objects[key] = Shape(inner_paths, inner_raw, inner_each)
            return self.objects[key].struct | _NO_OBJECT | list[msgspec.Raw], None
        if any(inner) or inner_paths or (inner_raw and inner_each):
            return Any, None
        if inner_raw:
            return msgspec.Raw, ABSENT
        self.arrays[key] = Shape(within for _, within in inner_each)
        element = self.arrays[key].struct
        return list[element] | _NO_OBJECT, None  # type: ignore[valid-type]


def column(shape: Shape | None, records: Sequence[Any], steps: Steps) -> tuple[list[Any], Shape | None]:
    """The values, None where missing; and the shape of their elements, if they are arrays of structs."""
    values = records
    for step in steps:
        if shape is None:
            values, elements = [value.get(step) if type(value) is dict else None for value in values], None
            continue
        try:
            values = list(map(shape.getters[step], values))
        except AttributeError:
            values = [
                shape.getters[step](value if type(value) is shape.struct else shape.empty) for value in values
            ]
        elements = shape.arrays.get(step)
        shape = shape.objects.get(step)
    return values, elements  # type: ignore[return-value]
