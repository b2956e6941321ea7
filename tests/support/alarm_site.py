"""A simulated site whose searches reach the alarm's own observer and analysis as columns, not as JSON.

Queries follow Zipf's law in a day pool and a worse night pool. A visit makes three searches on average, 30 s
apart, and has a keenness of its own. A search's value is its reciprocal rank, or a noisy judged score.
"""

import copy
import math
from types import SimpleNamespace
from typing import NamedTuple

import numba
import numpy as np

from monitor.base import hashing
from monitor.base.bounds import UNLIMITED
from monitor.base.times import DAY, HOUR, MINUTE, NEVER, SECOND
from monitor.core.columns.rows import LISTED
from monitor.core.join.searches import JOINED_SEARCH, Searches
from monitor.core.scoring.frequent import FrequentQueries
from monitor.core.scoring.judgments import Judgments
from monitor.core.scoring.labels import Labels, Limits
from monitor.events.tags import Tag, word_of
from monitor.features.alarm.analysis import Alarms
from monitor.features.alarm.feed import AlarmObserver
from monitor.features.port import View
from monitor.ledger.entry import Entry
from monitor.measures.rankings import Rankings
from monitor.runtime.bounds import OVER_FILES
from monitor.settings import Settings

MONDAY = 1_736_121_600_000
QUERIES = 100_000  # per pool
DEVICES, LOCALES = 3, 50
_BATCH = 30_000
_NORMAL = np.random.default_rng(0).normal(size=2**16)
_SEAT = np.dtype([("user", "i8"), ("rank", "i8"), ("night", "i8"), ("keenness", "f8"), ("segments", "i8")])


class Conditions(NamedTuple):
    rate: float = 2.0
    daily_mix: float = 0.3  # how far the night pool's share swings around a half
    judged: bool = False
    # Weekends have 40% less traffic, more night queries and 4% less keen users; so have nights.
    weekly: bool = False
    query_life: int = NEVER  # then a new query, of another quality, takes its rank
    segments: bool = False
    bots_a_day: int = 0  # each makes 600 searches, one a second, and never clicks
    workers: int = 1
    baselines: int = 2**18


class Fault(NamedTuple):
    drop: float = 0.0  # the chance that a search gets no click, or the share that a judged one loses
    ranks: tuple[int, ...] = (0,)  # of the day pool; 0 stands for every query


class Batch(NamedTuple):
    rows: np.ndarray
    words: np.ndarray  # each query's text
    values: np.ndarray
    segments: np.ndarray


_mix = hashing.mix.compiled


@numba.njit(inline="always")
def _uniform(state):
    state[0] += 0x2545F4914F6CDD1D
    return (_mix(_mix(0, state[0]), 0) & (2**53 - 1)) / 2**53


