"""`searchmon compare` as a function."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from monitor.api.events import File, settings_of
from monitor.api.inputs import Ranking, by_own_index, grades_by_id, id_text, ids_of
from monitor.base.errors import UserError
from monitor.core.scoring.layout import Record
from monitor.events.model import Judgment
from monitor.runtime.sides import SideSource, compare_sides

# An engine's name, the path of a run or of events, or a ranking by query.
Ranker: TypeAlias = File | Mapping[Any, Ranking]


@dataclass(frozen=True)
class Comparison:
    """What `compare` returns."""

    json: dict[str, Any]  # all that `searchmon compare --format json` prints

    @property
    def comparisons(self) -> list[Record]:
        """A flat record per candidate, basis and measure, which `pandas.DataFrame` takes as it is."""
        return list(self.json["comparisons"])

    @property
    def worse(self) -> list[Record]:
        """Those that would fail `--fail-if-worse`."""
        return [row for row in self.comparisons if row["verdict"] == "worse"]


def compare(baseline: Ranker, *candidates: Ranker, **settings: Any) -> Comparison:
    """Test each candidate against the baseline. Settings are spelled as in TOML.

    `judgments` may also be the grades by query.

    >>> old, new = ({query: ranking for query in "uvwxyz"} for ranking in (["a", "b"], ["b", "a"]))
    >>> [row] = compare(old, new, judgments={query: {"a": 1} for query in old}, measures=["RR"]).comparisons
    >>> row["difference"], row["verdict"]
    (-0.5, 'worse')
    """
    if not candidates:
        raise UserError("give a baseline and at least one candidate")
    grades = None
    if isinstance(by_query := by_own_index(settings.get("judgments")), Mapping):
        del settings["judgments"]
        grades = [
            Judgment(doc, grade, id_text(query))
            for query, own in by_query.items()
            for doc, grade in grades_by_id(query, own).items()
        ]
    chosen = settings_of(settings)
    dropped: list[str] = []

    def on_drop(place: str, reason: str, cause: str) -> None:
        if reason != "ignored" and not dropped:
            dropped.append(place)
            logging.getLogger(__name__).warning(
                "some records are left out; the first is %s: %s", place, cause
            )

    return Comparison(
        compare_sides([_source(each) for each in (baseline, *candidates)], chosen, on_drop, grades)
    )


def _source(ranker: Ranker) -> SideSource:
    if isinstance(ranker, str | os.PathLike):
        return os.fspath(ranker)
    if not isinstance(by_query := by_own_index(ranker), Mapping):
        raise UserError(
            f"expected an engine's name, a path or rankings by query; got a {type(ranker).__name__}"
        )
    return {id_text(query): ids_of(ranking) for query, ranking in by_query.items()}
