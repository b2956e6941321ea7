"""What a group's workers and reporters have in common: the checks at the start, HTTP, and trying again."""

import abc
import logging
import threading
from collections.abc import Callable

from monitor.base.errors import SettingError
from monitor.cluster.kafka.clients import group_library
from monitor.cluster.routes import GroupRoutes
from monitor.cluster.topics import GroupTopics
from monitor.core.scoring.layout import Layout
from monitor.runtime.service.clock import ServiceClock
from monitor.runtime.service.process import wall_clock
from monitor.settings import Settings
from monitor.sources.kafka.connection import Connection
from monitor.sources.kafka.errors import Unavailable, is_other_problem
from monitor.web.server import HttpServer
from monitor.web.status import Status

log = logging.getLogger(__name__)


class Retries:
    """Repeats an attempt while Kafka is unavailable, and logs each new kind of problem once."""

    def __init__(self, what: str, pause: float) -> None:
        self.problem: str | None = None
        self._what, self._pause = what, pause

    def until(self, stop: threading.Event, attempt: Callable[[], None]) -> None:
        while not stop.is_set():
            try:
                attempt()
            except Unavailable as error:
                known, self.problem = self.problem, f"{self._what}: {error}"
                if is_other_problem(self.problem, known) and not stop.is_set():
                    log.warning("%s; trying again", self.problem)
            stop.wait(self._pause)


class GroupProcess(abc.ABC):
    """A worker or a reporter. Its HTTP server answers as soon as it is constructed."""

    def __init__(self, settings: Settings, clock: ServiceClock = wall_clock) -> None:
        needs = {
            "--group": settings.group,
            "--kafka": settings.kafka,
            "--topic": settings.topic or settings.role != "worker",
        }
        if missing := [option for option, given in needs.items() if not given]:
            raise SettingError(f"--role {settings.role} needs {' and '.join(missing)}")
        Layout(settings.measure, settings.collection_size)  # names a wrong measure before anything connects
        self.settings, self.clock = settings, clock
        self.connection, self.topics = Connection.of(settings), GroupTopics(settings.group or "")
        group_library(self.connection)
        self.stopping = threading.Event()
        self.retries = Retries(f"Kafka at {settings.kafka}", 1)
        self.prepare()
        self.routes = GroupRoutes(settings.role, self.status)
        self._server = HttpServer(settings)
        self._server.start(self.routes.routes())
        self.url = self._server.url
        log.info("listening on %s as a %s of group %s", self.url, settings.role, settings.group)

    @abc.abstractmethod
    def prepare(self) -> None:
        """Set up what `status` reads."""

    @abc.abstractmethod
    def status(self) -> Status: ...

    @abc.abstractmethod
    def work(self) -> None: ...

    def run(self) -> None:
        try:
            self.work()
        finally:
            self._server.close()
            self.routes.close()

    def stop(self) -> None:
        self.stopping.set()
