"""Simulated experiments, fed as columns to the product's own observers and analyses.

Queries follow Zipf's law. 50,000 users of very unequal activity come back for visits of three searches on
average, and some click more readily than others. Rank k is looked at with chance 1/k.
"""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from monitor import random_swap, team_draft
from monitor.base.bounds import UNLIMITED
from monitor.core.columns.rows import INTERLEAVED, LISTED, RANDOMIZED
from monitor.core.join.searches import GRADE, JOINED_SEARCH, Searches
from monitor.core.scoring.bookings import Bookings, Terms
from monitor.core.scoring.frequent import FrequentQueries
from monitor.core.scoring.judgments import Judgments
from monitor.core.scoring.labels import Labels, Limits
from monitor.core.scoring.scored import Scored
from monitor.events.tags import Tag, word_of
from monitor.features.experiments.analysis import Experiments
from monitor.features.experiments.observer import ExperimentObserver
from monitor.features.position_bias.analysis import PositionBias
from monitor.features.position_bias.observer import PositionObserver
from monitor.ledger.entry import Entry
from monitor.runtime.bounds import OVER_FILES
from monitor.runtime.reporter import Reporter
from monitor.settings import Settings
from monitor.simulator.visits import scramble

QUERIES, USERS, RANKS = 100_000, 50_000, 10
LOOKED_AT = 1 / np.arange(1, RANKS + 1)
SIDES = ("control", "v2")
HEAVY = 1.5  # a spread of activity at which 1% of the users make a fifth of the searches
RAMP_AT = 30_000  # searches; the variant's share goes from 10% to 50%
CHANGES = ("ranks 1 and 2 swapped", "noisier scores", "every 20th query reversed", "ranks 3 and 8 swapped")
_SETTINGS = Settings.of(measure=["RR"])


class Catalogue(NamedTuple):
    attraction: np.ndarray  # per query and document; the control ranks documents in this order
    orders: dict[str, np.ndarray]  # per change and query


@functools.cache
def catalogue() -> Catalogue:
    rng = np.random.default_rng(0)
    quality = 1 / (1 + np.exp(0.1 * np.log1p(np.arange(QUERIES)) - 1.8 - rng.normal(size=QUERIES)))
    attraction = quality[:, None] * 0.8 ** np.arange(RANKS)
    scores = np.log(attraction) + rng.normal(0, 0.3, attraction.shape)
    order = np.argsort(-scores, axis=1)
    attraction, scores = np.take_along_axis(attraction, order, 1), np.take_along_axis(scores, order, 1)
    usual = np.tile(np.arange(RANKS), (QUERIES, 1))
    orders = (
        usual[:, [1, 0, *range(2, RANKS)]],
        np.argsort(-scores - rng.normal(0, 0.2, scores.shape), axis=1),
        np.where(np.arange(QUERIES)[:, None] % 20 == 19, usual[:, ::-1], usual),
        usual[:, [0, 1, 7, 3, 4, 5, 6, 2, 8, 9]],
    )
    return Catalogue(attraction, {"none": usual, **dict(zip(CHANGES, orders, strict=True))})


@functools.cache
def true_rr(change: str) -> float:
    """The expected reciprocal rank, computed and not sampled."""
    popularity = np.diff(np.log1p(np.arange(QUERIES + 1))) / np.log1p(QUERIES)
    looked = np.take_along_axis(catalogue().attraction, catalogue().orders[change], 1) * LOOKED_AT
    total = 0.0
    for point, weight in zip(*np.polynomial.legendre.leggauss(6), strict=True):
        chance = looked * (0.75 + point / 4)
        first = chance * np.cumprod(1 - chance, axis=1) / (1 - chance)
        total += weight / 2 * popularity @ first @ (1 / np.arange(1, RANKS + 1))
    return total


def looks(first: int, last: int, growth: float) -> list[int]:
    """After how many searches the report is read."""
    return np.geomspace(first, last, round(np.log(last / first) / np.log1p(growth)) + 1).astype(int).tolist()


class Visits(NamedTuple):
    number: np.ndarray
    user: np.ndarray
    query: np.ndarray


