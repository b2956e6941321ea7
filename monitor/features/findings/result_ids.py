"""Finds result ids that differ only in letter case, which makes them different documents.

The core keeps ids as hashes, so this starts from the few searches that keep theirs as text. Other spellings
of those ids are hashed, and looked for among the search's clicks and judgments.
"""

import operator
from collections.abc import Iterator
from itertools import compress

import msgspec
import numpy as np

from monitor.base.arrays import Hashes, Ints, Rows
from monitor.base.tables import distinct
from monitor.core.scoring.frequent import FrequentQueries
from monitor.core.scoring.ragged import spans
from monitor.core.scoring.scored import Scored
from monitor.events.ids import hash_column
from monitor.events.tags import shortened

MOST_PAIRS = 10
_FIRST_SAMPLES, _SAMPLES_PER_BATCH = 1000, 8
_MOST_SPELLINGS = 2**15


class Spellings(msgspec.Struct, array_like=True):
    """What was found in some searches."""

    looked_at: int = 0
    found: int = 0
    pairs: list[tuple[str, str]] = []  # a result's id, and its other spelling


class SpellingChecker:
    def __init__(self, frequent: FrequentQueries | None) -> None:
        """With `frequent`, only the results of such queries are named: they could tell a private one."""
        self._frequent, self._credit = frequent, _FIRST_SAMPLES
        self._last: dict[str, str] = {}  # how each id was last spelled in a list, by its folded form
        self._spellings = Spellings()

    def observe(self, scored: Scored) -> None:
        searches, spellings = scored.searches, self._spellings
        chosen = np.flatnonzero(searches.rows["sample_bytes"])
        chosen = chosen[:: len(chosen) // (max(self._credit, _SAMPLES_PER_BATCH) + 1) + 1]
        self._credit -= len(chosen)
        lists = {at: searches.sample(at)[1] for at in chosen.tolist()}
        elsewhere = _spelled_otherwise({doc for docs in lists.values() for doc in docs}, scored, chosen)
        if len(self._last) > _MOST_SPELLINGS:
            self._last.clear()
        spellings.looked_at += len(chosen)
        for at, docs in lists.items():
            if pairs := list(self._pairs(docs, elsewhere)):
                spellings.found += 1
                if self._frequent is None or self._frequent.of(searches).frequent[at]:
                    spellings.pairs = latest_pairs(spellings.pairs, pairs)

    def drain(self) -> Spellings:
        spellings, self._spellings = self._spellings, Spellings()
        return spellings

    def _pairs(self, docs: list[str], elsewhere: dict[str, str]) -> Iterator[tuple[str, str]]:
        for doc in docs:
            folded = doc.casefold()
            other = elsewhere.get(doc) or self._last.get(folded, doc)
            self._last[folded] = doc
            if other != doc:
                yield shortened(doc), shortened(other)


def latest_pairs(old: list[tuple[str, str]], new: list[tuple[str, str]]) -> list[tuple[str, str]]:
    return list({frozenset(pair): pair for pair in (*old, *new)}.values())[-MOST_PAIRS:]


def _spelled_otherwise(docs: set[str], scored: Scored, chosen: Ints) -> dict[str, str]:
    """For each of these ids, another spelling that the chosen searches' clicks or judgments have."""

    def as_in_files(doc: str) -> str:
        return scored.judgments.file_names.docs.get(doc.casefold(), doc)

    own: list[str] = []
    others: list[str] = []
    for spell in (str.lower, str.upper, str.title, as_in_files):
        spelled = list(map(spell, docs))
        differs = list(map(operator.ne, docs, spelled))
        own += compress(docs, differs)
        others += compress(spelled, differs)
    if not others:
        return {}
    hashes = hash_column(bytearray(msgspec.json.encode(others)), len(others)).hashes
    graded = np.concatenate(list(_graded_docs(scored, chosen)))
    firsts, numbers = distinct(np.concatenate([graded, hashes]))
    return {
        own[at]: others[at] for at in np.flatnonzero(firsts[numbers[len(graded) :]] < len(graded)).tolist()
    }


def _graded_docs(scored: Scored, chosen: Ints) -> Iterator[Hashes]:
    rows: Rows = scored.searches.rows[chosen]
    for span in ("clicks", "judgments"):
        yield scored.searches.grades["doc"][spans(rows[f"{span}_at"], rows[span])]
    if pools := scored.pools:
        used = np.flatnonzero(np.bincount(pools.of_search[chosen][pools.of_search[chosen] >= 0]))
        yield pools.docs[spans(pools.bounds[used], pools.bounds[used + 1] - pools.bounds[used])]
