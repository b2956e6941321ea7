"""The probes' task, and their half of a reporter."""

from collections.abc import Mapping

from monitor.features.port import Analysis, ReporterContext, Task, TaskContext
from monitor.features.probes import metrics
from monitor.features.probes.analysis import Probes

FAMILIES = metrics.FAMILIES


def tasks(context: TaskContext, stored: Mapping[str, bytes]) -> list[Task]:
    from monitor.features.probes.task import PREFIX, ProbeTask  # `report` must not wait for the HTTP client

    # Without engines there may still be the results of former ones to take back.
    needed = context.settings.engine or any(key.startswith(PREFIX) for key in stored)
    return [ProbeTask(context, stored)] if needed else []


def analyses(context: ReporterContext) -> list[Analysis]:
    return [Probes()]
