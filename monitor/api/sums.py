"""The sums behind one measure, for callers that keep no windows or segments."""

import numpy as np

from monitor.base.arrays import Floats
from monitor.base.errors import SettingError, did_you_mean
from monitor.measures import parse_measure
from monitor.measures.cells import own_counts
from monitor.measures.rankings import BASES, Basis, Behaviour
from monitor.measures.tallies import Confusion, Estimate, Mean
from monitor.measures.top import Scope, Tops
from monitor.measures.weighted import needs_estimate
from monitor.settings import Settings


class MeasureSums:
    def __init__(self, name: str, basis: Basis | None, collection_size: int | None) -> None:
        self.measure = parse_measure(name)
        self.basis = basis or self.measure.bases[0]
        if self.basis not in BASES:
            raise SettingError(f'unknown basis "{basis}"{did_you_mean(str(basis), BASES)}')
        if self.basis not in self.measure.bases:
            raise SettingError(f'measure "{name}" has no meaning on the basis "{basis}"')
        if needs_estimate(self.measure.definition, self.measure.arguments):
            raise SettingError(
                f'measure "{name}": there is no estimate of position bias here; give propensities'
            )
        size = (
            None if collection_size is None else Settings.of(collection_size=collection_size).collection_size
        )
        self._tally = Confusion(self.measure.scope, size) if self.measure.pooled else Mean(self.measure)
        self.width = len(self._tally.columns)

    def of_rankings(self, tops: Tops) -> Floats:
        """A row of sums per ranking. On judgments, the row is all zero where the query has no judgment."""
        rankings = tops.rankings
        if isinstance(self._tally, Confusion) and (size := self._tally.collection_size):
            most = own_counts(tops[Scope()]).max(initial=0)
            if most > size:
                raise SettingError(f"collection_size is {size}, but one search alone has {most} documents")
        out = np.empty((self.width, len(rankings.length)))
        self._tally.fill(out, tops)
        if rankings.basis == "judgments":
            # Pools lie in order, so an empty one starts where the next one does.
            starts = rankings.pool_owner.searchsorted(np.arange(rankings.pools + 1))
            out *= np.diff(starts)[rankings.pool] > 0
        return out.T

    def of_behaviour(self, behaviour: Behaviour) -> Floats:
        """A row of sums per search, for a measure of what users did."""
        assert isinstance(self._tally, Mean)
        out = np.empty((self.width, len(behaviour.results)))
        self._tally.fill(out, behaviour)
        return out.T

    def read(self, sums: Floats) -> Estimate:
        tally = self._tally
        return tally.read(sums, self.measure) if isinstance(tally, Confusion) else tally.read(sums)
