"""Asks a model behind an OpenAI-compatible API, about one pair at a time."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import msgspec

from monitor.judgments.model.port import TOP_GRADE, JudgeStopped, ModelAnswer, Question
from monitor.settings import Settings
from monitor.settings.judge import PROMPT
from monitor.settings.secrets import read_secret
from monitor.sources.engines.client import Client, Limits, Request, RequestFailed

_GRADES = list(range(TOP_GRADE + 1))
_SCHEMA = {
    "type": "object",
    "properties": {"grade": {"type": "integer", "enum": _GRADES}},
    "required": ["grade"],
    "additionalProperties": False,
}
# Some models refuse one of these by name, and are then asked without it.
_OPTIONS = {
    "temperature": 0,
    "response_format": {
        "type": "json_schema",
        "json_schema": {"name": "grade", "strict": True, "schema": _SCHEMA},
    },
}
_SPENT = b"insufficient_quota"
_ABOUT_ONE_PAIR = (400, 413, 422)  # as for a text that is too long, or that a filter blocks
_FAILURES_TO_STOP = 20  # in a row


class _Message(msgspec.Struct):
    content: str | None = None
    refusal: str | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Usage(msgspec.Struct):
    total_tokens: int | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]
    usage: _Usage | None = None


class _Graded(msgspec.Struct):
    grade: float


class ChatModel:
    def __init__(self, settings: Settings) -> None:
        key = read_secret("judge_key", settings.judge_key, settings.judge_key_file)
        limits = Limits(
            concurrency=settings.judge_concurrency,
            rate=settings.judge_rate / 60,
            timeout=settings.judge_timeout,
            retries=4,
            reply_bytes=2**20,
            is_final=lambda body: _SPENT in body,
        )
        self._client = Client(limits, headers={"Authorization": f"Bearer {key}"} if key else {})
        self._settings, self._options = settings, dict[str, Any](_OPTIONS)
        self._failures = 0

    def ask(self, questions: Sequence[Question], take: Callable[[Question, ModelAnswer], None]) -> None:
        stop = threading.Event()

        def work(question: Question) -> None:
            if stop.is_set():
                return
            try:
                take(question, answer := self._answer(question))
                self._failures = self._failures + 1 if answer.grade is None else 0
                if self._failures >= _FAILURES_TO_STOP:
                    raise JudgeStopped(f"{self._failures} pairs in a row got no grade: {answer.cause}")
            except BaseException:
                stop.set()
                raise

        # Leaving the pool waits for the answers under way, which are paid for.
        with ThreadPoolExecutor(self._settings.judge_concurrency) as pool:
            list(pool.map(work, questions))

    def close(self) -> None:
        self._client.close()

    def _answer(self, question: Question) -> ModelAnswer:
        options = self._options
        # As JSON in a message of its own, a document cannot pass for a part of the instructions.
        pair = msgspec.json.encode({"query": question.query, "document": question.text}).decode()
        messages = [
            {"role": "system", "content": self._settings.judge_prompt or PROMPT},
            {"role": "user", "content": pair},
        ]
        body = msgspec.json.encode({"model": self._settings.judge_model, "messages": messages, **options})
        try:
            return _read(
                self._client.send(Request("POST", f"{self._settings.judge_url}/chat/completions", body))
            )
        except RequestFailed as failure:
            if failure.status not in _ABOUT_ONE_PAIR:
                raise JudgeStopped(_why_stopped(failure)) from None
            if refused := [name for name in options if name.encode() in failure.body and name not in pair]:
                self._options = {name: value for name, value in self._options.items() if name not in refused}
                return self._answer(question)
            return ModelAnswer(None, f"the API answered {failure.status}")


def _why_stopped(failure: RequestFailed) -> str:
    """A server's own words are left out: they may repeat a query, or a part of the key."""
    if _SPENT in failure.body or failure.status == 402:
        return "the judge's quota is spent"
    if failure.status in (401, 403):
        return f"the judge refused the key ({failure.status}); check SEARCHMON_JUDGE_KEY"
    if failure.status == 404:
        return "the judge answered 404; check --judge-model, and that --judge-url ends as its API does (/v1)"
    if failure.status == 429:
        return "the judge's rate limit does not let up; lower --judge-rate"
    return f"the judge answered {failure.status}" if failure.status else f"the judge at {failure}"


def _read(body: bytes) -> ModelAnswer:
    try:
        completion = msgspec.json.decode(body, type=_Completion)
        [choice, *_] = completion.choices
    except (ValueError, RecursionError):
        return ModelAnswer(None, "the reply is no chat completion")
    tokens = (completion.usage and completion.usage.total_tokens) or 0
    if choice.message.refusal or choice.finish_reason == "content_filter":
        return ModelAnswer(None, "the model refused", tokens)
    if choice.finish_reason == "length":
        return ModelAnswer(None, "the reply was cut off", tokens)
    unfenced = (choice.message.content or "").strip().strip("`").removeprefix("json")
    try:
        grade = msgspec.json.decode(unfenced, type=_Graded).grade
    except (ValueError, RecursionError):
        return ModelAnswer(None, "the reply is no JSON object with a `grade`", tokens)
    if grade not in _GRADES:
        return ModelAnswer(None, f"the grade is not one of 0 to {TOP_GRADE}", tokens)
    return ModelAnswer(int(grade), tokens=tokens)
