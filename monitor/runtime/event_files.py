"""Feeds files of events to the core."""

from collections.abc import Callable, Sequence

from monitor.formats.registry import format_for
from monitor.runtime.offline import BATCH_BYTES, Offline
from monitor.settings import Settings
from monitor.sources.files import blocks


def read_event_files(
    paths: Sequence[str],
    settings: Settings,
    offline: Offline,
    on_drop: Callable[[str, str, str], None],
    on_progress: Callable[[float | None], None],
) -> None:
    """`on_drop` gets a place such as "log.jsonl:12", a reason and a cause; `on_progress` the share read."""
    for path in paths:
        written_in, first_line, size = format_for(settings, None), 1, 0
        for block in blocks(path):
            offline.add(offline.decoder.parse_lines(written_in, block))
            size += len(block)
            if size >= BATCH_BYTES:
                first_line, size = _flush(offline, path, first_line, on_drop), 0
                on_progress(None)
        _flush(offline, path, first_line, on_drop)


def _flush(offline: Offline, path: str, first_line: int, on_drop: Callable[[str, str, str], None]) -> int:
    lines = offline.decoder.builder.records
    for record, reason, cause in offline.flush().rejections:
        on_drop(f"{path}:{first_line + record}", reason, cause)
    return first_line + lines
