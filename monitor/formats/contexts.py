"""The objects of a search: segment, experiments, interleaving and named fields.

Most searches share theirs with many others, so each distinct context is read once.
"""

import itertools
from collections import Counter
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.base.arrays import Bytes, Hashes, Ints
from monitor.base.counts import NOTED
from monitor.base.hashing import find_byte, hash_bytes
from monitor.base.jit import kernel
from monitor.base.tables import distinct
from monitor.formats.events import ABSENT, Refused, Search
from monitor.formats.exclusions import Exclusions
from monitor.formats.ids import as_text
from monitor.formats.tags import (
    MOST_KEYS,
    NONE,
    Tag,
    read_fields,
    read_tags,
    segment_tag,
    shortened,
    spelled,
    word_of,
)
from monitor.settings.core import CoreSettings

_OBJECTS = 4
_MOST_CACHED_BYTES = 2**21
NO_TEAMS = -1


class _Interleaving(msgspec.Struct):
    name: str | int
    teams: list[str | int | None]


_EXPERIMENTS = msgspec.json.Decoder(dict[str, str | int | None] | None)
_INTERLEAVING = msgspec.json.Decoder(_Interleaving | None)


class _Context(NamedTuple):
    words: list[int]  # tags, then the tags of an interleaving's teams, then a team per result
    sizes: tuple[int, int, int, bool]  # a row of Contexts.sizes
    named: dict[int, Tag]
    counted: list[str]
    refused: Refused | None = None


class Contexts(NamedTuple):
    of_search: Ints
    starts: Ints
    sizes: Ints  # per context: tags, team tags, results (or NO_TEAMS), whether it is excluded
    words: Hashes


def join_objects(searches: list[Search]) -> bytes:
    """Each object ends in a zero byte. One that no search has costs only a longer separator."""
    columns, experiments = [[s.segment for s in searches]], [s.experiments for s in searches]
    if [True for s in searches if s.interleaving is not ABSENT or s.named_fields is not ABSENT]:
        columns += [[s.interleaving for s in searches], experiments, [s.named_fields for s in searches]]
    elif experiments.count(ABSENT) < len(searches):
        columns.append(experiments)
    if len(columns) == 1:
        return bytes(_OBJECTS).join([*columns[0], b""])
    objects: list[msgspec.Raw | bytes] = [b""] * (len(columns) * len(searches) + 1)
    for place, column in enumerate(columns):
        objects[place : -1 : len(columns)] = column
    return bytes(_OBJECTS // len(columns)).join(objects)


class ContextReader:
    def __init__(self, settings: CoreSettings, exclusions: Exclusions) -> None:
        self._by = settings.by
        self._exclusions = exclusions
        self._cache: dict[int, _Context] = {}
        self._cached_bytes = 0

    def read(
        self, joined: bytearray, count: int, tags: dict[int, Tag], counts: Counter[str]
    ) -> tuple[Contexts, dict[int, Refused]]:
        """Adds to `tags` and `counts`. Also returns the contexts that cost their searches."""
        bounds, hashes = np.zeros(count + 1, np.int64), np.empty(count, np.int64)
        _hash_contexts(as_text(joined), bounds, hashes)
        firsts, of_search = distinct(hashes)
        if self._cached_bytes > _MOST_CACHED_BYTES:
            self._cache, self._cached_bytes = {}, 0
        found, columns = [], (bounds[firsts], bounds[firsts + 1] - 1, hashes[firsts], np.bincount(of_search))
        for start, stop, key, searches in zip(*(column.tolist() for column in columns), strict=True):
            if (context := self._cache.get(key)) is None:
                text = bytes(joined[start:stop])
                context = self._cache[key] = self._read_one(*text.split(b"\0"))
                self._cached_bytes += len(text) + 100
            found.append(context)
            tags.update(context.named)
            for counted in context.counted:
                counts[counted] += searches
        words = [context.words for context in found]
        contexts = Contexts(
            of_search,
            np.array([0, *itertools.accumulate(map(len, words))], np.int64),
            np.fromiter(itertools.chain.from_iterable(c.sizes for c in found), np.int64).reshape(-1, 4),
            np.fromiter(itertools.chain.from_iterable(words), np.int64),
        )
        return contexts, {index: context.refused for index, context in enumerate(found) if context.refused}

    def _read_one(
        self, segment: bytes, interleaving: bytes, experiments: bytes, named_fields: bytes
    ) -> _Context:
        try:
            segment_tags = read_tags(segment)
            words = [*(read_tags(named_fields) if named_fields else ()), *segment_tags]
        except (ValueError, RecursionError):
            return _refusing(
                Refused("malformed", "`segment` must be an object of strings, numbers or booleans")
            )
        if len(words) > MOST_KEYS:
            return _refusing(Refused("too_large", f"`segment` has more than {MOST_KEYS} keys"))
        named, counted = segment_tags, []
        if self._by or self._exclusions.look_at_fields:
            fields = read_fields(named_fields or b"null") | read_fields(segment)
            counted = self._exclusions.of_fields(fields)
            if self._by:
                named = {word_of(tag): tag for tag in self._dimensions(fields)}
        excluded = bool(counted)
        if experiments:
            named |= {word_of(tag): tag for tag in _variants(experiments, counted)}
        # A judgment may be limited to a field that is no dimension.
        words = list(dict.fromkeys([*words, *named]))
        team_tags, teams = _teams(interleaving, counted) if interleaving else ({}, None)
        sizes = len(words), len(team_tags), NO_TEAMS if teams is None else len(teams), excluded
        words += [*team_tags, *(teams or ())]
        return _Context(words, sizes, {} if excluded else named | team_tags, counted)

    def _dimensions(self, fields: dict[str, str]) -> list[Tag]:
        return [
            segment_tag(",".join(keys), ",".join(fields.get(key, NONE) for key in keys))
            for keys in self._by
            if any(key in fields for key in keys)
        ]


def _refusing(refused: Refused) -> _Context:
    return _Context([], (0, 0, NO_TEAMS, False), {}, [], refused)


def _variants(experiments: bytes, counted: list[str]) -> list[Tag]:
    try:
        variants = _EXPERIMENTS.decode(experiments) or {}
        if len(variants) <= MOST_KEYS:
            return [
                Tag("experiment", shortened(name), shortened(spelled(variant)))
                for name, variant in variants.items()
                if name and spelled(variant)
            ]
    except (ValueError, RecursionError):
        pass
    counted.append(f"{NOTED}/bad_experiments")
    return []


def _teams(interleaving: bytes, counted: list[str]) -> tuple[dict[int, Tag], list[int] | None]:
    """The tags by word, and a word per result. A search in which no team owns a result is tagged NONE."""
    try:
        if (read := _INTERLEAVING.decode(interleaving)) is None:
            return {}, None
        name, teams = shortened(str(read.name)), [shortened(spelled(team)) for team in read.teams]
        if name and len(set(teams) - {""}) <= 2:
            tags = {team: Tag("interleaving", name, team) for team in filter(None, teams)}
            words = [word_of(tags[team]) if team else 0 for team in teams]
            return {word_of(tag): tag for tag in tags.values() or [Tag("interleaving", name, NONE)]}, words
    except (ValueError, RecursionError):
        pass
    counted.append(f"{NOTED}/bad_interleaving")
    return {}, None


@kernel
def _hash_contexts(text: Bytes, bounds: Ints, hashes: Hashes) -> None:
    at = 0
    for index in range(len(hashes)):
        for _ in range(_OBJECTS):
            at = find_byte(text, at, 0) + 1
        hashes[index], bounds[index + 1] = hash_bytes(text, bounds[index], at), at