@numba.njit(cache=True, error_model="numpy")
def _simulate(state, seed, seats, start, stop, site, drop, broken, out):
    count, time, slow = 0, float(start), -1
    rate = night_share = keenness = 0.0
    while True:
        if int(time) // MINUTE != slow:
            slow, cycle = int(time) // MINUTE, math.sin(2 * math.pi * (time % DAY) / DAY)
            weekend = site.weekly and (time - MONDAY) // DAY % 7 >= 5
            rate = site.rate * (1 + cycle / 2) * (0.6 if weekend else 1) / SECOND
            night_share = 0.5 - site.daily_mix * cycle + 0.15 * weekend
            keenness = (0.96 if weekend else 1) * (1 + 0.02 * cycle * site.weekly)
        time -= math.log(1 - _uniform(state)) / rate
        if time >= stop or count == len(out.rows):
            return count
        seat = seats[int(_uniform(state) * len(seats))]
        draw = _uniform(state)
        if draw < 1 / 3 or not seat.user:
            seat.user, seat.keenness = _mix(0, state[0]), 0.5 + _uniform(state) / 2
            if site.segments:
                device, locale = int(_uniform(state) * DEVICES), int((LOCALES + 1) ** _uniform(state)) - 1
                seat.segments, seat.keenness = device * LOCALES + locale, seat.keenness * (1 - 0.1 * device)
        if draw < 0.8 or not seat.rank:  # three in ten of a visit's later searches repeat the query
            seat.rank = int(math.exp(_uniform(state) * math.log(QUERIES + 1)))
            seat.night = _uniform(state) < night_share
        query = _mix(_mix(0, seed), 2 * seat.rank + seat.night)
        if site.query_life != NEVER:
            query = _mix(query, (int(time) + query % site.query_life) // site.query_life)
        logit = 1.8 - 0.1 * math.log(seat.rank) - 0.6 * seat.night + _NORMAL[query >> 8 & (2**16 - 1)]
        quality, value = 1 / (1 + math.exp(-logit)), 0.0
        hit = broken[0] == 0
        for rank in broken:
            hit |= rank == seat.rank and not seat.night
        if site.judged:
            value = min(max(quality + 0.03 * _NORMAL[int(_uniform(state) * 2**16)], 0), 1) * (1 - drop * hit)
        elif not (hit and drop and _uniform(state) < drop):
            draw, unclicked, chance = _uniform(state), 1.0, seat.keenness * keenness * quality
            for rank in range(1, 11):
                unclicked *= 1 - chance / rank
                chance *= 0.8
                if draw >= unclicked:
                    value = 1 / rank
                    break
        row = out.rows[count]
        row.id, row.time, row.user, row.query = _mix(0, state[0]), int(time), seat.user, query
        row.flags, row.results, row.query_bytes, row.results_at, row.query_at = LISTED, 1, 8, count, count
        text, rank = ord("n") if seat.night else ord("d"), seat.rank
        for place in range(7, 0, -1):
            text, rank = text | (ord("0") + rank % 10) << 8 * place, rank // 10
        out.words[count], out.values[count], out.segments[count] = text, value, seat.segments
        count += 1


def query_text(rank: int) -> str:
    return f"d{rank:07}"


class Traffic:
    def __init__(self, seed: int, conditions: Conditions) -> None:
        self.conditions, self.fault, self._seed = conditions, Fault(), seed
        self._state = np.array([seed << 32])
        self._seats = np.zeros(max(1, round(30 * conditions.rate)), _SEAT)
        self.now = MONDAY + seed * 29 % 168 * HOUR  # starts are spread over the week

    def batches(self, length: int, longest: int = UNLIMITED):
        stop, rate = self.now + length, self.conditions.rate
        while self.now < stop:
            end = min(stop, self.now + min(longest, int(_BATCH / rate) * SECOND))
            room = int(1.6 * rate * (end - self.now) / SECOND) + 200
            out = Batch(
                np.zeros(room, JOINED_SEARCH), np.empty(room, int), np.empty(room), np.empty(room, int)
            )
            fault = self.fault.drop, np.array(self.fault.ranks)
            count = _simulate(
                self._state, self._seed, self._seats, self.now, end, self.conditions, *fault, out
            )
            batch = Batch(*(column[:count] for column in out))
            batch = self._with_bots(batch, end) if self.conditions.bots_a_day and count else batch
            self.now = end
            yield batch

    def _with_bots(self, batch: Batch, end: int) -> Batch:
        rng = np.random.default_rng([self._seed, self.now])
        bots = rng.poisson(self.conditions.bots_a_day * (end - self.now) / DAY)
        more = Batch(*(column[rng.integers(len(column), size=600 * bots)] for column in batch))
        more.rows["time"] = (rng.integers(self.now, end, (bots, 1)) + np.arange(600) * SECOND).ravel()
        more.rows["user"], more.values[:] = np.repeat(rng.integers(2**62, size=bots), 600), 0
        return Batch(*map(np.concatenate, zip(batch, more, strict=True)))


class Site:
    """Traffic, workers and a reporter's alarm."""

    def __init__(self, seed: int, conditions: Conditions) -> None:
        self.traffic, self._basis = Traffic(seed, conditions), "judgments" if conditions.judged else "clicks"
        self._settings = Settings.of(alarm=f"{self._basis}:RR", max_alarm_baselines=conditions.baselines)
        self._labels = Labels(Limits(2, 0, LOCALES, UNLIMITED), ())
        sizes = {"device": DEVICES, "locale": LOCALES} if conditions.segments else {}
        tags = [Tag("segment", name, str(value)) for name, size in sizes.items() for value in range(size)]
        self._labels.admit({word_of(tag): tag for tag in tags}, 0)
        ids = {tag: label for label, tag in self._labels.tags.items()}
        labels = np.array([ids[tag] for tag in tags], np.uint16)
        pairs = np.divmod(np.arange(DEVICES * LOCALES), LOCALES)
        self._label_ids = (
            np.c_[labels[pairs[0]], labels[DEVICES + pairs[1]]] if tags else labels.reshape(1, 0)
        )
        self._segments = dict.fromkeys([("all", "all"), *(tag[1:] for tag in tags)], 0)
        self._stored = [{} for _ in range(conditions.workers)]
        self._start_workers()
        self.alarms = Alarms(self._settings, OVER_FILES)

    def _start_workers(self) -> None:
        self._frequent = [FrequentQueries(Judgments(0)) for _ in self._stored]
        for frequent, stored in zip(self._frequent, self._stored, strict=True):
            frequent.restore(stored)
        self._observers = [AlarmObserver(self._settings, OVER_FILES, each) for each in self._frequent]

    def fork(self, fault: Fault) -> "Site":
        """The same site after a restart, with a fault from now on."""
        self._stored = [
            {key: value for key, value in (stored | frequent.changes()).items() if value}
            for frequent, stored in zip(self._frequent, self._stored, strict=True)
        ]
        other = copy.copy(self)
        other.traffic, other.alarms = copy.deepcopy(self.traffic), Alarms(self._settings, OVER_FILES)
        other.traffic.fault = fault
        other._start_workers()
        other.alarms.load(self.alarms.dump())
        return other

    def run(self, length: int, longest_batch: int = UNLIMITED) -> "Site":
        for batch in self.traffic.batches(length, longest_batch):
            self.take(batch)
        return self

    def take(self, batch: Batch) -> None:
        """The last worker's entry is the one that completes the batch's time."""
        workers = len(self._observers)
        for worker, observer in enumerate(self._observers):
            own = (batch.rows["id"] >> 40) % workers == worker if workers > 1 else slice(None)
            observer.observe(
                self._scored(batch.rows[own], batch.words, batch.values[own], batch.segments[own])
            )
            part, end = observer.drain(None), self.traffic.now if worker == workers - 1 else None
            entry = Entry(str(worker), end, end, 0, 0, {}, [], [], {observer.name: part} if part else {})
            self.alarms.fold(entry, View(end, {}, self._segments, [], None))

    def report(self) -> dict:
        return self.alarms.report(None, View(self.traffic.now, {}, self._segments, [], None))

    def _scored(self, rows, words, values, segments) -> SimpleNamespace:
        """What the observer reads of a `Scored`. Every search has a ranking and a pool of its own."""
        each, judged = np.arange(len(rows)), None
        if self._basis == "judgments":
            ones, digests = np.ones(len(rows), int), np.c_[rows["query"], rows["query"]]
            pools = len(rows), each, 1.0 * ones, None, digests
            rankings = Rankings("judgments", ones, ones > 0, each, each, ones, 1.0 * ones, *pools)
            judged = SimpleNamespace(of_search=each, rankings=rankings)
        return SimpleNamespace(
            searches=Searches(rows, words, None, self._label_ids.take(segments, axis=0)),
            labels=self._labels,
            now=NEVER,
            graded={self._basis: judged},
            behaviour=SimpleNamespace(clicked=values > 0, first_rank=values > 0),
            values=lambda measure, basis: values if measure.key == "RR" else np.ones(len(rows)),
        )
