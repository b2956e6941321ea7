"""Scores files for a command, with progress and an account of the events on standard error."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import click

from monitor import features
from monitor.base.errors import UserError
from monitor.base.jit import is_cached, work
from monitor.base.plain import event_lines
from monitor.cli.drops import DropLog
from monitor.core.scoring.summing import add_rows
from monitor.runtime.event_files import read_event_files
from monitor.runtime.offline import Offline
from monitor.runtime.reporter import Reporter
from monitor.settings import Settings

_READING_SHARE = 0.55  # of the progress bar
_REDRAW_SECONDS = 0.1


def score_files(
    files: Sequence[str], settings: Settings, offline: Offline, *, indexes: bool = False
) -> Reporter:
    if work.calls_for_compiling and not is_cached(add_rows):
        from monitor.runtime.service.warmup import compile_scoring_meanwhile

        compile_scoring_meanwhile()
    drops = DropLog()
    with _progress() as show:
        read_event_files(
            files, settings, offline, drops.add, lambda share: show(share and share * _READING_SHARE)
        )
        if indexes:
            from monitor.runtime.event_indexes import read_indexes

            read_indexes(settings, offline, drops.add, lambda share: show(share * _READING_SHARE))
        reporter = offline.finish(lambda share: show(_READING_SHARE + share * (1 - _READING_SHARE)))
    drops.print()
    return reporter


def checked_report(reporter: Reporter, *, warn: bool, on_clicks: bool = True) -> dict[str, Any]:
    """The report, after an account of the events on standard error. Raises if no search was scored.

    With `warn`, the features' warnings are printed too; `on_clicks` says whether scores on clicks will be
    shown.
    """
    report = reporter.report()
    for line in event_lines(report["events"]):
        click.echo(line, err=True)
    for warnings in features.provided("warnings", "warnings") if warn or not report["searches"] else ():
        for line in warnings(report, on_clicks):
            click.echo(line, err=True)
    if not report["searches"]:
        if report["events"]["used"] and (reporter.settings.since, reporter.settings.until) != (None, None):
            raise UserError("found no search in the range of --since and --until")
        raise UserError(_why_no_search(report["events"]["read"], report["events"]["types"]))
    return report


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[float | None], None]]:
    """Yields a function that shows the share done on a terminal. It takes None where that is unknown."""
    if not sys.stderr.isatty():
        yield lambda share: None
        return
    from rich.console import Console
    from rich.progress import Progress

    # Without a thread of its own to draw it, since that would keep the decoding in this process.
    with Progress(
        console=Console(stderr=True), transient=True, redirect_stdout=False, auto_refresh=False
    ) as bar:
        task, drawn_at = bar.add_task("Scoring", total=None), time.monotonic()

        def show(share: float | None) -> None:
            nonlocal drawn_at
            if time.monotonic() - drawn_at > _REDRAW_SECONDS:
                bar.update(task, total=None if share is None else 1, completed=share, refresh=True)
                drawn_at = time.monotonic()

        yield show


def _why_no_search(read: int, types: dict[str, int]) -> str:
    if not read:
        return "found no search: the input is empty"
    if types.keys() & {"search", "query", "results"}:
        return "found no search: every search record was dropped, for the reasons above"
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in types.items())
    return (
        f"found no search among {read:,} records ({kinds}); is a file missing, or is --input-format needed?"
    )
