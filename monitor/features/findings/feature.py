"""The findings' halves of a worker and of a reporter."""

from monitor.core.scoring.scored import Observer
from monitor.features.findings.analysis import Findings
from monitor.features.findings.observer import FindingsObserver
from monitor.features.port import Analysis, ReporterContext, WorkerContext


def observers(context: WorkerContext) -> list[Observer]:
    return [FindingsObserver(context)]


def analyses(context: ReporterContext) -> list[Analysis]:
    return [Findings(context)]
