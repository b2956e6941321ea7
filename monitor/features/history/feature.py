"""The history of queries in a worker and in a reporter. A run over files keeps none."""

from monitor.core.scoring.scored import Observer
from monitor.features.port import Analysis, ReporterContext, WorkerContext


def observers(context: WorkerContext) -> list[Observer]:
    if not context.bounds.history:
        return []
    from monitor.features.history.observer import HistoryObserver
    from monitor.features.history.rows import QueryColumns

    return [HistoryObserver(context.frequent, QueryColumns(context.settings.model_id))]


def analyses(context: ReporterContext) -> list[Analysis]:
    if context.bounds.whole_log:
        return []
    from monitor.features.history.analysis import QueryHistory

    return [QueryHistory(context)]
