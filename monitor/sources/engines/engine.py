"""Asks one engine a set of queries."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from monitor.base.errors import SettingError, UserError
from monitor.base.plain import printable
from monitor.settings.engines import Engine
from monitor.sources.engines.answers import Answer, AnswerReader
from monitor.sources.engines.client import Client, Limits, RequestFailed
from monitor.sources.engines.requests import RequestBuilder

_RATE = 2000  # requests a second, where a person is waiting
_LONGEST_TITLE = 120
_NAMED_ERRORS = 3

Text = Literal["none", "title", "all"]


class Probe(NamedTuple):
    """One run of a set of queries. Each query has either an answer or an error."""

    engine: str
    answers: Mapping[str, Answer]
    errors: Mapping[str, str]

    @property
    def lists(self) -> dict[str, list[str]]:
        return {query: answer.results for query, answer in self.answers.items()}

    @property
    def fields(self) -> dict[str, dict[str, str]]:
        """By document: its fields of text."""
        return {
            doc: texts
            for answer in self.answers.values()
            for doc, texts in zip(answer.results, answer.texts, strict=True)
            if texts
        }

    @property
    def titles(self) -> dict[str, str]:
        """By document: the start of its first field of text."""
        first = {doc: next(iter(texts.values())) for doc, texts in self.fields.items()}
        return {doc: " ".join(text[:_LONGEST_TITLE].split()) for doc, text in first.items()}

    @property
    def problem(self) -> str | None:
        if not self.errors:
            return None
        queries = {cause: query for query, cause in reversed(list(self.errors.items()))}
        causes = list(dict.fromkeys(self.errors.values()))[:_NAMED_ERRORS]
        named = "; ".join(f'"{queries[cause][:80]}": {cause}' for cause in causes)
        total = len(self.errors) + len(self.answers)
        return printable(f'engine "{self.engine}": {len(self.errors):,} of {total:,} queries failed: {named}')

    def whole(self) -> "Probe":
        """This run, if every query was answered. Otherwise it raises UserError."""
        if self.problem:
            raise UserError(self.problem)
        return self


class EngineClient:
    """`text` says how much to fetch of each result. `rate` applies unless the engine has its own."""

    def __init__(self, engine: Engine, depth: int, *, text: Text = "title", rate: float = _RATE) -> None:
        self._name = engine.name
        named = engine.text if text == "all" else engine.text[:1]
        fields = () if text == "none" else named or ("title", "name")
        limits = Limits(
            concurrency=engine.concurrency,
            rate=engine.rate or rate,
            timeout=engine.timeout,
            reply_bytes=engine.max_reply_bytes,
        )
        try:
            self._requests, self._answers = (
                RequestBuilder(engine, depth, fields),
                AnswerReader(engine, fields),
            )
            self._client = Client(
                limits, headers=self._requests.headers, secrets=self._requests.secrets, ca_file=engine.ca_file
            )
        except ValueError as error:
            raise SettingError(f'engine "{engine.name}": {error}') from None

    def ask(self, queries: Sequence[str]) -> Probe:
        outcomes = self._client.read_all(map(self._requests.of, queries), self._read)
        by_query = dict(zip(queries, outcomes, strict=True))
        return Probe(
            self._name,
            {query: each for query, each in by_query.items() if isinstance(each, Answer)},
            {query: str(each) for query, each in by_query.items() if isinstance(each, RequestFailed)},
        )

    def close(self) -> None:
        self._client.close()

    def _read(self, body: bytes, seconds: float) -> Answer:
        try:
            return self._answers.read(body, seconds)
        except (ValueError, TypeError) as error:  # JMESPath raises either for values of the wrong type
            raise RequestFailed(self._client.quote(str(error))) from None
