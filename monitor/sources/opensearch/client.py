"""The two requests that reading makes: for the indexes' settings, and for a batch of searches."""

import contextlib
import json
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Raw, Struct, field

from monitor.base.times import SECOND
from monitor.settings.opensearch import OpenSearchSettings
from monitor.sources.engines.client import Client, Limits, Request, RequestFailed
from monitor.sources.logins import login_headers

T = TypeVar("T")

_LIMITS = Limits(concurrency=1, rate=50, timeout=30 * SECOND, retries=1, reply_bytes=64 * 2**20)


class Index(Struct, rename=lambda name: f"index.{name}"):
    uuid: str  # differs for an index that was deleted and made again
    number_of_shards: int
    max_result_window: int = 10_000
    verified_before_close: bool = False
    history_uuid: str = field(default="", name="index.history.uuid")  # new after each restore over the index


_SETTINGS = ",".join(Index.__struct_encode_fields__)


class _Listed(Struct):
    settings: Index


class ShardSearch(NamedTuple):
    index_name: str
    shard: int
    body: dict[str, Any]


class Hit(Struct, gc=False, rename=lambda name: f"_{name}"):
    seq_no: int
    primary_term: int
    id: str = ""
    source: Raw = Raw()


class _Hits(Struct):
    hits: list[Hit] = field(default_factory=list)


class _Shards(Struct):
    successful: int = 0


class _Error(Struct):
    type: str = ""
    reason: str | None = None


class _Answer(Struct):
    hits: _Hits = field(default_factory=_Hits)
    shards: _Shards = field(default_factory=_Shards, name="_shards")
    timed_out: bool = False
    error: _Error | None = None


class _Answers(Struct):
    responses: list[_Answer]


class _Unreadable(RequestFailed):
    def __init__(self) -> None:
        super().__init__("the answer is not that of OpenSearch or Elasticsearch")


def numbered(numbers: list[int], size: int) -> dict[str, Any]:
    """The body of a search for the writes with these numbers."""
    return {"size": size, "sort": "_seq_no", "query": {"terms": {"_seq_no": numbers}}}


class IndexClient:
    """Its methods raise `RequestFailed`."""

    def __init__(self, url: str, settings: OpenSearchSettings) -> None:
        user, password = settings.opensearch_user, settings.read_opensearch_password()
        headers = login_headers("opensearch", user, password)
        if settings.opensearch_api_key:
            headers = {"Authorization": f"ApiKey {settings.opensearch_api_key.strip()}"}
        headers["Accept-Encoding"] = "identity"  # compressing would cost the engine as much as searching
        self._url = url.rstrip("/")
        self._client = Client(
            _LIMITS, headers=headers, secrets=[password or ""], ca_file=settings.opensearch_ca_file
        )

    def indexes(self, names: Collection[str]) -> dict[str, Index]:
        """The open indexes behind these names, aliases and patterns."""
        path = f"{quote(','.join(names), safe=',*')}/_settings/{_SETTINGS}"
        request = Request("GET", f"{self._url}/{path}?ignore_unavailable=true&flat_settings=true")
        listed = self._ask(request, dict[str, _Listed])
        return {
            name: each.settings for name, each in listed.items() if not each.settings.verified_before_close
        }

    def search(self, searches: Sequence[ShardSearch]) -> list[list[Hit] | RequestFailed]:
        """The hits of each search, or why it has no whole answer. The engine runs two at a time."""
        lines: list[dict[str, Any]] = []
        for index, shard, body in searches:
            lines.append({"index": index, "preference": f"_shards:{shard}"})
            lines.append({"seq_no_primary_term": True, "track_total_hits": False, **body})
        # No `filter_path`: it makes the engine parse every document, which more than doubles its work.
        url = f"{self._url}/_msearch?max_concurrent_searches=2"
        request = Request("POST", url, msgspec.json.Encoder().encode_lines(lines), "application/x-ndjson")
        try:
            answers = self._ask(request, _Answers).responses if searches else []
        except _Unreadable:
            return self._around_bad_document(searches)
        return [self._hits(search, answer) for search, answer in zip(searches, answers, strict=True)]

    def close(self) -> None:
        self._client.close()

    def _ask(self, request: Request, shape: type[T]) -> T:
        answer = self._client.send(request)
        try:
            with contextlib.suppress(ValueError):
                return msgspec.json.decode(answer, type=shape, strict=False)
            # A browser may have cut an emoji in two. The standard library reads that, and UTF-16 mends it.
            text = json.dumps(json.loads(answer.decode(errors="replace")), ensure_ascii=False)
            mended = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
            return msgspec.json.decode(mended, type=shape, strict=False)
        except (ValueError, RecursionError):
            raise _Unreadable from None

    def _around_bad_document(self, searches: Sequence[ShardSearch]) -> list[list[Hit] | RequestFailed]:
        """Ask for less and less, until only the document that spoils an answer lacks its `_source`.

        The engine hands documents on as they were written, also with comments or a thousand levels.
        """
        if len(searches) > 1:
            return [answer for search in searches for answer in self.search([search])]
        [(index, shard, body)] = searches
        if body.get("_source") is False:
            return [_Unreadable()]
        [hits] = self.search([ShardSearch(index, shard, body | {"_source": False})])
        if isinstance(hits, RequestFailed) or len(hits) < 2:
            return [hits]
        numbers, half = [hit.seq_no for hit in hits], len(hits) // 2
        whole: list[Hit] = []
        for some in (numbers[:half], numbers[half:]):
            [answer] = self.search([ShardSearch(index, shard, numbered(some, len(some)))])
            if isinstance(answer, RequestFailed):
                return [answer]
            whole += answer
        return [whole]

    def _hits(self, search: ShardSearch, answer: _Answer) -> list[Hit] | RequestFailed:
        if answer.shards.successful and not answer.timed_out:
            return answer.hits.hits
        cause = f"{answer.error.type}: {answer.error.reason}" if answer.error else "it gave no whole answer"
        return RequestFailed(f"index {search.index_name}, shard {search.shard}: {self._client.quote(cause)}")
