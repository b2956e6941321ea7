"""What is asked of a model that grades."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from monitor.base.errors import UserError

TOP_GRADE = 3


class Question(NamedTuple):
    query: str
    text: str  # of the document


class ModelAnswer(NamedTuple):
    grade: int | None
    cause: str = ""  # why there is no grade; it quotes neither the query nor the document
    tokens: int = 0


class JudgeStopped(UserError):
    """More questions would be in vain, as after a refused key."""


class Model(Protocol):
    def ask(self, questions: Sequence[Question], take: Callable[[Question, ModelAnswer], None]) -> None:
        """Give each answer to `take` as it comes, on any thread. May raise `JudgeStopped`."""

    def close(self) -> None: ...
