"""Loads the judgment files that the settings name, at the start and again when they change."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np

from monitor.base.arrays import Rows
from monitor.base.errors import UserError
from monitor.events.model import ABSENT, Judgment
from monitor.events.tags import read_fields
from monitor.judgments.readers import read_judgments
from monitor.judgments.readers.entries import Entries, Reading
from monitor.judgments.readers.grades import GradeReader
from monitor.judgments.rows import JUDGMENT, JudgmentRows, Names, judgment_rows
from monitor.judgments.topics import Topics, read_topics
from monitor.settings import Settings
from monitor.settings.inputs import JudgmentFile
from monitor.sources.files.containers import read_each
from monitor.sources.files.opening import InputFile, Version, name_of, size_of, version_of

log = logging.getLogger(__name__)

_PIECE_ROWS = 4096
_ROWS_WITH_NAMES = 100_000  # the first ones, whose ids are kept as text
_MOST_NAMED = 10  # how many bad rows, and how many notes, are logged for one file


def load_topics(paths: Sequence[str], encoding: str | None = None) -> Topics:
    texts: dict[str, str] = {}

    def read(file: InputFile) -> None:
        texts.update(read_topics(file.head, file.chunks))
        file.require_whole()

    for path in paths:
        read_each(path, encoding, read)
    return Topics(texts)


class _RowCounts(NamedTuple):
    """How many rows of one file were rated, and how many were bad."""

    rated: int
    bad: int


class JudgmentFiles:
    """The judgments of all files. Dropped rows, and how a file was understood, are logged as warnings."""

    def __init__(self, settings: Settings, *, explains: bool = True) -> None:
        self._explains = explains  # whether it logs how a file was understood
        self.problem: str | None = None  # why the last `load` failed
        self.failures = 0
        self.topics = Topics({})
        self.queries: list[str] = []  # as written; kept only if there is an engine to ask
        self._settings = settings
        self._paths = [*(file.path for file in settings.judgments), *settings.topics_file]
        self._loaded = self._seen = self._versions()
        self._in_force: dict[JudgmentFile, _RowCounts] = {}

    def load(self) -> JudgmentRows:
        """Read all the files into one set of rows. Raises UserError if one is broken.

        A bad row is dropped alone. But a file that has more of them than when it was last loaded,
        or that has lost all its judgments, is taken to be broken.
        """
        self._loaded = self._seen = self._versions()
        try:
            judged = self._read_all()
        except UserError as error:
            self.problem, self.failures = str(error), self.failures + 1
            raise
        self.problem = None
        return judged

    def changed(self) -> bool:
        """Whether a file differs from what `load` last read or failed on.

        It must also be as the previous call found it, so that it is not read while it is being written.
        """
        before, self._seen = self._seen, self._versions()
        return before == self._seen != self._loaded

    def _versions(self) -> list[Version]:
        return [version_of(path) for path in self._paths]

    def _read_all(self) -> JudgmentRows:
        for path in self._paths:
            size_of(path)
        topics = load_topics(self._settings.topics_file, self._settings.encoding)
        rows = bytearray()  # grows in place, where joining arrays would need their memory twice
        scopes: dict[int, tuple[int, ...]] = {}
        outcomes, queries, names = {}, dict[str, None](), Names({}, {})
        for source in self._settings.judgments:
            reader = _FileReader(source, rows, scopes, names)
            reader.read(topics, self._settings)
            if not self._explains:
                reader.notes.clear()
            outcomes[source] = reader.check(self._in_force.get(source))
            queries |= reader.queries
        self.queries = topics.searchable(queries)
        self._in_force, self.topics = outcomes, topics
        return JudgmentRows(np.frombuffer(rows, JUDGMENT), scopes, names)


def model_files(settings: Settings) -> JudgmentFiles | None:
    """The files of `--model-judgments`, if any. They are read like those of `--judgments`."""
    files = tuple(map(JudgmentFile, settings.model_judgments))
    return JudgmentFiles(dataclasses.replace(settings, judgments=files)) if files else None


class _FileReader:
    """Appends one file's judgments to `rows`, `scopes` and `names`."""

    def __init__(
        self, source: JudgmentFile, rows: bytearray, scopes: dict[int, tuple[int, ...]], names: Names
    ) -> None:
        self._source, self._name = source, name_of(source.path)
        self._rows, self._scopes, self._names, self._start = rows, scopes, names, len(rows)
        self._part = self._name  # the file in an archive, or the sheet, that is being read
        self._bad = self._unrated = 0
        self.queries: dict[str, None] = {}
        self._keeps_queries = False
        self._faults: list[str] = []
        self.notes: list[str] = []

    def read(self, topics: Topics, settings: Settings) -> None:
        self._keeps_queries = bool(settings.engine)
        dimensions = [key for keys in settings.by for key in keys]

        def read(file: InputFile) -> None:
            self._part, grades = file.name, GradeReader(settings.grade, file.head)
            reading = Reading(
                topics, self._note, settings.segment_column, dimensions, settings.column, grades
            )
            self._take(read_judgments(file.head, file.chunks, reading))
            file.require_whole()
            if words := grades.summary():
                self._note(words)

        read_each(self._source.path, settings.encoding, read)

    def check(self, before: _RowCounts | None) -> _RowCounts:
        rows = np.frombuffer(self._rows, JUDGMENT, offset=self._start)
        if self._bad > len(rows) + self._unrated or (before and self._bad > before.bad):
            more = f" (and {self._bad - 1:,} more bad rows)" if self._bad > 1 else ""
            raise UserError(self._faults[0] + more)
        if before and before.rated and not len(rows) and not self._unrated:
            raise UserError(f"{self._name}: it holds no judgment any more")
        if self._bad > len(self._faults):
            self.notes.append(f"{self._bad - len(self._faults):,} more bad rows were dropped")
        if not len(rows):
            self.notes.append("it holds no rated judgment")
        elif regraded := _regraded(rows):
            self.notes.append(
                f"{regraded:,} rows give an earlier row's pair another grade; the last one counts"
            )
        for fault in self._faults:
            log.warning("%s; the row was dropped", fault)
        for note in self.notes:
            log.warning("%s: %s", self._name, note)
        return _RowCounts(len(rows), self._bad)

    def _note(self, note: str) -> None:
        if len(self.notes) < _MOST_NAMED and note not in self.notes:
            self.notes.append(note)

    def _fault(self, place: int | str, cause: str) -> None:
        self._bad += 1
        if len(self._faults) < _MOST_NAMED:
            self._faults.append(f"{self._part}:{'' if isinstance(place, int) else ' '}{place}: {cause}")

    def _take(self, entries: Entries) -> None:
        places: list[int | str] = []
        judgments: list[Judgment] = []
        for place, entry in entries:
            if type(entry) is Judgment:
                places.append(place)
                judgments.append(entry)
            elif isinstance(entry, list):
                places += range(int(place), int(place) + len(entry))
                judgments += entry
            elif entry is None:
                self._unrated += 1
            else:
                self._fault(place, str(entry))
            if len(judgments) >= _PIECE_ROWS:
                self._add(places, judgments)
                places, judgments = [], []
        if judgments:
            self._add(places, judgments)

    def _add(self, places: Sequence[int | str], judgments: list[Judgment]) -> None:
        if self._source.segment:
            _limit(judgments, dict(self._source.segment))
        (rows, _, names), faults = judgment_rows(judgments, self._scopes)
        for index in sorted(faults):
            self._fault(places[index], faults[index])
        if len(self._rows) < _ROWS_WITH_NAMES * JUDGMENT.itemsize:
            docs = (str(each.doc_id) for each in judgments)
            self._names.docs.update({doc.casefold(): doc for doc in docs if doc != doc.lower()})
        self._rows += (np.delete(rows, list(faults)) if faults else rows).data
        self._names.tags.update(names.tags)
        if self._keeps_queries:
            self.queries |= {str(each.query): None for each in judgments if each.query is not None}


def _limit(judgments: list[Judgment], segment: Mapping[str, str]) -> None:
    """Limit each judgment to the file's segment. A row's own value for a key is kept."""
    limited = {bytes(ABSENT): msgspec.Raw(msgspec.json.encode(segment))}
    for judgment in judgments:
        if (own := bytes(judgment.segment)) not in limited:
            try:
                limited[own] = msgspec.Raw(msgspec.json.encode({**segment, **read_fields(own)}))
            except (ValueError, RecursionError):
                limited[own] = judgment.segment
        judgment.segment = limited[own]


def _regraded(rows: Rows) -> int:
    """How many rows give another grade to a pair of query and document, at the same time and scope."""

    def distinct(*columns: Any) -> int:
        keys = rows["key"] * 31
        for column in columns:
            keys += column
        keys.sort()
        return 1 + int(np.count_nonzero(keys[1:] != keys[:-1]))

    pair = rows["doc"], rows["scope"], rows["time"]
    pairs = distinct(*pair)
    return distinct(*pair, rows["grade"].view(np.int64)) - pairs if pairs < len(rows) else 0
