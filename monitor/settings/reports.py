"""Settings of what `searchmon report` prints."""

from typing import Any, NamedTuple

from monitor.base.setting_fields import choice, number, setting, settings_group, switch, text
from monitor.base.times import parse_time
from monitor.settings.core import split_basis


class Gate(NamedTuple):
    """One `--fail-under`: the least value that a measure must reach."""

    basis: str | None
    measure: str
    least: float


def _gate(written: Any) -> Gate:
    name, equals, least = text(written).rpartition("=")
    if not equals or not name.strip() or ")" in least:
        raise ValueError(f'expected MEASURE=NUMBER, as in nDCG@10=0.5, got "{written}"')
    return Gate(*split_basis(name), number(least))


@settings_group
class ReportSettings:
    format: str = setting("table", choice("table", "json", "csv", "html"), "How to print the report.")
    per_query: bool = setting(False, switch, "List the queries, by traffic times shortfall.")
    since: int | None = setting(
        None, parse_time, "Only searches from this date or time on; UTC unless it has a zone.", metavar="TIME"
    )
    until: int | None = setting(None, parse_time, "Only searches before this date or time.", metavar="TIME")
    fail_under: tuple[Gate, ...] = setting(
        (), _gate, "Exit 1 if a score of all traffic, or of any TREC run, is lower or undefined. "
        "Without a basis: judgments where there are any, else clicks.",
        metavar="[BASIS:]MEASURE=NUMBER", repeated=True,
    )  # fmt: skip
