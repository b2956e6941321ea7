"""Renders /metrics. Each module here declares its metric families, and fills them from one snapshot."""

from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple

from prometheus_client import Metric, ProcessCollector, generate_latest

from monitor import features
from monitor.base.metrics import Samples, merged
from monitor.settings.core import TOTAL
from monitor.web.metrics import bulk, curves, pipeline, quality
from monitor.web.readings import Readings

FAMILIES = [
    *quality.FAMILIES,
    *curves.FAMILIES,
    *dict.fromkeys(chain(*features.provided("feature", "FAMILIES"))),
    *pipeline.FAMILIES,
]


class _Scrape(NamedTuple):
    """A collector of what has already been read."""

    metrics: list[Metric]

    def collect(self) -> list[Metric]:
        return self.metrics


def _as_metric(samples: Samples) -> Metric:
    family = samples.family
    metric = Metric(family.name.removesuffix("_total"), family.description, family.kind)
    for labels, value in samples.series:
        metric.add_sample(family.name, dict(zip(family.labels, labels, strict=True)), value)
    return metric


def render_status(lag: Mapping[str, int], parts: Mapping[str, bool]) -> bytes:
    """The body of /metrics for a process that has no scores: only its lag, its parts and its resources."""
    own = [_as_metric(each) for each in pipeline.status_samples(lag, parts)]
    return generate_latest(_Scrape([*own, *ProcessCollector(registry=None).collect()]))


class Exporter:
    def __init__(self, readings: Readings) -> None:
        self._readings = readings
        self._process = ProcessCollector(registry=None)
        windows = readings.settings.window
        self._longest_window = max(windows, key=lambda window: window.length).name if windows else TOTAL

    def render(self, lag: Mapping[str, int], parts: Mapping[str, bool] | None = None) -> bytes:
        """The body of /metrics. `lag` is per source, and `parts` says which of the service's parts work."""
        readings, layout = self._readings, self._readings.layout
        with readings.lock:
            current, counters = readings.window_sums(), readings.counters()
            view = readings.view
            analysed = merged(chain(*(each.samples(view) for each in readings.analyses.values())))
        grids = chain(  # one family at a time, to keep the peak of memory low
            quality.grids(layout, current, counters), curves.grids(layout, current, self._longest_window)
        )
        others = map(_as_metric, chain(analysed, pipeline.samples(current, counters, lag, parts or {})))
        rest = generate_latest(_Scrape([*others, *self._process.collect()]))
        return b"".join([*map(bulk.exposition, grids), rest])
