"""Runs a worker or a reporter as a process."""

from monitor.runtime.group.reporter import GroupReporter
from monitor.runtime.group.worker import GroupWorker
from monitor.runtime.service.process import run_until_signalled
from monitor.settings import Settings


def serve_role(settings: Settings) -> None:
    process = GroupWorker(settings) if settings.role == "worker" else GroupReporter(settings)
    run_until_signalled(process.run, process.stop)
