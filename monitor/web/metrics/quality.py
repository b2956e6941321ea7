"""The metrics of search quality: scores, confusion counts, scored searches and latency."""

from collections.abc import Iterator, Mapping

import numpy as np

from monitor.base.arrays import Floats
from monitor.base.metrics import Family
from monitor.core.scoring.layout import BOUNDS, Layout, to_digits
from monitor.web.metrics.bulk import Axis, Grid, axis
from monitor.web.readings import Counters, WindowSums

SEGMENT = ("dimension", "segment")
_SCORE = ("measure", "basis", "window", *SEGMENT)
_CELLS = ("tp", "fp", "fn", "tn")
_CELL = ("cell", "basis", "cutoff", *SEGMENT)

SCORE = Family("searchmon_score", "gauge", _SCORE, "The value of a measure over a window.")
SCORE_SEARCHES = Family("searchmon_score_searches", "gauge", _SCORE, "The searches behind that value.")
SCORE_STDERR = Family(
    "searchmon_score_stderr", "gauge", _SCORE,
    "The standard error of that value. Pooled measures have none, and nor has a single search.",
)  # fmt: skip
CONFUSION = Family(
    "searchmon_confusion_total", "counter", _CELL,
    "Documents by cell of the confusion matrix: tp, fp, fn or tn.",
)  # fmt: skip
WINDOW_CONFUSION = Family(
    "searchmon_window_confusion", "gauge", (*_CELL, "window"), "The same counts over a window."
)
SEARCHES = Family("searchmon_searches_total", "counter", SEGMENT, "Searches scored.")
LATENCY = Family(
    "searchmon_search_latency_seconds", "histogram", SEGMENT,
    "The latency that the engine logged for scored searches.",
)  # fmt: skip
FAMILIES = (SCORE, SCORE_SEARCHES, SCORE_STDERR, CONFUSION, WINDOW_CONFUSION, SEARCHES, LATENCY)


def grids(layout: Layout, current: WindowSums, counters: Counters) -> Iterator[Grid]:
    windows, segments = {"window": list(current.sums)}, axis(SEGMENT, current.segments)
    series = axis(("basis", "measure"), [(basis, measure.name) for basis, measure in layout.series])
    value, searches, stderr = np.stack([layout.estimates(sums) for sums in current.sums.values()], axis=1)
    scores = {SCORE: to_digits(value), SCORE_SEARCHES: _whole(searches), SCORE_STDERR: to_digits(stderr)}
    for family, values in scores.items():
        yield Grid(family, [windows, segments, series], np.where(np.isnan(value), np.nan, values))

    cutoffs = [(basis, cutoff) for basis, cutoff, _ in layout.cutoffs()]
    cells = [axis(("basis", "cutoff"), cutoffs), {"cell": _CELLS}]
    by_window = [_matrices(list(layout.cells(_whole(sums)).values())) for sums in current.sums.values()]
    yield Grid(WINDOW_CONFUSION, [windows, segments, *cells], np.array(by_window))

    held = {name: np.array(values) for name, values in counters.of_sums.items()}
    segments = axis(SEGMENT, counters.segments)
    yield _latency(held, segments)
    totals = [
        {cell: held[f"{basis}/{cutoff}/{cell}"] for cell in ("count", *_CELLS)} for basis, cutoff in cutoffs
    ]
    yield Grid(CONFUSION, [segments, *cells], _matrices(totals))
    yield Grid(SEARCHES, [segments], held["searches"])


def _matrices(by_cutoff: list[dict[str, Floats]]) -> Floats:
    """By segment, cutoff and cell. A matrix without searches has no values."""
    cells = [[np.where(each["count"], each[cell], np.nan) for cell in _CELLS] for each in by_cutoff]
    return np.array(cells).transpose(2, 0, 1)


def _latency(held: Mapping[str, Floats], segments: Axis) -> Grid:
    buckets = [held[f"latency/{bound}"] for bound in BOUNDS]
    values = np.where(buckets[-1], [*buckets, buckets[-1], to_digits(held["latency/sum"])], np.nan)
    suffixes = ["_bucket"] * len(BOUNDS) + ["_count", "_sum"]
    return Grid(LATENCY, [segments, {"le": [*BOUNDS, None, None]}], values.T, suffixes)


def _whole(counts: Floats) -> Floats:
    return np.rint(counts) + 0.0  # never -0
