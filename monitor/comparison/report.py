"""The report of `compare`: a baseline against each candidate, by measure and by query."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from monitor.base.errors import SettingError
from monitor.comparison.lists import GRADED_BASES, TOP, ListGrades, Lists, ResultList
from monitor.comparison.overlap import rank_biased_overlap
from monitor.comparison.paired import TIE, Paired, paired_test, verdicts
from monitor.comparison.scores import QueryScores, graded_queries, unjudged_share
from monitor.comparison.unjudged import graded_in_favour
from monitor.core.scoring.layout import Record, rounded
from monitor.core.scoring.lead import LEAD_MEASURES
from monitor.measures import Measure, parse_measure
from monitor.measures.rankings import Basis

_NAMED_QUERIES = 10  # that gained most, that lost most, and that moved most
_DEPTH_WITHOUT_CUTOFF = 100  # of the unjudged results that might be judged


class Side(NamedTuple):
    name: str
    lists: Lists
    titles: Mapping[str, str]  # by document

    @property
    def grades(self) -> Iterator[ListGrades]:
        return (own for lists in self.lists.values() for each in lists for own in each.grades.values())


class _Row(NamedTuple):
    labels: Record
    test: Paired
    if_judged: tuple[Paired, Paired]  # with the unjudged results graded in each side's favour


def compared_measures(names: Sequence[str]) -> list[Measure]:
    """The measures that score one query's list. Judged is left out: it scores the judgments instead."""
    measures = {measure.key: measure for measure in map(parse_measure, names)}.values()
    if usable := [
        each for each in measures
        if each.kind == "ranked" and each.definition.name != "Judged" and set(each.bases) & set(GRADED_BASES)
    ]:  # fmt: skip
        return usable
    raise SettingError(f"none of the measures ({', '.join(names)}) scores a query on judgments; try nDCG@10")


def comparison_report(baseline: Side, candidates: Sequence[Side], measures: Sequence[Measure]) -> Record:
    rows: list[_Row] = []
    pairs = []
    for candidate in candidates:
        labels = {"baseline": baseline.name, "candidate": candidate.name}
        sides = _completed(baseline, candidate), _completed(candidate, baseline)
        changes = []
        for basis in GRADED_BASES:
            queries = graded_queries(basis, *(side.lists for side in sides))
            if queries and (usable := [measure for measure in measures if measure.applies_to(basis)]):
                rows += _rows(
                    labels | {"basis": basis}, sides[0].lists, sides[1].lists, queries, basis, usable
                )
                lead = next(
                    (each for each in usable if each.key == LEAD_MEASURES["judgments"].key), usable[0]
                )
                changes.append(query_changes(*sides, queries, basis, lead))
        pairs.append(labels | _movement(baseline, candidate) | {"changes": changes})
    return {
        "comparisons": list(_records(rows)),
        "sides": list(map(_summary, [baseline, *candidates])),
        "pairs": pairs,
    }


def _completed(side: Side, other: Side) -> Side:
    """The side, with an empty list for each query that only the other has."""
    lacking = {
        query: [each.emptied() for each in other.lists[query]]
        for query in other.lists.keys() - side.lists.keys()
    }
    return Side(side.name, {**side.lists, **lacking}, {**other.titles, **side.titles})


def _rows(
    labels: Record,
    baseline: Lists,
    candidate: Lists,
    queries: Sequence[str],
    basis: Basis,
    measures: Sequence[Measure],
) -> Iterator[_Row]:
    def scores(*sides: Lists) -> list[QueryScores]:
        return [QueryScores(side, queries, basis) for side in sides]

    depths = [measure.scope.cutoff or _DEPTH_WITHOUT_CUTOFF for measure in measures]
    actual = scores(baseline, candidate)
    extremes = {
        depth: [
            scores(*graded_in_favour(baseline, candidate, queries, basis, depth)),
            scores(*graded_in_favour(candidate, baseline, queries, basis, depth))[::-1],
        ]
        for depth in set(depths)
    }
    for measure, depth in zip(measures, depths, strict=True):
        test, one, other = (
            paired_test(ours.of(measure), theirs.of(measure), measure.higher_is_better)
            for ours, theirs in (actual, *extremes[depth])
        )
        if test:
            yield _Row(labels | {"measure": measure.name}, test, (one or test, other or test))


