"""`searchmon judgments sample`: draws the pairs by which people check a model's grades."""

from collections import Counter
from collections.abc import Sequence

import click
import numpy as np

from monitor.base.errors import SettingError, UserError
from monitor.base.spreadsheet import as_csv
from monitor.cli.result_lists import ListsToGrade, QueryDoc
from monitor.features.judge.estimate import draw
from monitor.settings import Settings
from monitor.settings.judge import SCALE


def print_sample(sources: Sequence[str], settings: Settings, limit: int, seed: int | None) -> None:
    if not settings.model_judgments:
        raise SettingError("a sample checks a model's grades; give them with --model-judgments")
    shown, showings = ListsToGrade(sources, settings), Counter[QueryDoc]()
    for query in sorted(shown.lists):
        for each in shown.lists[query]:
            if "model" in each.grades:
                showings.update({(query, doc): each.searches for doc in each.top})
    if not showings:
        raise UserError("no search has a model's grade for all of its top ten; run `searchmon judge` first")
    pairs = sorted(showings)
    drawn, chances = draw(
        np.array([showings[pair] for pair in pairs], float), limit, np.random.default_rng(seed)
    )
    chosen = dict(zip((pairs[at] for at in drawn), chances.tolist(), strict=True))
    texts = shown.texts(chosen)
    rows = ([*pair, "", texts.get(pair, ""), f"{chance:.6g}", len(chosen)] for pair, chance in chosen.items())
    click.echo(as_csv(["query", "docid", "rating", "text", "chance", "drawn"], rows).encode(), nl=False)
    click.echo(
        f"Drew {len(chosen):,} of {len(pairs):,} pairs. Rate them from the top down, and keep every column."
        f"\n{SCALE}",
        err=True,
    )
    if lacking := len(chosen) - len(texts):
        click.echo(f"{lacking:,} of them have no text; --documents gives it.", err=True)
