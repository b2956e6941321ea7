"""The worker's half of position bias: how often a query's document was shown and clicked at each rank."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Hashes, Ints, Links, Rows
from monitor.base.interleaving import RANKS
from monitor.base.stored import pack
from monitor.formats.rows import RANDOMIZED, REFINED
from monitor.join.searches import Searches
from monitor.scoring.arms import run_starts
from monitor.scoring.measures.top import places
from monitor.scoring.scored import Forgetful, Scored

NAME = "position_bias"
RANK_BITS = 4
_ODD = 0x5851F42D4C957F2D


class Cells(NamedTuple):
    keys: Hashes  # rising: the hash of a query and document, then the rank from 0 in the last RANK_BITS
    shown: Links
    clicked: Links


class Randomized(NamedTuple):
    searches: int
    unusable: int
    cells: Cells


class PositionObserver(Forgetful):
    name = NAME

    def __init__(self) -> None:
        self._parts: list[Randomized] = []

    def observe(self, scored: Scored) -> None:
        searches = scored.searches
        if not (marked := searches.having(RANDOMIZED)).any():
            return
        rows = searches.rows[marked]
        usable = rows[(rows["query"] != 0) & (rows["results"] > 0) & (rows["flags"] & REFINED == 0)]
        self._parts.append(Randomized(len(usable), len(rows) - len(usable), _cells(searches, usable)))

    def drain(self, complete_until: int | None) -> bytes | None:
        parts, self._parts = self._parts, []
        return pack(parts) if parts else None


def spread(sizes: Ints) -> tuple[Ints, Ints]:
    """Per item of lists with these sizes: its list, and its place there from 1."""
    owner = np.repeat(np.arange(len(sizes)), sizes)
    return owner, places(owner, sizes)


def listed_clicks(searches: Searches, rows: Rows) -> tuple[Ints, Ints]:
    """Per result with feedback: which of `rows` lists it, and at what rank."""
    owner, nth = spread(rows["clicks"])
    rank = searches.grades["rank"][rows["clicks_at"][owner] + nth - 1]
    listed = (rank > 0) & (rank <= rows["results"][owner])
    return owner[listed], rank[listed]


def added(parts: Sequence[Cells]) -> Cells:
    """Sorted, with each key once."""
    keys, shown, clicked = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.argsort(keys, kind="stable" if len(parts) > 1 else None)  # a stable sort merges sorted runs
    keys = keys[order]
    starts = run_starts(keys)
    return Cells(
        keys[starts], *(np.add.reduceat(part[order], starts, dtype=np.int32) for part in (shown, clicked))
    )


def _cells(searches: Searches, rows: Rows) -> Cells:
    ranks = np.arange(RANKS)[:, None]
    shown = ranks < rows["results"]
    docs = searches.words.take(rows["results_at"] + ranks, mode="clip")
    shown &= docs != 0
    for rank in range(1, RANKS):  # a document shown again cannot be clicked there
        shown[rank] &= (docs[:rank] != docs[rank]).all(axis=0)
    owner, click_rank = listed_clicks(searches, rows)
    clicked = np.zeros(shown.shape, np.int32)
    clicked[click_rank[click_rank <= RANKS] - 1, owner[click_rank <= RANKS]] = 1
    keys = ((rows["query"] * _ODD + docs) << RANK_BITS | ranks)[shown]
    return added([Cells(keys, np.ones(len(keys), np.int32), clicked[shown])])
