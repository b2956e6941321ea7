"""The worker's half of `--per-query`: sums of every per-search measure per query. Its memory is unbounded."""

import msgspec
import numpy as np

from monitor.base.arrays import Floats, Hashes, Ints
from monitor.core.scoring.labels import Column
from monitor.core.scoring.scored import Scored
from monitor.events.tags import NONE
from monitor.features.port import ListObserver
from monitor.features.queries.sums import add_up, query_texts
from monitor.measures import Measure, parse_measure
from monitor.measures.rankings import BASES, WITH_MODEL, Basis
from monitor.settings import Settings

NAME = "per_query"
_RUN = Column("segment", "run")


class QuerySums(msgspec.Struct):
    """Sums with one item per pair of a query and a TREC run."""

    keys: Hashes
    queries: Hashes
    runs: Ints  # label ids; 0 for none
    sums: Floats  # a row of counts per series, a row of sums per series, and one for each of `unlisted.KINDS`
    texts: dict[int, bytes]  # of the queries that no earlier batch had
    run_names: dict[int, str]


def series_of(settings: Settings) -> list[tuple[Basis, Measure]]:
    """The pairs of basis and measure that have a value per search, in the order of the rows of sums."""
    measures = [parse_measure(name) for name in dict.fromkeys(settings.measure)]
    bases = WITH_MODEL if settings.model_id else BASES
    return [
        (basis, each) for basis in bases for each in measures if each.applies_to(basis) and not each.pooled
    ]


class PerQueryObserver(ListObserver[QuerySums]):
    name = NAME

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._series = series_of(settings)
        self._named: set[int] = set()

    def observe(self, scored: Scored) -> None:
        searches, labels = scored.searches, scored.labels
        queries, runs = searches.rows["query"], np.zeros(len(searches.rows), np.int64)
        if _RUN in labels.columns:
            runs[:] = searches.labels[:, labels.columns.index(_RUN)]
        keys = queries + runs
        values = [scored.values(measure, basis) for basis, measure in self._series]
        counts = [~np.isnan(each) for each in values]
        totals = [np.where(counted, each, 0.0) for counted, each in zip(counts, values, strict=True)]
        firsts, sums = add_up(keys, [*counts, *totals, *scored.kinds])
        unnamed = np.array([query not in self._named for query in queries[firsts].tolist()], bool)
        texts = query_texts(searches, firsts[unnamed])
        self._named.update(texts)
        names = {run: labels.tags[run].value if run else NONE for run in np.unique(runs[firsts]).tolist()}
        self.items.append(QuerySums(keys[firsts], queries[firsts], runs[firsts], sums, texts, names))
