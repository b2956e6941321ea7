"""`serve --role reporter`: reads a group's ledger topic, and serves the same pages as a single process."""

import contextlib
import threading

from monitor.base.errors import UserError
from monitor.base.stored import pack
from monitor.cluster.follower import Follower
from monitor.cluster.frames import FROM_REPORTER, frames
from monitor.cluster.kafka.clients import group_library
from monitor.cluster.kafka.port import Message
from monitor.cluster.process import GroupProcess
from monitor.ledger.entry import Acceptance
from monitor.runtime.reporter import Reporter
from monitor.sources.kafka.errors import Unavailable
from monitor.web.status import Status


class GroupReporter(GroupProcess):
    def prepare(self) -> None:
        self._shown: Reporter | None = None
        self._lag = 0
        self._writing = threading.Lock()  # a second writer would fence the first

    def status(self) -> Status:
        starting = [] if self._shown else ["reading the ledger; has a worker started?"]
        problems = [problem] if (problem := self.retries.problem) else starting
        return Status(
            ready=not problems, problems=problems, lag={"ledger": self._lag}, parts={"ledger": not problems}
        )

    def work(self) -> None:
        self.retries.until(self.stopping, self._follow)

    def _follow(self) -> None:
        with Follower(self.settings, self.connection, self.topics, self.stopping) as follower:
            while not self.stopping.is_set():
                follower.poll()
                follower.spill()
                self._lag = follower.lag
                # Its numbers are shown only once it has caught up, so that no scraped counter goes back.
                if follower.caught_up:
                    self.retries.problem = None
                    if follower.reporter and follower.reporter is not self._shown:
                        self.routes.show(follower.reporter, self._accept)
                        self._shown = follower.reporter

    def _accept(self, acceptance: Acceptance) -> None:
        """Write it to the ledger topic, so that every reporter folds it between the same two entries."""
        library, name = group_library(self.connection), self.topics.transactional_id("acceptances")
        pieces = frames(FROM_REPORTER, pack(acceptance))
        try:
            with self._writing, contextlib.closing(library.Writer(self.connection, name)) as writer:
                writer.write(Message(self.topics.ledger, None, piece) for piece in pieces)
        except Unavailable as error:
            raise UserError(f"cannot write to {self.topics.ledger.topic}: {error}") from None
