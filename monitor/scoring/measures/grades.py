"""Rankings from plain lists of grades."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from monitor.base.arrays import Floats, Ints
from monitor.base.errors import UserError
from monitor.scoring.measures.top import places
from monitor.scoring.rankings import Basis, Rankings

Grades: TypeAlias = Sequence[float | None] | NDArray[Any]
GradeRows: TypeAlias = Sequence[Grades] | NDArray[Any]


def rankings_of(grades: GradeRows, missed: GradeRows | None = None, basis: Basis = "judgments") -> Rankings:
    """
    A row of `grades` holds one list's grades in served order, with None or NaN for an unjudged result.
    The same row of `missed` holds the grades of documents that the list lacks.

    >>> rankings = rankings_of([[0, None, 2]], [[1]])
    >>> rankings.rank.tolist(), rankings.pool_grade.tolist()
    ([1, 3], [2.0, 1.0, 0.0])
    """
    length, owner, rank, grade = _graded(grades, "grades")
    pool_owner, pool_grade = owner, grade
    if missed is not None:
        if len(missed) != len(grades):
            raise UserError(f"missed has {len(missed)} rows, and grades has {len(grades)}")
        _, missed_owner, _, missed_grade = _graded(missed, "missed")
        pool_owner, pool_grade = np.concatenate([owner, missed_owner]), np.concatenate([grade, missed_grade])
    size = len(length)
    order = np.lexsort((-pool_grade, pool_owner))
    return Rankings(
        basis, length, np.ones(size, np.bool_), np.arange(size), owner, rank, grade,
        size, pool_owner[order], pool_grade[order],
    )  # fmt: skip


def _graded(rows: GradeRows, name: str) -> tuple[Ints, Ints, Ints, Floats]:
    length = np.array([len(row) for row in rows], np.int64)
    flat = np.concatenate([np.empty(0), *(np.asarray(row, np.float64) for row in rows)])
    owner = np.repeat(np.arange(len(length)), length)
    known = ~np.isnan(flat)
    return length, owner[known], places(owner, length)[known], flat[known]
