"""`serve` as a single process, both worker and reporter: wires up sources, stream, SQLite ledger and HTTP."""

import contextlib
import gc
import logging
import math
import threading
from collections.abc import Sequence
from pathlib import Path

from monitor.base.errors import UserError
from monitor.base.jit import work
from monitor.base.times import format_duration, format_time
from monitor.ledger.entry import Acceptance, Commit, WriteFailed
from monitor.ledger.folder import StateFolder, default_folder
from monitor.ledger.integrity import refusing_damage
from monitor.runtime.migration import from_format_1
from monitor.runtime.reporter import Reporter
from monitor.runtime.service.clock import ServiceClock
from monitor.runtime.service.loop import Loop
from monitor.runtime.service.process import run_until_signalled, wall_clock
from monitor.runtime.service.tasks import Tasks
from monitor.runtime.service.warmup import warm_up
from monitor.runtime.stream import Stream
from monitor.settings import Settings
from monitor.sources.inbox import Inbox
from monitor.sources.kafka.connector import Connector
from monitor.sources.kafka.source import KafkaSource
from monitor.sources.opensearch.source import OpenSearchSource
from monitor.sources.port import Source
from monitor.web.acceptance import AcceptRoute
from monitor.web.events import EventsRoute
from monitor.web.intake import Intake
from monitor.web.reads import ReadRoutes
from monitor.web.server import HttpServer
from monitor.web.status import Status
from monitor.web.traces import TracesRoute

log = logging.getLogger(__name__)


def serve(settings: Settings, sources: Sequence[Source] = ()) -> None:
    """Run until SIGINT or SIGTERM."""
    service = Service(settings, sources)
    run_until_signalled(service.run, service.stop)


class Service:
    """Its HTTP server answers as soon as it is constructed. `load` does the slow part of a start."""

    def __init__(
        self, settings: Settings, sources: Sequence[Source] = (), clock: ServiceClock = wall_clock
    ) -> None:
        self._settings, self._extra_sources, self._clock = settings, sources, clock
        self._stop, self._wake = threading.Event(), threading.Event()
        self._loop: Loop | None = None
        uses_kafka = settings.kafka or settings.topic or settings.schema_registry
        self._connector = Connector(settings, clock) if uses_kafka else None
        with contextlib.ExitStack() as closing:
            path = Path(settings.state_dir).expanduser() if settings.state_dir else default_folder(settings)
            self._server = closing.enter_context(contextlib.closing(HttpServer(settings)))
            self._folder = closing.enter_context(contextlib.closing(StateFolder(path)))
            if not self._folder.is_new:
                work.foresee(math.inf)  # its state may be large
            self._ledger = closing.enter_context(contextlib.closing(self._folder.open_ledger()))
            self._ledger.upgrade(from_format_1())
            with refusing_damage(self._folder.ledger):
                self.reporter = Reporter(settings, self._ledger.snapshot(), archive=self._ledger.archive)
            self._intake = closing.enter_context(contextlib.closing(Intake(settings, clock)))
            reads = closing.enter_context(contextlib.closing(ReadRoutes(self.reporter, self.status)))
            events = EventsRoute(settings, self._intake, self._write_problem)
            self._traces = TracesRoute(settings, events)
            routes = events, self._traces, AcceptRoute(self.reporter, self._accept), reads
            with self.reporter.lock:  # health checks answer while it folds, and a scrape waits for all of it
                self._server.start(route for each in routes for route in each.routes())
                closing.callback(self._server.close)  # closed first, so that POSTs under way are answered
                log.info("listening on %s (the page; /metrics; POST /v1/events)", self._server.url)
                log.info("%s state in %s", "new" if self._folder.is_new else "resuming the", path)
                with refusing_damage(self._folder.ledger):
                    for entry in self._ledger.entries():
                        self.reporter.fold(entry)
            self._closing = closing.pop_all()
        self.url = self._server.url

    def status(self) -> Status:
        if self._loop:
            return self._loop.status()
        return Status(ready=False, problems=["starting: loading the state and the kernels"], lag={}, parts={})

    def load(self) -> Loop:
        settings, stored = self._settings, self._ledger.worker_state()
        with refusing_damage(self._folder.ledger):
            stream = Stream(settings, stored)
        try:
            inbox = Inbox(self._folder.inbox, settings.max_inbox_bytes, stream, self._wake)
            sources: list[Source] = [inbox]
            if self._connector:
                sources.append(KafkaSource(self._connector, stream))
            if settings.opensearch:
                sources.append(OpenSearchSource(settings, self._clock, stream.count, self._wake))
            sources += self._extra_sources
            with refusing_damage(self._folder.ledger):
                for source in sources:
                    self._closing.callback(source.close)
                    source.restore(stored)
        except OSError as error:
            raise UserError(f"cannot open {self._folder.inbox}: {error.strerror}") from None
        tasks = Tasks(settings, stored, self._clock, self.reporter.report, self._intake.submit)
        loop = Loop(settings, stream, sources, self._store, self._clock, tasks=tasks)
        self._traces.watch = tasks.seeing
        warm_up(settings)
        self._intake.start(inbox)
        self._loop = loop
        log.info(
            "a search is scored %s after it was made, so the first live scores are due at about %s",
            format_duration(settings.hold),
            format_time(self._clock() + settings.hold),
        )
        return loop

    def run(self) -> None:
        try:
            loop = self.load()
            gc.freeze()  # numba's objects are many, and stay
            loop.run(self._stop, self._wake)
        finally:
            self.close()

    def stop(self) -> None:
        """Ask `run` to commit and return. Any thread may call it."""
        self._stop.set()
        self._wake.set()

    def close(self) -> None:
        self._closing.close()

    def _write_problem(self) -> str | None:
        return self._loop.write_problem if self._loop else None

    def _accept(self, acceptance: Acceptance) -> None:
        if not self._loop:
            raise UserError("the service is still starting")
        self._loop.acceptances.append(acceptance)

    def _store(self, commit: Commit) -> None:
        self._ledger.commit(commit)
        self.reporter.fold(commit.entry)  # only now, so that no scraped counter ever goes back
        # Free their memory before a compaction builds its dump.
        commit.entry.slices, commit.entry.parts, commit.changes = [], {}, {}
        with contextlib.suppress(WriteFailed):  # the entries are kept, and the next commit tries again
            self._ledger.compact(self.reporter.dump, self._clock())
