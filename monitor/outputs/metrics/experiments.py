"""A/B tests, interleaving and position bias. All count from their start, so none has a window."""

from collections.abc import Iterator
from typing import Any

from monitor.outputs.metrics.family import Family, Samples
from monitor.outputs.readings import Readings

_SERIES = ("experiment", "variant", "measure", "basis")
_ARM = ("experiment", "variant", "kind")

DIFFERENCE = Family(
    "searchmon_experiment_difference", "gauge", _SERIES, "The variant's mean less the control's."
)
LOW = Family(
    "searchmon_experiment_low", "gauge", _SERIES, "The low end of an interval that holds at every look."
)
HIGH = Family("searchmon_experiment_high", "gauge", _SERIES, "The high end of that interval.")
VERDICT = Family(
    "searchmon_experiment_verdict", "gauge", (*_SERIES, "role", "verdict"),
    "1 for the current verdict: better, worse, undecided or invalid. Roles: decides, guardrail, informs.",
)  # fmt: skip
PROVISIONAL = Family(
    "searchmon_experiment_provisional", "gauge", _ARM, "1 until the variant has run for a full week."
)
SEARCHES = Family(
    "searchmon_experiment_searches", "gauge", _ARM, "Searches per variant. The kind is ab or interleaving."
)
PROPENSITY = Family(
    "searchmon_position_propensity", "gauge", ("rank",), "How often a rank is looked at, relative to rank 1."
)
PROPENSITY_STDERR = Family(
    "searchmon_position_propensity_stderr", "gauge", ("rank",), "The standard error of that propensity."
)
RANDOMIZED = Family(
    "searchmon_position_searches", "gauge", (), "Randomised searches that position bias is estimated from."
)
FAMILIES = (DIFFERENCE, LOW, HIGH, VERDICT, PROVISIONAL, SEARCHES, PROPENSITY, PROPENSITY_STDERR, RANDOMIZED)


def samples(readings: Readings) -> Iterator[Samples]:
    report = readings.analyses["experiments"].report(None, readings.view)
    for family, key in ((DIFFERENCE, "difference"), (LOW, "low"), (HIGH, "high")):
        yield _of_rows(family, report["experiments"], key)
    yield _of_rows(VERDICT, report["experiments"], None)
    yield _of_rows(PROVISIONAL, report["experiments"], "provisional")
    yield _of_rows(SEARCHES, report["experiment_traffic"], "searches")

    report = readings.analyses["position_bias"].report(None, readings.view)
    yield _of_rows(PROPENSITY, report["position_bias"], "propensity")
    yield _of_rows(PROPENSITY_STDERR, report["position_bias"], "stderr")
    yield RANDOMIZED.of([((), report["position_bias_status"]["searches"] or None)])


def _of_rows(family: Family, rows: list[dict[str, Any]], key: str | None) -> Samples:
    """The labels are keys of the report's rows. Rows with the same labels give one series."""
    values = {tuple(str(row[label]) for label in family.labels): row[key] if key else 1 for row in rows}
    return family.of(values.items())
