"""`searchmon judgments from-clicks`: prints grades made from a log's clicks."""

import math
from collections.abc import Sequence

import click
import numpy as np

from monitor.base.errors import UserError
from monitor.base.spreadsheet import as_csv
from monitor.cli.result_lists import ListsToGrade
from monitor.core.join.rules import DIGEST_SHIFT
from monitor.events.queries import normalise
from monitor.features.position_bias.click_grades import ClickCounts, click_grades
from monitor.features.position_bias.observer import RANK_BITS, pair_keys
from monitor.settings import Settings


def print_click_grades(files: Sequence[str], settings: Settings, least_looks: float) -> None:
    lists = ListsToGrade(files, settings, [counts := ClickCounts()]).lists
    found = click_grades(counts, least_looks)
    if not found.clicks:
        raise UserError("no click belongs to a result in a top ten, so there is nothing to make grades from")
    grades, rated = dict(zip(found.pairs.tolist(), found.grades.tolist(), strict=True)), {}
    for query, query_hash in zip(lists, normalise(list(lists)).hashes, strict=True):
        for each in lists[query]:
            keys = pair_keys(np.array([query_hash]), each.docs[: len(each.top)] >> DIGEST_SHIFT) >> RANK_BITS
            for doc, key in zip(each.top, keys.tolist(), strict=True):
                if not math.isnan(grade := grades.get(key, math.nan)):
                    rated[query, doc] = grade
    if not rated:
        raise UserError(f"no clicked result was looked at {least_looks:g} times; use a longer log")
    rows = sorted(([*pair, grade] for pair, grade in rated.items()), key=lambda row: row[:2])
    click.echo(as_csv(["query", "docid", "rating"], rows).encode(), nl=False)
    spelled = " ".join(f"{each:.2f}" for each in found.propensities)
    click.echo(
        f"Graded {len(rated):,} of {len(grades):,} pairs from {found.clicks:,} clicks; the others were"
        f" looked at too seldom.\nPosition bias is {found.source}: {spelled}."
        "\nUse these grades for probes and `compare`, never to score the traffic that made them.",
        err=True,
    )
