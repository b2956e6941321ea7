"""Converts columns of a mapped log to the types of native events. Any value may come as text, as in CSV."""

import ast
import functools
import re
from collections.abc import Callable, Collection
from typing import Any

import msgspec
from msgspec import Raw

from monitor.events.model import ABSENT, Id, Timestamp
from monitor.events.tags import nfkc
from monitor.formats.attributes import as_raw, flattened

# By row, the field whose value was unusable, and why.
Faults = dict[int, tuple[str, Exception]]

# What SQL dumps write for null, and what R, pandas, spreadsheets, Google Analytics and web servers write.
# Users search for words of the second kind, and NA is also a region, so those are kept in text.
NO_TEXT = frozenset({"", "NULL", "\\N"})
NO_ID = NO_TEXT | {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "None", "null", "(null)"}
NO_ID |= {"(not set)", "undefined", "-"}
_TOTALS = frozenset({"Total", "TOTAL", "Totals", "Grand Total", "Grand total"})  # a table's last row
SEPARATORS = ("|", ",", ";", " ")

_TYPES: dict[str, Any] = {
    "search_id": Id, "user_id": Id, "doc_id": Id, "timestamp": Timestamp,
    "query": str, "text": str, "action": str, "randomized": bool,
    "offset": int, "position": int, "latency_ms": float, "grade": float,
    "result_count": int, "page": int, "page_size": int,
}  # fmt: skip
_COLUMN_TYPES = {name: list[kind | None] for name, kind in _TYPES.items()}  # type: ignore[valid-type]
_NO_NUMBER = frozenset(map(str.casefold, NO_ID))
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(?:[, ']\d{3}|\.(?!000$)\d{3})+")
# As in 1,234.5 or 1.234,5.
_GROUPED_FRACTION = re.compile(r"([1-9]\d{0,2}([,. '])\d{3}(?:\2\d{3})*)(?!\2)[.,](\d+)")
_EITHER_COMMA = re.compile(r"\s*[1-9]\d{0,2},\d{3}\s*").fullmatch
_DECIMAL_COMMA = re.compile(r"[^,]*,[^,.]*").fullmatch
_SWITCHES = {"yes": True, "y": True, "t": True, "no": False, "n": False, "f": False}
_LONGEST_LITERAL = 2**18
_SEVERAL = re.compile(r"[|,; \[{]")
_BETWEEN_NUMBERS = re.compile(r"[|;,\s]+")
_ONE_NUMBER = re.compile(r"\s*\d+,0+\s*")
_BETWEEN_STRINGS = re.compile(r"""(?<=['"])\s+(?=['"])""")


def null_words(field: str) -> frozenset[str]:
    return NO_TEXT if field in ("query", "text") else NO_ID | _TOTALS if field == "search_id" else NO_ID


def typed(field: str, values: list[Any], faults: Faults) -> list[Any]:
    kind = _TYPES[field]
    try:
        converted: list[Any] = msgspec.convert(values, _COLUMN_TYPES[field], strict=False)
    except (ValueError, OverflowError):
        converted = each(field, functools.partial(_typed_one, kind), values, faults)
    words = null_words(field)
    return converted if words.isdisjoint(converted) else [None if one in words else one for one in converted]


def commas_group_thousands(numbers: list[Any]) -> bool | None:
    """How to read a column's numbers such as 1,234, to judge by its other ones. None if they do not tell.

    >>> [commas_group_thousands(["1,234", other]) for other in ("87", "2,345.5", "0,5", "2,345")]
    [True, True, False, None]
    """
    others = [text for text in map(str, numbers) if text not in NO_ID and not _EITHER_COMMA(text)]
    if any(map(_DECIMAL_COMMA, others)):
        return False
    return True if others else None


def each(field: str, convert: Callable[[Any], Any], values: list[Any], faults: Faults) -> list[Any]:
    """Convert every value. One that fails becomes None, and its row is noted in `faults`."""
    converted: list[Any] = []
    remaining = iter(values)
    while True:
        try:
            converted.extend(map(convert, remaining))
            return converted
        except (ValueError, OverflowError, RecursionError) as error:
            faults[len(converted)] = field, error
            converted.append(None)


def _typed_one(kind: Any, value: object) -> object:
    if kind is str:
        return None if value is None else flattened(value)
    if isinstance(value, list) and len(value) <= 1:
        value = next(iter(value), None)
    if kind in (int, float, bool) and isinstance(value, str):
        text = nfkc(value).strip().casefold()
        if kind is int and _THOUSANDS.fullmatch(text):
            text = re.sub(r"\D", "", text)
        elif grouped := _GROUPED_FRACTION.fullmatch(text):
            text = f"{grouped[1].replace(grouped[2], '')}.{grouped[3]}"
        no_value = text in _NO_NUMBER
        value = None if no_value else _SWITCHES.get(text, text.replace(",", "."))
    return msgspec.convert(value, kind | None, strict=False)


def maybe_several(values: list[Any]) -> list[int]:
    """The indexes of the lists, and of the texts that may be lists."""
    kinds = set(map(type, values))
    if list not in kinds and not _SEVERAL.search("".join([one for one in values if type(one) is str])):
        return []
    return [
        at
        for at, one in enumerate(values)
        if type(one) is list or (type(one) is str and _SEVERAL.search(one))
    ]


def several_numbers(value: object) -> list[Any]:
    """
    >>> [several_numbers(value) for value in ("2;3", "[2 3]", "2,0", 2, None)]
    [['2', '3'], ['2', '3'], ['2,0'], [2], []]
    """
    if isinstance(value, str) and not _ONE_NUMBER.fullmatch(value):
        parts = [] if value in NO_ID else _BETWEEN_NUMBERS.split(value.strip("[]{} "))
        return list(filter(None, parts))
    return value if isinstance(value, list) else [] if value is None else [value]


def several_ids(value: object, separator: str | None, shown: Collection[str], positions: int) -> list[Any]:
    """The ids in a click's cell. As an id may hold a separator, text is split only where more speaks for it.

    That is brackets, the `separator` key, a piece that the record's own list shows, or as many `positions`.

    >>> several_ids("b;c", None, {"a", "b"}, 0), several_ids("shop|7", None, (), 1)
    (['b', 'c'], ['shop|7'])
    """
    if not isinstance(value, str):
        return value if isinstance(value, list) else [] if value is None else [value]
    if value in shown or value in NO_ID:
        return [value]
    bracketed = value[:1] + value[-1:] == "[]" or (value[:1] + value[-1:] == "{}" and "," in value)
    pieces = ids_in(value, separator)
    if separator or bracketed or len(pieces) == positions > 1 or any(piece in shown for piece in pieces):
        return pieces if pieces or bracketed else [value]
    return [value]


def ids_in(value: object, separator: str | None) -> list[str]:
    """The ids of a list in any of its spellings; none if it is unusable."""
    try:
        return list(map(flattened, msgspec.json.decode(_id_list(separator, value)) or ()))
    except (ValueError, OverflowError, RecursionError):
        return []


def id_lists(lists: list[Any], separator: str | None, faults: Faults) -> list[Raw]:
    if set(map(type, lists)) == {Raw}:
        joined = b"\0".join([b"", *lists])
        if joined.count(b"\0[") == len(lists) and b"null" not in joined:
            return lists
    return each("results", functools.partial(_id_list, separator), lists, faults)


def _id_list(separator: str | None, value: object) -> Raw:
    """
    >>> [bytes(_id_list(None, value)) for value in ("a, b", "['007', 8]", ["a", None], "", None)]
    [b'["a","b"]', b'["007",8]', b'["a",""]', b'[]', b'null']
    """
    if type(value) is Raw:
        value = msgspec.json.decode(value)
    if isinstance(value, str):
        value = _split(value.strip(), separator)
    if isinstance(value, list):
        return as_raw(["" if doc is None else doc for doc in value] if None in value else value)
    return ABSENT if value is None else as_raw([value])


def embedded(text: str) -> object:
    """Decode text that holds JSON, or a list as Python or numpy prints it."""
    try:
        return msgspec.json.decode(text)
    except ValueError:
        try:
            literal = _BETWEEN_STRINGS.sub(", ", text[:_LONGEST_LITERAL])
            return msgspec.json.decode(msgspec.json.encode(ast.literal_eval(literal)))
        except (SyntaxError, TypeError, MemoryError) as error:
            raise ValueError from error


def _split(text: str, separator: str | None) -> object:
    if text.startswith(("['", '["', "[{")):
        return embedded(text)
    if text[:1] + text[-1:] in ("[]", "{}"):
        text = text[1:-1].strip()
    elif text and text in NO_ID:
        return None
    separator = separator or next((one for one in SEPARATORS if one in text), None)
    pieces = text.split(separator if separator != " " else None)
    return [doc.strip().strip('"') for doc in pieces] if text else []
