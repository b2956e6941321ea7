"""Feeds files of events, and runs, to the core."""

import contextlib
import logging
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import PurePath

from monitor.base.jit import work
from monitor.formats.framing import framed
from monitor.formats.mapping.csv_rows import csv_table
from monitor.formats.wrappers import keys_of, split_large
from monitor.judgments.files import JudgmentFiles, load_topics
from monitor.judgments.readers import looks_like_judgments
from monitor.judgments.runs import RUN, Run, is_run
from monitor.runtime.feeder import Feeder, OnDrop
from monitor.runtime.lines import LineDecoder
from monitor.runtime.offline import Offline
from monitor.settings import Settings
from monitor.settings.inputs import AUTO, TREC
from monitor.sources.files.containers import read_each
from monitor.sources.files.delimited import any_header
from monitor.sources.files.json_values import json_values
from monitor.sources.files.opening import CHUNK_BYTES, InputFile, UnknownFormat, named, size_of
from monitor.sources.files.text import describe, first_lines, listed, whole_lines

log = logging.getLogger(__name__)

_EXPECTED = (
    "native, UBI, Metarank or Algolia events in JSON, a TREC run, or a log that [[mapping]] rules describe"
)
_EXPECTED_BY_NAME = 'what --input-format names, "{}"'
_OBJECT_LINE = re.compile(rb"^(?:[ \t]{0,80}|[\w.-]{1,255}\t)\{", re.MULTILINE)
_SUFFIXES = re.compile(r"(\.(txt|tsv|run|res|trec|json))?(\.(gz|zst|zstd|bz2))?$", re.IGNORECASE)
_PACKED = re.compile(r"\.(gz|tgz|zst|zstd|bz2|zip|parquet)$", re.IGNORECASE)
_LARGE_CSV = CHUNK_BYTES // 2  # a file whose first chunk is smaller is not worth loading Arrow for
_TOTAL_HITS = re.compile(rb'"hits"\s*:\s*\{\s*"total"\s*:\s*(?:\{\s*"value"\s*:\s*)?(\d{1,18})([^\[]{0,200})')


def read_event_files(
    paths: Sequence[str],
    settings: Settings,
    offline: Offline,
    on_drop: OnDrop,
    on_progress: Callable[[float | None], None],
) -> None:
    """Feed every file to `offline`.

    `on_drop` is called with a place such as "log.jsonl:12", a reason and a cause for each dropped record, and
    `on_progress` with the share of the bytes read, or None if their total is unknown.
    """
    sizes = [size_of(path) for path in paths]
    total = 0 if None in sizes else sum(filter(None, sizes))
    done = 0
    # The events in search responses, by the total that they state.
    hits: Counter[tuple[int, bool]] = Counter()
    first_pages: dict[tuple[int, bool], str] = {}
    runs: list[Feeder] = []

    def progress(read: int) -> None:
        on_progress(min(1, (done + read) / total) if total else None)

    def read(file: InputFile) -> None:
        if _is_run(file, settings):
            # A run's name depends on which other runs there are, so it waits until all files are known.
            kept = waiting.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            kept.writelines(file.chunks)
            file.require_whole()
            kept.seek(0)
            runs.append(Feeder(InputFile(file.name, kept), settings, offline, on_drop, progress))
            return
        _read_events(feeder := Feeder(file, settings, offline, on_drop, progress), lines, settings)
        if not file.parquet and (stated := _TOTAL_HITS.search(file.head, 0, 2000)):
            export = int(stated[1]), b'"gte"' in stated[2]
            hits[export] += feeder.events
            first_pages.setdefault(export, file.name)

    with (
        contextlib.ExitStack() as waiting,
        contextlib.closing(LineDecoder(settings, offline.decoder, total)) as lines,
    ):
        for path, size in zip(paths, sizes, strict=True):
            read_each(path, settings.encoding, read)
            done += size or 0
        offline.of_runs |= bool(runs)
        _read_runs(runs, settings)
    progress(0)
    for (stated, or_more), found in hits.items():
        if found < stated + or_more:
            log.warning(
                "%s: the export holds only %s of %s hits, so the scores are not those of the whole log;"
                " export every page",
                *(first_pages[stated, or_more], f"{found:,}", f"{stated:,}" + " or more" * or_more),
            )


def load_judgments(offline: Offline, settings: Settings, paths: Sequence[str]) -> JudgmentFiles:
    """Give `offline` the judgments of the settings. `paths` are the files of events that will follow."""
    foresee_files(paths, settings)
    offline.set_judgments((judged := JudgmentFiles(settings)).load())
    offline.worker.frequent.declare(judged.topics.texts.values())
    return judged


def foresee_files(paths: Sequence[str], settings: Settings) -> None:
    """Tell the kernels how much is coming, judgments included. About half of a file's bytes reach them."""
    every = *paths, *(file.path for file in settings.judgments)
    work.foresee(sum((size_of(path) or 0) * (3 if _PACKED.search(path) else 0.5) for path in every))


