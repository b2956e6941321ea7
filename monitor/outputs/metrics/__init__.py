"""The body of /metrics. Each module declares its families, and fills them from one snapshot."""

from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple

from prometheus_client import Metric, ProcessCollector, generate_latest

from monitor.outputs.metrics import alarms, bulk, curves, experiments, pipeline, quality
from monitor.outputs.readings import Readings
from monitor.settings.core import TOTAL

# Each has FAMILIES, and samples(readings), which is called under the reporter's lock.
_ANALYSES = (alarms, experiments)
FAMILIES = [family for module in (quality, curves, *_ANALYSES, pipeline) for family in module.FAMILIES]


class _Scrape(NamedTuple):
    """A collector of what has already been read."""

    metrics: list[Metric]

    def collect(self) -> list[Metric]:
        return self.metrics


def render_status(lag: Mapping[str, int], parts: Mapping[str, bool]) -> bytes:
    """For a process that has no scores to export."""
    own = [each.metric() for each in pipeline.status_samples(lag, parts)]
    return generate_latest(_Scrape([*own, *ProcessCollector(registry=None).collect()]))


class Exporter:
    def __init__(self, readings: Readings) -> None:
        self._readings = readings
        self._process = ProcessCollector(registry=None)
        windows = readings.settings.window
        self._longest_window = max(windows, key=lambda window: window.length).name if windows else TOTAL

    def render(self, lag: Mapping[str, int], parts: Mapping[str, bool] | None = None) -> bytes:
        """`lag` is per source. `parts` says which of the service's parts are working."""
        readings, layout = self._readings, self._readings.layout
        with readings.lock:
            snapshot = readings.snapshot()
            analysed = [samples for module in _ANALYSES for samples in module.samples(readings)]
        windowed, others = [], [quality.latency(layout, snapshot)]
        for samples in chain(  # one family at a time, to keep the peak of memory low
            quality.samples(layout, snapshot),
            curves.samples(layout, snapshot, self._longest_window),
            analysed,
            pipeline.samples(snapshot, lag, parts or {}),
        ):
            if "window" in samples.family.labels:
                windowed.append(bulk.exposition(samples))
            else:
                others.append(samples.metric())
        return b"".join([*windowed, generate_latest(_Scrape([*others, *self._process.collect()]))])
