"""Whether the scores can be trusted: what arrives, what waits, and what is dropped."""

from typing import Any

from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.common import BigValueColorMode, BigValueTextMode

from deploy.grafana import frame
from deploy.grafana.frame import BEHIND, one, rate, select
from deploy.grafana.panels import COUNT, PER_SECOND, SECONDS, SHARE, lines, number, steps, words

_JOB = "{job=${job:doublequote}}"
_LOSSES = 'reason=~"malformed|too_large|late|unmatched"'
_EVENTS = rate(select("events_total"), "type")
_SCORED = rate(select("searches_total", 'dimension="all"'))
_LAG = f"sum by (source) ({select('source_lag_records')})"  # each process has its own share of it
_BEHIND = "How far stream time is behind the clock. Every score is this much older than it looks."


def _noted(note: str) -> str:
    return rate(select("noted_total", f'note="{note}"'))


def _shares(whole: str, **parts: str) -> dict[str, str]:
    return {legend: f"{_noted(note)} / ({whole} > 0)" for note, legend in parts.items()}


def _status() -> list[Any]:
    def lights(title: str, meaning: str, queries: dict[str, str], span: int) -> Any:
        return (
            number(title, meaning, queries, span=span)
            .mappings(words({"0": ("failing", "red"), "1": ("OK", "green")}))
            .color_mode(BigValueColorMode.BACKGROUND)
            .text_mode(BigValueTextMode.VALUE_AND_NAME)
        )

    def recent(selector: str, label: str) -> str:
        return f"sum({one(f'rate({selector}[10m])', label)})"

    lost = recent(select("events_dropped_total", _LOSSES), "reason")
    return [
        lights("Service", "Whether Prometheus can scrape each process.", {"{{instance}}": f"up{_JOB}"}, 5),
        lights(
            "Parts",
            "Whether each source can be read, the ledger written and the judgment files reloaded.",
            {"{{part}}": f"min by (part) ({select('part_up')})"},
            7,
        ),
        number("Behind the clock", _BEHIND, {"behind": BEHIND}, SECONDS)
        .thresholds(steps("text", (0, "green"), (60, "orange"), (300, "red")))
        .decimals(0)
        .no_value("No events yet"),
        number(
            "Searches scored", "Searches that leave their hold, a second.", {"scored": _SCORED}, PER_SECOND
        ),
        number(
            "Events lost",
            "The share of the last 10 minutes' events that were malformed, too large, late or unmatched.",
            {"lost": f"{lost} / ({recent(select('events_total'), 'type')} > 0)"},
            SHARE,
        )
        .thresholds(steps("text", (0, "green"), (0.01, "orange"), (0.05, "red")))
        .decimals(1)
        .no_value("No events"),
    ]


def _flow() -> list[Any]:
    ever = " @ end() > 0"  # keeps types that this log lacks out of the legend
    return [
        lines(
            "Events read, by type",
            "What arrives, a second. Clicks should rise and fall with searches.",
            {"{{type}}": f"{_EVENTS} and {one(select('events_total') + ever, 'type')}"},
            PER_SECOND,
            12,
        ),
        lines(
            "Events dropped, by reason",
            "Malformed, too_large, late and unmatched events are lost. Duplicate, ignored, superseded"
            " (keystrokes) and excluded ones are left out on purpose.",
            {"{{reason}}": rate(select("events_dropped_total"), "reason")},
            PER_SECOND,
            12,
        ),
        lines(
            "Unread records",
            "What each source holds unread. It should not keep rising.",
            {"{{source}}": _LAG},
            COUNT,
        ),
        lines("Behind the clock over time", _BEHIND, {"behind": BEHIND}, SECONDS),
        lines(
            "Pending searches",
            "Searches that wait for their clicks: normally the search rate times the hold.",
            {"pending": one(select("searches_pending"))},
            COUNT,
        ),
    ]


def _log() -> list[Any]:
    searches = _shares(
        _noted("searches"),
        searches_with_feedback="with feedback",
        searches_judged="with judgments",
        searches_without_list="without a result list",
        searches_scored_early="closed early (max_pending)",
    )
    feedback = _shares(
        f"{_noted('feedback')} + {_noted('feedback_unmatched')} + {_noted('feedback_late')}",
        feedback_unmatched="for no known search",
        feedback_late="too late",
        feedback_not_in_list="on a document not in the list",
        feedback_position_wrong="with a wrong position",
    )
    return [
        lines(
            "What searches come with",
            "Shares of the scored searches. A sudden step is more often a change in logging than in ranking.",
            searches,
            SHARE,
            12,
        ),
        lines(
            "Feedback that does not fit",
            "Shares of all feedback. When these rise, scores on clicks fall although search is no worse.",
            feedback,
            SHARE,
            12,
        ),
    ]


def _process() -> list[Any]:
    cores = f"rate(process_cpu_seconds_total{_JOB}[$__rate_interval])"
    return [
        lines(
            "CPU",
            "The share of one core. A process that stays near 100% falls behind.",
            {"{{instance}}": cores},
            SHARE,
        ),
        lines(
            "Memory",
            "Resident memory, which should level off.",
            {"{{instance}}": f"process_resident_memory_bytes{_JOB}"},
            "bytes",
        ),
        lines(
            "Scrape time",
            "It grows with segments, measures and windows.",
            {"{{instance}}": f"scrape_duration_seconds{_JOB}"},
            SECONDS,
        ),
    ]


def build() -> models.Dashboard:
    plots = {"Flow": _flow(), "Is the log sound?": _log(), "Processes": _process()}
    rows = {heading: [panel.min(0) for panel in panels] for heading, panels in plots.items()}
    return frame.dashboard("pipeline", "Pipeline health", __doc__, "6h", [], {"Right now": _status(), **rows})
