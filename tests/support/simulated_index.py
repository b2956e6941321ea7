"""A simulated index whose documents can be replaced, and a quick stand-in for the core's grading."""

import functools

import numpy as np

from monitor.comparison.lists import ListGrades, ResultList
from monitor.features.probes.alarm import ProbeAlarm


class Index:
    """Each query has 8 relevant documents, which score higher on average. nDCG@10 is about 0.4."""

    def __init__(self, queries, seed, documents=1400):
        self.random = np.random.default_rng(seed)
        self.queries = [f"query {number}" for number in range(queries)]
        self.ids, self._next_id = np.arange(documents), documents
        self.relevant = self.random.random((queries, documents)) < 8 / documents
        self.scores = self.random.normal(size=self.relevant.shape) + 2 * self.relevant
        self.grades = {
            q: set(map(str, np.flatnonzero(row))) for q, row in zip(self.queries, self.relevant, strict=True)
        }
        self._graded = functools.lru_cache(20_000)(self._grade)
        self.alarm, self.now = ProbeAlarm(), 0

    def replace(self, share, judged=False):
        """New documents are as good as the old ones. Unless `judged`, nobody grades them."""
        slots = self.random.choice(len(self.ids), round(share * len(self.ids)), replace=False)
        self.ids[slots] = self._next_id + np.arange(len(slots))
        self._next_id += len(slots)
        self.scores[:, slots] = (
            self.random.normal(size=(len(self.queries), len(slots))) + 2 * self.relevant[:, slots]
        )
        if judged:
            for query, row in zip(self.queries, self.relevant[:, slots], strict=True):
                self.grades[query] |= set(map(str, self.ids[slots[row]]))
            self._graded.cache_clear()

    def lists(self):
        # Term statistics shift with the documents, which swaps results that nearly tie.
        scores = self.scores + np.roll(self._jitter, self.random.integers(len(self.ids)), axis=1)
        top = np.argpartition(-scores, 10)[:, :10]
        top = np.take_along_axis(top, np.argsort(-np.take_along_axis(scores, top, 1)), 1)
        return {
            query: list(map(str, row))
            for query, row in zip(self.queries, self.ids[top].tolist(), strict=True)
        }

    @functools.cached_property
    def _jitter(self):
        return self.random.normal(0, 0.005, self.scores.shape)

    def probe(self, lists=None):
        """Give the alarm a run, and say whether it is firing."""
        self.now += 900_000
        run = lists or self.lists()
        self.alarm.add(run, self.grade(run), {}, self.grade, self.now)
        return bool(self.alarm.firing)

    def grade(self, run):
        return {query: [self._graded(query, tuple(docs))] for query, docs in run.items()}

    def _grade(self, query, docs):
        relevant = self.grades[query]
        ranks = np.array([rank for rank, doc in enumerate(docs, 1) if doc in relevant], np.int64)
        grades = (
            {"judgments": ListGrades(ranks, np.ones(len(ranks)), np.ones(len(relevant)))} if relevant else {}
        )
        return ResultList(query, np.array(list(map(hash, docs)), np.int64), list(docs), grades, 1)


def alarms_under_churn(queries, runs, seed, judged=False):
    """How often the alarm fires when 1% of the documents are replaced before each run."""
    index, firing = Index(queries, seed), [False]
    for _ in range(runs):
        index.replace(0.01, judged)
        firing.append(index.probe())
    return int((np.diff(np.array(firing, int)) > 0).sum())


def runs_until_decay_fires(queries, seed, churn):
    """Relevant documents lose a little of their lead in each run. Gives the runs, and the alarm."""
    index = Index(queries, seed)
    for runs in range(1, 200):
        if index.probe():
            return runs, index.alarm.firing["judgments"]
        index.replace(churn)
        index.scores -= 0.01 * index.relevant
    return None, None
