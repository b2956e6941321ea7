"""Whole searches, as the join hands them to scoring."""

from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.base.arrays import Bools, Floats, Hashes, Ints, LabelIds, Rows
from monitor.core.join.rules import DIGEST_SHIFT

JOINED_SEARCH = np.dtype(
    [
        ("id", "i8"),
        ("time", "i8"),
        ("user", "i8"),  # 0 without a user id
        ("query", "i8"),  # of the normalised text; 0 without one
        ("latency_ms", "f8"),  # NaN where it was not logged
        ("first_click_ms", "f8"),  # NaN without feedback
        ("flags", "i8"),
        ("typed_since", "i8"),  # earlier records of its id were keystrokes; ALWAYS where none was
        ("first_page", "i8"),  # a digest of that page's list, to tell a retry from a reused id; 0 for none
        # Spans of `words`. With INTERLEAVED, as many team tags follow the results (0 for no team).
        ("results_at", "i4"),
        ("results", "i4"),
        ("tags_at", "i4"),
        ("tags", "i4"),
        ("query_at", "i4"),
        ("query_bytes", "i4"),
        ("sample_at", "i4"),
        ("sample_bytes", "i4"),  # 0 unless the search is a sample
        # Spans of `grades`.
        ("clicks_at", "i4"),
        ("clicks", "i4"),  # one per result, by rank; those that were not retrieved come last, with rank 0
        ("judgments_at", "i4"),
        ("judgments", "i4"),  # judgments by search id, oldest first
    ]
)
GRADE = np.dtype([("doc", "i8"), ("grade", "f8"), ("rank", "i8")])

# Flags, beside those of monitor.core.columns.rows.
SUPERSEDED = 256
UNRANKED = 512  # an unknown list, and feedback without a position
OVER_CAP = 1024  # why it is excluded
TYPED_ON = 2048  # its user typed on, so only feedback keeps it from being SUPERSEDED
PRIVATE_QUERY = 4096  # it was rebuilt from memory, and had a query that could not be stored

USER_BUCKETS = 256
STAND_IN = 1  # the low 32 bits of a remembered user

NO_POOL, UNGRADED = -1, -2
POOLS = 2  # of a search, per kind of grader


class SearchPools(NamedTuple):
    """The judgments that searches were scored on. A pool is a set of documents with their grades."""

    # Per search: the pool that it shares with others of its query, and one that overrides that. NO_POOL where
    # it had none, and UNGRADED where its judgments have never been looked up. The same two of a model's
    # grades may follow.
    of_search: Ints
    bounds: Ints  # per pool: where its documents start
    docs: Hashes
    grades: Floats

    @classmethod
    def same_for(cls, searches: int, pool: int) -> "SearchPools":
        return cls(
            np.full((searches, POOLS), pool), np.zeros(1, np.int64), np.empty(0, np.int64), np.empty(0)
        )

    @property
    def of_people(self) -> "SearchPools":
        return self._replace(of_search=self.of_search[:, :POOLS].copy())

    @property
    def of_model(self) -> "SearchPools":
        return self._replace(of_search=self.of_search[:, POOLS:].copy())

    def part(self, which: Ints) -> "SearchPools":
        return self._replace(of_search=self.of_search[which])


@dataclass(frozen=True)
class Searches:
    """Searches to be scored, without the excluded and the superseded.

    A search that was rebuilt from memory, to be amended, has no text and no sample. Its `query` is 0 unless
    that may be stored, its `user` only names the bucket, and its documents are digests.
    """

    rows: Rows  # JOINED_SEARCH
    words: Hashes
    grades: Rows  # GRADE
    labels: LabelIds  # per search and column of `Labels`; 0 where the search has no value
    doc_shift: int = DIGEST_SHIFT  # shifts a document to its digest, which is the same in an amendment

    def having(self, flags: int) -> Bools:
        return np.not_equal(self.rows["flags"] & flags, 0)  # type: ignore[no-any-return]

    def query_text(self, search: int) -> str:
        """The query, normalised."""
        row = self.rows[search]
        return self._bytes(row["query_at"], row["query_bytes"]).decode()

    def query_texts(self, chosen: Ints, most_bytes: int = 2**31 - 1) -> list[bytes]:
        """The same for many searches, in UTF-8 and cut to `most_bytes`."""
        data, starts = self.words.view(np.uint8).data, self.rows["query_at"][chosen].astype(np.int64) * 8
        stops = starts + np.minimum(self.rows["query_bytes"][chosen], most_bytes)
        return [data[span].tobytes() for span in map(slice, starts.tolist(), stops.tolist())]

    def sample(self, search: int) -> tuple[str, list[str]]:
        """The search id and top results of a sample, as text. Other searches keep only hashes."""
        row = self.rows[search]
        search_id, *results = msgspec.json.decode(self._bytes(row["sample_at"], row["sample_bytes"]))
        return str(search_id), [str(doc) for doc in results]

    def _bytes(self, word: int, size: int) -> bytes:
        return self.words[word:].view(np.uint8)[:size].tobytes()


def user_buckets(rows: Rows) -> Hashes:
    """One of USER_BUCKETS per search, the same for all searches of a user. Others get one by their id."""
    return (np.where(rows["user"] != 0, rows["user"], rows["id"]) >> 32) & (USER_BUCKETS - 1)


def stand_in_users(users: Hashes) -> Hashes:
    """Users reduced to what may be stored: whether there was one, and the bucket."""
    return np.where(users != 0, users & (USER_BUCKETS - 1) << 32 | STAND_IN, 0)
