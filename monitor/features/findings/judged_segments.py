"""Finds the segment values that judgments are limited to, and that no search has.

Each worker sees only some searches, so it says which values it has seen and the reporter keeps the rest.
"""

import itertools
from collections.abc import Mapping

import msgspec
import numpy as np

from monitor.core.scoring.ragged import spans
from monitor.core.scoring.scored import Scored
from monitor.events.tags import Tag, nfkc
from monitor.judgments.rows import Names
from monitor.settings import Settings


class JudgedSegments(msgspec.Struct, array_like=True):
    """Values go by their tag's word, and are named as key=value. A worker sends only what is new."""

    in_files: dict[int, str] | None = None  # all of them, when the files were read
    in_events: dict[int, str] = {}
    seen: set[int] = set()

    def add(self, other: "JudgedSegments") -> None:
        self.in_events |= other.in_events
        self.seen |= other.seen
        if other.in_files is not None:
            self.in_files = other.in_files

    def named(self) -> Mapping[int, str]:
        return self.in_events | (self.in_files or {})


class SegmentWatcher:
    def __init__(self, settings: Settings) -> None:
        self._dimensions = {nfkc(key) for keys in settings.by for key in keys}
        self._files: Names | None = None
        self._events = 0  # how many of the events' values were sent
        self._any_tags = self._seen = self._unseen = np.empty(0, np.int64)
        self._unsent = JudgedSegments()

    def observe(self, scored: Scored) -> None:
        judgments, unsent = scored.judgments, self._unsent
        if self._files is not judgments.file_names:
            self._files = judgments.file_names
            unsent.in_files = {word: f"{tag.name}={tag.value}" for word, tag in self._files.tags.items()}
        if self._events < len(judgments.event_tags):
            new = itertools.islice(judgments.event_tags.items(), self._events, None)
            unsent.in_events |= {word: self._discreetly(tag) for word, tag in new}
            self._events = len(judgments.event_tags)
        if self._any_tags is not judgments.scopes.any_tags:
            self._any_tags = judgments.scopes.any_tags
            self._unseen = np.setdiff1d(self._any_tags, self._seen, assume_unique=True)
        if len(self._unseen):
            rows = scored.searches.rows
            tags = scored.searches.words[spans(rows["tags_at"], rows["tags"])]
            found = np.unique(tags[np.isin(tags, self._unseen)])
            self._seen = np.append(self._seen, found)
            self._unseen = np.setdiff1d(self._unseen, found, assume_unique=True)
            unsent.seen.update(found.tolist())

    def drain(self) -> JudgedSegments:
        unsent, self._unsent = self._unsent, JudgedSegments()
        return unsent

    def _discreetly(self, tag: Tag) -> str:
        """A key that --by leaves out may hold ids of people, and its values are stored nowhere else."""
        return f"{tag.name}={tag.value if not self._dimensions or tag.name in self._dimensions else '…'}"
