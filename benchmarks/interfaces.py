"""Start-up, single-event requests, a trickle, scrapes, the page and the simulator."""

import itertools
import json
import os
import statistics
import tempfile
import time
from collections.abc import Iterator

from benchmarks.comparison import report_command
from benchmarks.harness import SEARCHMON, median, peers_log, run, table
from benchmarks.service import served
from tests.support.service import ServeProcess

Row = tuple[str, float, str]


def starts() -> Iterator[Row]:
    small = report_command(peers_log().head)
    with tempfile.TemporaryDirectory() as empty:
        yield "first report, which compiles", run(["env", f"NUMBA_CACHE_DIR={empty}", *small]).wall, "s"
    run(small)
    yield "report on 2,000 events", median(lambda: run(small)).wall, "s"
    with served() as service:
        yield "serve until ready", time.perf_counter() - service.started, "s"
    started = time.perf_counter()
    demo = ServeProcess(state_dir=None, command=("demo",))
    try:
        demo.wait_for(lambda: demo.metrics().score("RR", window="5m") and not demo.metrics().sum(_LAG))
        yield "demo until its history is read", time.perf_counter() - started, "s"
    finally:
        demo.stop()


_LAG = "searchmon_source_lag_records"


def small_requests() -> Iterator[Row]:
    with peers_log().events.open("rb") as log, served() as service:
        service.wait_until_read(warm := service.send(itertools.islice(log, 1000)))
        cpu, started = service.cpu(), time.perf_counter()
        sent = service.send(itertools.islice(log, 5000), batch=1)
        yield "single-event POSTs from one client", sent / (time.perf_counter() - started), "a second"
        service.wait_until_read(warm + sent)
        yield "CPU for each", (service.cpu() - cpu) / sent * 1000, "ms"


def trickle() -> Iterator[Row]:
    """With a short hold, so that searches are scored while it is measured."""
    with served("--feedback-window", "1s", "--lateness", "1s") as service:
        for second in range(40):
            if second == 10:
                cpu = service.cpu()
            service.post([{"type": "search", "search_id": second, "query": "shoes", "results": [*range(10)]}])
            time.sleep(1)
        yield "one search a second", (service.cpu() - cpu) / 30 * 100, "% of a core"


def reads() -> Iterator[Row]:
    """A day of traffic, so that every window is full."""
    for dimensions, segments in ((2, 5), (10, 50)):
        searches = (
            {
                "type": "search",
                "search_id": number,
                "timestamp": 1_796_083_200 + number,
                "results": [*range(10)],
                "query": f"query {number % 1000}",
                "segment": {
                    f"key{key}": f"value{number // (key + 1) % segments}" for key in range(dimensions)
                },
            }
            for number in range(90_000)
        )
        with served() as service:
            service.wait_until_read(service.send(json.dumps(search).encode() + b"\n" for search in searches))
            for path in ("/metrics", "/v1/report?window=24h", "/"):
                seconds = []
                for _ in range(5):
                    time.sleep(1.5)  # past whatever the service keeps of its last answer
                    asked = time.perf_counter()
                    assert service.get(path).status == 200
                    seconds.append(time.perf_counter() - asked)
                yield f"GET {path}, {dimensions * segments} segments", statistics.median(seconds) * 1000, "ms"
            yield f"peak memory, {dimensions * segments} segments", service.peak_mb(), "MB"


def simulator() -> Iterator[Row]:
    cost = median(lambda: run([*SEARCHMON, "simulate", "--searches", "1000000", "--to", os.devnull]))
    yield "simulate a million searches", cost.cpu, "CPU s"
    yield "its peak memory", cost.peak_mb, "MB"


if __name__ == "__main__":
    rows = [*starts(), *small_requests(), *trickle(), *reads(), *simulator()]
    table("Interfaces", ("what", "measured", "unit"), rows)
