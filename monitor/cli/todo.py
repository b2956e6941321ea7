"""`searchmon judgments todo`: scores files, and lists the unjudged results that were seen most."""

import dataclasses
import time
from collections.abc import Sequence

import click
import numpy as np

from monitor.cli.scoring import checked_report, score_files
from monitor.comparison.searches import searches_of
from monitor.comparison.todo import todo_csv
from monitor.core.scoring.scored import Forgetful, Scored
from monitor.features.queries.unjudged import Sightings, add_lists, most_seen
from monitor.features.queries.unjudged_observer import candidates, shown_lists
from monitor.judgments.queries import queries_to_ask
from monitor.runtime.event_files import load_judgments
from monitor.runtime.offline import Offline
from monitor.runtime.sides import ask_engines, engines_among
from monitor.settings import Settings


class _EveryList(Forgetful):
    """Collects the result list of every search, where a service takes only a sample."""

    name = "todo"

    def __init__(self) -> None:
        self.by_query: dict[int, Sightings] = {}

    def observe(self, scored: Scored) -> None:
        add_lists(self.by_query, shown_lists(scored, np.flatnonzero(candidates(scored))))

    def drain(self, complete_until: int | None) -> None:
        """It hands nothing to a reporter: `print_todo` reads `by_query` directly."""


def print_todo(sources: Sequence[str], settings: Settings, limit: int) -> None:
    settings, now = dataclasses.replace(settings, per_query=False), time.time_ns() // 10**6
    offline, seen = Offline(settings, now, sample_everything=True), _EveryList()
    offline.worker.observers.append(seen)
    engines, titles = engines_among(sources, settings), dict[str, str]()
    files = [source for source in sources if source not in engines]
    judged = load_judgments(offline, settings, files)
    for probe in ask_engines(engines, queries_to_ask(settings, judged.queries), settings) if engines else ():
        offline.add([*searches_of(probe.whole().lists, now, settings.engines[probe.engine])])
        offline.flush()
        titles |= probe.titles
    checked_report(score_files(files, settings, offline), warn=True, on_clicks=False)
    pairs = most_seen(seen.by_query, {query: each.lists for query, each in seen.by_query.items()}, limit)
    click.echo(todo_csv(pairs, titles if engines else None).encode(), nl=False)
    count = sum(len(each.exposures) for each in seen.by_query.values())
    exposure = sum(sum(each.exposures.values()) for each in seen.by_query.values())
    if pairs:
        share = sum(pair.exposure for pair in pairs) / exposure
        note = f"Listed {len(pairs):,} of {count:,} unjudged pairs: {share:.0%} of what is seen unjudged."
    elif seen.by_query:
        note = "Every result in the top ten has a judgment."
    else:
        note = "No search has both a query and a result list, so there is nothing to judge."
    click.echo(note, err=True)
