"""A/B tests, interleaving and position bias as tables."""

import itertools
import operator
from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from monitor.outputs.plain import printable
from monitor.outputs.terminal.tables import figure, table
from monitor.scoring.measures import parse_measure
from monitor.scoring.measures.weighted import needs_estimate
from monitor.settings import Settings

_KINDS = {"ab": "A/B test", "interleaving": "Interleaving"}
_UNITS = {
    "search": "There are no user ids, so searches are treated as independent; intervals may be too narrow.",
    "mixed": "Searches without a user id are treated as independent.",
}
_HEADER = ("measure", "role", "verdict", "control", "variant", "difference", "low", "high")


def experiment_tables(report: dict[str, Any], settings: Settings) -> Iterator[RenderableType]:
    comparison = operator.itemgetter("kind", "experiment", "variant", "control")
    for (kind, name, variant, control), grouped in itertools.groupby(report["experiments"], comparison):
        rows = list(grouped)
        yield table(
            f"{_KINDS[kind]} {name}: {variant} against {control}", _HEADER, map(_cells, rows), text_columns=3
        )
        yield "\n".join(map(printable, _summary(rows)))
    if report["experiment_notes"]:
        yield "\n".join(map(printable, report["experiment_notes"]))


def position_tables(report: dict[str, Any], settings: Settings) -> Iterator[RenderableType]:
    ranks, status = report["position_bias"], report["position_bias_status"]
    if ranks:
        yield table(
            f"Position bias, from {status['searches']:,} randomised searches",
            ["rank", "propensity", "standard error"],
            ([str(row["rank"]), figure(row["propensity"]), figure(row["stderr"])] for row in ranks),
        )
        spelled = " ".join(f"{row['propensity']:.3g}" for row in ranks)
        yield f'To weight clicks by it: -m WeightedDCG, or -m "WeightedDCG(propensities={spelled})".'
    elif status["searches"] or status["unusable"] or _weighs_by_estimate(settings):
        yield f"Position bias ({status['searches']:,} randomised searches): no estimate. {status['reason']}"


def _weighs_by_estimate(settings: Settings) -> bool:
    return any(
        needs_estimate(each.definition, each.arguments) for each in map(parse_measure, settings.measure)
    )


def _measure(row: dict[str, Any]) -> str:
    if row["measure"] == "Latency":
        return "Latency (s)"
    return f"{row['measure']} on judgments" if row["basis"] == "judgments" else str(row["measure"])


def _cells(row: dict[str, Any]) -> list[str]:
    figures = (figure(row[key]) for key in ("control_value", "value", "difference", "low", "high"))
    return [_measure(row), row["role"], row["verdict"], *figures]


def _summary(rows: list[dict[str, Any]]) -> Iterator[str]:
    first = rows[0]
    for row in rows:
        if row["role"] == "decides" or (row["role"], row["verdict"]) == ("guardrail", "worse"):
            yield f"{_measure(row)}: {row['verdict']}. {row['reason']}"
    if first["kind"] == "ab":
        yield f"{first['searches']:,} searches against the control's {first['control_searches']:,}."
    else:
        yield f"Of {first['searches']:,} searches it won {first['wins']:,} and lost {first['losses']:,}."
    if first["provisional"]:
        yield f"Provisional: it has run for {first['days']:.3g} days, less than a full week."
    if first["unit"] in _UNITS:
        yield _UNITS[first["unit"]]
