"""Adds the records of one file to the core, and names the line of each that is dropped."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from monitor.base.arrays import Ints
from monitor.base.counts import READ, family
from monitor.core.columns.batch import Batch
from monitor.core.columns.builder import Columns
from monitor.core.columns.decoder import PIECE_RECORDS
from monitor.events.columns import ClickTable, SearchTable
from monitor.events.model import Parsed, Refused
from monitor.formats.mapping.csv_rows import missing_columns
from monitor.formats.mapping.reader import AMBIGUOUS_DATE
from monitor.formats.registry import format_for
from monitor.runtime.lines import FIRST_RECORDS
from monitor.runtime.offline import BATCH_BYTES, MOST_BATCH_RECORDS, Offline
from monitor.settings import Settings
from monitor.settings.mapping import Rule
from monitor.sources.files.opening import CHUNK_BYTES, InputFile, Unreadable

log = logging.getLogger(__name__)

OnDrop = Callable[[str, str, str], None]
Lines = Sequence[Sequence[int] | Ints]  # the number of each record's line, in pieces


class Feeder:
    """`progress` is called with the number of the file's bytes that have been read."""

    def __init__(
        self,
        file: InputFile,
        settings: Settings,
        offline: Offline,
        on_drop: OnDrop,
        progress: Callable[[int], None],
    ) -> None:
        self.file, self.longest_record = file, settings.max_record_bytes
        self.events = self.unknown_events = 0  # the latter are in no known format
        self._format, self._decoder = format_for(settings, None), offline.decoder
        self._offline, self._on_drop, self._progress = offline, on_drop, progress
        self._lines: list[Sequence[int] | Ints] = []
        self._size = 0

    def check_columns(self, rules: Sequence[Rule], has: Callable[[str], bool]) -> None:
        if missing := ", ".join(missing_columns(rules, has)):
            log.warning("%s: the mapping names columns that are not there: %s", self.file.name, missing)

    def add_batches(self, batches: Iterable[tuple[Columns, Lines]]) -> None:
        for columns, lines in batches:
            self._account(self._offline.add_batch(columns), lines)

    def add_records(self, numbered: Iterable[tuple[int, bytes]]) -> None:
        for number, (lines, records) in enumerate(_pieces(numbered)):
            if number == 0:
                self._format.expect(records[:FIRST_RECORDS])
            self.add(self._decoder.parse(self._format, records), lines, sum(map(len, records)))

    def add_columns(self, events: SearchTable | ClickTable, lines: Ints) -> None:
        self._decoder.builder.columns.add_columns(events)
        self._lines.append(lines)

    def skip(self, refused: Refused, lines: Ints) -> None:
        if len(lines):
            self.add([refused] * len(lines), lines, 0)

    def add(self, parsed: list[Parsed], lines: Sequence[int] | Ints, size: int) -> None:
        self._offline.add(parsed)
        self._lines.append(lines)
        self._size += size
        if self._size >= BATCH_BYTES or self._decoder.builder.records >= MOST_BATCH_RECORDS:
            self.flush()

    def flush(self) -> None:
        self._account(self._offline.flush(), self._lines)
        self._lines, self._size = [], 0

    def _account(self, batch: Batch, pieces: Lines) -> None:
        self.events += sum(family(batch.counts, READ).values())
        lines = np.concatenate(pieces).astype(int).tolist() if batch.rejections else []
        for record, reason, cause in sorted(batch.rejections, key=lambda one: lines[one.record]):
            if cause.endswith(AMBIGUOUS_DATE):  # the other days of the month would be scored without these
                raise Unreadable(cause, lines[record])
            self._on_drop(f"{self.file.name}:{lines[record]}", reason, cause)
            self.unknown_events += (reason, cause) == self._format.unknown
        self._progress(self.file.bytes_read)


def _pieces(numbered: Iterable[tuple[int, bytes]]) -> Iterator[tuple[list[int], list[bytes]]]:
    lines, records, size = [], [], 0
    for line, record in numbered:
        lines.append(line)
        records.append(record)
        size += len(record)
        if size > CHUNK_BYTES or len(records) == PIECE_RECORDS:
            yield lines, records
            lines, records, size = [], [], 0
    yield lines, records
