"""Connects to Kafka in the background, so that a broker that is down holds nothing else up."""

import contextlib
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass

from monitor.base.errors import SettingError
from monitor.settings import Settings
from monitor.sources.kafka import clients, port
from monitor.sources.kafka.connection import Connection
from monitor.sources.kafka.errors import Unavailable, is_other_problem
from monitor.sources.kafka.port import Admin, Consumer, Partition, Topic
from monitor.sources.schemas.transcoder import Transcoder

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1


@dataclass(frozen=True)
class Session:
    """Connected clients, and the topics as they were then."""

    admin: Admin
    consumer: Consumer
    topics: dict[str, Topic]
    earliest: dict[Partition, int]
    first_wanted: dict[Partition, int]  # by `start_from`
    ends: dict[Partition, int]
    closing: contextlib.ExitStack


class Connector:
    """Opens sessions on a thread of its own, and says in `problem` why there is none."""

    def __init__(
        self,
        settings: Settings,
        clock: Callable[[], int],
        wanted: Callable[[Partition], bool] = lambda partition: True,
        own: Partition | None = None,
    ) -> None:
        """`own` is a partition of a worker group's own topics, which is read too, from its start."""
        if not (settings.kafka and settings.topic):
            lacking = f"{'--topic' if settings.topic else '--schema-registry'} needs --kafka"
            raise SettingError("--kafka needs at least one --topic" if settings.kafka else lacking)
        self.problem: str | None = f"Kafka at {settings.kafka}: connecting"
        self._settings, self._wanted, self._own = settings, wanted, [own] if own else []
        self.clock = clock
        self._connection = Connection.of(settings)
        self._library = clients.library(settings)
        self.transcoder = Transcoder(settings)
        self._since = None if settings.start_from is None else max(0, clock() - settings.start_from)
        self._opened: Session | None = None
        self._lock = threading.Lock()
        self._closed = threading.Event()

    def open(self, broken: Session | None = None) -> None:
        """Keep trying until `take` has a session to give."""
        threading.Thread(target=self._keep_trying, args=[broken], name="kafka-connector", daemon=True).start()

    def take(self) -> Session | None:
        with self._lock:
            session, self._opened = self._opened, None
        return session

    def complain(self, cause: object) -> None:
        known, self.problem = self.problem, f"Kafka at {self._settings.kafka}: {cause}"
        if is_other_problem(self.problem, known):
            log.warning("%s; trying again", self.problem)

    def close(self) -> None:
        self._closed.set()
        self.transcoder.close()
        if session := self.take():
            session.closing.close()

    def _keep_trying(self, broken: Session | None) -> None:
        if broken:
            broken.closing.close()
        pause = _RETRY_SECONDS if broken else 0
        while not self._closed.wait(pause):
            pause = _RETRY_SECONDS
            try:
                session = self._connect()
            except Exception as error:  # whatever a client raises, this thread has to outlive it
                self.complain(error if isinstance(error, Unavailable) else repr(error))
                continue
            with self._lock:
                self._opened = session
            if self._closed.is_set():
                self.close()
            return

    def _connect(self) -> Session:
        with contextlib.ExitStack() as closing:
            admin = closing.enter_context(contextlib.closing(self._library.Admin(self._connection)))
            topics = admin.topics(sorted({*self._settings.topic, *(own.topic for own in self._own)}))
            every = (Partition(name, n) for name, topic in topics.items() for n in range(topic.partitions))
            partitions = list(filter(self._wanted, every))
            earliest = admin.offsets(partitions, port.EARLIEST)
            ends = admin.offsets(partitions, port.LATEST)
            wanted = earliest if self._since is None else ends | admin.offsets(partitions, self._since)
            wanted = wanted | {own: earliest[own] for own in self._own}
            consumer = closing.enter_context(contextlib.closing(self._library.Consumer(self._connection)))
            return Session(admin, consumer, topics, earliest, wanted, ends, closing.pop_all())
