"""Chooses the queries to ask an engine: the lines of `--queries`, or else the judged ones."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from monitor.base.errors import UserError
from monitor.events.queries import normalise
from monitor.judgments.topics import read_topics
from monitor.settings import Settings
from monitor.sources.files.containers import read_each
from monitor.sources.files.delimited import Header, find_header, plain_name
from monitor.sources.files.opening import InputFile, UnknownFormat, Unreadable, name_of
from monitor.sources.files.tables import is_json, rows_of
from monitor.sources.files.text import (
    LONGEST_LINE,
    describe,
    first_lines,
    listed,
    most,
    text_lines,
    whole_lines,
)

_EXPECTED = "a query per line, topics, or a table with a column `query`"
_COLUMNS = ("query", "querytext", "userquery", "searchquery", "searchterm", "queries", "keyword")
_MOST_TITLES = 5
_TOPIC = re.compile(r"\S*\d\t(?![\d.,\s]*$)")  # an id and a text, and not a query and its count
_SEVERAL_CELLS = re.compile(r"\t|[^\d\s][,;]\d+(?:$|[,;])")  # a tab, or a count after a word
_TOTAL = re.compile(
    r"\s*(?:(?:grand )?totals?|sum|summe|gesamt(?:ergebnis)?|all queries)\s*:?\s*", re.IGNORECASE
)
_FENCE = re.compile(rb"^`{3,}\w*(?=\r?$)", re.MULTILINE)  # around text that was copied from Markdown
_THOUSANDS_SEPARATOR = re.compile(r"[,.'\s](?=\d{3}\b)")

log = logging.getLogger(__name__)


def queries_to_ask(settings: Settings, judged: Sequence[str]) -> list[str]:
    """The queries, each spelled as it was first written. Spellings that normalise alike are one."""
    if settings.queries:
        written = _listed(settings.queries, settings.encoding)
    elif not (written := list(judged)):
        raise UserError("there is no query to ask the engine; give --judgments or --queries")
    elif not settings.topics_file and all(query.isdecimal() for query in written):
        raise UserError("the judgments name their queries by number; give --topics-file, or --queries")
    first: dict[str, str] = {}
    for key, query in zip(normalise(written).texts(), written, strict=True):
        first.setdefault(key, query)
    return [query for key, query in first.items() if key]


def _listed(path: str, encoding: str | None) -> list[str]:
    queries: list[str] = []

    def read(file: InputFile) -> None:
        queries.extend(filter(None, map(str.strip, _queries_in(file))))
        file.require_whole()

    read_each(path, encoding, read)
    if not queries:
        raise UserError(f"{name_of(path)}: it holds no query")
    return queries


def _queries_in(file: InputFile) -> Iterator[str]:
    """The file's lines, its column of queries, or the texts of its topics."""
    if b"\0" in file.head:
        raise UnknownFormat(f"expected {_EXPECTED}; found {describe(file.head)}")
    file.head = _FENCE.sub(b"", file.head)
    file.chunks = (_FENCE.sub(b"", lines) for lines in whole_lines(file.chunks, LONGEST_LINE))
    sample = first_lines(file.head)
    # A lone name is a header only on top. Further down it is a query.
    header = find_header(sample[:1], _names_queries) or find_header(
        sample[:_MOST_TITLES], lambda cells: len(cells) > 1 and _names_queries(cells)
    )
    if file.parquet or is_json(file.head) or header:
        yield from _of_table(file, header)
    elif b"<num>" in file.head or most(map(_TOPIC.match, sample)):
        yield from read_topics(file.head, file.chunks).values()
    elif most(_SEVERAL_CELLS.search(line.strip()) for line in sample):
        raise UnknownFormat(f"expected {_EXPECTED}; found a table without such a column")
    else:
        yield from text_lines(file.chunks)


def _of_table(file: InputFile, header: Header | None) -> Iterator[str]:
    queries, rows = [], [(line, row) for line, row in rows_of(file, header) if row]
    for line, row in rows:
        if not (name := _column(row, "text")):
            raise Unreadable(f"expected {_EXPECTED}; found {listed(row)}", line)
        queries.append("" if row[name] is None else str(row[name]))
    for at, (query, (line, row)) in enumerate(zip(queries, rows, strict=True)):
        if at in (0, len(rows) - 1) and _TOTAL.fullmatch(query):
            if _adds_up(row, [other for _, other in rows if other is not row]):
                log.warning(
                    "%s:%d: %r holds the sums of the other rows, so it is no query", file.name, line, query
                )
                continue
            log.warning(
                "%s:%d: %r is taken for a query; if it is a row of totals, delete it", file.name, line, query
            )
        yield query


def _adds_up(row: Mapping[str, object], others: Sequence[Mapping[str, object]]) -> bool:
    """Whether a count in this row is the sum of its column in the others."""
    for name, cell in row.items():
        parts = [count for other in others if (count := _count(other.get(name)))]
        if len(parts) > 1 and sum(parts) == _count(cell):
            return True
    return False


def _count(cell: object) -> int:
    """
    >>> [_count(cell) for cell in ("1,200", "1 200", 7.0, "0.25", "lamp", None)]
    [1200, 1200, 7, 0, 0, 0]
    """
    digits = _THOUSANDS_SEPARATOR.sub("", str(cell).strip().removesuffix(".0"))
    return int(digits) if digits.isdecimal() and len(digits) < 20 else 0


def _names_queries(cells: list[str]) -> bool:
    return _column(cells) is not None


def _column(names: Iterable[str], *more: str) -> str | None:
    by_plain_name = {plain_name(name): name for name in names}
    return next((by_plain_name[name] for name in (*_COLUMNS, *more) if name in by_plain_name), None)
