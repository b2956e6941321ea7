"""The commands `searchmon judge` and `searchmon judgments`, which help a team to get judgments."""

import click

from monitor.cli.options import with_settings
from monitor.settings import Settings
from monitor.settings.core import CoreSettings
from monitor.settings.engines import EngineSettings
from monitor.settings.inputs import InputSettings
from monitor.settings.judge import DocumentSettings, JudgeSettings, ModelGradeSettings


@click.command(short_help="Have a model grade the results that most traffic sees.")
@click.argument("files", nargs=-1, required=True, metavar="FILE|ENGINE...")
@click.option(
    "--limit", type=click.IntRange(min=0), default=10_000, show_default=True,
    help="The most pairs to ask about. Those that were graded before are free.",
)  # fmt: skip
@with_settings(JudgeSettings, EngineSettings, InputSettings, CoreSettings)
def judge(files: tuple[str, ...], limit: int, settings: Settings) -> None:
    """Have a model grade the top ten of logs, runs or engines from 0 to 3, and print the grades as CSV.

    Give the file to --model-judgments. Grades are kept, so none is paid for twice and a stopped run resumes.
    """
    from monitor.cli.judging import print_grades

    print_grades(files, settings, limit)


@click.group(short_help="List what to judge, check a model, or grade by clicks.")
def judgments() -> None:
    """Find out what to judge next, check a model, or make grades from clicks."""


@judgments.command(short_help="List the unjudged results that most traffic sees.")
@click.argument("files", nargs=-1, required=True, metavar="FILE|ENGINE...")
@click.option("--limit", type=click.IntRange(min=1), default=1000, show_default=True, help="The most pairs.")
@with_settings(EngineSettings, InputSettings, CoreSettings)
def todo(files: tuple[str, ...], limit: int, settings: Settings) -> None:
    """Print the unjudged (query, document) pairs that most traffic sees in the top ten, as Quepid's CSV.

    Fill in the ratings, and give the file to --judgments. The name of an [[engine]] stands for its answers
    to the queries, and adds a column of titles.
    """
    from monitor.cli.todo import print_todo

    print_todo(files, settings, limit)


@judgments.command(short_help="Draw pairs at random, for people to check a model by.")
@click.argument("files", nargs=-1, required=True, metavar="FILE|ENGINE...")
@click.option("--limit", type=click.IntRange(min=1), default=100, show_default=True, help="The most pairs.")
@click.option("--seed", type=click.IntRange(min=0), help="Draw the same pairs every time.")
@with_settings(DocumentSettings, ModelGradeSettings, EngineSettings, InputSettings, CoreSettings)
def sample(files: tuple[str, ...], limit: int, seed: int | None, settings: Settings) -> None:
    """Print (query, document) pairs drawn at random as traffic sees them, without the model's grades.

    Have people fill in the ratings, from 0 to 3, and give the file to --audit.
    """
    from monitor.cli.sampling import print_sample

    print_sample(files, settings, limit, seed)


@judgments.command("from-clicks", short_help="Make grades from a log's clicks.")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "--min-looks", type=click.IntRange(min=1), default=10, show_default=True,
    help="Leave out a pair that was looked at less often. A showing at rank 1 is one look.",
)  # fmt: skip
@with_settings(InputSettings, CoreSettings)
def from_clicks(files: tuple[str, ...], min_looks: int, settings: Settings) -> None:
    """Print grades from 0 to 3 by how often results are clicked, corrected for position and smoothed.

    They are for probes and `compare`. Do not score the traffic that made them by them.
    """
    from monitor.cli.click_grades import print_click_grades

    print_click_grades(files, settings, min_looks)
