"""A metric's declaration, and its series in one scrape."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

from prometheus_client import Metric

Series: TypeAlias = tuple[tuple[str, ...], float]  # label values in the declared order, and the value


@dataclass(frozen=True)
class Family:
    name: str
    kind: Literal["gauge", "counter", "histogram"]
    labels: tuple[str, ...]
    meaning: str  # the HELP line, and the row in docs/metrics.md

    def of(self, series: Iterable[tuple[tuple[str, ...], float | None]]) -> "Samples":
        """An undefined value, None or NaN, has no series."""
        return Samples(self, [each for each in series if each[1] is not None and each[1] == each[1]])  # type: ignore[misc]

    def empty(self) -> Metric:
        return Metric(self.name.removesuffix("_total"), self.meaning, self.kind)


class Samples(NamedTuple):
    family: Family
    series: list[Series]

    def metric(self) -> Metric:
        metric = self.family.empty()
        for labels, value in self.series:
            metric.add_sample(self.family.name, dict(zip(self.family.labels, labels, strict=True)), value)
        return metric
