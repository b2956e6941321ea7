"""The worker's half of position bias: how often a query's document was shown and clicked at each rank."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Bools, Hashes, Links, Rows
from monitor.base.interleaving import RANKS
from monitor.core.columns.rows import RANDOMIZED, REFINED
from monitor.core.join.searches import PRIVATE_QUERY, Searches
from monitor.core.scoring.frequent import FrequentQueries
from monitor.core.scoring.ragged import listed_clicks, run_starts
from monitor.core.scoring.scored import Scored
from monitor.features.port import ListObserver

NAME = "position_bias"
RANK_BITS = 4
_ODD = 0x5851F42D4C957F2D


class RankCounts(NamedTuple):
    """How often each pair of a query and a document was shown and clicked, per rank."""

    keys: Hashes  # ascending: a hash of a query's alias and a document, then RANK_BITS for the rank from 0
    shown: Links
    clicked: Links


class Randomized(NamedTuple):
    """The number of randomised searches that could and could not be used, and the counts of the former."""

    searches: int
    unusable: int
    cells: RankCounts


class PositionObserver(ListObserver[Randomized]):
    """Knows each query only by its alias, so private ones can take part."""

    name = NAME

    def __init__(self, frequent: FrequentQueries) -> None:
        super().__init__()
        self._frequent = frequent

    def observe(self, scored: Scored) -> None:
        if (marked := scored.searches.having(RANDOMIZED)).any():
            self._add(scored, marked, self._frequent.of(scored.searches).alias)

    def amend(self, scored: Scored) -> None:
        if (marked := scored.searches.having(RANDOMIZED)).any():
            self._add(scored, marked, self._frequent.recall(scored.searches).alias)

    def _add(self, scored: Scored, marked: Bools, aliases: Hashes) -> None:
        rows, sign = scored.searches.rows[marked], scored.sign  # a copy
        rows["query"] = aliases[marked]  # 0 also where a restart has lost a private query's alias
        has_query = (rows["query"] != 0) | (rows["flags"] & PRIVATE_QUERY != 0)
        usable = rows[has_query & (rows["results"] > 0) & (rows["flags"] & REFINED == 0)]
        keys, shown, clicked = rank_counts(scored.searches, usable[usable["query"] != 0])
        cells = RankCounts(keys, sign * shown, sign * clicked)
        self.items.append(Randomized(sign * len(usable), sign * (len(rows) - len(usable)), cells))


def added(parts: Sequence[RankCounts]) -> RankCounts:
    """The sum of the parts, sorted and with each key once."""
    keys, shown, clicked = (np.concatenate(column) for column in zip(*parts, strict=True))
    order = np.argsort(keys, kind="stable" if len(parts) > 1 else None)  # a stable sort merges sorted runs
    keys = keys[order]
    starts = run_starts(keys)
    return RankCounts(
        keys[starts], *(np.add.reduceat(part[order], starts, dtype=np.int32) for part in (shown, clicked))
    )


def pair_keys(queries: Hashes, digests: Hashes) -> Hashes:
    """The keys of `RankCounts` for rank 1."""
    return (queries * _ODD + digests) << RANK_BITS


def rank_counts(searches: Searches, rows: Rows) -> RankCounts:
    ranks = np.arange(RANKS)[:, None]
    shown = ranks < rows["results"]
    docs = searches.words.take(rows["results_at"] + ranks, mode="clip") >> searches.doc_shift
    shown &= docs != 0
    for rank in range(1, RANKS):  # a document shown again cannot be clicked there
        shown[rank] &= (docs[:rank] != docs[rank]).all(axis=0)
    owner, click_rank = listed_clicks(searches, rows)
    clicked = np.zeros(shown.shape, np.int32)
    clicked[click_rank[click_rank <= RANKS] - 1, owner[click_rank <= RANKS]] = 1
    keys = (pair_keys(rows["query"], docs) | ranks)[shown]
    return added([RankCounts(keys, np.ones(len(keys), np.int32), clicked[shown])])