def _is_run(file: InputFile, settings: Settings) -> bool:
    name = settings.format_of(None)
    if file.parquet or name != AUTO:
        return name == TREC and not file.parquet
    return is_run(file.head) and not _has_lines_of_text(file.head, settings)


def _has_lines_of_text(head: bytes, settings: Settings) -> bool:
    patterns = [rule.pattern for rule in settings.mapping if rule.pattern]
    return any(pattern.search(line.rstrip("\r\n")) for pattern in patterns for line in first_lines(head))


def _read_events(feeder: Feeder, lines: LineDecoder, settings: Settings) -> None:
    file, longest = feeder.file, settings.max_record_bytes
    patterned = any(rule.pattern for rule in settings.mapping)
    if file.parquet:
        from monitor.runtime.event_tables import read_parquet

        # A table of judgments with a `query_id` would pass for UBI's queries.
        if (
            not settings.mapping
            and "type" not in map(str.lower, file.parquet.columns)
            and _holds_judgments(file)
        ):
            raise _unknown_format(file, settings)
        read_parquet(file.parquet, feeder, settings)
    elif file.head.startswith((b"{\0", b"\0{")):  # UTF-16 without a byte-order mark
        raise _unknown_format(file, settings)
    elif _has_lines_of_text(file.head, settings):
        line_end = b"\n" if b"\n" in file.head else b"\r"
        chunks = (chunk.replace(line_end, b"\n") for chunk in file.chunks)
        feeder.add_batches(lines.batches(whole_lines(chunks, longest)))
    elif table := csv_table(file.head, settings):
        feeder.check_columns(settings.mapping, table.has)
        table.check_ids(file.head)
        if len(file.head) < _LARGE_CSV:
            feeder.add_records(table.of_file(file.chunks))
        else:
            from monitor.runtime.event_tables import read_csv

            read_csv(table, feeder, settings)
    elif records := framed(file.head, file.chunks, settings):
        feeder.add_records(split_large(records, longest))
    elif _OBJECT_LINE.search(file.head) or settings.csv_header or patterned or not file.head.strip():
        feeder.add_batches(lines.batches(whole_lines(file.chunks, longest)))
    else:
        raise _unknown_format(file, settings)
    feeder.flush()
    if feeder.events and feeder.unknown_events == feeder.events:
        raise _unknown_format(file, settings)
    if file.damage:
        log.warning("%s: %s; the records before the cut were read", file.name, file.damage)


def _holds_judgments(file: InputFile) -> bool:
    return looks_like_judgments("\t".join(file.parquet.columns).encode() if file.parquet else file.head)


def _unknown_format(file: InputFile, settings: Settings) -> UnknownFormat:
    name = settings.format_of(None)
    expected = _EXPECTED if name == AUTO else _EXPECTED_BY_NAME.format(name)
    advice = "which no [[mapping]] rule matches" if settings.mapping else "which need [[mapping]] rules"
    if _holds_judgments(file):
        found = "judgments, which go after --judgments"
    elif file.parquet:
        found = f"Parquet with the columns {listed(file.parquet.columns)}, {advice}"
    elif b"\0" in file.head:
        found = describe(file.head)
    elif _OBJECT_LINE.search(file.head) or file.head.lstrip().startswith(b"[{"):
        keys = next(filter(None, (keys_of(value) for _, value in json_values([file.head]))), {})
        found = f"JSON objects with the keys {listed(keys)}, {advice}" if keys else describe(file.head)
    elif (header := any_header(first_lines(file.head))) and len(header.cells) > 1:
        found = f"a table with the columns {listed(header.cells)}, {advice}"
    else:
        found = f"{describe(file.head)}; lines of text need a [[mapping]] rule whose `pattern` matches them"
    return UnknownFormat(f"expected {expected}; found {found}")


def _read_runs(runs: list[Feeder], settings: Settings) -> None:
    if not runs:
        return
    topics = load_topics(settings.topics_file, settings.encoding)
    runs = list({feeder.file.name: feeder for feeder in runs}.values())
    paths = [feeder.file.name for feeder in runs]
    names = run_names(paths) if len(runs) > 1 or RUN in settings.named_fields else [None]
    for feeder, name in zip(runs, names, strict=True):
        with named(feeder.file.name):
            run = Run()
            for line, refused in run.read(feeder.file.head, feeder.file.chunks):
                feeder.add([refused], [line], 0)
            for search in run.searches(name, topics, settings.max_results):
                feeder.add([search], [0], len(search.results))
            feeder.flush()


def run_names(paths: list[str]) -> Sequence[str | None]:
    """A name per run: the shortest distinct ends of their paths. Tags will not do, as many runs share one.

    >>> run_names(["a/bm25.txt.gz", "a/k1.2.run"]), run_names(["x/a/run.txt", "x/b/run.txt"])
    (['bm25', 'k1.2'], ['a/run', 'b/run'])
    """
    parts = [
        PurePath(_SUFFIXES.sub("", path.encode(errors="replace").decode(), 1) or path).parts for path in paths
    ]
    for kept in range(1, max(map(len, parts)) + 1):
        if len(set(names := ["/".join(some[-kept:]) for some in parts])) == len(paths):
            return names
    return paths
