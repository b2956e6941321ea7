"""Checks judgments, and turns them into rows of a numpy array with their ids hashed."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from monitor.base.arrays import Bools, Hashes, Ints, Rows
from monitor.base.hashing import hash_text
from monitor.events import timestamps
from monitor.events.ids import hash_column
from monitor.events.model import ABSENT, Judgment
from monitor.events.queries import normalise
from monitor.events.tags import NOT_FLAT_CAUSE, Tag, caseless_words, read_fields, segment_tag

JUDGMENT = np.dtype(
    [
        ("key", "i8"),  # the query, or with `by_search` the search id
        ("doc", "i8"),
        ("time", "i8"),  # ALWAYS where it is undated in a file
        ("grade", "f8"),
        ("scope", "i4"),  # 0 for all segments
        ("by_search", "u2"),
        ("arrived", "u2"),  # the time is that of arrival, so among equal times the later row is newer
    ]
)
# Squares and sums of anything larger would overflow.
LARGEST_GRADE = 1e100


class Names(NamedTuple):
    """Some of the text that rows have only hashes of, for findings."""

    tags: dict[int, Tag]  # those of the scopes, as written, by their word
    docs: dict[str, str]  # ids that have capitals, by their folded form


class JudgmentRows(NamedTuple):
    rows: Rows  # JUDGMENT
    scopes: dict[int, tuple[int, ...]]  # per scope, the tags that a search must have for it to apply
    names: Names = Names({}, {})


def judgment_rows(
    judgments: Sequence[Judgment], scopes: dict[int, tuple[int, ...]] | None = None
) -> tuple[JudgmentRows, dict[int, str]]:
    """A row per judgment, and the cause for each index whose judgment is unusable. Adds to `scopes`."""
    rows = np.zeros(len(judgments), JUDGMENT)
    search = _read_once_each([judgment.search_id for judgment in judgments], _id_hashes)
    query = _read_once_each([judgment.query for judgment in judgments], _query_hashes)
    rows["key"], rows["by_search"] = np.where(search != 0, search, query), search != 0
    rows["doc"] = _id_hashes([judgment.doc_id for judgment in judgments])
    rows["grade"] = [judgment.grade for judgment in judgments]
    rows["time"] = _read_once_each([judgment.timestamp for judgment in judgments], _times)
    judged = JudgmentRows(rows, {} if scopes is None else scopes, Names({}, {}))
    unreadable = _read_scopes(judgments, judged)
    checks = {
        NOT_FLAT_CAUSE: unreadable,
        timestamps.UNREADABLE_CAUSE: rows["time"] == timestamps.UNREADABLE,
        f"`grade` must be a number within ±{LARGEST_GRADE}": ~(np.abs(rows["grade"]) <= LARGEST_GRADE),
        "`doc_id` is empty": rows["doc"] == 0,
        "a judgment needs `query` or `search_id`": rows["key"] == 0,
    }
    faults = {index: cause for cause, failing in checks.items() for index in np.flatnonzero(failing).tolist()}
    return judged, faults


def _read_once_each(values: list[Any], read: Callable[[list[Any]], Ints]) -> Ints:
    """Judgments repeat their query, and most have no search id or time."""
    if values and values[0] is None and values.count(None) == len(values):
        return read([None]).repeat(len(values))
    runs = [(value, len(list(same))) for value, same in itertools.groupby(values)]
    return np.repeat(read([value for value, _ in runs]), [count for _, count in runs])


def _id_hashes(ids: list[Any]) -> Hashes:
    return hash_column(bytearray(msgspec.json.encode(ids)), len(ids)).hashes


def _query_hashes(queries: list[Any]) -> Hashes:
    return normalise(["" if query is None else str(query) for query in queries]).hashes


def _times(stamps: list[Any]) -> Ints:
    return timestamps.parse_column(bytearray(msgspec.json.encode(stamps)), len(stamps))


def _read_scopes(judgments: Sequence[Judgment], judged: JudgmentRows) -> Bools:
    by_text: dict[bytes, list[int]] = {}
    for index, judgment in enumerate(judgments):
        if judgment.segment is not ABSENT:
            by_text.setdefault(bytes(judgment.segment), []).append(index)
    unreadable = np.zeros(len(judgments), bool)
    for text, indexes in by_text.items():
        try:
            fields = read_fields(text)
        except (ValueError, RecursionError):
            unreadable[indexes] = True
            continue
        if fields:
            tags = dict(zip(caseless_words(fields), map(segment_tag, fields, fields.values()), strict=True))
            words = tuple(sorted(tags))
            scope = hash_text(repr(words)) >> 33 | 1
            while judged.scopes.setdefault(scope, words) != words:  # likely among some 10,000 scopes
                scope += 2
            judged.rows["scope"][indexes] = scope
            if not judged.rows["by_search"][indexes].all():
                judged.names.tags.update(tags)
    return unreadable
