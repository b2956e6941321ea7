"""The worker's half of A/B tests and interleaving: adds searches up per arm (a variant or a team)."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Floats, Hashes, Ints, LabelIds, Rows
from monitor.base.tables import END, distinct
from monitor.base.times import SECOND
from monitor.core.columns.rows import INTERLEAVED
from monitor.core.join.searches import USER_BUCKETS, Searches, user_buckets
from monitor.core.scoring.labels import Labels
from monitor.core.scoring.ragged import listed_clicks, spread
from monitor.core.scoring.scored import Scored
from monitor.core.scoring.summing import add_rows
from monitor.events.tags import OTHER, Tag, shortened, word_of
from monitor.features.experiments import unlisted
from monitor.features.experiments.arms import (
    ANONYMOUS,
    WINS,
    ArmSums,
    KeyedSums,
    Kind,
    few_periods,
    first_arms,
)
from monitor.features.experiments.compared import Compared, compared_measures
from monitor.features.experiments.settings import ExperimentSettings
from monitor.features.port import ListObserver
from monitor.settings import Settings

NAME = "experiments"


class _Values(NamedTuple):
    """The values of some columns of the sums, as rows that several searches may share."""

    rows: Floats
    of_search: Ints  # END where a search has none
    counts: dict[int, int]  # per column of the sums: where in a row its count stands
    totals: dict[int, int]


class _BatchSums:
    """One experiment's sums over one batch."""

    def __init__(self, arm: Ints, arms: int, seconds: Ints, buckets: Ints, columns: int) -> None:
        """`arm` is each search's arm, or END for a search that is not in the experiment."""
        inside: Ints | slice = slice(None) if arm.min() != END else np.flatnonzero(arm != END)
        arm, seconds, buckets = arm[inside], seconds[inside], buckets[inside]
        firsts, second = distinct(seconds)
        self.periods, self.shift = few_periods(seconds[firsts], 0)
        period_rows = np.searchsorted(self.periods, seconds[firsts] >> self.shift) * arms
        used = np.bincount(buckets, minlength=USER_BUCKETS) > 0
        self.buckets = np.flatnonzero(used)
        bucket_rows = (len(self.periods) + used.cumsum() - 1) * arms
        self._rows = np.empty((len(arm), 2), np.int64)
        np.add(period_rows[second], arm, out=self._rows[:, 0])
        np.add(bucket_rows[buckets], arm, out=self._rows[:, 1])
        self._inside, self._arms = inside, arms
        self._sums = np.zeros((2, columns, (len(self.periods) + len(self.buckets)) * arms))

    def add(self, values: _Values) -> None:
        sums = np.zeros((self._sums.shape[2], values.rows.shape[1]))
        add_rows(sums, self._rows, 0, values.rows, values.of_search[self._inside])
        for target, places in zip(self._sums, (values.counts, values.totals), strict=True):
            for column, place in places.items():
                target[column] += sums[:, place]

    def tables(self, factors: list[int]) -> tuple[KeyedSums, KeyedSums]:
        """The sums by period and by bucket, each column times its factor."""
        sums = np.ascontiguousarray(self._sums.transpose(2, 0, 1)) * factors + 0.0
        sums = sums.reshape(-1, self._arms, *sums.shape[1:])
        return KeyedSums(self.periods, sums[: len(self.periods)]), KeyedSums(
            self.buckets, sums[len(self.periods) :]
        )


