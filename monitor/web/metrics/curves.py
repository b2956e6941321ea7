"""The metrics for the precision-recall graph, precision and recall by cutoff, and the ROC curve.

They are 51 points per basis, more than all the scores, so a segment has them for one window only.
"""

from collections.abc import Iterator

import numpy as np

from monitor.base.metrics import Family
from monitor.core.scoring.layout import Layout, to_digits
from monitor.measures.interpolated import RECALL_POINTS
from monitor.measures.tallies import CUTOFFS
from monitor.web.metrics.bulk import Grid, axis
from monitor.web.metrics.quality import SEGMENT
from monitor.web.readings import WindowSums

_AXES = {"recall": [f"{point:.1f}" for point in RECALL_POINTS], "cutoff": [str(each) for each in CUTOFFS]}
_CURVES = {
    key: Family(f"searchmon_curve_{key}", "gauge", (along, "basis", "window", *SEGMENT), description)
    for key, along, description in (
        ("interpolated_precision", "recall", "Mean interpolated precision at recall 0.0, 0.1 and up to 1.0."),
        ("precision", "cutoff", "Mean precision at cutoffs 1 to 10."),
        ("recall", "cutoff", "Mean recall at cutoffs 1 to 10."),
        ("tpr", "cutoff", "The pooled true positive rate at cutoffs 1 to 10: the ROC curve's y."),
        ("fpr", "cutoff", "The pooled false positive rate at cutoffs 1 to 10: the ROC curve's x."),
    )
}
FAMILIES = tuple(_CURVES.values())


def grids(layout: Layout, current: WindowSums, window_for_segments: str) -> Iterator[Grid]:
    # All traffic is the first row.
    shown = {window: slice(None if window == window_for_segments else 1) for window in current.sums}
    sums = np.concatenate([current.sums[window][rows] for window, rows in shown.items()])
    labels = [(window, *segment) for window, rows in shown.items() for segment in current.segments[rows]]
    axes = [axis(("window", *SEGMENT), labels), {"basis": layout.bases}]
    by_basis = [layout.points(sums, basis) for basis in layout.bases]
    for key, family in _CURVES.items():
        values = [np.where(searches[:, None], points[key], np.nan) for searches, points in by_basis]
        along = family.labels[0]
        yield Grid(family, [*axes, {along: _AXES[along]}], to_digits(np.stack(values, axis=1)))
