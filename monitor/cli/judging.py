"""`searchmon judge`: has a model grade the results that most searches show."""

import contextlib
import dataclasses
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import click
import platformdirs

from monitor.base.errors import UserError
from monitor.base.spreadsheet import as_csv
from monitor.cli.result_lists import ListsToGrade, QueryDoc
from monitor.comparison.lists import Lists
from monitor.judgments.model.judge import Judge
from monitor.judgments.model.port import JudgeStopped, Question
from monitor.settings import Settings

_AT_A_TIME = 512
_SECONDS_BETWEEN_LINES = 30  # of progress, where there is no terminal


def print_grades(sources: Sequence[str], settings: Settings, limit: int) -> None:
    """Prints every known grade, also after a failure, so that a later output can replace an earlier one."""
    cache = settings.judge_cache or platformdirs.user_cache_path("searchmon") / "grades.sqlite"
    with contextlib.closing(Judge(settings, cache)) as judge:
        # The file of --model-judgments may be the one that this command is writing.
        shown = ListsToGrade(sources, dataclasses.replace(settings, model_judgments=()))
        if shown.queries_are_numbers:
            raise UserError("the runs name their queries by number; give their text with --topics-file")
        pairs = _most_seen(shown.lists)
        texts = shown.texts(pairs)
        questions = {pair: Question(pair[0], texts[pair]) for pair in pairs if pair in texts}
        if pairs and not questions:
            raise UserError(
                f"no result has a text; the first is document {next(iter(pairs))[1]!r:.80}. Give --documents"
                " with these ids, an engine with `text`, or a file of spans with content"
            )
        unasked, stop = judge.unasked(questions.values()), None
        chosen = unasked[:limit]
        try:
            with _progress(judge, len(chosen)) as show:
                for start in range(0, len(chosen), _AT_A_TIME):
                    judge.ask(chosen[start : start + _AT_A_TIME], progress=show)
        except (JudgeStopped, KeyboardInterrupt) as error:
            stop = str(error) or "interrupted"
        grades = judge.grades(questions)
    rows = ([*pair, grade] for pair, grade in grades.items())
    click.echo(as_csv(["query", "docid", "rating"], rows).encode(), nl=False)
    lacking = {
        "have no text": len(pairs) - len(questions),
        "are past --limit; run it again for more": len(unasked) - len(chosen),
        **{f"got no grade: {cause}": count for cause, count in judge.failures.items()},
    }
    click.echo(
        f"Asked about {judge.asked:,} pairs, for {judge.tokens:,} tokens."
        f" {len(grades):,} of {len(pairs):,} pairs have a grade,"
        f" which covers the top ten of {_covered(shown.lists, grades):.1%} of the searches.",
        err=True,
    )
    for what, count in lacking.items():
        if count:
            click.echo(f"  {count:,} {what}", err=True)
    if stop:
        raise UserError(f"{stop}. The grades so far are kept, and the same command goes on from here")
    if judge.failures and not grades:
        raise UserError("the judge gave no grade at all")


def _most_seen(lists: Lists) -> dict[QueryDoc, int]:
    """The pairs, those in most searches first. Ranks weigh alike, so that a list is graded whole."""
    seen: Counter[QueryDoc] = Counter()
    for query in sorted(lists):
        for each in lists[query]:
            seen.update({(query, doc): each.searches for doc in each.top if doc})
    return dict(seen.most_common())


def _covered(lists: Lists, grades: dict[QueryDoc, int]) -> float:
    """The share of the searches whose top results all have a grade."""
    every = [each for of_query in lists.values() for each in of_query]
    whole = (each for each in every if each.top and all((each.query, doc) in grades for doc in each.top))
    return sum(each.searches for each in whole) / sum(each.searches for each in every)


@contextlib.contextmanager
def _progress(judge: Judge, total: int) -> Iterator[Callable[[], None]]:
    """Yields a function that shows how far the judge is."""
    terminal, shown_at = sys.stderr.isatty(), time.monotonic()

    def show() -> None:
        nonlocal shown_at
        line = f"Asked about {judge.asked:,} of {total:,} pairs, for {judge.tokens:,} tokens"
        if terminal:
            click.echo(f"\r{line}", nl=False, err=True)
        elif time.monotonic() > shown_at + _SECONDS_BETWEEN_LINES:
            click.echo(line, err=True)
            shown_at = time.monotonic()

    try:
        yield show
    finally:
        if terminal:
            click.echo("\r\x1b[K", nl=False, err=True)
