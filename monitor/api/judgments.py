"""Holds the grades that a caller of the Python API gives, and looks up ranked documents in them."""

import itertools
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from monitor.api.inputs import (
    EXPECTED_IDS,
    Grades,
    Ranking,
    by_own_index,
    check_first_ids,
    grades_by_id,
    id_text,
    in_order,
)
from monitor.base.arrays import Floats, Hashes, Ints
from monitor.base.errors import UserError
from monitor.base.jit import kernel, step, work
from monitor.measures.rankings import Basis, Rankings

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}").fullmatch
_SLOTS_PER_KEY = 8  # a table this empty makes a miss cost one predictable branch


class Judgments:
    """The grades of many queries, in order or by query id. Make one to score several runs against it."""

    def __init__(self, grades: Iterable[Grades] | Mapping[Any, Grades]) -> None:
        grades = by_own_index(grades)
        self.by_query = (
            {id_text(query): pool for pool, query in enumerate(grades)}
            if isinstance(grades, Mapping)
            else None
        )
        queries = grades.items() if isinstance(grades, Mapping) else enumerate(grades)
        pools = [grades_by_id(query, of_query) for query, of_query in queries]
        self._docs = list(itertools.chain(*pools))
        self._sizes = np.array([*map(len, pools), 0])  # the last pool serves queries without grades
        self._starts = np.append(0, self._sizes.cumsum())
        self._owner = np.repeat(np.arange(len(self._sizes)), self._sizes)
        self._grade = np.fromiter(itertools.chain(*map(dict.values, pools)), np.float64)
        self._keys = _two_keys_each(self._docs)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Hash the ids again after unpickling, because each process hashes text differently."""
        vars(self).update(state, _keys=_two_keys_each(state["_docs"]))

    def __len__(self) -> int:
        return len(self._sizes) - 1

    def join(self, rankings: Sequence[Ranking] | NDArray[Any], pool: Ints, basis: Basis) -> Rankings:
        """Grade the rankings. `pool` says which query's grades each gets; `len(self)` stands for none."""
        length, docs = _keys_of(rankings)
        owner, rank, grade = np.empty(len(docs), np.int64), np.empty(len(docs), np.int64), np.empty(len(docs))
        table = np.full(1 << int(2 * self._sizes.max() * _SLOTS_PER_KEY).bit_length(), -1, np.int32)
        last_seen = np.full(len(self._grade), -1)
        work.expect(docs.nbytes + self._keys.nbytes)
        found = _match(
            docs, length, pool, self._starts, self._keys, self._grade, table, last_seen,
            basis == "judgments", owner, rank, grade,
        )  # fmt: skip
        return Rankings(
            basis, length, np.ones(len(length), np.bool_), pool, owner[:found], rank[:found], grade[:found],
            len(self._sizes), self._owner, self._grade,
        )  # fmt: skip


def _two_keys_each(docs: Sequence[str]) -> Hashes:
    """Hash each id as text and as an integer, so that 7 and "7" are one id.

    The built-in hash is the quickest for a caller's objects, and these hashes are never stored.
    """
    keys = np.empty(2 * len(docs), np.int64)
    keys[::2] = np.fromiter(map(hash, docs), np.int64)
    keys[1::2] = [hash(int(doc) if _INTEGER(doc) else doc) for doc in docs]
    return keys


def _keys_of(rankings: Sequence[Ranking] | NDArray[Any]) -> tuple[Ints, Hashes]:
    """The length of each ranking, and the hashes of all their documents."""
    if isinstance(rankings, np.ndarray) and rankings.ndim == 2 and rankings.dtype.kind in "iu":
        docs = np.ascontiguousarray(rankings, np.int64).reshape(-1)
        if docs.view(np.uint64).max(initial=0) < sys.hash_info.modulus:  # each is its own hash
            return np.full(len(rankings), rankings.shape[1]), docs
    rows = [in_order(ranking) for ranking in rankings]
    length = np.fromiter(map(len, rows), np.int64)
    check_first_ids(rows)
    try:
        return length, np.fromiter(map(hash, itertools.chain(*rows)), np.int64, length.sum())
    except TypeError as error:
        raise UserError(f"{EXPECTED_IDS}: {error}") from None


@step
def _slot(key: int, mask: int) -> int:
    return ((key * -7046029254386353131) >> 32) & mask


@kernel
def _match(
    docs: Hashes, length: Ints, pool: Ints, starts: Ints, keys: Hashes, pool_grade: Floats,
    table: NDArray[np.int32], last_seen: Ints, mark_repeats: bool, owner: Ints, rank: Ints, grade: Floats,
) -> int:  # fmt: skip
    """Write each graded result to `owner`, `rank` and `grade`, and count them."""
    found = start = 0
    for ranking in range(len(length)):
        # A slot that holds another pool's key counts as free, so the table is never cleared.
        first, last = 2 * starts[pool[ranking]], 2 * starts[pool[ranking] + 1]
        mask = 1
        while mask < (last - first) * _SLOTS_PER_KEY:
            mask = 2 * mask + 1
        for key in range(first, last):
            slot = _slot(keys[key], mask)
            while first <= table[slot] < last and table[slot] != key:
                slot = (slot + 1) & mask
            table[slot] = key
        for place in range(length[ranking] if last > first else 0):
            doc = docs[start + place]
            slot = _slot(doc, mask)
            while np.uint64(table[slot] - first) < np.uint64(last - first):
                if keys[table[slot]] == doc:
                    judged = table[slot] // 2
                    repeated = last_seen[judged] == ranking
                    last_seen[judged] = ranking
                    if not repeated or (mark_repeats and pool_grade[judged] >= 0):
                        owner[found], rank[found] = ranking, place + 1
                        grade[found] = np.nan if repeated else pool_grade[judged]
                        found += 1
                    break
                slot = (slot + 1) & mask
        start += length[ranking]
    return found
