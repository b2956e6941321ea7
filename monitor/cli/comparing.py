"""`searchmon compare`: prints the comparison, and is a release gate."""

from collections.abc import Sequence

import click
import msgspec

from monitor.base.errors import UserError
from monitor.base.plain import printable
from monitor.base.spreadsheet import as_csv
from monitor.cli.comparison_tables import notes, print_tables, rows_of
from monitor.cli.drops import DropLog
from monitor.comparison.paired import FEWEST_DIFFERING
from monitor.core.scoring.layout import Record
from monitor.runtime.sides import compare_sides
from monitor.settings import Settings


def print_comparison(sides: Sequence[str], settings: Settings, output: str, fail_if_worse: bool) -> None:
    drops = DropLog()
    try:
        report = compare_sides(sides, settings, drops.add)
    finally:
        drops.print()
    rows = report["comparisons"]
    if output == "table":
        print_tables(report)
    elif output == "html":
        from monitor.cli.comparison_html import html_page  # the page's assets bring the web server

        click.echo(html_page(report).encode())
    else:
        for line in (line for pair in report["pairs"] for line in notes(report, pair)):
            click.echo(printable(line), err=True)
        if output == "json":
            click.echo(msgspec.json.encode(report))
        elif rows:
            click.echo(as_csv(list(rows[0]), (list(row.values()) for row in rows)).encode(), nl=False)
    if fail_if_worse and (failures := _failures(report)):
        raise UserError(printable("; ".join(failures)))


def _failures(report: Record) -> list[str]:
    """Why the gate fails: a candidate is worse, or has too few judged queries to be found worse."""
    failures = []
    for pair in report["pairs"]:
        rows = rows_of(report, pair)
        most = max((row["wins"] + row["losses"] + row["ties"] for row in rows), default=0)
        if worse := [f"{row['measure']} on {row['basis']}" for row in rows if row["verdict"] == "worse"]:
            failures.append(f"{pair['candidate']} is worse than {pair['baseline']}: {', '.join(worse)}")
        elif most < FEWEST_DIFFERING:
            failures.append(
                f"a verdict on {pair['candidate']} needs {FEWEST_DIFFERING} judged queries,"
                f" and there are {most}"
            )
    return failures