class Trial:
    """One population of users, and one worker and reporter that watch them."""

    def __init__(self, seed: int, kind: str = "experiment", names: int = 1, spread: float = 1.0) -> None:
        """`spread` is the standard deviation of the logarithm of users' activity."""
        self.rng, self._seed, self._done = np.random.default_rng(seed), seed, 0
        self._activity = self.rng.lognormal(0, spread, USERS).cumsum()
        self._keenness = self.rng.uniform(0.5, 1, USERS)
        self._labels = Labels(Limits(0, names, 2, UNLIMITED), ())
        self.tags = [[Tag(kind, f"test{name}", side) for side in SIDES] for name in range(names)]
        self._labels.admit({word_of(tag): tag for pair in self.tags for tag in pair}, 0)
        ids = {tag: label for label, tag in self._labels.tags.items()}
        self.label_ids = np.array([[ids[tag] for tag in pair] for pair in self.tags], np.uint16)
        self._observers = (
            ExperimentObserver(_SETTINGS),
            PositionObserver(FrequentQueries(_no_judgments())),
        )
        self._analyses = Experiments(_SETTINGS, OVER_FILES), PositionBias()

    def visits_until(self, end: int) -> Visits:
        number, self._done = np.arange(self._done, end), end
        draws = self.rng.random((4, len(number)))
        starts, fresh = draws[0] < 1 / 3, (draws[0] < 1 / 3) | (draws[1] > 0.3)
        visit, asked = (np.maximum.accumulate(np.arange(len(number)) * new) for new in (starts, fresh))
        user = np.searchsorted(self._activity, draws[2] * self._activity[-1])[visit]
        return Visits(number, user, ((QUERIES + 1) ** draws[3]).astype(int)[asked] - 1)

    def clicks(self, visits: Visits, attraction: np.ndarray) -> np.ndarray:
        chance = attraction * LOOKED_AT * self._keenness[visits.user, None]
        return self.rng.random(chance.shape, np.float32) < chance

    def report(self, visits: Visits, clicks: np.ndarray, labels: np.ndarray, words=None, flags=0) -> dict:
        """`words` has a row per search: its results, and then any teams."""
        rows, (owner, rank) = np.zeros(len(clicks), JOINED_SEARCH), clicks.nonzero()
        rows["time"], rows["user"] = visits.number * 500, scramble(visits.user + 1, self._seed)
        rows["flags"], rows["results"], rows["latency_ms"] = LISTED | flags, RANKS, np.nan
        counts = np.bincount(owner, minlength=len(rows))
        rows["clicks"], rows["clicks_at"] = counts, counts.cumsum() - counts
        grades = np.ones(len(rank), GRADE)
        grades["rank"] = rank + 1
        if words is None:
            words = np.empty(0, np.int64)
        else:
            rows["query"], rows["results_at"] = (
                scramble(visits.query, 1),
                np.arange(len(rows)) * words.shape[1],
            )
        searches = Searches(rows, words.ravel(), grades, labels)
        booking = Bookings(Terms(0, 0, frozenset(self._observers[0].columns), frozenset(), ())).current(0)
        scored, found = Scored(searches, self._labels, _no_judgments(), booking), {}
        for observer, analysis in zip(self._observers, self._analyses, strict=True):
            observer.observe(scored)
            if part := observer.drain(None):
                analysis.fold(Entry("all", 0, 0, 0, 0, {}, [], [], {observer.name: part}), _view())
                found |= analysis.report(None, _view())
        return found


@functools.cache
def _no_judgments() -> Judgments:
    return Judgments(1)


@functools.cache
def _view():
    return Reporter(_SETTINGS).view


class Look(NamedTuple):
    searches: int
    rows: list[dict]  # those that decide
    t_test: np.ndarray  # per test: whether a plain t-test at 5% sees a difference


