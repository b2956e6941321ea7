"""Chooses the format that reads a record. That depends on the record alone, so a log may mix formats."""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from monitor.base.errors import SettingError, did_you_mean
from monitor.events.model import Event, Parsed, Refused
from monitor.formats.algolia import Algolia
from monitor.formats.json_records import JsonFormat, without_lone_surrogates
from monitor.formats.mapping.csv_rows import NO_ROW, CsvRecords, find_header
from monitor.formats.mapping.lines import PatternRules
from monitor.formats.mapping.rules import Mapped
from monitor.formats.metarank import Metarank
from monitor.formats.native import Native
from monitor.formats.otlp.searches import Otlp
from monitor.formats.ubi import Ubi
from monitor.formats.wrappers import keys_of, unwrap
from monitor.settings import Settings
from monitor.settings.inputs import MAPPED
from monitor.sources.port import INDEXES, Undecodable

# A record goes to the first that claims it.
FORMATS: dict[str, Callable[[Settings], JsonFormat[Any]]] = {
    "native": lambda settings: Native(),
    "metarank": Metarank,
    "algolia": Algolia,
    "otlp": Otlp,
    "ubi": Ubi,
}
_UNKNOWN = Refused("malformed", "it has no `type`, and is no record of UBI, Metarank or Algolia")
_MOST_WRAPPINGS = 4
_OPENS_JSON = re.compile(rb'[\s\[]*\{\s*"').match


class Recogniser:
    """Gives all records to one format, and looks closer only at those that it cannot read."""

    def __init__(
        self,
        formats: Sequence[JsonFormat[Any]],
        rows: CsvRecords | None = None,
        lines: PatternRules | None = None,
    ) -> None:
        self._formats, self._rows, self._lines = formats, rows, lines
        self._first = self._default = formats[0]
        self.unknown = (
            _UNKNOWN if len(formats) > 2 and isinstance(self._first, Native) else self._first.unknown
        )

    def expect(self, records: Sequence[bytes]) -> None:
        """From now on try the format of these records first, which is quicker. A mapping stays first."""
        for record in () if isinstance(self._default, Mapped) else records:
            for inner in (record, *(unwrap(record, keys_of(record)) or ())[:1]):
                keys = keys_of(inner) or {}
                if claiming := [one for one in self._formats if one.claims(keys)]:
                    self._first = claiming[0]
                    return

    def parse(self, records: Sequence[bytes]) -> list[Parsed]:
        return self._first.parse(records, self._recognise)

    def parse_lines(self, block: bytes) -> list[Parsed]:
        return self._first.parse_lines(block, self._recognise)

    def _recognise(self, records: Sequence[bytes], wrappings: int = 0) -> list[Parsed]:
        parsed: list[Any] = [None] * len(records)
        claimed: dict[JsonFormat[Any], list[int]] = defaultdict(list)
        carried: dict[int, list[bytes]] = {}
        texts: list[int] = []
        for index, record in enumerate(records):
            if isinstance(record, Undecodable):
                parsed[index] = Refused(record.reason, record.cause)
                continue
            if not record.strip():
                parsed[index] = []
                continue
            if self._lines and not _OPENS_JSON(record):
                texts.append(index)
                continue
            keys = keys_of(record)
            if keys is None:
                keys = keys_of(without_lone_surrogates(record))
            for one in self._formats if keys else ():
                if one.claims(keys):  # type: ignore[arg-type]
                    claimed[one].append(index)
                    break
            else:
                inner = unwrap(record, keys) if wrappings < _MOST_WRAPPINGS else None
                if inner is None and keys is None and self._rows and not wrappings and not _is_json(record):
                    inner = self._rows.of_text(record)
                if inner is None:
                    parsed[index] = self._refusal(record)
                else:
                    carried[index] = inner
        readers: Mapping[Any, list[int]] = {**claimed, self._lines: texts} if texts else claimed
        for one, indexes in readers.items():
            for index, item in zip(indexes, one.parse([records[index] for index in indexes]), strict=True):
                parsed[index] = item
        if carried:
            deeper = functools.partial(self._recognise, wrappings=wrappings + 1)
            items = iter(self._first.parse(list(itertools.chain.from_iterable(carried.values())), deeper))
            for index, inner in carried.items():
                parsed[index] = _events(list(itertools.islice(items, len(inner))))
        return parsed

    def _refusal(self, record: bytes) -> Refused:
        if isinstance(self._default, Mapped) and not _is_json(record):
            return NO_ROW
        refused = self._default.refusal(record)
        return self.unknown if refused is self._default.unknown else refused


def _is_json(record: bytes) -> bool:
    return record.lstrip().startswith((b"{", b"["))


def _events(items: list[Parsed]) -> Parsed:
    if len(items) == 1:
        return items[0]
    events: list[Event | Refused] = []
    for item in items:
        events += item if isinstance(item, list) else [item]
    return events


def format_for(settings: Settings, topic: str | None) -> Recogniser:
    """The reader for a topic's records, as the settings ask. `topic` is None for files and for HTTP."""
    _check(settings)
    name = settings.format_of(topic)
    if name in FORMATS:
        return Recogniser([FORMATS[name](settings), Otlp(settings)])  # /v1/traces works with any format
    known = [Otlp(settings)] if name == MAPPED else [make(settings) for make in FORMATS.values()]
    if topic == INDEXES:
        known.sort(key=lambda one: not isinstance(one, Ubi))  # the first format is the quickest
    if not settings.mapping:
        return Recogniser(known)
    header = find_header([settings.csv_header], settings) if settings.csv_header else None
    if settings.csv_header and not header:
        raise SettingError("--csv-header: it does not name the columns that the mapping reads")
    return Recogniser(
        [Mapped(settings), *known], header and CsvRecords(header, settings), PatternRules(settings)
    )


def _check(settings: Settings) -> None:
    for topic, name in settings.input_format:
        if name == MAPPED and not settings.mapping:
            raise SettingError("--input-format: mapped needs [[mapping]] rules in the --config file")
        if topic and settings.topic and topic not in settings.topic:
            raise SettingError(
                f'--input-format: no topic "{topic}" is read{did_you_mean(topic, settings.topic)}'
            )
    if settings.csv_header and not settings.mapping:
        raise SettingError("--csv-header needs [[mapping]] rules in the --config file")
