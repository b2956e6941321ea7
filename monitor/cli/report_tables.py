"""Prints the report as tables: the scores and confusion counts first, and then each feature's part."""

import shutil
import sys
from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from monitor import features
from monitor.base.plain import printable
from monitor.base.terminal import figure, plain_console, table
from monitor.measures.rankings import WITH_MODEL
from monitor.settings import Settings
from monitor.settings.core import ALL, DEFAULT_MEASURES

_TITLES = {
    "judgments": "On judgments",
    "clicks": "On clicks (only what was shown can be clicked, and a search without a click scores 0)",
    "model": "On a model's grades (where the top ten have one; recall and the ideal cover the graded pool)",
}
_CELLS = ("tp", "fp", "fn", "tn")


def print_tables(report: dict[str, Any], settings: Settings) -> None:
    console = plain_console()
    for section in (_scores, *features.provided("terminal", "tables")):
        for part in section(report, settings):
            console.print()
            console.print(part)


def _scores(report: dict[str, Any], settings: Settings) -> Iterator[RenderableType]:
    for basis in WITH_MODEL:
        scores = [score for score in report["scores"] if score["basis"] == basis]
        if basis == "clicks" and "click" not in report["events"]["types"]:
            yield "The log has no feedback, so the measures that need clicks are left out."
            if scores := [score for score in scores if score["measure"].casefold() == "zeroresults"]:
                yield from _by_segment("Result lists", scores)
        elif scores:
            counts = [row for row in report["confusion"] if row["basis"] == basis and row["dimension"] == ALL]
            yield from _by_segment(_TITLES[basis], scores)
            rows = ([row["cutoff"], *(f"{row[cell]:,}" for cell in _CELLS)] for row in counts)
            yield table(f"Confusion counts on {basis}", ["cutoff", *map(str.upper, _CELLS)], rows)
    valued = {score["measure"] for score in report["scores"]}
    absent = [name for name in settings.measure if name not in valued]
    if absent and settings.measure != DEFAULT_MEASURES:
        yield printable(f"No search gives a value for {', '.join(absent)}.")


def _by_segment(title: str, scores: list[dict[str, Any]]) -> Iterator[RenderableType]:
    """A row per segment, in as many tables as it takes to fit the terminal."""
    values: dict[str, dict[str, float]] = {}
    searches: dict[str, int] = {}
    for score in scores:
        segment = ALL if score["dimension"] == ALL else f"{score['dimension']}={score['segment']}"
        values.setdefault(segment, {})[score["measure"]] = score["value"]
        searches[segment] = max(searches.get(segment, 0), score["searches"])
    room = (
        shutil.get_terminal_size().columns - max(map(len, [*values, "segment"])) - 14
        if sys.stdout.isatty()
        else 10**6
    )
    groups: list[list[str]] = [[]]
    for measure in dict.fromkeys(score["measure"] for score in scores):
        if groups[-1] and sum(max(len(name), 8) + 2 for name in [*groups[-1], measure]) > room:
            groups.append([])
        groups[-1].append(measure)
    for measures in groups:
        rows = (
            [segment, f"{searches[segment]:,}", *(figure(row.get(measure)) for measure in measures)]
            for segment, row in values.items()
        )
        yield table(
            title if measures is groups[0] else "(continued)", ["segment", "searches", *measures], rows
        )
