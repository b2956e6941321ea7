"""The judge's task and the audit, in a worker and in a reporter. Without their settings there is neither."""

from collections.abc import Mapping

from monitor.core.scoring.scored import Observer
from monitor.features.judge import metrics
from monitor.features.judge.status import JudgeStatus
from monitor.features.port import Analysis, ReporterContext, Task, TaskContext, WorkerContext

FAMILIES = metrics.FAMILIES


def observers(context: WorkerContext) -> list[Observer]:
    if not (path := context.settings.audit):
        return []
    from monitor.features.judge.audit_observer import AuditObserver

    return [AuditObserver(path, context.settings)]


def tasks(context: TaskContext, stored: Mapping[str, bytes]) -> list[Task]:
    if not context.judge:
        return []
    from monitor.features.judge.task import JudgeTask  # `report` must not wait for the HTTP client

    return [JudgeTask(context, context.judge)]


def analyses(context: ReporterContext) -> list[Analysis]:
    found: list[Analysis] = [JudgeStatus()] if context.settings.judge_model else []
    if context.settings.audit:
        from monitor.features.judge.audit import Audit

        found.append(Audit(context.layout.measures))
    return found
