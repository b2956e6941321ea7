"""Takes the values at given paths out of many JSON records, as columns. The rest is never decoded."""

import contextlib
import re
from collections.abc import Iterable
from operator import attrgetter
from typing import Any

import msgspec

from monitor.events.model import ABSENT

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
    """A msgspec struct that decodes only the given paths.

    Those in `raw` stay JSON text, unless another path needs their value. `each` pairs the path of an array
    with a path within each of its objects.
    """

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


class PathValues:
    """Gives columns of records that were decoded with `shape`, or of plain JSON values if that is None."""

    def __init__(self, shape: Shape | None, records: list[Any]) -> None:
        self._shape, self._records = shape, records
        self._inner: dict[str, PathValues] = {}

    def at(self, steps: Steps) -> list[Any]:
        """Each record's value at a path; None where it has none."""
        return self._under(steps[0]).at(steps[1:]) if steps else self._records

    def shape_of_elements(self, steps: Steps) -> Shape | None:
        if len(steps) > 1:
            return self._under(steps[0]).shape_of_elements(steps[1:])
        return self._shape.arrays.get(steps[0]) if self._shape else None

    def _under(self, key: str) -> "PathValues":
        if key not in self._inner:
            inner = self._shape.objects.get(key) if self._shape else None
            self._inner[key] = PathValues(inner, values_of(self._shape, self._records, key))
        return self._inner[key]


def values_of(shape: Shape | None, records: list[Any], key: str) -> list[Any]:
    if shape is None:
        return [(one if type(one) is dict else _from_text(one, dict) or {}).get(key) for one in records]
    get = shape.getters[key]
    try:
        return list(map(get, records))
    except AttributeError:
        kind = shape.struct
        return [get(one if type(one) is kind else _from_text(one, kind) or shape.empty) for one in records]


def _from_text(value: object, kind: Any) -> Any:
    """The object that a cell of a table holds as JSON text, or None."""
    if type(value) is str and value.startswith("{"):
        with contextlib.suppress(ValueError, RecursionError):
            return msgspec.json.decode(value, type=kind)
    return None
