"""Gets grades from a model, and asks it about no pair twice."""

import hashlib
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TypeVar

from monitor.base.errors import SettingError
from monitor.judgments.model.cache import Cache
from monitor.judgments.model.cross_encoder import CrossEncoder
from monitor.judgments.model.port import Model, ModelAnswer, Question
from monitor.settings import Settings

_MOST_IN_MEMORY = 500_000

Key = TypeVar("Key")


class Judge:
    """A model and its known grades. A pair that got none is asked about again in the next run."""

    def __init__(self, settings: Settings, cache: str | Path | None) -> None:
        self.asked = self.tokens = 0
        self.failures: Counter[str] = Counter()  # by cause
        self._id, self._model = settings.judge_id, _model(settings)
        self._cache = Cache(Path(cache).expanduser()) if cache else None
        self._answers: dict[bytes, int | None] = {}
        self._lock = threading.Lock()

    def digest(self, question: Question) -> bytes:
        asked = f"{self._id} {len(question.query)} {question.query}{question.text}"
        return hashlib.sha256(asked.encode(errors="replace")).digest()[:16]

    def grades(self, questions: Mapping[Key, Question]) -> dict[Key, int]:
        """The grades that are known already. It asks nothing."""
        return {key: grade for key, each in questions.items() if (grade := self._grade(each)) is not None}

    def _grade(self, question: Question) -> int | None:
        with self._lock:
            grade = self._answers.get(digest := self.digest(question))
            return self._cache.get(digest) if grade is None and self._cache else grade

    def unasked(self, questions: Iterable[Question]) -> list[Question]:
        """The questions that have not been asked yet, without repeats and in the same order."""
        distinct = dict.fromkeys(questions)
        return [
            each for each in distinct if self.digest(each) not in self._answers and self._grade(each) is None
        ]

    def ask(
        self, questions: list[Question], *, private: bool = False, progress: Callable[[], None] = lambda: None
    ) -> None:
        """May raise `JudgeStopped`, keeping the grades so far. Those of `private` queries reach no file."""

        def take(question: Question, answer: ModelAnswer) -> None:
            with self._lock:
                self.asked, self.tokens = self.asked + 1, self.tokens + answer.tokens
                self._answers[digest := self.digest(question)] = answer.grade
                if answer.grade is None:
                    self.failures[answer.cause] += 1
                elif self._cache and not private:
                    self._cache.put(digest, answer.grade)
                progress()

        if len(self._answers) > _MOST_IN_MEMORY:
            self._answers.clear()
        if questions:
            self._model.ask(questions, take)

    def close(self) -> None:
        self._model.close()
        if self._cache:
            self._cache.close()


def _model(settings: Settings) -> Model:
    if not settings.judge_model:
        raise SettingError("no judge is set; give --judge-model, and for an API --judge-url")
    if settings.judge_url:
        from monitor.judgments.model.chat import ChatModel  # aiohttp is slow to import

        return ChatModel(settings)
    if settings.judge_prompt:
        raise SettingError("--judge-prompt needs --judge-url: a cross-encoder takes no instructions")
    return CrossEncoder(settings.judge_model)
