"""The live judge's task: grades the lists of frequent queries, or a sample of retrieval spans."""

import contextlib
import heapq
import threading
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from monitor.base.hashing import hash_text
from monitor.base.stored import pack
from monitor.base.tables import distinct
from monitor.base.times import HOUR
from monitor.core.columns.rows import REFINED
from monitor.core.scoring.frequent import FrequentQueries
from monitor.core.scoring.model_basis import MODEL_DEPTH
from monitor.core.scoring.scored import Forgetful, Observer, Scored
from monitor.events.model import ModelJudgment
from monitor.features.judge.status import NAME
from monitor.features.port import Outcome, Task, TaskContext
from monitor.formats.otlp.retrievals import retrieval_of
from monitor.formats.otlp.searches import grades_record
from monitor.formats.otlp.spans import Span
from monitor.judgments.model.live import LiveJudge
from monitor.judgments.model.texts import contents_of, text_of
from monitor.sources.engines.engine import EngineClient

_MOST_WAITING = 1000  # lists, and spans
_LISTS_PER_BATCH = 256
_PER_STEP = 8
_MOST_CONTENTS = 10_000  # documents of spans whose text is at hand
_ENGINE_DEPTH = 30  # deeper than the top ten, since a site may reorder what its engine found

ShownList = tuple[str, tuple[str, ...]]  # a query and its top results


class _Sampled(NamedTuple):
    search_id: str
    query: str
    texts: dict[str, str]  # by document


class _UngradedLists(Forgetful):
    """Counts the lists of frequent queries that lack a model's grades. Nothing of them is stored."""

    name = NAME

    def __init__(
        self, frequent: FrequentQueries, waiting: dict[ShownList, int], lock: threading.Lock
    ) -> None:
        self._frequent, self._waiting, self._lock = frequent, waiting, lock

    def observe(self, scored: Scored) -> None:
        searches, rows = scored.searches, scored.searches.rows
        wanted = (rows["sample_bytes"] > 0) & (rows["results"] > 0) & ~searches.having(REFINED)
        wanted &= self._frequent.of(searches).frequent
        if "model" in scored.graded:
            wanted &= scored.graded["model"].of_search < 0
        chosen = np.flatnonzero(wanted)
        firsts, numbers = distinct(rows["query"][chosen] + rows["first_page"][chosen])
        counts = np.bincount(numbers)
        with self._lock:
            for at in np.argsort(-counts)[:_LISTS_PER_BATCH].tolist():
                search = int(chosen[firsts[at]])
                shown = searches.query_text(search), tuple(searches.sample(search)[1])
                self._waiting[shown] = self._waiting.get(shown, 0) + int(counts[at])
            if len(self._waiting) > 2 * _MOST_WAITING:
                for shown in sorted(self._waiting, key=self._waiting.__getitem__)[:-_MOST_WAITING]:
                    del self._waiting[shown]

    def drain(self, complete_until: int | None) -> None:
        """It hands nothing to a reporter."""


class JudgeTask(Task):
    name = NAME

    def __init__(self, context: TaskContext, judge: LiveJudge) -> None:
        self._context, self._judge, self._share = context, judge, context.settings.judge_sample
        self._lock = threading.Lock()
        self._lists: dict[ShownList, int] = {}  # with the searches that showed them
        self._tried_at: dict[ShownList, int] = {}
        self._spans: deque[_Sampled] = deque(maxlen=_MOST_WAITING)
        self._contents: dict[str, str] = {}
        self._told = b""

    def observers(self, frequent: FrequentQueries) -> list[Observer]:
        return [] if self._share else [_UngradedLists(frequent, self._lists, self._lock)]

    def see(self, span: Span) -> None:
        # The draw rests on the id alone, so a span that is sent again is drawn again.
        if span.failed or not span.id or hash_text(span.id) % 2**32 >= (self._share or 1) * 2**32:
            return
        try:
            retrieval = retrieval_of(span)
        except (ValueError, RecursionError):
            return
        if not (retrieval and retrieval.query and retrieval.documents) or retrieval.cut:
            return
        contents, top = contents_of(retrieval), [each.id for each in retrieval.documents[:MODEL_DEPTH]]
        texts = {doc: text for doc in top if (text := self._judge.documents.get(doc) or contents.get(doc))}
        if not self._share:
            for doc, text in texts.items():
                self._contents.pop(doc, None)
                self._contents[doc] = text  # now the newest
            while len(self._contents) > _MOST_CONTENTS:
                del self._contents[next(iter(self._contents))]
        elif texts.keys() == set(top):
            self._spans.append(_Sampled(span.id, retrieval.query, texts))

    def step(self) -> Outcome | None:
        if self._judge.available:
            self._grade_spans()
            self._grade_lists()
        status, changes = pack(self._judge.status()), self._judge.changes()
        told, self._told = self._told, status
        return Outcome(status, changes) if changes or status != told else None

    def _grade_spans(self) -> None:
        """Their grades go into the inbox as events, which amend the searches."""
        for _ in range(min(len(self._spans), _PER_STEP)):
            search_id, query, texts = sampled = self._spans.popleft()
            if grades := self._judge.grade_private(query, texts):
                now = self._context.clock()
                judgments = [ModelJudgment(doc, grade, None, search_id, now) for doc, grade in grades.items()]
                self._context.post(grades_record(judgments))
            elif not self._judge.available:
                self._spans.appendleft(sampled)
                return

    def _grade_lists(self) -> None:
        """The most shown first. One that stays without grades, as for lack of text, rests for an hour."""
        now = self._context.clock()
        with self._lock:
            self._tried_at = {shown: at for shown, at in self._tried_at.items() if now < at + HOUR}
            due = heapq.nlargest(
                _PER_STEP, self._lists.keys() - self._tried_at.keys(), self._lists.__getitem__
            )
        for shown in due:
            query, docs = shown
            whole = self._judge.has_grades(query, docs) or self._judge.grade(
                {query: docs}, self._texts(query, docs)
            )
            if not whole and not self._judge.available:
                return
            with self._lock:
                self._lists.pop(shown, None)
            if not whole:
                self._tried_at[shown] = now

    def _texts(self, query: str, docs: Sequence[str]) -> dict[str, str]:
        """Of the documents that `--documents` lacks: from spans, or else by asking each engine the query."""
        texts = {doc: text for doc in docs if (text := self._contents.get(doc))}
        for engine in self._context.settings.engines.values():
            if any(doc not in texts and doc not in self._judge.documents for doc in docs):
                with contextlib.closing(EngineClient(engine, _ENGINE_DEPTH, text="all")) as client:
                    texts = {doc: text_of(each) for doc, each in client.ask([query]).fields.items()} | texts
        return texts
