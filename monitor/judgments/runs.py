"""Reads runs as one search per query: TREC's six columns, MS MARCO's three, or nested dicts of scores."""

import itertools
import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from monitor.events.model import ABSENT, Refused, Search
from monitor.events.queries import normalise
from monitor.judgments import nested
from monitor.judgments.topics import Topics
from monitor.sources.files.delimited import checked_id
from monitor.sources.files.opening import JSON_LINE, Unreadable
from monitor.sources.files.text import first_lines, is_number, most, text_lines

RUN = "run"  # the dimension whose segments tell several runs apart

_FIELDS = 6
_MAY_BE_RESPELLED = re.compile(r"[.+０-９]").search
_NO_RESULT = Refused("malformed", 'expected "qid iter docno rank score tag", with a number for the score')
_NO_RANK = Refused("malformed", 'expected "qid docno rank", with a whole number for the rank')


def is_run(head: bytes) -> bool:
    if JSON_LINE.search(head):
        return nested.is_nested(head)
    return is_trec_run(lines := first_lines(head)) or ranked_depth(lines) > 1


def is_trec_run(lines: Sequence[str]) -> bool:
    return most(
        len(fields) == _FIELDS and "{" not in fields[0] and is_number(fields[3]) and is_number(fields[4])
        for fields in map(str.split, lines)
        if not fields[1:] or not fields[1].startswith("qid:")
    )


def ranked_depth(lines: Sequence[str]) -> int:
    r"""The length of the longest list in lines of "qid docno rank", or 0 if they are something else.

    Grades have the same form, but they repeat within a query, and few queries have just 1, 2, 3 and so on.

    >>> ranked_depth(["q\ta\t1", "q\tb\t2"]), ranked_depth(["q\ta\t1", "q\tb\t1"]), ranked_depth(["q a 2"])
    (2, 0, 0)
    """
    ranks = defaultdict(list)
    rows = list(map(_ranked, lines))
    for topic, _, rank in filter(None, rows):
        ranks[topic].append(rank)
    counted = (min(some) <= 1 and len(set(some)) == len(some) for some in ranks.values())
    return max(map(len, ranks.values())) if most(rows) and rows[0] and all(counted) else 0


def _ranked(line: str) -> tuple[str, str, int] | None:
    fields = [field.strip().strip('"') for field in line.rstrip().split("\t" if "\t" in line else None)]
    try:
        topic, doc, rank = map(checked_id, fields) if _MAY_BE_RESPELLED(line) else fields
    except ValueError:
        return None
    return (topic, doc, int(rank)) if topic and doc and rank.isdecimal() and len(rank) < 10 else None


class Run:
    """The results of one run. A query's lines may lie anywhere, so all are held, in about 20 bytes each."""

    def __init__(self) -> None:
        self._topics: dict[str, tuple[array[float], bytearray]] = defaultdict(
            lambda: (array("d"), bytearray())
        )
        self._by_rank = False  # the scores are ranks, negated

    def read(self, head: bytes, chunks: Iterable[bytes]) -> Iterator[tuple[int, Refused]]:
        """Take in the run. Yields the number of each line that is dropped, and why."""
        if nested.is_nested(head):
            for topic, scores in nested.read(chunks, float):
                docs = "".join(doc.replace("\0", " ") + "\0" for doc in scores)
                self._topics[topic] = array("d", scores.values()), bytearray(docs.encode())
            return
        sample = first_lines(head)
        self._by_rank = not is_trec_run(sample) and most(map(_ranked, sample))
        fields_of = _ranked if self._by_rank else _scored
        for number, line in enumerate(text_lines(chunks), 1):
            if line.isspace() or line[0] == "#":
                continue
            if "\0" not in line and (fields := fields_of(line)):
                held, ids = self._topics[fields[0]]
                held.append(-fields[2] if self._by_rank else fields[2])
                ids += f"{fields[1]}\0".encode(errors="replace")
            else:
                yield number, _NO_RANK if self._by_rank else _NO_RESULT

    def searches(self, name: str | None, topics: Topics, max_results: int) -> Iterator[Search]:
        """A search per query, in trec_eval's order of results: by score, then by id, both descending."""
        queries = [topics.queries(topic)[0] for topic in self._topics]
        _check_distinct(list(self._topics), queries)
        segment = msgspec.Raw(msgspec.json.encode({RUN: name})) if name else ABSENT
        first = 0 if self._by_rank and any(0 in scores for scores, _ in self._topics.values()) else 1
        for query, (topic, (scores, joined)) in zip(queries, self._topics.items(), strict=True):
            scored = sorted(zip(scores, joined.decode().split("\0")[:-1], strict=True), reverse=True)
            docs = [doc for _, doc in scored]
            if len(set(docs)) < len(docs):
                [(doc, _)] = Counter(docs).most_common(1)
                raise Unreadable(f"query {topic!r} lists the document {doc!r} more than once")
            if self._depth(scores, first) > max_results:
                deepest = max(self._depth(scores, first) for scores, _ in self._topics.values())
                raise Unreadable(
                    f"query {topic!r} has over {max_results} results; set --max-results {deepest}"
                )
            if self._by_rank:
                docs = _at_their_ranks(topic, scored, first)
            results = msgspec.Raw(msgspec.json.encode(docs))
            yield Search(f"{name}/{topic}" if name else topic, query=query, results=results, segment=segment)

    def _depth(self, scores: Sequence[float], first: int) -> int:
        return int(-min(scores)) + 1 - first if self._by_rank else len(scores)


def _scored(line: str) -> tuple[str, str, float] | None:
    try:
        topic, _, doc, _, written, _ = line.split(None, _FIELDS - 1)
        score = float(written.replace(",", "."))
    except ValueError:
        return None
    return (topic, doc, score) if score == score else None


def _at_their_ranks(topic: str, scored: list[tuple[float, str]], first: int) -> list[str]:
    """The list, in which a rank that no line gives holds an unknown document."""
    by_rank = {int(-score): doc for score, doc in scored}
    if len(by_rank) < len(scored):
        raise Unreadable(f"query {topic!r} has two documents at one rank; grades go after --judgments")
    return list(map(by_rank.get, range(first, max(by_rank) + 1), itertools.repeat("")))


def _check_distinct(topics: list[str], queries: list[str]) -> None:
    first: dict[int, str] = {}
    for topic, key in zip(topics, normalise(queries).hashes.tolist(), strict=True):
        if first.setdefault(key, topic) != topic:
            raise Unreadable(
                f"{first[key]!r} and {topic!r} are one query, as queries match in any letter case"
            )
