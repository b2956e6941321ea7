"""The command `searchmon report`, which scores files."""

import dataclasses
import os

import click
from click.core import ParameterSource

from monitor.cli.options import with_settings
from monitor.settings import FEATURE_SCORING, Settings
from monitor.settings.core import CoreSettings
from monitor.settings.inputs import InputSettings
from monitor.settings.judge import AuditSettings, ModelGradeSettings
from monitor.settings.opensearch import OpenSearchSettings
from monitor.settings.reports import ReportSettings


@click.command(short_help="Score files of events, or TREC runs.")
@click.argument("files", nargs=-1, metavar="[FILE]...")
@with_settings(
    ReportSettings,
    InputSettings,
    ModelGradeSettings,
    AuditSettings,
    OpenSearchSettings,
    CoreSettings,
    *FEATURE_SCORING,
)
def report(files: tuple[str, ...], settings: Settings) -> None:
    """Score files of events, or TREC runs. They may be compressed and in any order; - is standard input."""
    if not (files or settings.opensearch):
        raise click.UsageError("Missing argument 'FILE...', or --opensearch.")
    for name in set(files) & settings.engines.keys():
        if not os.path.exists(name):
            raise click.UsageError(
                f'"{name}" is an engine: pipe `searchmon probe {name}` into `searchmon report -`.'
            )
    # A service's settings file may name an engine, which must not slip into a report on files.
    if (
        files
        and click.get_current_context().get_parameter_source("opensearch") is not ParameterSource.COMMANDLINE
    ):
        settings = dataclasses.replace(settings, opensearch=None)
    from monitor.cli.reporting import print_report

    print_report(files, settings)
