"""Runs the core over searches, not for their sums but to get each result list with its grades."""

import dataclasses
from collections.abc import Sequence

from monitor.base.errors import UserError
from monitor.base.parallel import Processes
from monitor.comparison.lists import ListCollector, Lists
from monitor.core.scoring.judgments import Judgments
from monitor.events.model import Search
from monitor.runtime.offline import Offline
from monitor.settings import Settings


class Grading:
    """Add searches, or feed files to `offline`; then `finish` once.

    Judgment events go into `judgments`, so gradings that share it should all be fed before one finishes.
    """

    def __init__(self, settings: Settings, judgments: Judgments, now: int) -> None:
        self.offline = Offline(settings, now, sample_everything=True, with_features=False)
        self._collector = ListCollector()
        self.offline.worker.judgments, self.offline.worker.observers = judgments, [self._collector]

    def add(self, searches: Sequence[Search]) -> "Grading":
        self.offline.add(list(searches))
        for record, _, cause in self.offline.flush().rejections:
            raise UserError(f"the list for {searches[record].query!r:.80} cannot be scored: {cause}")
        return self

    def finish(self) -> Lists:
        self.offline.finish()
        return self._collector.lists


def finish_all(gradings: Sequence[Grading]) -> list[Lists]:
    """Runs are scored side by side. A log has too many lists to send back from another process."""
    processes = Processes[int, Lists](lambda numbers: gradings[next(numbers)].finish(), len(gradings))
    try:
        if all(grading.offline.of_runs for grading in gradings):
            processes.start()
        return list(processes.map(iter([number]) for number in range(len(gradings))))
    finally:
        processes.close()
        for grading in gradings:
            grading.offline.close()


def without_traffic_rules(settings: Settings) -> Settings:
    """For searches that no user made, which must not be excluded as a bot's."""
    return dataclasses.replace(settings, exclude=())
