"""The rows in which the history of queries is kept, and what a worker hands over.

A row's keys are a query, a result list, the judgments that scored it, the sums that it was booked in, and a
value per dimension.
"""

import numpy as np
from msgspec import Struct

from monitor.base.arrays import Floats, Hashes, Ints
from monitor.base.hashing import hash_text
from monitor.core.columns.samples import SAMPLE_RESULTS
from monitor.core.scoring.lead import lead_measure
from monitor.core.windows.segments import Segment
from monitor.core.windows.tables import Table
from monitor.events.tags import NONE
from monitor.measures import Measure, parse_measure, unlisted
from monitor.measures.rankings import BASES, WITH_MODEL, Basis
from monitor.settings.core import ALL

NAME = "history"
QUERY, LIST, POOL, BOOKED = KEYS = ["query", "list", "pool", "booked"]
DIMENSION = "by/"  # before a dimension's name, among the keys
# In place of a hash. NOTHING is no list, no judgment or no value. MERGED stands for any, in a row that was
# merged to save room. FIXED is a pool that no file of judgments by query decides.
NOTHING, MERGED, FIXED = range(3)
LONGEST_TEXT = 300  # bytes

CTR, ZERO_RESULTS = parse_measure("CTR"), parse_measure("ZeroResults")
SEARCHES, CLICKED, OF_KNOWN_LENGTH, EMPTY = "searches", "clicked", "of_known_length", "empty"
CLICKS = [f"clicked@{rank}" for rank in range(1, SAMPLE_RESULTS + 1)]
UNLISTED = [f"unlisted/{kind}" for kind in unlisted.KINDS[unlisted.UNCLICKED :]]
COUNTS = [*CLICKS, CLICKED, OF_KNOWN_LENGTH, EMPTY, *UNLISTED]  # a search adds 0 or 1 to each


class QueryColumns:
    """The sums of a row. As in the layout, a model's id is part of its names, so two models never mix."""

    def __init__(self, model: str | None = None) -> None:
        self._model = model
        self.leads = {basis: lead_measure(basis) for basis in (WITH_MODEL if model else BASES)}
        self.of_leads = [name for basis in self.leads for name in self.lead(basis)]
        # What a query's scores are read from: a count, a sum and a sum of squares for each of `series`.
        self.series: list[tuple[Basis, Measure]] = [*self.leads.items()]
        self.series += [("clicks", CTR), ("clicks", ZERO_RESULTS)]
        self.scores = [SEARCHES, *self.of_leads, SEARCHES, CLICKED, CLICKED, OF_KNOWN_LENGTH, EMPTY, EMPTY]
        self.scores += UNLISTED
        # What the lists of queries need.
        self.totals = [SEARCHES, *(name for basis in self.leads for name in self.lead(basis)[:2]), EMPTY]
        self.totals += UNLISTED

    def prefix(self, basis: Basis) -> str:
        return f"model/{self._model}/" if basis == "model" else f"{basis}/"

    def lead(self, basis: Basis) -> list[str]:
        """The count, the sum and the sum of squares of a basis's lead measure."""
        return [f"{self.prefix(basis)}{self.leads[basis].key}/{part}" for part in ("count", "sum", "squares")]


class ResultList(Struct, array_like=True, gc=False):
    """Its parts stay bytes until someone reads them, since most lists are never read."""

    query: int
    block: int  # the start of the LONGEST_BLOCK in which it was shown
    digest: int
    showings: int  # at least, in that block
    docs: bytes  # the digest of each result, as int32
    # Of the top results, as a JSON array less its opening bracket. Empty until a sample has shown the list.
    ids: bytes
    grades: bytes  # of the top results when it was last sent, as floats with NaN; empty without any


class FilePools(Struct, array_like=True):
    """What the judgment files now say of the queries for which that has changed."""

    queries: Hashes
    digests: Hashes  # NOTHING or FIXED, or that of the query's documents and grades
    bounds: Ints
    docs: Hashes  # digests
    grades: Floats


class HistoryPart(Struct):
    """What a worker puts into one ledger entry."""

    tables: dict[int, Table]  # by hour
    texts: dict[int, list[bytes]]  # by the start of a LONGEST_BLOCK, a `text_line` per query
    lists: list[ResultList]
    booked: dict[int, list[str]]  # the layout's columns on judgments, by their key in the rows
    judged: FilePools | None


def text_line(query: int, text: bytes = b"") -> bytes:
    """A query's hash and text as they are stored. A normalised text has no line break."""
    return b"\n%016x%b" % (query % 2**64, text)


def in_segment(table: Table, segment: Segment) -> Table:
    dimension, value = segment
    if dimension == ALL:
        return table
    return table.part(table.key(DIMENSION + dimension) == (NOTHING if value == NONE else hash_text(value)))


def dimensions_of(table: Table) -> list[str]:
    return [name.removeprefix(DIMENSION) for name in table.key_names if name.startswith(DIMENSION)]


def pool_digests(bounds: Ints, docs: Hashes, grades: Floats) -> Hashes:
    """Equal for pools with the same grades of the same documents, in any order. NOTHING for an empty one."""
    terms = _scrambled(docs.astype(np.int32).astype(np.int64)) * _scrambled((grades + 0.0).view(np.int64))
    return np.diff(np.concatenate([[0], np.cumsum(terms)])[bounds])


def _scrambled(values: Hashes) -> Hashes:
    values = (values ^ values >> 32) * 0x5851F42D4C957F2D + 0x14057B7EF767814F
    return (values ^ values >> 29) | 1