def ab_test(
    seed: int, ends: list[int], change="none", *, ramp=False, drift=0.0, tests=1, spread=1.0
) -> Iterator[Look]:
    """Several A/A `tests` can share the traffic, each with its own assignment of users."""
    trial, sums = Trial(seed, names=tests, spread=spread), np.zeros((3, 2, tests))
    tickets = trial.rng.random((USERS, tests), np.float32)
    for end in ends:
        visits = trial.visits_until(end)
        treated = tickets[visits.user] < np.where(ramp & (visits.number < RAMP_AT), 0.1, 0.5)[:, None]
        attraction = catalogue().attraction[visits.query]
        if change != "none":
            changed = np.take_along_axis(attraction, catalogue().orders[change][visits.query], 1)
            attraction = np.where(treated, changed, attraction)
        clicks = trial.clicks(visits, attraction * (1 - drift * visits.number / ends[-1])[:, None])
        rows = trial.report(visits, clicks, np.where(treated, *trial.label_ids.T[::-1]))["experiments"]

        powers = (clicks.any(axis=1) / (clicks.argmax(axis=1) + 1)) ** np.arange(3)[:, None]
        sums += np.stack([powers @ ~treated, powers @ treated], axis=1)
        count, mean, square = sums[0], sums[1] / sums[0], sums[2] / sums[0]
        t_test = np.abs(mean[1] - mean[0]) > 1.96 * np.sqrt(((square - mean**2) / (count - 1)).sum(axis=0))
        yield Look(end, [row for row in rows if row["role"] == "decides"], t_test)


def interleaving(seed: int, ends: list[int], change: str, *, blind=False) -> Iterator[Look]:
    """With `blind`, clicks depend on the rank alone."""
    trial, usual = Trial(seed, "interleaving"), list(range(RANKS))
    word = {None: 0, **{tag.value: word_of(tag) for tag in trial.tags[0]}}
    for end in ends:
        visits = trial.visits_until(end)
        drafts = [
            team_draft(f"{seed}-{number}", "test", {"control": usual, "v2": order})
            for number, order in enumerate(
                catalogue().orders[change][visits.query].tolist(), visits.number[0]
            )
        ]
        words = np.array([[*docs, *map(word.get, field["teams"])] for docs, field in drafts])
        attraction = catalogue().attraction[visits.query[:, None], words[:, :RANKS]]
        clicks = trial.clicks(visits, np.full_like(attraction, 0.4) if blind else attraction)
        labels = np.full((len(words), 1), trial.label_ids[0, 0])  # either team's label will do
        report = trial.report(visits, clicks, labels, words, INTERLEAVED)
        yield Look(end, report["experiments"], np.empty(0, bool))


def position_bias(seed: int, searches: int, shuffling: str) -> dict:
    """`shuffling` is "swap", "shuffle" or "none". Every search is marked as randomised."""
    trial = Trial(seed)
    visits, docs = trial.visits_until(searches), np.tile(np.arange(RANKS), (searches, 1))
    if shuffling == "swap":
        docs = np.array([random_swap(f"{seed}-{number}", range(RANKS))[0] for number in range(searches)])
    elif shuffling == "shuffle":
        docs = trial.rng.permuted(docs, axis=1)
    clicks = trial.clicks(visits, catalogue().attraction[visits.query[:, None], docs])
    return trial.report(visits, clicks, np.zeros((searches, 1), np.uint16), scramble(docs, 2), RANDOMIZED)


def false_verdicts(seed: int, ends: list[int], *, ramp: bool, tests: int) -> tuple[int, int]:
    """How many A/A tests ever got a verdict from the product, and from the t-test, as quality falls."""
    ours, t_test = set(), np.zeros(tests, bool)
    for look in ab_test(seed, ends, ramp=ramp, drift=0.2, tests=tests, spread=HEAVY):
        ours |= {row["experiment"] for row in look.rows if row["verdict"] != "undecided"}
        t_test |= look.t_test
    return len(ours), int(t_test.sum())


def always_covers(seed: int, ends: list[int], change: str, *, ramp: bool) -> bool:
    truth = true_rr(change) - true_rr("none")
    return all(
        look.rows[0]["low"] <= truth <= look.rows[0]["high"]
        for look in ab_test(seed, ends, change, ramp=ramp, spread=HEAVY)
    )


def decision(watched: Iterator[Look]) -> tuple[float, str]:
    """After how many searches the first verdict came, and what it was."""
    found = ((look.searches, row["verdict"]) for look in watched for row in look.rows)
    return next((each for each in found if each[1] != "undecided"), (np.inf, "undecided"))


def propensity_error(report: dict) -> float | None:
    """The mean relative error over ranks 2 to 10, or None where the estimate is refused."""
    found = np.array([row["propensity"] for row in report["position_bias"]])
    return float(np.abs(found / LOOKED_AT - 1)[1:].mean()) if len(found) else None
