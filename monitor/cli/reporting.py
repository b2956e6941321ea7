"""`searchmon report`: scores files, prints the report, and is a release gate."""

import dataclasses
import time
from collections.abc import Sequence
from typing import Any

import click
import msgspec

from monitor.base.allocator import keep_freed_memory
from monitor.base.errors import UserError
from monitor.base.plain import printable
from monitor.base.spreadsheet import as_csv
from monitor.cli.gates import failed_gates, with_gated_measures
from monitor.cli.scoring import checked_report, score_files
from monitor.runtime.event_files import load_judgments
from monitor.runtime.offline import Offline
from monitor.settings import Settings

_SCORE_COLUMNS = ("dimension", "segment", "basis", "measure", "value", "searches", "stderr")


def print_report(files: Sequence[str], settings: Settings) -> None:
    keep_freed_memory()
    settings = dataclasses.replace(settings, measure=with_gated_measures(settings))
    offline = Offline(settings, time.time_ns() // 10**6, history=settings.format == "html")
    load_judgments(offline, settings, files)
    reporter = score_files(files, settings, offline, indexes=bool(settings.opensearch))
    report = checked_report(reporter, warn=settings.format != "table")
    if settings.format == "json":
        click.echo(msgspec.json.encode(report))
    elif settings.format == "csv":
        click.echo((_queries_csv if settings.per_query else _scores_csv)(report).encode(), nl=False)
    elif settings.format == "html":
        from monitor.web.page import report_html

        click.echo(report_html(reporter).encode())
    else:
        from monitor.cli.report_tables import print_tables

        print_tables(report, settings)
    if failures := failed_gates(report, settings, of_runs=offline.of_runs):
        raise UserError(printable("; ".join(failures)))


def _scores_csv(report: dict[str, Any]) -> str:
    return as_csv(_SCORE_COLUMNS, ([score[name] for name in _SCORE_COLUMNS] for score in report["scores"]))


def _queries_csv(report: dict[str, Any]) -> str:
    measures = list(dict.fromkeys(mean["measure"] for mean in report["query_means"]))
    runs = ["run"] if any(mean["run"] for mean in report["query_means"]) else []
    columns = [*runs, "query", "basis", "searches", "loss"]
    rows = (
        [*(row[name] for name in columns), *map(row["scores"].get, measures)] for row in report["queries"]
    )
    return as_csv([*columns, *measures], rows)
