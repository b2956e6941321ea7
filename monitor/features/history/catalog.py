"""Keeps, in the archive, what the hashes in the rows stand for: each query's text, lists and judgments."""

import functools
import heapq
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from operator import attrgetter

from msgspec import Struct
from msgspec.structs import replace

from monitor.base.stored import pack, unpack
from monitor.core.windows.periods import LONGEST_BLOCK, Archive, Range, floor
from monitor.features.history.rows import FIXED, NOTHING, FilePools, ResultList, text_line

_MOST_LISTS = 64  # per query and block
_MOST_VERSIONS = 32  # of a query's judgments
_SHARDS = 256  # of a block's lists; a write per query would be slow in a backlog
_MOST_PIECES = 16  # a shard has a packed piece per entry, until there are more than this
_CACHED = 1024
_TEXT_AT = len(text_line(0))
_query, _showings = attrgetter("query"), attrgetter("showings")


class Versions(Struct, array_like=True):
    """The grades that the files have given a query's documents."""

    current: int = NOTHING
    pools: dict[int, dict[int, float]] = {}  # by digest

    def grades(self, digest: int) -> dict[int, float] | None:
        return {} if digest == NOTHING else self.pools.get(digest)


class Catalog:
    def __init__(self, archive: Archive) -> None:
        self._archive = archive
        self._lists_in = functools.lru_cache(_CACHED)(self._read_lists)
        self.versions = functools.lru_cache(_CACHED)(self._read_versions)

    def text(self, query: int, span: Range) -> str | None:
        """None unless the query was searched in a block that the range touches."""
        start = text_line(query)
        for block in reversed(_blocks(span)):
            if found := (self._archive.get(_texts_key(block, start[-1])) or b"").partition(start)[2]:
                return found.partition(b"\n")[0].decode()
        return None

    def find(self, words: str, most: int) -> list[str]:
        """The texts that hold all the words. Those that begin with them come first, then the shorter."""
        wanted, lines = words.split(), set[bytes]()
        for key in self._archive.keys("texts/", "texts0"):
            lines.update((self._archive.get(key) or b"").split(b"\n")[1:])
        texts = (line[_TEXT_AT - 1 :].decode() for line in lines)
        found = (text for text in texts if all(word in text for word in wanted))
        return heapq.nsmallest(most, found, lambda text: (not text.startswith(words), len(text), text))

    def lists(self, query: int, span: Range) -> dict[int, ResultList]:
        """By digest, those of the blocks that the range touches."""
        return _by_digest(each for block in _blocks(span) for each in self._lists_in(query, block))

    def docs(self, query: int, digests: set[int], span: Range) -> dict[int, bytes]:
        """The documents of those lists with these digests. Lists recur, so one block is mostly enough."""
        found: dict[int, bytes] = {}
        for block in reversed(_blocks(span)):
            if len(found) < len(digests):
                found |= {
                    each.digest: each.docs for each in self._lists_in(query, block) if each.digest in digests
                }
        return found

    def add_texts(self, block: int, lines: list[bytes]) -> None:
        by_digit: defaultdict[int, list[bytes]] = defaultdict(list)
        for line in lines:
            by_digit[line[_TEXT_AT - 1]].append(line)
        for digit, own in by_digit.items():
            before = self._archive.get(key := _texts_key(block, digit)) or b""
            whole = b"".join([before, *own])
            if len(whole).bit_length() > len(before).bit_length():  # each restart sends the texts again
                whole = b"\n".join(dict.fromkeys(whole.split(b"\n")))
            self._archive.put(key, whole)

    def add_lists(self, lists: Iterable[ResultList]) -> None:
        by_shard: defaultdict[tuple[int, int], list[ResultList]] = defaultdict(list)
        for shown in lists:
            by_shard[shown.block, shown.query % _SHARDS].append(shown)
        for (block, shard), own in by_shard.items():
            pieces = [*self._pieces(key := _lists_key(block, shard)), pack(own)]
            if len(pieces) > _MOST_PIECES:
                by_query = itertools.groupby(sorted(_unpacked(pieces), key=_query), _query)
                pieces = [pack([each for _, alike in by_query for each in _most_shown(alike)])]
            self._archive.put(key, pack(pieces))
            self._lists_in.cache_clear()

    def judge(self, edit: FilePools) -> list[int]:
        """Take in the files' judgments. Returns the queries for which they have changed."""
        docs, grades, changed = edit.docs.tolist(), edit.grades.tolist(), []
        spans = itertools.starmap(slice, itertools.pairwise(edit.bounds.tolist()))
        stored = set(self._archive.keys("judged/", "judged0"))  # quicker than asking for each that is new
        for query, digest, span in zip(edit.queries.tolist(), edit.digests.tolist(), spans, strict=True):
            key = _versions_key(query)
            if (versions := self._read_versions(query) if key in stored else Versions()).current != digest:
                versions.pools.pop(digest, None)
                if digest not in (NOTHING, FIXED):
                    versions.pools[digest] = dict(zip(docs[span], grades[span], strict=True))
                kept = Versions(digest, dict(list(versions.pools.items())[-_MOST_VERSIONS:]))
                self._archive.put(key, pack(kept))
                changed.append(query)
        self.versions.cache_clear()
        return changed

    def forget(self, before: int) -> None:
        """Delete the blocks that have ended by this time."""
        for kind in ("lists", "texts"):
            for key in self._archive.keys(_of_block(kind, 0), _of_block(kind, before)):
                self._archive.put(key, None)
        self._lists_in.cache_clear()

    def _pieces(self, key: str) -> list[bytes]:
        return unpack(stored, list[bytes]) if (stored := self._archive.get(key)) else []

    def _read_lists(self, query: int, block: int) -> list[ResultList]:
        shard = _unpacked(self._pieces(_lists_key(block, query % _SHARDS)))
        return _most_shown(each for each in shard if each.query == query)

    def _read_versions(self, query: int) -> Versions:
        stored = self._archive.get(_versions_key(query))
        return unpack(stored, Versions) if stored else Versions()


def _unpacked(pieces: list[bytes]) -> Iterator[ResultList]:
    return itertools.chain.from_iterable(unpack(piece, list[ResultList]) for piece in pieces)


def _most_shown(lists: Iterable[ResultList]) -> list[ResultList]:
    return sorted(_by_digest(lists).values(), key=_showings)[-_MOST_LISTS:]


def _by_digest(lists: Iterable[ResultList]) -> dict[int, ResultList]:
    """The latest of each, the oldest first."""
    known: dict[int, ResultList] = {}
    for each in lists:
        if before := known.pop(each.digest, None):
            each = replace(each, ids=each.ids or before.ids, showings=max(each.showings, before.showings))
        known[each.digest] = each
    return known


def _blocks(span: Range) -> range:
    return range(floor(span.since, LONGEST_BLOCK), span.until, LONGEST_BLOCK)


def _of_block(kind: str, time: int) -> str:
    return f"{kind}/{min(time // LONGEST_BLOCK, 999_999):06}"


def _texts_key(block: int, digit: int) -> str:
    """A block's texts are split by the last digit of their hash, so that a new one rewrites little."""
    return f"{_of_block('texts', block)}/{digit:c}"


def _lists_key(block: int, shard: int) -> str:
    return f"{_of_block('lists', block)}/{shard:02x}"


def _versions_key(query: int) -> str:
    return f"judged/{query % 2**64:016x}"
