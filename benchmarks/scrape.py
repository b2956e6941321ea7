"""A scrape's time and the service's memory, with few and with 200 segments and every window full."""

import json
import statistics
import time
import zlib
from collections.abc import Iterator

from benchmarks.harness import REPEATS, table
from benchmarks.service import served
from monitor.base.times import HOUR, MINUTE
from monitor.simulator import log
from monitor.simulator.traffic import Traffic
from tests.support.service import Metrics

# The last minutes are dense, so that each bucket of the shortest window has every segment.
_PHASES = ((25 * HOUR, HOUR, 1.0), (HOUR, 10 * MINUTE, 10.0), (10 * MINUTE, 0, 100.0))


def full_windows(dimensions: int, segments: int) -> Iterator[bytes]:
    now = time.time_ns() // 1_000_000
    # After judgments alone, stream time would be now, and the whole log would wait as a backlog.
    yield from [
        b'{"type":"click","search_id":"stray","doc_id":"x","timestamp":%d}\n' % (now - 25 * HOUR)
    ] * 10
    for since, until, rate in _PHASES:
        for event in log.events(Traffic(start=now - since, duration=since - until, rate=rate, ab_test=True)):
            if "segment" in event:
                event["segment"] = {
                    f"key{key}": f"value{zlib.crc32(event['search_id'].encode(), key) % segments}"
                    for key in range(dimensions)
                }
            yield json.dumps(event).encode() + b"\n"


def _measure(dimensions: int, segments: int) -> list[object]:
    with served() as service:
        service.wait_until_read(service.send(full_windows(dimensions, segments)))
        time.sleep(3)  # for the last commit
        cpu, walls = service.cpu(), []
        for _ in range(5 * REPEATS):
            started = time.perf_counter()
            body = service.get("/metrics").body
            walls.append(time.perf_counter() - started)
        cpu = (service.cpu() - cpu) / len(walls)
        metrics = Metrics(body.decode())
        for window in ("5m", "1h", "24h", "total"):
            scores = metrics.values("searchmon_score", measure="nDCG@10", basis="judgments", window=window)
            if len(scores) <= dimensions * segments:
                raise SystemExit(f"the window {window} has only {len(scores)} segments")
        size = [len(metrics.samples), len(body) / 1e6]
        return [dimensions * segments, *size, cpu, statistics.median(walls), max(walls), service.peak_mb()]


if __name__ == "__main__":
    table(
        "Scrapes of serve (targets at 200 segments: 0.5 s, 500 MB)",
        ["Segments", "Series", "MB", "CPU s", "Median s", "Slowest s", "Peak memory, MB"],
        [_measure(2, 3), _measure(4, 50)],
    )
