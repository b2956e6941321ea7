"""Reads tables of query, document and grade: a spreadsheet, Quepid's CSV exports and BEIR's qrels."""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec

from monitor.events.model import ABSENT, Judgment
from monitor.judgments.readers.columns import (
    Roles,
    grade_columns,
    missing_roles,
    plain_names,
    roles_of,
    segment_keys,
)
from monitor.judgments.readers.entries import Entries, Reading
from monitor.sources.files import delimited
from monitor.sources.files.delimited import DELIMITERS, Header, cells_of, checked_id, plain_name
from monitor.sources.files.opening import UnknownFormat, Unreadable
from monitor.sources.files.text import is_number, listed, most

_FORMULA_GUARD = re.compile(r"'(?=\s*[=+\-@]|[\t\r])")
_ROW_NUMBER = re.compile(r" *[0-9]{1,9} *")
_EVERY_SEGMENT = ("all", "any", "*")
_NO_JUDGES = frozenset({"", "position", "rank", "searches", "count", "frequency", "clicks", "price"})
_NO_JUDGES |= {"title", "name", "note", "notes", "comment", "comments"}


class TableLayout(NamedTuple):
    header: Header
    roles: Roles
    grades: list[int]
    segments: dict[int, str]
    headed: bool = True


def find_columns(lines: Sequence[str], reading: Reading) -> TableLayout | None:
    header = delimited.find_header(
        lines, lambda cells: len(cells) > 1 and roles_of(_own(cells), reading.columns).names_pairs
    )
    if header is None:
        return _without_header(lines)
    names = _own(header.cells)
    roles = roles_of(names, reading.columns)
    segments = segment_keys(header.cells if reading.segment_columns else names, roles, reading)
    others = [at for at, name in enumerate(header.cells) if at not in (*roles, *segments) and name.strip()]
    if roles == roles_of(names) and not any(role == "document" for role, _ in reading.columns):
        _refuse_ambiguous_columns(header, roles, lines)
    grades = _judges(header, others, lines) if roles.grade is None else [roles.grade]
    if not grades:
        raise UnknownFormat(missing_roles(header.cells, roles))
    if roles.grade is None:
        reading.note(f"a grade is the mean of the columns {_listed(header, grades)}")
    if segments:
        reading.note(f"a judgment holds for the segment in {_listed(header, segments)} (--segment-column)")
    if unused := [at for at in others if at not in grades]:
        reading.note(
            f"not used: {_listed(header, unused)}. The document is {_listed(header, [roles.doc or 0])} and"
            f" the grade {_listed(header, grades)}; --segment-column names a column of segments"
        )
    return TableLayout(header, roles, grades, segments)


def refuse_unknown_columns(lines: Sequence[str], reading: Reading) -> None:
    """Raises if the lines are a table, and says which roles its header lacks."""
    header = delimited.any_header(lines)
    if header and len(header.cells) > 1 and len(_whole_rows(header, lines)) * 2 >= len(lines) - 1 > 0:
        raise UnknownFormat(missing_roles(header.cells, roles_of(header.cells, reading.columns)))


def _own(header: list[str]) -> list[str]:
    """The header, with no names for the document's own fields that Quepid's detailed export adds."""
    names = list(map(plain_name, header))
    if not {"teamname", "casename", "rating"}.issubset(names):
        return header
    return [
        cell if name in ("querytext", "docid", "rating") else ""
        for cell, name in zip(header, names, strict=True)
    ]


def _refuse_ambiguous_columns(header: Header, roles: Roles, lines: Sequence[str]) -> None:
    names, doc = plain_names(header.cells), roles.doc or 0
    grades = grade_columns(header.cells)
    if len(grades) > 1 and "score" in (names[at] for at in grades):
        raise Unreadable(
            f"any of {_listed(header, grades)} could be the grade; say which with --column grade=NAME"
        )
    other = roles_of(["" if at == doc else name for at, name in enumerate(header.cells)]).doc
    if names[doc] == "id" and other is not None:
        ids = [int(row[doc]) for row in _whole_rows(header, lines) if _ROW_NUMBER.fullmatch(row[doc])]
        if len(ids) > 1 and ids == list(range(ids[0], ids[0] + len(ids))):
            raise Unreadable(
                f"{_listed(header, [doc])} counts up like a row number, so {_listed(header, [other])} may be"
                " the document; say which with --column document=NAME"
            )


def _whole_rows(header: Header, lines: Sequence[str]) -> list[list[str]]:
    rows = (cells_of(line, header.delimiter) for line in lines)
    return [row for row in rows if len(row) == len(header.cells) and row != header.cells]


def _listed(header: Header, columns: Iterable[int]) -> str:
    return listed(header.cells[at] for at in columns)


