"""The reporter's half of the audit: the model's agreement with people, and its corrected scores."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from monitor.base.arrays import Floats
from monitor.base.metrics import Samples
from monitor.base.stored import pack, unpack
from monitor.core.scoring.layout import Record, rounded
from monitor.core.scoring.model_basis import MODEL_DEPTH
from monitor.features.judge import metrics
from monitor.features.judge.audit_observer import NAME, AuditSums
from monitor.features.judge.estimate import FEWEST_PAIRS, Rated, corrected, kappa
from monitor.features.port import Analysis, View
from monitor.judgments.model.port import TOP_GRADE
from monitor.ledger.entry import Entry
from monitor.measures import Measure, parse_measure
from monitor.measures.grades import rankings_of
from monitor.settings.core import Window

_ALWAYS = ("P(rel=2)@10", "DCG@10")
# The least share of what traffic shows that the sample must stand for. On its own log, that is all.
_LEAST_COVERAGE = 0.8


class Audit(Analysis):
    name = NAME

    def __init__(self, measures: Sequence[Measure]) -> None:
        sums: dict[str, Measure] = {}
        for measure in filter(_is_sum, (*measures, *map(parse_measure, _ALWAYS))):
            sums.setdefault(measure.key, measure)
        self._measures = list(sums.values())
        self._total: AuditSums | None = None

    def fold(self, entry: Entry, view: View) -> None:
        if part := entry.parts.get(NAME):
            before, self._total = self._total, (total := unpack(part, AuditSums))
            if before and before.digest == total.digest:
                total.searches += before.searches
                total.showings = total.showings + before.showings
                total.grade_sums = total.grade_sums + before.grade_sums
                for grade, showings in before.by_grade.items():
                    total.by_grade[grade] = total.by_grade.get(grade, 0) + showings

    def report(self, window: Window | None, view: View) -> dict[str, Any]:
        """The same for every window: it rests on all searches since the sample was given."""
        return {"audit": _audit(self._total, self._measures)} if self._total else {}

    def samples(self, view: View) -> Iterator[Samples]:
        return metrics.of_audit(_audit(self._total, self._measures)) if self._total else iter(())

    def dump(self) -> bytes:
        return pack(self._total)

    def load(self, data: bytes) -> None:
        self._total = unpack(data, AuditSums | None)  # type: ignore[arg-type]


def _is_sum(measure: Measure) -> bool:
    """Whether each result of the top ten adds to the measure, whatever the others are."""
    plain = not (measure.arguments.get("shown") or measure.scope.judged_only)
    within = 0 < (measure.scope.cutoff or 0) <= MODEL_DEPTH and (measure.scope.rel or 0) <= TOP_GRADE
    return measure.definition.name in ("P", "CG", "DCG") and plain and within


def _audit(total: AuditSums, measures: Sequence[Measure]) -> Record:
    shown, rated = total.showings.sum(axis=1), ~np.isnan(total.ratings)
    used = rated & (shown > 0)
    model, people = total.grade_sums[used] / shown[used], total.ratings[used]
    share_rated = min(rated.sum() / total.drawn, 1)
    # Rows may have been deleted, which is as if they were not rated.
    stands_for = (shown / total.chances).sum() * total.drawn / len(shown)
    notes, estimates = [], []
    if used.sum() < FEWEST_PAIRS:
        notes.append(f"An estimate needs {FEWEST_PAIRS} rated pairs that the searches on `model` show.")
    elif stands_for < _LEAST_COVERAGE * sum(each.sum() for each in total.by_grade.values()):
        notes.append("The searches show other results than the sample was drawn from; draw a new one.")
    else:
        chances = total.chances[used] * share_rated
        found = (_estimate(each, total, total.showings[used], chances, model, people) for each in measures)
        estimates = list(filter(None, found))
        if share_rated < 1:
            notes.append(
                f"{rated.sum():,} of {total.drawn:,.0f} pairs are rated. The estimates assume that these"
                " are a random part, as the first rows are, and that no pair was skipped for being hard."
            )
    figures = (
        [kappa(model, people), np.mean(np.rint(model) == np.rint(people))] if used.any() else [np.nan] * 2
    )
    return {
        "pairs": int(used.sum()),
        "drawn": round(total.drawn),
        **dict(zip(("kappa", "agreement"), rounded(np.array(figures)), strict=True)),
        "estimates": estimates,
        "note": " ".join(notes) or None,
    }


def _estimate(
    measure: Measure, total: AuditSums, showings: Floats, chances: Floats, model: Floats, people: Floats
) -> Record | None:
    def gains(grades: Floats) -> Floats:
        """The measure of a list that has only a result of this grade."""
        return measure.values(rankings_of([[grade] for grade in grades.tolist()]))

    alone_at = rankings_of([[*[None] * place, TOP_GRADE] for place in range(MODEL_DEPTH)])
    by_rank = measure.values(alone_at)
    most_gain, by_rank = by_rank[0], by_rank / by_rank[0] / total.searches
    grades, weights = np.array(list(total.by_grade)), np.array(list(total.by_grade.values())) @ by_rank
    within = showings @ by_rank > 0
    if within.sum() < FEWEST_PAIRS:
        return None
    rated = Rated(showings[within] @ by_rank, chances[within], model[within], gains(people[within]))
    found = corrected(rated, weights.sum(), weights @ grades / weights.sum(), most_gain)
    values = rounded(np.array([weights @ gains(grades), *found]))
    return {"measure": measure.name, **dict(zip(("model", "value", "low", "high"), values, strict=True))}
