"""The command `searchmon serve`, which starts the single service or one process of a group."""

import os
import signal

import click

from monitor.base.errors import SettingError
from monitor.cli.options import with_settings
from monitor.settings import FEATURE_SCORING, FEATURE_SERVICE, Settings
from monitor.settings.core import CoreSettings, LiveSettings
from monitor.settings.engines import EngineSettings
from monitor.settings.group import GroupSettings
from monitor.settings.inputs import InputSettings
from monitor.settings.judge import AuditSettings, JudgeSettings, LiveJudgeSettings, ModelGradeSettings
from monitor.settings.opensearch import OpenSearchSettings
from monitor.settings.service import ServiceSettings


@click.command(short_help="Run the service, with its page and metrics.")
@with_settings(
    ServiceSettings,
    OpenSearchSettings,
    GroupSettings,
    InputSettings,
    CoreSettings,
    LiveSettings,
    EngineSettings,
    ModelGradeSettings,
    AuditSettings,
    JudgeSettings,
    LiveJudgeSettings,
    *FEATURE_SCORING,
    *FEATURE_SERVICE,
)
def serve(settings: Settings) -> None:
    """Score events from Kafka, OpenSearch and HTTP, probe engines, and export the scores to Prometheus."""
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))  # until the service has a handler of its own

    if settings.role == "worker" and settings.opensearch:
        raise SettingError("a group reads events from Kafka only; --opensearch needs a single process")
    if settings.role != "all":
        from monitor.cluster.roles import serve_role

        serve_role(settings)
    elif settings.group or settings.shares or settings.copartitioned:
        raise SettingError("--group, --shares and --copartitioned need --role worker or --role reporter")
    else:
        from monitor.runtime.service import single

        single.serve(settings)
