"""The judge of a running service: spends a daily budget, and holds the grades by query that are in force."""

import logging
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from monitor.base.errors import SettingError
from monitor.base.hashing import hash_text
from monitor.base.stored import Changes, pack, unpack
from monitor.base.times import DAY, MINUTE, SECOND
from monitor.events.model import Judgment
from monitor.events.queries import normalise
from monitor.judgments.model.judge import Judge, Key
from monitor.judgments.model.port import JudgeStopped, Question
from monitor.judgments.model.texts import read_documents
from monitor.judgments.rows import JUDGMENT, JudgmentRows, judgment_rows
from monitor.settings import Settings

log = logging.getLogger(__name__)

_SPENT_KEY, _PREFIX = "judge/spent", "judge/grades/"
_MOST_QUERIES = 20_000  # the one that was graded longest ago gives way
_MOST_DOCS = 200  # of one query
_AT_A_TIME = 64  # pairs; a list is never split, so it may be a few more
_PAUSE_AFTER_FAILURE = 5 * MINUTE


class _Spent(msgspec.Struct):
    day: int = 0
    asked_today: int = 0
    asked: int = 0
    ungraded: int = 0
    tokens: int = 0


class _Graded(msgspec.Struct):
    """The grades of one query."""

    query: str
    time: int
    docs: dict[str, tuple[bytes, int]]  # the digest of what was asked, and the grade; the oldest first


