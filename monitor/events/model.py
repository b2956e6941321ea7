"""The native events. Every format yields these, and nothing else knows how a log was written."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

from msgspec import Raw, Struct, field

Id: TypeAlias = str | int
# RFC 3339 (also with +0000, a space or no zone), or epoch seconds or milliseconds as a number or digits.
Timestamp: TypeAlias = str | int | float | None

# Lists and objects stay JSON text, so that no Python object is made per result.
ABSENT = Raw(b"null")
NO_RESULTS = Raw(b"[]")
SOME_RESULTS = Raw(b'[""]')  # of a search that found something, though its list is not known


class Search(Struct, tag_field="type", tag="search", gc=False):
    search_id: Id
    timestamp: Timestamp = None
    query: str | None = None
    user_id: Id | None = None
    results: Raw = ABSENT  # an array of ids; "" holds the rank of a result whose id is unknown
    segment: Raw = ABSENT  # an object whose keys become dimensions
    offset: int | None = None
    latency_ms: float | None = None
    experiments: Raw = ABSENT
    interleaving: Raw = ABSENT
    randomized: bool | None = None
    refined: bool | None = None
    result_count: Any = None  # see `results_of`
    # An object of another format's fields that `by` or `exclude` name. Native events cannot set it.
    named_fields: Raw = field(default=ABSENT, name="\x7f")


def results_of(search: Search) -> Raw:
    """The list, or where a first page has none, what its `result_count` tells of it."""
    count = search.result_count
    if type(count) not in (int, float) or not count >= 0 or search.offset:
        return search.results
    if search.results not in (ABSENT, NO_RESULTS):
        return search.results
    return SOME_RESULTS if count else NO_RESULTS


class Query(Search, tag="query"):
    pass


class Results(Search, tag="results"):
    pass


class Click(Struct, tag_field="type", tag="click", gc=False):
    search_id: Id
    timestamp: Timestamp = None
    doc_id: Id | None = None
    position: int | None = None  # from 1; 0 is noted, and does not name a result
    action: str | None = None  # a key of the `action` setting, or it is ignored; None is "click"


class Impression(Click, tag="impression"):
    """A result that was shown. A search without a list gets one from these, counted from 0 or from 1."""


class Judgment(Struct, tag_field="type", tag="judgment", gc=False):
    doc_id: Id
    grade: float
    query: Id | None = None
    search_id: Id | None = None
    timestamp: Timestamp = None
    segment: Raw = ABSENT


class ModelJudgment(Judgment, tag="judgment"):
    """The service's own judge's grade for a result of one search. It counts only on the basis `model`."""


class Marker(Struct, tag_field="type", tag="marker", gc=False):
    text: str
    timestamp: Timestamp = None


class Refused(NamedTuple):
    """A record that is dropped as it is read."""

    reason: Literal["malformed", "too_large", "ignored"]
    cause: str  # reaches logs, so it names fields and never quotes the record


# A retrieval span whose list is not whole. It is counted apart, for a finding.
CUT_LIST = Refused(
    "too_large", "the SDK's limit on attributes cut a span's results; raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT"
)

Event: TypeAlias = Search | Click | Judgment | Marker
# What one record holds. A blank line or a bulk action line is an empty list, and is not counted.
Parsed: TypeAlias = Event | Refused | list[Event | Refused]


class Format(Protocol):
    """A way to write events. A record must give the same ids, times and lists when it is replayed."""

    def parse(self, records: Sequence[bytes]) -> list[Parsed]:
        """One item per record, whatever its bytes."""

    def parse_lines(self, block: bytes) -> list[Parsed]:
        """One item per line of a block of whole lines."""
