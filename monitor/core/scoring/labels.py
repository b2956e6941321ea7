"""Gives each segment and variant that sums are kept for a small number, its label.

Each dimension and experiment is a column. Once a column is full, a new value gets the label of `__other__`.
"""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import msgspec
import numpy as np

from monitor.base.arrays import Hashes, Ints, LabelIds, Rows
from monitor.base.hashing import mix
from monitor.base.jit import kernel
from monitor.base.stored import Changes, pack, unpack
from monitor.base.tables import END, Numbering, number, number_of
from monitor.base.times import ALWAYS, HOUR
from monitor.events.tags import OTHER, VALUE_MASK, Tag, TagKind, segment_tag, word_of

_KEY = "labels"
_MOST_LABELS = 2**16 - 1


class Limits(NamedTuple):
    dimensions: int
    experiments: int  # of each kind
    values: int  # per column
    idle: int  # a label or column unused for this long gives way to a new one


class Column(NamedTuple):
    kind: TagKind
    name: str


class _Label(msgspec.Struct, array_like=True):
    tag: Tag
    id: int
    column: int
    used_hour: int


class _Index(NamedTuple):
    words: Numbering
    ids: Ints
    columns: Ints


def is_asked_for(dimension: str, by: tuple[tuple[str, ...], ...]) -> bool:
    """Whether a stored dimension is one that these settings fill."""
    return dimension in (segment_tag(",".join(keys), "").name for keys in by) if by else "," not in dimension


class Labels:
    def __init__(self, limits: Limits, by: tuple[tuple[str, ...], ...]) -> None:
        self._limits, self._by = limits, by
        # A dimension that is asked for by name is there even if no search has its key.
        self._named = {word_of(tag): tag for tag in (segment_tag(",".join(keys), OTHER) for keys in by)}
        self._labels: dict[int, _Label] = {}
        self.columns: list[Column | None] = []  # None where one was given up
        self.tags: dict[int, Tag] = {}  # by label id, which counts from 1
        self._sizes: Counter[int] = Counter()
        self._next_id = 1
        self.version = 0  # differs for each `words`
        self._index: _Index | None = None
        self._hour = self._swept_hour = ALWAYS
        self._used: set[int] = set()  # the words of the labels that were used in this hour
        self._changed = False

    def admit(self, tags: Mapping[int, Tag], now: int) -> None:
        if self._hour != now // HOUR:
            self._hour, self._used = now // HOUR, set()
        elif self._used.issuperset(tags):  # as in nearly every batch, which may have hundreds
            return
        for word, tag in (*self._named.items(), *tags.items()):
            label = self._labels.get(word) or self._admit(word, tag)
            if word in self._labels:
                self._used.add(word)
            if label and label.used_hour != self._hour:
                label.used_hour = self._labels[word & ~VALUE_MASK].used_hour = self._hour
                self._changed = True

    @property
    def words(self) -> Numbering:
        """Has `mix(word, 0)` for the word of each tag that has a label."""
        return self._indexed().words

    def of_searches(self, searches: Rows, words: Hashes) -> LabelIds:
        found = np.zeros((len(searches), len(self.columns)), np.uint16)
        _label(searches, words, self._indexed(), found)
        return found

    def _indexed(self) -> _Index:
        if self._index is None:
            self.version += 1
            labels = self._labels.values()
            ids, columns = [label.id for label in labels], [label.column for label in labels]
            self._index = _Index(
                Numbering.sized(len(ids)), np.array(ids, np.int64), np.array(columns, np.int64)
            )
            _index_words(self._index.words, np.array(list(self._labels), np.int64))
        return self._index

    def changes(self) -> Changes:
        changed, self._changed = self._changed, False
        return {_KEY: pack(list(self._labels.values()))} if changed else {}

    def restore(self, stored: Mapping[str, bytes]) -> None:
        for label in unpack(stored[_KEY], list[_Label]) if _KEY in stored else ():
            if label.tag.kind != "segment" or is_asked_for(label.tag.name, self._by):
                self._add(label)
        self._next_id = max(self.tags, default=0) % _MOST_LABELS + 1

    def _admit(self, word: int, tag: Tag) -> _Label | None:
        """The tag's new label, or that of `__other__` where the column is full, or None where it has none."""
        if not self._has_room(word, tag):
            self._drop_idle()
        other = self._labels.get(word & ~VALUE_MASK)
        if not self._has_room(word, tag):
            return other
        if other is None:
            column = self.columns.index(None) if None in self.columns else len(self.columns)
            other = self._add(_Label(tag._replace(value=OTHER), self._free_id(), column, ALWAYS))
        return other if tag.value == OTHER else self._add(_Label(tag, self._free_id(), other.column, ALWAYS))

    def _has_room(self, word: int, tag: Tag) -> bool:
        if len(self.tags) + 2 > _MOST_LABELS:
            return False
        if other := self._labels.get(word & ~VALUE_MASK):
            return self._sizes[other.column] <= self._limits.values
        most = self._limits.dimensions if tag.kind == "segment" else self._limits.experiments
        return sum(1 for column in self.columns if column and column.kind == tag.kind) < most

    def _free_id(self) -> int:
        while self._next_id in self.tags:
            self._next_id = self._next_id % _MOST_LABELS + 1
        return self._next_id

    def _add(self, label: _Label) -> _Label:
        self._labels[word_of(label.tag)], self.tags[label.id] = label, label.tag
        self.columns += [None] * (label.column + 1 - len(self.columns))
        self.columns[label.column] = Column(label.tag.kind, label.tag.name)
        self._sizes[label.column] += 1
        self._index, self._changed = None, True
        return label

    def _drop_idle(self) -> None:
        if self._swept_hour == self._hour:
            return
        self._swept_hour = self._hour
        for word, label in list(self._labels.items()):
            if (self._hour - label.used_hour - 1) * HOUR > self._limits.idle:
                del self._labels[word], self.tags[label.id]
                self._sizes[label.column] -= 1
                if not self._sizes[label.column]:
                    self.columns[label.column] = None
                self._index, self._changed = None, True


@kernel
def _index_words(numbering: Numbering, words: Hashes) -> None:
    for word in words:
        number(numbering, mix(word, 0))


@kernel
def _label(searches: Rows, words: Hashes, index: _Index, found: LabelIds) -> None:
    for search in range(len(searches)):
        for at in range(searches[search].tags_at, searches[search].tags_at + searches[search].tags):
            label = number_of(index.words, mix(words[at], 0))
            if label == END:
                label = number_of(index.words, mix(words[at] & ~VALUE_MASK, 0))
            if label != END:
                found[search, index.columns[label]] = index.ids[label]
