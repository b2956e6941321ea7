"""The analyses that run: each has an observer in every worker, and its own half in every reporter."""

from monitor.analysis.alarm import Alarms
from monitor.analysis.experiments import Experiments
from monitor.analysis.findings import Findings
from monitor.analysis.per_query import PerQuery
from monitor.analysis.port import Analysis
from monitor.analysis.position_bias import PositionBias
from monitor.analysis.unjudged import Unjudged
from monitor.analysis.worst import WorstQueries
from monitor.scoring.alarm_feed import AlarmObserver
from monitor.scoring.experiments import ExperimentObserver
from monitor.scoring.frequent import FrequentQueries
from monitor.scoring.per_query import PerQueryObserver
from monitor.scoring.positions import PositionObserver
from monitor.scoring.scored import Observer
from monitor.scoring.symptoms import SymptomsObserver
from monitor.scoring.unjudged import UnjudgedObserver
from monitor.scoring.worst import WorstObserver
from monitor.settings import Settings


def observers(settings: Settings, *, live: bool) -> list[Observer]:
    """`live` is False over files, where nothing is stored and memory need not be bounded."""
    frequent = FrequentQueries()
    return [
        AlarmObserver(settings, frequent, live=live),
        WorstObserver(frequent, [window.length for window in settings.window if live], live=live),
        SymptomsObserver(),
        *([UnjudgedObserver(frequent)] if live or settings.format == "html" else []),
        ExperimentObserver(settings, live=live),
        PositionObserver(),
        *([PerQueryObserver(settings.measure)] if settings.per_query and not live else []),
    ]


def analyses(settings: Settings, *, live: bool) -> list[Analysis]:
    worst = WorstQueries(settings.window, live=live)
    return [
        Alarms(settings, live=live),
        worst,
        Findings(settings, live=live),
        Unjudged(worst),
        Experiments(settings, live=live),
        PositionBias(),
        *([PerQuery(settings.measure)] if settings.per_query and not live else []),
    ]
