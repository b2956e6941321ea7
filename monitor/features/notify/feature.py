"""The task that sends messages."""

from collections.abc import Mapping

from monitor.features.notify.settings import NotifySettings
from monitor.features.port import Task, TaskContext


def tasks(context: TaskContext, stored: Mapping[str, bytes]) -> list[Task]:
    from monitor.features.notify.task import NotifyTask  # `report` must not wait for the HTTP client

    url = context.settings.section(NotifySettings).read_notify_url()
    return [NotifyTask(context, stored, url)] if url else []
