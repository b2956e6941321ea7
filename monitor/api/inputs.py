"""Reads rankings and grades in the forms that callers of the Python API have them."""

import itertools
import math
import numbers
import operator
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from monitor.base.errors import UserError

T = TypeVar("T")

# Document ids, which are strings or integers, best first; or a score per id, as in a TREC run.
Ranking: TypeAlias = Sequence[str | int] | NDArray[Any] | Mapping[Any, float]
# A grade per document id; or the relevant ids, which get grade 1.
Grades: TypeAlias = Mapping[Any, float] | Collection[str | int]

_PADDING = -1  # ends a short row of an integer array, as vector indexes do
EXPECTED_IDS = "a ranking holds document ids, which are strings or integers"


def by_own_index(values: T) -> T | dict[Any, Any]:
    """A pandas Series that is indexed by query, as a dict. Anything else is returned as it is."""
    index: Any = getattr(values, "index", None)
    if not hasattr(index, "is_unique") or type(index).__name__ == "RangeIndex":
        return values
    if not index.is_unique:
        raise UserError("the index of a Series names its queries, so it must not repeat; or pass a list")
    return dict(zip(index, values, strict=True))  # type: ignore[call-overload]


def grades_by_id(query: object, grades: Grades) -> dict[str, float]:
    """One query's grades, the highest first."""
    if not isinstance(grades, Mapping):
        # A pandas Series has `items`, and could mean either form.
        if isinstance(grades, str) or not isinstance(grades, Collection) or hasattr(grades, "items"):
            kind = type(grades).__name__
            raise UserError(f"query {query!r}: expected a dict of grades or a set of ids, got a {kind}")
        return dict.fromkeys(map(id_text, grades), 1.0)
    by_id = {}
    for doc, grade in grades.items():
        try:
            value = by_id[id_text(doc)] = float(grade)
        except (TypeError, ValueError, OverflowError):
            value = math.nan
        if not math.isfinite(value):
            raise UserError(f"query {query!r}, document {doc!r}: the grade {grade!r} is not a finite number")
    return dict(sorted(by_id.items(), key=operator.itemgetter(1), reverse=True))


def id_text(doc: object) -> str:
    # pandas turns a column of integers into floats as soon as one is missing.
    return str(int(doc) if isinstance(doc, float) and doc.is_integer() else doc)


def ids_of(ranking: Ranking) -> list[str]:
    """A ranking's ids as text, best first."""
    ids = in_order(ranking)
    check_first_ids([ids])
    return [id_text(doc) for doc in ids]


def check_first_ids(rows: Iterable[Sequence[Any]]) -> None:
    """Pairs of id and score, or scores alone, would match nothing and score 0."""
    for first in (doc for row in rows for doc in itertools.islice(row, 1)):
        if not isinstance(first, str | numbers.Integral) and not (
            isinstance(first, float) and first.is_integer()
        ):
            raise UserError(f"{EXPECTED_IDS}; got {first!r:.80}")


def in_order(ranking: Ranking) -> Sequence[Any]:
    if isinstance(ranking, Mapping):
        return _by_score(ranking)
    if isinstance(ranking, str | bytes | set | frozenset) or not isinstance(ranking, Collection):
        raise UserError(f"a ranking is a list of document ids, best first; got {ranking!r:.80}")
    if getattr(getattr(getattr(ranking, "index", None), "dtype", None), "kind", "i") not in "iu":
        raise UserError("a Series by document id could hold ids or scores; pass a list, or `.to_dict()`")
    if isinstance(ranking, np.ndarray):
        return (ranking[ranking != _PADDING] if ranking.dtype.kind == "i" else ranking).tolist()  # type: ignore[no-any-return]
    return ranking


def _by_score(scores: Mapping[Any, float]) -> list[Any]:
    """The ids in the order that trec_eval gives a run: by score, then by id as text, both descending."""
    try:
        values = np.fromiter(scores.values(), np.float64, len(scores))
    except (TypeError, ValueError):
        values = np.array([np.nan])
    if np.isnan(values).any():
        raise UserError(f"a ranking has a score that is not a number: {scores!r:.80}")
    docs = list(scores)
    if len(np.unique(values)) < len(values):
        return [docs[at] for *_, at in sorted(zip(values.tolist(), map(str, docs), itertools.count()))[::-1]]
    return [docs[at] for at in np.argsort(-values).tolist()]
