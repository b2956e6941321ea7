"""The reporter's half of findings: keeps the counts of each window, and runs the checks on them."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import msgspec

from monitor.base.stored import pack, unpack
from monitor.core.scoring.slices import bucket_length
from monitor.core.windows.buckets import Buckets
from monitor.events.tags import NONE, OTHER
from monitor.features.findings import events, setup, spellings
from monitor.features.findings.evidence import SILENT, SPELLINGS, WARNING, Evidence
from monitor.features.findings.judged_segments import JudgedSegments
from monitor.features.findings.observer import NAME, FindingsPart, JudgmentUse
from monitor.features.findings.result_ids import latest_pairs
from monitor.features.findings.rules import rule_shares
from monitor.features.port import Analysis, ReporterContext, View
from monitor.ledger.entry import Entry
from monitor.settings.core import ALL, Window


class _State(msgspec.Struct):
    counts: Buckets[dict[str, int]]
    judgment_use: dict[str, JudgmentUse]  # per worker
    spelling_pairs: list[tuple[str, str]] = []
    judged_segments: JudgedSegments = msgspec.field(default_factory=JudgedSegments)


class Findings(Analysis):
    name = NAME

    def __init__(self, context: ReporterContext) -> None:
        self._settings, self._layout = context.settings, context.layout
        self._windows, self._whole_log = context.bounds.windows, context.bounds.whole_log
        self._state = _State(Buckets[dict[str, int]]({}, {}).keep_to(self._windows), {})

    def fold(self, entry: Entry, view: View) -> None:
        counts, buckets = dict(entry.counts), self._state.counts
        if NAME in entry.parts:
            part = unpack(entry.parts[NAME], FindingsPart)
            counts |= {f"{SILENT}/{name}": count for name, count in part.silent._asdict().items() if count}
            checked = part.spellings
            counts |= {f"{SPELLINGS}/looked_at": checked.looked_at, f"{SPELLINGS}/found": checked.found}
            self._state.spelling_pairs = latest_pairs(self._state.spelling_pairs, checked.pairs)
            self._state.judged_segments.add(part.judged_segments)
            self._state.judgment_use[entry.share] = part.judgment_use
        _add(buckets.total, counts)
        # What has no time of its own, such as a malformed record, counts at the windows' end.
        untimed = Counter(counts)
        for timed in entry.timed_counts.values():
            untimed.subtract(timed)
        latest = [(view.end - 1, untimed)] if view.end is not None and any(untimed.values()) else []
        for window, held in buckets.windows.items():
            for time, increments in (*entry.timed_counts.items(), *latest):
                _add(held.setdefault(time - time % bucket_length(window), {}), increments)
        buckets.expire(view.end)

    def report(self, window: Window | None, view: View) -> dict[str, Any]:
        counts: Counter[str] = Counter()
        for held in self._state.counts.of(window, view.end):
            counts.update(held)
        segments = [(ALL, ALL), *sorted(segment for segment in view.segments if segment[1] in (NONE, OTHER))]
        segments += (segment for group in spellings.alike_but_for_case(view.segments) for segment in group)
        length = window.length if window else None
        sums = view.sums.read(length, view.end, segments)
        evidence = Evidence(
            self._settings,
            counts,
            total=Counter(self._state.counts.total),
            whole_log=self._whole_log,
            windowed=window is not None,
            judgment_use=max(self._state.judgment_use.values(), key=lambda use: use.matched, default=None),
            searches_in=dict(zip(segments, self._layout.searches(sums).tolist(), strict=True)),
            segments=sum(
                dimension != ALL and value not in (NONE, OTHER) for dimension, value in view.segments
            ),
            spelling_pairs=self._state.spelling_pairs,
            judged_segments=self._state.judged_segments,
            past_collection=self._layout.too_large_for_collection(sums[:1]),
        )
        checks = *events.CHECKS, *setup.CHECKS, *spellings.CHECKS
        found = [finding for check in checks for finding in check(evidence)]
        # A lack of feedback is a symptom, so whatever may have caused it comes first.
        found.sort(key=lambda each: (each["level"] != WARNING, each["code"] == "no_feedback", -each["share"]))
        return {"findings": found, "rules": list(rule_shares(evidence))}

    def dump(self) -> bytes:
        return pack(self._state)

    def load(self, data: bytes) -> None:
        self._state = unpack(data, _State)
        self._state.counts.keep_to(self._windows)


def _add(counts: dict[str, int], increments: Mapping[str, int]) -> None:
    counts.update({key: counts.get(key, 0) + count for key, count in increments.items() if count})
