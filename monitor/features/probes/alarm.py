"""The probes' alarm: compares each whole run of one engine with its accepted run, query by query."""

from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from monitor.base.times import format_time
from monitor.comparison.lists import GRADED_BASES, Lists
from monitor.comparison.paired import ALPHA, Paired, paired_test
from monitor.comparison.report import Side, query_changes
from monitor.comparison.scores import QueryScores, graded_queries
from monitor.core.scoring.layout import Record
from monitor.core.scoring.lead import LEAD_MEASURES
from monitor.events.queries import normalise
from monitor.features.probes.churn import FIRST_CREDIT, TopLists, follow_churn
from monitor.measures.rankings import Basis

MEASURE = LEAD_MEASURES["judgments"]
_ALPHA = 0.01  # stricter than a verdict's, since it is tested all day
_SMALLEST_CHANGE = 0.01
_MOST_ENDED = 10  # alarms that are kept
_LEAST_GRADED = 0.9
_DIGITS = 4

Grade = Callable[[TopLists], Lists]


class ProbeAlarm(msgspec.Struct):
    """It keeps lists and no scores, so both runs are always scored by the same judgments."""

    accepted: TopLists = {}
    accepted_at: int = 0
    last: TopLists = {}  # the latest whole run
    titles: dict[str, str] = {}  # of the documents in those two
    credit: float = FIRST_CREDIT  # see `follow_churn`
    # By basis. One run alone decides nothing, as it may have met an index in the middle of a rebuild.
    fell_at: dict[str, int] = {}
    rose: bool = False
    firing: dict[str, Record] = {}
    ended: list[Record] = []  # the newest first

    def add(
        self, run: TopLists, graded: Lists, titles: Mapping[str, str], grade: Grade, now: int
    ) -> list[Basis]:
        """Take in a whole run, and what `grade` makes of it. Returns the bases on which it was tested."""
        unchanged = all(self.last.get(query, docs) == docs for query, docs in run.items())
        if not unchanged and not self.fell_at:
            relevant = _relevant(self.last, grade(self.last))
            self.credit = follow_churn(self.accepted, self.last, run, relevant, self.credit)
        self.accepted = {query: self.accepted.get(query, docs) for query, docs in run.items()}
        self.accepted_at, self.last, known = self.accepted_at or now, run, {**self.titles, **titles}
        shown = (doc for each in (self.accepted, run) for docs in each.values() for doc in docs)
        self.titles = {doc: known[doc] for doc in shown if doc in known}

        sides = Side("accepted", grade(self.accepted), self.titles), Side("latest", graded, self.titles)
        tests = {basis: test for basis in GRADED_BASES if (test := _test(*sides, basis))}
        waiting = _awaits_model(*sides)
        for basis in GRADED_BASES:
            if basis in tests and _has_fallen(tests[basis], basis in self.firing):
                self._note_fall(basis, tests[basis], sides, now)
            elif not (waiting and basis == "model"):
                self._clear(basis, "judgments_edited" if unchanged else "recovered", now)
        rose = not (self.fell_at or waiting) and any(
            test.verdict(_ALPHA) == "better" and test.difference >= _SMALLEST_CHANGE
            for test in tests.values()
        )
        if rose and self.rose:
            self.accept("recovered", now)  # so that the gain is guarded too
        else:
            self.rose = rose
        return list(tests)

    def accept(self, outcome: str, now: int) -> None:
        """Make the latest run the accepted one, and end any alarm with this outcome."""
        self.accepted, self.accepted_at, self.rose = dict(self.last), now, False
        for basis in list(self.fell_at):
            self._clear(basis, outcome, now)

    def _note_fall(self, basis: Basis, test: Paired, sides: tuple[Side, Side], now: int) -> None:
        if basis not in self.fell_at:
            self.fell_at[basis] = now
            return
        queries = graded_queries(basis, *(side.lists for side in sides))
        self.firing[basis] = {
            "basis": basis,
            "measure": MEASURE.name,
            "changed_at": format_time(self.fell_at[basis]),
            "fired_at": self.firing.get(basis, {}).get("fired_at", format_time(now)),
            "cleared_at": None,
            "outcome": None,
            "searches": test.queries,
            "before": round(test.baseline, _DIGITS),
            "since": round(test.candidate, _DIGITS),
            "drop": round(-test.difference, _DIGITS),
            "queries": list(map(_lost_query, query_changes(*sides, queries, basis, MEASURE)["lost"])),
        }

    def _clear(self, basis: str, outcome: str, now: int) -> None:
        self.fell_at.pop(basis, None)
        if alarm := self.firing.pop(basis, None):
            ended = alarm | {"cleared_at": format_time(now), "outcome": outcome}
            self.ended = [ended, *self.ended][:_MOST_ENDED]


def _test(accepted: Side, latest: Side, basis: Basis) -> Paired | None:
    queries = graded_queries(basis, accepted.lists, latest.lists)
    if not queries:
        return None
    before, since = (QueryScores(side.lists, queries, basis).of(MEASURE) for side in (accepted, latest))
    return paired_test(before, since)


def _awaits_model(accepted: Side, latest: Side) -> bool:
    """Whether so many new lists lack a model's grades that the others cannot show a recovery or a gain."""
    graded, both = (
        graded_queries("model", accepted.lists),
        graded_queries("model", accepted.lists, latest.lists),
    )
    return len(both) < _LEAST_GRADED * len(graded)


def _has_fallen(test: Paired, firing: bool) -> bool:
    """An alarm stays on for less than it takes to fire, so that a score near the line does not flap."""
    alpha, least = (ALPHA, _SMALLEST_CHANGE / 2) if firing else (_ALPHA, _SMALLEST_CHANGE)
    return test.verdict(alpha) == "worse" and -test.difference >= least


def _relevant(run: TopLists, graded: Lists) -> dict[str, set[str]]:
    """The results of each query that have a grade above 0, on the first basis that has any for it."""
    found: dict[str, set[str]] = {}
    for (query, docs), key in zip(run.items(), normalise(list(run)).texts(), strict=True):
        own = next((own for each in graded.get(key, ()) for own in each.grades.values()), None)
        found[query] = {docs[rank - 1] for rank in own.ranks[own.grades > 0].tolist()} if own else set()
    return found


def _lost_query(lost: Record) -> Record:
    """A query of an alarm, with the keys that those of the traffic's alarms have."""
    results: list[Any] = [*lost["baseline_results"], *lost["candidate_results"]]
    return {
        "query": lost["query"],
        "searches": 1,
        "loss": round(-lost["difference"], _DIGITS),
        "before": round(lost["baseline_value"], _DIGITS),
        "since": round(lost["candidate_value"], _DIGITS),
        "results_before": [each["id"] for each in lost["baseline_results"]],
        "results_since": [each["id"] for each in lost["candidate_results"]],
        "titles": {each["id"]: each["title"] for each in results if each["title"]},
        "search_ids": [],
    }
