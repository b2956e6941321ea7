"""The checks for names that were probably meant to be the same: segment values and result ids."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from monitor.core.scoring.layout import Record
from monitor.core.windows.segments import Segment
from monitor.features.findings.evidence import NEVER_WARN, SPELLINGS, Check, Evidence

_MOST_NAMED = 10


def alike_but_for_case(segments: Iterable[Segment]) -> list[list[Segment]]:
    """The groups of segments that differ only in letter case.

    >>> alike_but_for_case([("os", "iOS"), ("os", "web"), ("os", "ios"), ("app", "WEB")])
    [[('os', 'iOS'), ('os', 'ios')]]
    """
    groups = defaultdict(list)
    for dimension, value in segments:
        groups[dimension.casefold(), value.casefold()].append((dimension, value))
    return sorted(sorted(group) for group in groups.values() if len(group) > 1)


def _listed(names: Sequence[str]) -> str:
    more = f"; and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return "; ".join(names[:_MOST_NAMED]) + more


def _segments(seen: Evidence) -> Iterator[Record]:
    groups = alike_but_for_case(segment for segment, count in seen.searches_in.items() if count)
    split = sum(len(group) for group in groups)
    names = [" and ".join(f'"{dimension}={value}"' for dimension, value in group) for group in groups]
    yield from seen.finding(
        "segments_differ_in_case", split, seen.segments,
        f"of segments differ from another only in letter case, and are scored apart: {_listed(names)}.",
        "If they are meant to be one segment, log one spelling.", warn_from=0,
    )  # fmt: skip


def _result_ids(seen: Evidence) -> Iterator[Record]:
    names = _listed([f'"{doc}" and "{other}"' for doc, other in seen.spelling_pairs])
    yield from seen.finding(
        "ids_differ_in_case", seen.counts[f"{SPELLINGS}/found"], seen.counts[f"{SPELLINGS}/looked_at"],
        "of the searches that were checked show a result whose id is also listed, clicked or judged in"
        " another letter case, and those are different documents" + (f": {names}." if names else "."),
        "If they are meant to be one document, use one spelling in results, clicks and judgments.",
        warn_from=0.01,
    )  # fmt: skip


def _judged_segments(seen: Evidence) -> Iterator[Record]:
    named = seen.judged_segments.named()
    unseen = sorted(f'"{name}"' for word, name in named.items() if word not in seen.judged_segments.seen)
    yield from seen.finding(
        "judgments_match_no_segment", len(unseen), len(named),
        "of the segment values that judgments are limited to are in no search"
        + ("" if seen.whole_log else " since they were read")
        + f", so those judgments are unused: {_listed(unseen)}.",
        "Spell the key and the value as the searches' `segment` does; letter case matters only in the key.",
        warn_from=0 if seen.is_settled else NEVER_WARN,
    )  # fmt: skip


CHECKS: tuple[Check, ...] = (_segments, _result_ids, _judged_segments)
