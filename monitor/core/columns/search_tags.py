"""Reads a search's segment, experiments, interleaving and named fields into tags."""

from typing import NamedTuple

import msgspec

from monitor.base.counts import NOTED
from monitor.core.columns import faults
from monitor.events.exclusions import Exclusions
from monitor.events.tags import (
    MOST_KEYS,
    NONE,
    Tag,
    caseless_words,
    nfkc,
    read_fields,
    segment_tag,
    shortened,
    spelled,
    word_of,
)

NO_TEAMS = -1


class _Interleaving(msgspec.Struct):
    name: str | int
    teams: list[str | int | None]


_EXPERIMENTS = msgspec.json.Decoder(dict[str, str | int | None] | None)
_KEYS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_INTERLEAVING = msgspec.json.Decoder(_Interleaving | None)


class SearchTags(NamedTuple):
    """The tags that a search's objects give it, as the words for its row."""

    words: list[int]  # tags, then the tags of an interleaving's teams, then a team per result
    named: dict[int, Tag]  # those that may become labels
    counted: list[str]  # keys of the counts that each such search adds to
    tags: int = 0
    team_tags: int = 0
    teams: int = NO_TEAMS
    excluded: bool = False
    fault: int = faults.NO_FAULT
    key: int = 0  # of a lone member of a segment; among members with one key, the last counts


class TagReader(NamedTuple):
    by: tuple[tuple[str, ...], ...]
    exclusions: Exclusions

    def read(
        self, segment: bytes, interleaving: bytes = b"", experiments: bytes = b"", named_fields: bytes = b""
    ) -> SearchTags:
        """The tags of one search. Each argument is the JSON of that object, or empty where there is none."""
        try:
            own_fields = read_fields(segment or b"null")
            fields = read_fields(named_fields or b"null") | own_fields
        except (ValueError, RecursionError):
            return SearchTags([], {}, [], fault=faults.BAD_SEGMENT)
        if len(fields) > MOST_KEYS:
            return SearchTags([], {}, [], fault=faults.LARGE_SEGMENT)
        every = {key: segment_tag(key, value) for key, value in fields.items()}
        dimensions = self._dimensions(fields) if self.by else [every[key] for key in own_fields]
        named, counted = {word_of(tag): tag for tag in dimensions}, self.exclusions.of_fields(fields)
        excluded = bool(counted)
        if experiments:
            named |= {word_of(tag): tag for tag in _variants(experiments, counted)}
        # Every field gets a word, because a judgment may be limited to one that is no dimension.
        # The caseless words come first, because the last word of a dimension gives the search its label.
        own = dict.fromkeys([*map(word_of, every.values()), *named])
        caseless = dict.fromkeys(caseless_words(fields) + _words_as_written(named_fields, segment))
        words = [*(word for word in caseless if word not in own), *own]
        team_tags, teams = _teams(interleaving, counted) if interleaving else ({}, None)
        sizes = len(words), len(team_tags), NO_TEAMS if teams is None else len(teams)
        return SearchTags([*words, *team_tags, *(teams or ())], named | team_tags, counted, *sizes, excluded)

    def read_member(self, text: bytes) -> SearchTags:
        """The tags of one member of a segment, such as `"device":"mobile"`."""
        tagged = self.read(segment := b"{%b}" % text)
        return tagged if tagged.fault else tagged._replace(key=hash(tuple(map(nfkc, _KEYS.decode(segment)))))

    def _dimensions(self, fields: dict[str, str]) -> list[Tag]:
        return [
            segment_tag(",".join(keys), ",".join(fields.get(nfkc(key), NONE) for key in keys))
            for keys in self.by
            if any(nfkc(key) in fields for key in keys)
        ]


def _words_as_written(*objects: bytes) -> list[int]:
    """Judgments that were stored in format 1 have only hashes of their segments, which were not in NFKC."""
    beyond_ascii = (text for text in objects if not text.isascii() or b"\\u" in text)
    return [word for text in beyond_ascii for word in caseless_words(read_fields(text, str))[:MOST_KEYS]]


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
    """An interleaving's tags by their word, and for each result the word of its team, or 0.

    A search in which no team owns a result is tagged NONE.
    """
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
