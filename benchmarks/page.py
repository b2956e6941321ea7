"""The time of the page's data with 200 segments, and what worst queries and findings add to a report."""

import contextlib
import json
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks import scrape
from benchmarks.harness import REPEATS, WORK, cpu_seconds, peers_log, table
from benchmarks.service import served
from monitor.cli.scoring import score_files
from monitor.features.findings.analysis import Findings
from monitor.features.findings.observer import FindingsObserver
from monitor.features.queries.worst import WorstQueries
from monitor.features.queries.worst_observer import WorstObserver
from monitor.runtime.event_files import load_judgments
from monitor.runtime.offline import Offline
from monitor.settings import Settings

_TIMED = {
    WorstObserver: ("observe", "drain"),
    FindingsObserver: ("observe", "drain"),
    WorstQueries: ("fold", "report"),
    Findings: ("fold", "report"),
}


def _page_data() -> Iterator[list[object]]:
    with served() as service:
        service.wait_until_read(service.send(scrape.full_windows(4, 50)))
        time.sleep(3)  # for the last commit
        for window in ("5m", "1h", "24h", "total"):
            cpu, walls = service.cpu(), []
            for _ in range(5 * REPEATS):
                started = time.perf_counter()
                body = service.get(f"/page/data?window={window}").body
                walls.append(time.perf_counter() - started)
            cpu, data = (service.cpu() - cpu) / len(walls), json.loads(body)
            if sum(segment["searches"] > 0 for segment in data["segments"]) <= 200:
                raise SystemExit(f"the window {window} does not have 200 segments")
            yield [window, len(body) / 1e6, cpu, statistics.median(walls), max(walls), service.peak_mb()]


def _all_new(events: Path) -> Path:
    """The same log, with a query and a user of its own for each search."""
    changed = WORK / "all-new.jsonl"
    if not changed.exists():
        with events.open("rb") as lines, changed.with_suffix(".part").open("wb") as out:
            for number, line in enumerate(lines):
                for field in (b'"query":"', b'"user_id":"'):
                    line = line.replace(field, b"%b%d " % (field, number))
                out.write(line)
        changed.with_suffix(".part").rename(changed)
    return changed


def _share(events: Path, judgments: Path) -> list[float]:
    settings, spent = Settings.of(judgments=[str(judgments)]), []

    def timed(method: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            started = time.thread_time()
            result = method(*arguments)
            spent.append(time.thread_time() - started)
            return result

        return call

    def report() -> None:
        load_judgments(offline := Offline(settings, 0), settings, [str(events)])
        score_files([str(events)], settings, offline).report()

    report()
    with contextlib.ExitStack() as patches:
        for owner, names in _TIMED.items():
            for name in names:
                patches.enter_context(mock.patch.object(owner, name, timed(getattr(owner, name))))
        whole = cpu_seconds(report)
    return [whole, sum(spent) / REPEATS, sum(spent) / REPEATS / whole]


if __name__ == "__main__":
    log = peers_log()
    table(
        "Worst queries and findings in a report of 600,000 searches",
        ["Log", "Whole report, CPU s", "Of which these", "Share"],
        [
            ["the peers'", *_share(log.events, log.judgments)],
            ["every query and user new", *_share(_all_new(log.events), log.judgments)],
        ],
    )
    table(
        "The page's data with 200 segments and every window full (target: 0.3 s)",
        ["Window", "MB", "CPU s", "Median s", "Slowest s", "Peak memory, MB"],
        _page_data(),
    )