class LiveJudge:
    """Any thread may call it, and one at a time asks the model. No failure of the model leaves it."""

    def __init__(self, settings: Settings, stored: Mapping[str, bytes], clock: Callable[[], int]) -> None:
        if settings.model_judgments:
            raise SettingError(
                "give either --model-judgments or --judge-model, so that two models' grades cannot mix;"
                " --judge-cache lets the service use the grades of `searchmon judge`"
            )
        self._settings, self._clock, self._judge = settings, clock, Judge(settings, settings.judge_cache)
        self.documents = read_documents(settings)
        self._asking, self._state = threading.Lock(), threading.Lock()
        self._problem: str | None = None
        self._failed_at = self._without_text = 0
        self._spent = unpack(stored[_SPENT_KEY], _Spent) if _SPENT_KEY in stored else _Spent()
        self._prefix = f"{_PREFIX}{settings.judge_id}/"
        kept = (unpack(stored[key], _Graded) for key in stored if key.startswith(self._prefix))
        self._graded = {each.query: each for each in sorted(kept, key=lambda each: each.time)}
        # Another model's or prompt's grades are deleted.
        self._changes: Changes = {
            key: None for key in stored if key.startswith(_PREFIX) and not key.startswith(self._prefix)
        }
        self._rows = {query: _rows(each) for query, each in self._graded.items()}
        self._publish()

    @property
    def available(self) -> bool:
        """Whether it would ask the model now."""
        return self._left() > 0 and not (
            self._problem and self._clock() < self._failed_at + _PAUSE_AFTER_FAILURE
        )

    def has_grades(self, query: str, docs: Sequence[str]) -> bool:
        """Whether all these documents have a grade for the query, which must be normalised."""
        return self._known(query).keys() >= set(docs)

    def grade(self, lists: Mapping[str, Sequence[str]], texts: Mapping[str, str], within: int = DAY) -> bool:
        """Grade what is new in these lists, whose queries may be stored. Returns whether all have grades now.

        `texts` has those of the documents that `--documents` may lack. It gives up after `within`.
        """
        deadline, new = time.monotonic() + within / SECOND, dict[tuple[str, str], Question]()
        normalised = dict(zip(normalise(list(lists)).texts(), lists.values(), strict=True))
        for query, docs in normalised.items():
            known = self._known(query)
            own = {
                doc: Question(query, text)
                for doc in docs
                if (text := self.documents.get(doc) or texts.get(doc))
            }
            if lacking := set(docs) - own.keys() - known.keys():
                self._without_text += len(lacking)  # the list cannot count, so nothing is spent on it
                continue
            new |= {
                (query, doc): question
                for doc, question in own.items()
                if doc not in known or known[doc][0] != self._judge.digest(question)
            }
            if len(new) >= _AT_A_TIME:
                self._grade_pairs(new, time.monotonic() < deadline)
                new = {}
        self._grade_pairs(new, time.monotonic() < deadline)
        return all(self.has_grades(query, docs) for query, docs in normalised.items())

    def grade_private(self, query: str, texts: Mapping[str, str]) -> dict[str, int]:
        """A grade for each of these documents, or none at all. Nothing of the query is stored."""
        [query] = normalise([query]).texts()
        questions = {doc: Question(query, text) for doc, text in texts.items()}
        self._ask(list(questions.values()), private=True)
        grades = self._grades(questions)
        return grades if len(grades) == len(texts) else {}

    def status(self) -> dict[str, Any]:
        budget, spent = self._settings.judge_budget, self._spent
        return {
            "model": self._settings.judge_model, "problem": self._problem, "budget": budget,
            "asked_today": budget - self._left(), "asked": spent.asked, "ungraded": spent.ungraded,
            "tokens": spent.tokens, "without_text": self._without_text,
        }  # fmt: skip

    def changes(self) -> Changes:
        with self._state:
            changes, self._changes = self._changes, {}
        return changes

    def _known(self, query: str) -> Mapping[str, tuple[bytes, int]]:
        with self._state:
            return self._graded[query].docs if query in self._graded else {}

    def _left(self) -> int:
        """How many more pairs today's budget allows."""
        is_today = self._spent.day >= self._clock() // DAY
        return self._settings.judge_budget - (self._spent.asked_today if is_today else 0)

    def _ask(self, questions: list[Question], *, private: bool = False) -> None:
        judge, spent = self._judge, self._spent
        with self._asking:
            asked, ungraded, tokens = judge.asked, judge.failures.total(), judge.tokens
            try:
                if not (self.available and (unasked := judge.unasked(questions))):
                    return
                judge.ask(unasked[: self._left()], private=private)
                if self._problem:
                    log.info("the judge answers again")
                self._problem = None
            except Exception as error:  # a local model may raise anything, as when memory runs out
                self._fail(error)
            spent.asked_today = self._settings.judge_budget - self._left() + judge.asked - asked
            spent.day = max(spent.day, self._clock() // DAY)
            spent.asked += judge.asked - asked
            spent.ungraded += judge.failures.total() - ungraded
            spent.tokens += judge.tokens - tokens
            with self._state:
                self._changes[_SPENT_KEY] = pack(spent)

    def _fail(self, error: Exception) -> None:
        problem = (
            str(error) if isinstance(error, JudgeStopped) else f"the judge raised {type(error).__name__}"
        )
        if problem != self._problem:
            log.warning("%s; scoring goes on, and the judge is tried again every few minutes", problem)
        self._problem, self._failed_at = problem, self._clock()

    def _grades(self, questions: Mapping[Key, Question]) -> dict[Key, int]:
        try:
            return self._judge.grades(questions)
        except JudgeStopped as error:  # the cache cannot be read
            self._fail(error)
            return {}

    def _grade_pairs(self, pairs: Mapping[tuple[str, str], Question], may_ask: bool) -> None:
        if pairs and may_ask:
            self._ask(list(pairs.values()))
        grades = self._grades(pairs)
        with self._state:
            for (query, doc), grade in grades.items():
                docs = self._graded.pop(query).docs if query in self._graded else {}
                docs = docs | {doc: (self._judge.digest(pairs[query, doc]), grade)}
                self._graded[query] = _Graded(query, self._clock(), dict(list(docs.items())[-_MOST_DOCS:]))
            for query in {query for query, _ in grades}:
                self._changes[self._key(query)] = pack(self._graded[query])
                self._rows[query] = _rows(self._graded[query])
            while len(self._graded) > _MOST_QUERIES:
                oldest = next(iter(self._graded))
                del self._graded[oldest], self._rows[oldest]
                self._changes[self._key(oldest)] = None
            if grades:
                self._publish()

    def _key(self, query: str) -> str:
        return f"{self._prefix}{hash_text(query)}"

    def _publish(self) -> None:
        """`rows` is replaced and never changed, so that another thread can tell a new one and keep it."""
        self.rows = JudgmentRows(np.frombuffer(bytearray().join(self._rows.values()), JUDGMENT), {})


def _rows(graded: _Graded) -> bytes:
    judgments = [Judgment(doc, grade, graded.query) for doc, (_, grade) in graded.docs.items()]
    return judgment_rows(judgments)[0].rows.tobytes()
