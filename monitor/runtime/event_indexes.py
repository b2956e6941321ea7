"""Feeds the documents of OpenSearch indexes to the core, up to where each shard ended at the start."""

import contextlib
import threading
import time
from collections.abc import Callable

from monitor.base.errors import UserError
from monitor.formats.registry import format_for
from monitor.runtime.feeder import OnDrop
from monitor.runtime.offline import Offline
from monitor.runtime.service.drops import place_of
from monitor.settings import Settings
from monitor.sources.opensearch.source import OpenSearchSource
from monitor.sources.port import INDEXES

_PATIENCE_SECONDS = 30  # with an engine that fails once reading has begun


def read_indexes(
    settings: Settings,
    offline: Offline,
    on_drop: OnDrop,
    on_progress: Callable[[float], None],
) -> None:
    """`on_drop` gets a place, a reason and a cause, and `on_progress` the share that has been read."""
    written_in = format_for(settings, INDEXES)
    ends: dict[str, int] = {}
    deadline = 0.0
    source = OpenSearchSource(settings, lambda: 0, lambda *_: None, threading.Event(), lambda failure: None)
    with contextlib.closing(source):
        while True:
            for records in source.poll(0.1):
                offline.add(offline.decoder.parse(written_in, records.values))
                for index, reason, cause in offline.flush().rejections:
                    on_drop(place_of(records, index), reason, cause)
            if source.failure and time.monotonic() > deadline:
                raise UserError(source.failure)
            if source.problem:
                continue
            deadline, progress = time.monotonic() + _PATIENCE_SECONDS, source.progress()
            ends = ends or {name: end for name, (_, end) in progress.items()}
            if gone := ends.keys() - progress.keys():
                raise UserError(f"OpenSearch: index {gone.pop().split('/')[1]} went away while it was read")
            unread = {name: max(0, min(ends.get(name, 0), end) - at) for name, (at, end) in progress.items()}
            if not any(unread.values()):
                return
            source.pause({name for name, count in unread.items() if not count})
            on_progress(1 - sum(unread.values()) / sum(ends.values()))
