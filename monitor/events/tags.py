"""A tag is one fact about a search that sums are split by: a segment, a variant or a team."""

import functools
import unicodedata
from collections.abc import Callable
from typing import Literal, NamedTuple

import msgspec

from monitor.base.hashing import hash_text
from monitor.settings.core import ALL

NONE = "__none__"
OTHER = "__other__"
LONGEST_NAME = 100
MOST_KEYS = 100
NOT_FLAT_CAUSE = "`segment` must be an object of strings, numbers or booleans"
# A tag's word has a hash of its kind and name in the high bits, and one of its value in these low bits.
# They are zero for `__other__`, so a value that gets no label of its own finds that by masking them off.
VALUE_MASK = 2**40 - 1

TagKind = Literal["segment", "experiment", "interleaving"]
Scalar = str | int | float | bool | None


class Tag(NamedTuple):
    kind: TagKind
    name: str
    value: str


@functools.lru_cache(maxsize=2**14)
def word_of(tag: Tag) -> int:
    """The 64-bit number that stands for a tag in rows."""
    column = hash_text(f"{tag.kind}\0{tag.name}") & ~VALUE_MASK
    return column if tag.value == OTHER else column | hash_text(tag.value) & VALUE_MASK


def spelled(value: Scalar) -> str:
    """A JSON scalar as text; empty for null.

    >>> [spelled(value) for value in ("de", 7, True, None)]
    ['de', '7', 'true', '']
    """
    return value if isinstance(value, str) else "" if value is None else msgspec.json.encode(value).decode()


def nfkc(text: str) -> str:
    """One spelling for a key or value that may be written in several Unicode forms or widths."""
    return unicodedata.normalize("NFKC", text)


def shortened(name: str) -> str:
    """The name, cut to fit a label. A long one ends in its hash, so those that begin alike stay apart."""
    if len(name) <= LONGEST_NAME:
        return name
    return f"{name[: LONGEST_NAME - 9]}…{hash_text(name) & 0xFFFFFFFF:08x}"


_FIELDS = msgspec.json.Decoder(dict[str, Scalar] | None)


def read_fields(text: bytes | msgspec.Raw, form: Callable[[str], str] = nfkc) -> dict[str, str]:
    """The members of a JSON object that have a value, as text. Raises ValueError unless it is flat."""
    fields = _FIELDS.decode(text) or {}
    # In a dimension's name, a comma means that it is crossed.
    texts = {form(key).replace(",", ";"): form(spelled(value)) for key, value in fields.items() if key}
    return {key: text for key, text in texts.items() if text not in ("", NONE)}


def caseless_words(fields: dict[str, str]) -> list[int]:
    """The words of the fields with their values case folded. A judgment's segment is matched by these."""
    return [word_of(segment_tag(key, value.casefold())) for key, value in fields.items()]


def segment_tag(key: str, value: str) -> Tag:
    return Tag("segment", "segment.all" if key == ALL else shortened(key), shortened(value))
