"""Keeps a variant's means on clicks fair where searches have no list, as `measures/unlisted.py` explains."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from monitor.base.arrays import Floats
from monitor.features.experiments.arms import ArmSums, KeyedSums
from monitor.features.experiments.compared import Compared
from monitor.measures.top import share
from monitor.measures.unlisted import (
    EMPTY,
    KINDS,
    LISTED,
    PLACED,
    UNCLICKED,
    UNPLACED,
    left_out,
    unclicked_value,
)

# The last columns of an A/B test. Each holds two kinds of searches: one as its count, one as its total.
COLUMNS = [f"lists/{one}+{other}" for one, other in zip(KINDS[::2], KINDS[1::2], strict=True)]


def made_fair(sums: ArmSums, compared: Sequence[Compared]) -> ArmSums:
    """Without COLUMNS, and in each variant without the unclicked searches that match the unranked ones."""
    own = len(sums.columns) - len(COLUMNS)
    periods, buckets = (_kinds(table.sums[..., own:]) for table in (sums.by_period, sums.by_bucket))
    by_period, by_bucket = (
        KeyedSums(keys, cells[..., :own]) for keys, cells in (sums.by_period, sums.by_bucket)
    )
    whole = buckets.sum(axis=1, keepdims=True)
    if whole[UNPLACED].any():
        # The share is itself uncertain. A bucket with more than its part of the unranked searches takes the
        # blame for more of what is left out, so the variance over buckets includes that.
        lost = share(whole[UNPLACED], whole[PLACED] + whole[UNPLACED])
        excess = buckets[UNPLACED] - lost * (buckets[PLACED] + buckets[UNPLACED])
        blame = share(left_out(whole), whole[UNPLACED]) * excess
        by_period = _without(by_period, periods, left_out(periods, whole), compared)
        by_bucket = _without(by_bucket, buckets, left_out(buckets, whole) + blame, compared)
    return replace(sums, columns=sums.columns[:own], by_period=by_period, by_bucket=by_bucket)


def _kinds(cells: Floats) -> Floats:
    """From COLUMNS: for each of KINDS, the searches per key and arm."""
    return cells.transpose(3, 2, 0, 1).reshape(len(KINDS), *cells.shape[:2])


def _without(table: KeyedSums, kinds: Floats, gone: Floats, compared: Sequence[Compared]) -> KeyedSums:
    cells, ranked = table.sums.copy(), kinds[[EMPTY, LISTED, UNCLICKED, PLACED]].sum(axis=0)
    for column, (measure, basis, _) in enumerate(compared, 1):
        if basis == "clicks" and measure.kind == "ranked" and not np.isnan(value := unclicked_value(measure)):
            # A measure that was added later has seen only a part of the searches.
            part = np.where(ranked > 0, np.minimum(share(cells[:, :, 0, column], ranked), 1), 1)
            cells[..., column] -= (gone * part)[..., None] * [1, value]
            cells[..., column] *= (cells[:, :, 0, column].sum(axis=0) >= 0.5)[:, None]
    return KeyedSums(table.keys, cells)