def _records(rows: Sequence[_Row]) -> Iterator[Record]:
    actual = verdicts([row.test for row in rows])
    if_judged = [verdicts([row.if_judged[side] for row in rows]) for side in (0, 1)]
    for (labels, test, extremes), verdict, *others in zip(rows, actual, *if_judged, strict=True):
        margin, possible = test.margin, [each.difference for each in (test, *extremes)]
        yield {
            **labels,
            **_numbers(
                baseline_value=test.baseline, candidate_value=test.candidate, difference=test.difference,
                low=test.difference - margin, high=test.difference + margin, p=test.p,
            ),
            "wins": test.wins,
            "losses": test.losses,
            "ties": test.queries - test.wins - test.losses,
            "verdict": verdict,
            "could_overturn": any(other != verdict for other in others),
            **_numbers(least_if_judged=min(possible), most_if_judged=max(possible)),
        }  # fmt: skip


def query_changes(
    baseline: Side, candidate: Side, queries: Sequence[str], basis: Basis, measure: Measure
) -> Record:
    """The queries that lost and gained most on one measure, with their commonest list on each side."""
    before, after = (QueryScores(side.lists, queries, basis).of(measure) for side in (baseline, candidate))
    gains = (after - before) * (1 if measure.higher_is_better else -1)

    def most(changes: Any) -> list[Record]:
        return [
            _query(queries[at], baseline, candidate, basis)
            | _numbers(
                baseline_value=before[at], candidate_value=after[at], difference=after[at] - before[at]
            )
            for at in np.argsort(-changes, kind="stable")[:_NAMED_QUERIES]
            if changes[at] > TIE
        ]

    return {"basis": basis, "measure": measure.name, "lost": most(-gains), "gained": most(gains)}


def _movement(baseline: Side, candidate: Side) -> Record:
    overlaps = {
        query: rank_biased_overlap(
            *(side.lists[query][0].docs[:TOP].tolist() for side in (baseline, candidate))
        )
        for query in sorted(baseline.lists.keys() & candidate.lists.keys())
    }
    return {
        **_numbers(overlap=np.mean(list(overlaps.values())) if overlaps else np.nan),
        "missing_from_baseline": sorted(candidate.lists.keys() - baseline.lists.keys()),
        "missing_from_candidate": sorted(baseline.lists.keys() - candidate.lists.keys()),
        "moved": [
            _query(query, baseline, candidate, GRADED_BASES[0]) | _numbers(overlap=overlaps[query])
            for query in sorted(overlaps, key=overlaps.__getitem__)[:_NAMED_QUERIES]
            if overlaps[query] < 1
        ],
    }


def _query(query: str, baseline: Side, candidate: Side, basis: Basis) -> Record:
    def results(shown: ResultList, titles: Mapping[str, str]) -> list[Record]:
        return [
            {"id": doc, "title": titles.get(doc), "grade": grade if grade == grade else 0}
            for doc, grade in zip(shown.top, shown.top_grades(basis), strict=True)
        ]

    return {
        "query": query,
        "baseline_results": results(baseline.lists[query][0], baseline.titles),
        "candidate_results": results(candidate.lists[query][0], candidate.titles),
    }


def _summary(side: Side) -> Record:
    empty = [
        np.average([not len(each.docs) for each in lists], weights=[each.searches for each in lists])
        for lists in side.lists.values()
    ]
    judged = {basis: queries for basis in GRADED_BASES if (queries := graded_queries(basis, side.lists))}
    return {
        "name": side.name,
        "queries": len(side.lists),
        **_numbers(zero_results=np.mean(empty)),
        "judged": [
            {
                "basis": basis,
                "queries": len(queries),
                **_numbers(unjudged=unjudged_share(side.lists, queries, basis)),
            }
            for basis, queries in judged.items()
        ],
    }


def _numbers(**values: Any) -> Record:
    return dict(zip(values, rounded(np.array(list(values.values()), float)), strict=True))
