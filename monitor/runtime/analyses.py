"""The analyses that run: each has an observer in every worker, and its own half in every reporter."""

from monitor.analysis.port import Analysis
from monitor.scoring.scored import Observer
from monitor.settings import Settings


def observers(settings: Settings, *, live: bool) -> list[Observer]:
    """`live` is False over files, where nothing is stored and memory need not be bounded."""
    return []


def analyses(settings: Settings, *, live: bool) -> list[Analysis]:
    return []