class ExperimentObserver(ListObserver[ArmSums]):
    name = NAME

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self._compared = compared_measures(settings)
        self._columns = columns_by_kind(self._compared)
        self.columns = [f"{NAME}/{each}" for columns in self._columns.values() for each in columns]
        self._controls = controls(settings)

    def observe(self, scored: Scored) -> None:
        searches, found = scored.searches, list(_experiments(scored.searches, scored.labels))
        if not found:
            return
        seconds, buckets = searches.rows["time"] // SECOND, user_buckets(searches.rows)
        measured: list[_Values] = []
        for kind, name, ids in found:
            used: list[int] = np.flatnonzero(np.bincount(ids)).tolist()
            present = {scored.labels.tags[id].value: id for id in used if id}
            results = _team_results(searches, scored.labels, name, ids) if kind == "interleaving" else {}
            present |= {scored.labels.tags[id].value: id for id, count in results.items() if count}
            arms = first_arms(present.keys() - {OTHER}, self._controls.get(name))
            if not arms:
                continue
            arm_of_label = np.full(max(present.values()) + 1, END)
            arm_of_label[[present[arm] for arm in arms]] = range(len(arms))
            arm, columns = arm_of_label[ids], self._columns[kind]
            if arm.max() == END:  # each search's label names a team that is not kept
                continue
            if kind == "interleaving":
                arm, values = _winners(searches, [Tag(kind, name, team) for team in arms], arm)
            else:
                values = measured = measured or list(self._measure(scored))
            tally = _BatchSums(arm, len(arms), seconds, buckets, len(columns))
            for each in values:
                tally.add(each)
            crowded = len(arms) < len(present)
            booked = [scored.sign * (f"{NAME}/{each}" in scored.booking.terms.columns) for each in columns]
            tables = tally.tables(booked)
            sums = ArmSums(kind, name, arms, crowded, columns, tally.shift, *tables, scored.booking.period)
            sums.team_results = {team: scored.sign * results[present[team]] for team in arms if results}
            self.items.append(sums)

    amend = observe

    def _measure(self, scored: Scored) -> Iterator[_Values]:
        """The batch's values of every compared measure, which all of its A/B tests share."""
        searches = scored.searches
        count, numbered = len(searches.rows), list(enumerate(self._compared, 1))
        own = {at: each.measure for at, each in numbered if each.measure.kind == "behaviour"}
        values = {at: measure.values(scored.behaviour) for at, measure in own.items()}
        yield _values({0: _anonymous(searches), **values}, np.arange(count))
        kinds, first = scored.kinds, len(numbered) + 1
        found = np.flatnonzero(kinds.any(axis=1)).tolist()
        places = (
            {first + kind // 2: at for at, kind in enumerate(found) if kind % 2 == odd} for odd in (0, 1)
        )
        yield _Values(np.ascontiguousarray(kinds[found].T), np.arange(count), *places)
        for basis, (rankings, of_search) in scored.graded.items():
            ranked = {at: each.measure for at, each in numbered if each.basis == basis and at not in own}
            if ranked and len(rankings.length):
                tops = scored.tops[basis]
                yield _values({at: measure.values(tops) for at, measure in ranked.items()}, of_search)


def columns_by_kind(compared: Sequence[Compared]) -> dict[Kind, list[str]]:
    return {
        "experiment": [ANONYMOUS, *(each.column for each in compared), *unlisted.COLUMNS],
        "interleaving": [ANONYMOUS, WINS],
    }


def controls(settings: Settings) -> dict[str, str]:
    """The variant that the settings name as the control, per experiment."""
    return {
        shortened(name): shortened(variant)
        for name, variant in settings.section(ExperimentSettings).experiment_control
    }


def _experiments(searches: Searches, labels: Labels) -> Iterator[tuple[Kind, str, LabelIds]]:
    """The experiments that occur in this batch, each with the label of every search."""
    for at, column in enumerate(labels.columns):
        if column and column.kind != "segment":
            ids = searches.labels[:, at]
            if column.kind == "interleaving":
                ids = ids * searches.having(INTERLEAVED)
            if ids.any():
                yield column.kind, column.name, ids


def _anonymous(searches: Searches) -> Floats:
    return np.equal(searches.rows["user"], 0).astype(np.float64)  # type: ignore[no-any-return]


def _values(columns: Mapping[int, Floats], of_search: Ints) -> _Values:
    """Pack columns of values, where NaN is no value, into as few as possible.

    Most columns have no NaN and can share one count, and many hold only zeros and need no total.
    """
    rows: list[Floats] = [np.ones(len(next(iter(columns.values()))))]
    counts, totals = {}, {}
    for column, values in columns.items():
        missing = np.isnan(values)
        if missing.all():
            continue
        counts[column] = 0
        if missing.any():
            counts[column], values = len(rows), np.where(missing, 0.0, values)
            rows.append(1.0 - missing)
        if values.any():
            totals[column] = len(rows)
            rows.append(values)
    return _Values(np.stack(rows, axis=1), of_search, counts, totals)


def _team_results(searches: Searches, labels: Labels, name: str, ids: LabelIds) -> dict[int, int]:
    """The number of results of each team, by its label. A search's own label names only one of its two."""
    rows = searches.rows[ids.nonzero()]
    owner, rank = spread(rows["results"])
    words = _team_words(searches, rows, owner, rank)
    named = {id: tag for id, tag in labels.tags.items() if (tag.kind, tag.name) == ("interleaving", name)}
    return {id: int(np.count_nonzero(words == word_of(tag))) for id, tag in named.items()}


def _team_words(searches: Searches, rows: Rows, owner: Ints, rank: Ints) -> Hashes:
    return searches.words[(rows["results_at"] + rows["results"] - 1)[owner] + rank]  # type: ignore[no-any-return]


def _winners(searches: Searches, teams: list[Tag], arm: Ints) -> tuple[Ints, list[_Values]]:
    """Each search's arm, and whether it was won. A search that a team won moves to that team's arm.

    A tie stays in the arm that its label names.
    """
    inside = np.flatnonzero(arm != END)
    rows = searches.rows[inside]
    owner, rank = listed_clicks(searches, rows)
    owned = _team_words(searches, rows, owner, rank)
    credit = np.array([np.bincount(owner[owned == word_of(team)], minlength=len(rows)) for team in teams])
    won = 2 * credit.max(axis=0) > credit.sum(axis=0)
    wins = np.zeros(len(searches.rows))
    arm[inside[won]], wins[inside[won]] = credit.argmax(axis=0)[won], 1
    return arm, [_values({0: _anonymous(searches), 1: wins}, np.arange(len(wins)))]
