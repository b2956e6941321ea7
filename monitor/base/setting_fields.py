"""How a setting is declared. One declaration gives its option, TOML key, variable and line in the docs."""

import dataclasses
from collections.abc import Callable
from typing import Any, TypeVar, dataclass_transform

from monitor.base.errors import did_you_mean
from monitor.base.times import format_duration, parse_duration

Parser = Callable[[Any], Any]
T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Spec:
    default: Any  # as a user would write it
    parse: Parser  # from text or a TOML value; raises ValueError with the cause
    help: str
    metavar: str
    repeated: bool  # the option is given once per value, the TOML key takes a list; the value is a tuple
    option: bool  # False for secrets, which must not show in a process list, and for TOML tables
    short: str | None

    def convert(self, written: Any) -> Any:
        if not self.repeated:
            return None if written is None else self.parse(written)
        values = written if isinstance(written, list | tuple) else [written]
        return tuple(self.parse(value) for value in values)


def setting(
    default: Any,
    parse: Parser,
    help: str,
    *,
    metavar: str | None = None,
    repeated: bool = False,
    option: bool = True,
    short: str | None = None,
    secret: bool = False,
) -> Any:
    metavar = metavar or parse.__name__.lstrip("_").upper()
    spec = Spec(default, parse, help, metavar, repeated, option and not secret, short)
    return dataclasses.field(
        default_factory=lambda: spec.convert(default), repr=not secret, metadata={"spec": spec}
    )


@dataclass_transform(frozen_default=True, kw_only_default=True)
def settings_group(group: type[T]) -> type[T]:
    """Mark a base class of `Settings`. It gets no methods of its own, as making them slows every start."""
    return dataclasses.dataclass(frozen=True, kw_only=True, init=False, repr=False, eq=False)(group)


def specs(group: type) -> dict[str, Spec]:
    return {field.name: field.metadata["spec"] for field in dataclasses.fields(group)}


def text(written: Any) -> str:
    if not isinstance(written, str) or not written.strip():
        raise ValueError(f"expected text, got {written!r}")
    return written


def duration(written: Any) -> int:
    return parse_duration(str(written))


def duration_from(least: int) -> Callable[[Any], int]:
    def parse(written: Any) -> int:
        if (length := duration(written)) < least:
            raise ValueError(f'"{written}" is shorter than {format_duration(least)}')
        return length

    parse.__name__ = duration.__name__
    return parse


def count(written: Any) -> int:
    digits = str(written).replace("_", "")
    if not digits.isdecimal() or not 0 < int(digits) < 2**62:
        raise ValueError(f'expected a whole number from 1, got "{written}"')
    return int(digits)


def number(written: Any) -> float:
    try:
        value = float(str(written))
    except ValueError:
        value = float("nan")
    if not abs(value) < float("inf"):
        raise ValueError(f'expected a number, got "{written}"')
    return value


def switch(written: Any) -> bool:
    return choice("true", "false", "1", "0")(written) in ("true", "1")


def choice(*names: str) -> Callable[[Any], str]:
    def parse(written: Any) -> str:
        if (name := str(written).lower()) not in names:
            raise ValueError(f'"{written}" is not known{did_you_mean(name, names)}')
        return name

    parse.__name__ = "|".join(names)
    return parse


def assignment(written: Any) -> tuple[str, str]:
    name, equals, value = text(written).partition("=")
    if not (name.strip() and equals and value):
        raise ValueError(f'expected NAME=VALUE, got "{written}"')
    return name.strip(), value