def _judges(header: Header, others: list[int], lines: Sequence[str]) -> list[int]:
    """The columns that hold grades in Quepid's export of a book, which has one per judge."""
    if [plain_name(name) for name in header.cells[:2]] not in (["query", "docid"], ["querytext", "docid"]):
        return []
    rows = _whole_rows(header, lines)
    return [
        at
        for at in others
        if plain_name(header.cells[at]) not in _NO_JUDGES
        and most([is_number(row[at]) for row in rows if row[at].strip()] or [True])
    ]


def _without_header(lines: Sequence[str]) -> TableLayout | None:
    """The columns of a table with no header: query, document and grade, or qrels that a spreadsheet saved."""
    for delimiter in DELIMITERS:
        rows = [cells_of(line, delimiter) for line in lines]
        rated = [row for row in rows if len(row) > 2 and is_number(row[-1])]
        if not most(row in rated or (not "".join(row[2:]) and len(row) > 1) for row in rows):
            continue
        if most(len(row) == 3 and not row[0].endswith((" 0", " Q0")) for row in rated):
            return TableLayout(Header(delimiter, [""] * 3), Roles(topic=0, doc=1), [2], {}, headed=False)
        if delimiter != "\t" and most(len(row) == 4 and row[1] in ("0", "Q0") for row in rated):
            return TableLayout(Header(delimiter, [""] * 4), Roles(topic=0, doc=2), [3], {}, headed=False)
    return None


def read(lines: Iterator[str], columns: TableLayout, reading: Reading) -> Entries:
    header = columns.header
    rows = delimited.rows_under(header, lines) if columns.headed else delimited.rows(lines, header.delimiter)
    entries = read_rows(rows, columns, reading)
    return entries if columns.roles.rater is None else _mean_of_raters(entries)


def read_rows(
    rows: Iterable[tuple[int, list[str] | None]], columns: TableLayout, reading: Reading
) -> Entries:
    roles, width, (first_grade, *more_grades) = columns.roles, len(columns.header.cells), columns.grades
    query_at, doc_at = roles.topic if roles.query is None else roles.query, roles.doc or 0
    number = functools.lru_cache(1024)(
        functools.partial(reading.grades.of, decimal_commas=columns.header.delimiter != ",")
    )
    previous = None
    queries: Sequence[str] = ("",)
    for line, cells in rows:
        try:
            if cells is None:
                raise ValueError("its quotes do not pair up, or a cell is very long")
            if len(cells) != width:
                cells = _fitted(cells, width)
            grade = number(cells[first_grade])
            if more_grades:
                given = [grade for at in columns.grades if (grade := number(cells[at])) is not None]
                grade = sum(given) / len(given) if given else None
            if grade is None:
                yield line, None
                continue
            if query_at is not None and cells[query_at] != previous:
                query = _unguarded(cells[query_at])
                queries = reading.topics.queries(checked_id(query)) if roles.query is None else (query,)
                previous = cells[query_at]
            doc = cells[doc_at].strip()
            if "'" in doc or "." in doc or "+" in doc or not doc.isascii():
                doc = checked_id(_unguarded(doc))
            search_id = None if roles.search_id is None else checked_id(cells[roles.search_id].strip())
            segment = ABSENT
            if columns.segments:
                segment = _segment(tuple((key, cells[at].strip()) for at, key in columns.segments.items()))
            for query in queries:
                yield line, Judgment(doc, grade, query, search_id, None, segment)
        except ValueError as error:
            yield line, str(error)


def _fitted(cells: list[str], width: int) -> list[str]:
    if "".join(cells[width:]).strip():
        raise ValueError(
            f"it has {len(cells)} cells, not {width}; put quotes around one that holds the separator"
        )
    return (cells + [""] * width)[:width]


def _unguarded(cell: str) -> str:
    """The cell without the space or apostrophe that keeps a spreadsheet from running it as a formula."""
    return (cell[1:] if _FORMULA_GUARD.match(cell) else cell).strip()


@functools.lru_cache(1024)
def _segment(values: tuple[tuple[str, str], ...]) -> msgspec.Raw:
    return msgspec.Raw(
        msgspec.json.encode({key: value for key, value in values if value.casefold() not in _EVERY_SEGMENT})
    )


def _mean_of_raters(entries: Entries) -> Entries:
    pairs: dict[object, tuple[int | str, Judgment, list[float]]] = {}
    for line, entry in entries:
        if isinstance(entry, Judgment):
            query = " ".join(str(entry.query).casefold().split())
            pair = query, entry.search_id, entry.doc_id, bytes(entry.segment)
            pairs.setdefault(pair, (line, entry, []))[2].append(entry.grade)
        else:
            yield line, entry
    for line, judgment, grades in pairs.values():
        judgment.grade = sum(grades) / len(grades)
        yield line, judgment
