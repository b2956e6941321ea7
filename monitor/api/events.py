"""`searchmon report` as a function."""

import datetime as dt
import itertools
import logging
import operator
import os
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import msgspec
import numpy as np

from monitor.base.errors import SettingError, UserError
from monitor.base.jit import work
from monitor.core.columns.decoder import PIECE_RECORDS
from monitor.core.scoring.layout import Record
from monitor.events.model import Parsed, Refused
from monitor.formats.registry import format_for
from monitor.runtime.event_files import load_judgments, read_event_files
from monitor.runtime.offline import BATCH_BYTES, Offline
from monitor.settings import Settings

Event: TypeAlias = Mapping[str, Any] | str | bytes
File: TypeAlias = str | os.PathLike[str]

_MOST_REJECTIONS = 1000


class Rejection(NamedTuple):
    place: str  # "events[12]", or a file and line
    reason: str
    cause: str


@dataclass(frozen=True)
class Report:
    """What `report` returns. Each list holds flat records, which `pandas.DataFrame` takes as they are."""

    json: dict[str, Any]  # all that `searchmon report --format json` prints
    rejected: list[Rejection]  # the first records that could not be read

    @property
    def scores(self) -> list[Record]:
        return list(self.json["scores"])

    @property
    def confusion(self) -> list[Record]:
        return list(self.json["confusion"])

    @property
    def events(self) -> Record:
        """How many events were read, used and dropped."""
        return dict(self.json["events"])


def report(events: Iterable[Event] | File, **settings: Any) -> Report:
    """Score events in any order: dicts, lines, or the path of a file. Settings are spelled as in TOML.

    >>> search = {"type": "search", "search_id": 1, "results": ["d3", "d1"]}
    >>> report([search, '{"type":"click","search_id":1,"doc_id":"d1"}'], measures=["RR"]).scores[0]["value"]
    0.5
    """
    chosen = settings_of(settings)
    if chosen.fail_under:
        raise SettingError("fail_under sets the command's exit code; here, compare `Report.scores` yourself")
    offline = Offline(chosen, time.time_ns() // 10**6)
    paths = [os.fspath(events)] if isinstance(events, str | os.PathLike) else []
    load_judgments(offline, chosen, paths)
    rejected: list[Rejection] = []

    def on_drop(place: str, reason: str, cause: str) -> None:
        if reason != "ignored" and len(rejected) < _MOST_REJECTIONS:
            rejected.append(Rejection(place, reason, cause))

    if isinstance(events, str | os.PathLike):
        read_event_files(paths, chosen, offline, on_drop, lambda share: None)
    elif isinstance(events, Mapping | bytes) or hasattr(events, "columns"):
        raise UserError(f"expected events, each a dict or a line, got one {type(events).__name__}")
    else:
        _feed(events, chosen, offline, on_drop)
    found = offline.finish().report()
    first = "; the first rejected record is {}: {}: {}".format(*rejected[0]) if rejected else ""
    if not found["searches"]:
        raise UserError(f"found no search among {found['events']['read']:,} records{first}")
    if rejected:
        logging.getLogger(__name__).warning("some events are left out (see Report.rejected)%s", first)
    return Report(found, rejected)


def _feed(
    events: Iterable[Event], settings: Settings, offline: Offline, on_drop: Callable[[str, str, str], None]
) -> None:
    written_in, remaining = format_for(settings, None), iter(events)
    first = read = size = 0
    work.foresee(100 * operator.length_hint(remaining))  # bytes of text, for a typical event
    while True:
        piece = [_encode(event) for event in itertools.islice(remaining, PIECE_RECORDS)]
        records = [record for record in piece if isinstance(record, bytes)]
        decoded = iter(offline.decoder.parse(written_in, records))
        parsed: list[Parsed] = [next(decoded) if isinstance(record, bytes) else record for record in piece]
        offline.add(parsed)
        read, size = read + len(piece), size + sum(map(len, records))
        if size >= BATCH_BYTES or not piece:
            for record, reason, cause in offline.flush().rejections:
                on_drop(f"events[{first + record}]", reason, cause)
            first, size = read, 0
        if not piece:
            return


def _encode(event: Event) -> bytes | Refused:
    if isinstance(event, bytes):
        return event
    if isinstance(event, os.PathLike):
        raise UserError(f"{event}: give one path, or the lines of several files")
    if isinstance(event, dict) and float in map(type, event.values()):
        event = {key: _whole(value) for key, value in event.items()}
    try:
        return event.encode() if isinstance(event, str) else _ENCODER.encode(event)
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        return Refused("malformed", f"it cannot be written as JSON ({type(error).__name__})")


def _whole(value: Any) -> Any:
    """Turn 7.0 back into 7, since pandas holds ids and positions as floats once their column has a gap.

    A float from 2**53 on has lost digits, so it is left as it is.
    """
    return int(value) if type(value) is float and value.is_integer() and abs(value) < 2**53 else value


def _plain(value: Any) -> Any:
    """A value of numpy or pandas as one that JSON can hold."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, dt.datetime):
        return value.isoformat()
    if isinstance(value, np.datetime64):
        return value.astype("datetime64[ms]").item()
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, Mapping):
        return dict(value)
    raise TypeError(type(value))


def settings_of(written: Mapping[str, Any]) -> Settings:
    """Settings from a caller's keyword arguments, in which a path may be a `Path`."""

    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    return Settings.of(**{name: plain(value) for name, value in written.items()})


_ENCODER = msgspec.json.Encoder(enc_hook=_plain)
