"""What every reader of judgments is given, and what it yields."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from monitor.events.model import Id, Judgment
from monitor.judgments.readers.grades import GradeReader
from monitor.judgments.topics import Topics

# A place (a line number, or a path in a JSON document), and what stands there: a judgment, the cause
# why it is unusable, or None if it is unrated. A list holds the judgments of that line and the next ones.
Entry: TypeAlias = tuple[int | str, Judgment | list[Judgment] | str | None]
Entries: TypeAlias = Iterator[Entry]


class Reading(NamedTuple):
    topics: Topics
    note: Callable[[str], None]  # says how the file was understood, where it could be read another way
    segment_columns: Collection[str]
    dimensions: Collection[str]
    columns: tuple[tuple[str, str], ...]  # pairs of a role and the name of its column, from --column
    grades: GradeReader


def rated(
    place: str, queries: Sequence[str], grades: Iterable[tuple[Id | None, object]], reading: Reading
) -> Entries:
    """The entries for documents and their grades as written, each of which holds for all of `queries`."""
    for doc, written in grades:
        try:
            grade = reading.grades.of(written)
        except ValueError as error:
            yield place, str(error)
            continue
        for query in queries:
            yield place, None if grade is None else Judgment("" if doc is None else doc, grade, query)
