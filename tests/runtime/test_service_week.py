import gc
import itertools
import tracemalloc

from monitor.base.times import DAY, HOUR
from monitor.simulator import log
from monitor.simulator.traffic import Traffic
from tests.support.service import START

STEP = HOUR
# With their real caps, these tables would still be filling after a week at this rate, and would hide a leak.
SMALL_CAPS = {
    "features.alarm.examples._MOST_WORDS": 2**13,
    "features.alarm.losses._MOST_LOGGED": 2**12,
    "features.alarm.losses._SMALLEST_LOG": 2**15,
    "features.experiments.arms._WORTH_DOUBLING": 8,
    "features.findings.result_ids._MOST_SPELLINGS": 2**7,
    "features.position_bias.analysis.MOST_ROWS": 2**10,
    "features.queries.unjudged._MOST_QUERIES": 100,
    "features.queries.worst._PER_BUCKET": 8,
    "runtime.bounds._LISTED_QUERIES": 64,
    "web.server._BACKLOG": 8,  # it also bounds the closed connections that the server remembers
}
# About 85,000 searches follow the second day, so these allow 5 bytes of memory and 15 of disk for each.
# That much is needed because tables grow between trims.
MEMORY_SLACK, DISK_SLACK = 425_000, 1_300_000


def test_a_week_of_traffic_leaves_memory_disk_and_series_level_after_the_first_day(
    service, tmp_path, monkeypatch
):
    for name, cap in SMALL_CAPS.items():
        monkeypatch.setattr(f"monitor.{name}", cap)
    traffic = Traffic(start=START, duration=7 * DAY, rate=0.2, ab_test=True, interleave=0.05, randomize=0.1)
    timed = [pair for times, lines in log.chunks(traffic) for pair in zip(times.tolist(), lines, strict=True)]
    steps = {step: b"\n".join(line for _, line in pairs) for step, pairs in itertools.groupby(timed, _step)}
    running, days, largest_disk = service(history="0s", max_alarm_baselines=4096, max_connections=8), [], 0
    tracemalloc.start()
    try:
        for step in range(1, 7 * DAY // STEP + 1):
            running.clock.now = START + step * STEP
            running.post(steps.get(step, b""))
            running.settle()
            largest_disk = max(largest_disk, sum(path.stat().st_size for path in tmp_path.rglob("*")))
            if step * STEP % DAY == 0:
                series = running.get("/metrics").text.count("\nsearchmon_")
                gc.collect()
                days.append((tracemalloc.get_traced_memory()[0] + _untraced(running), largest_disk, series))
    finally:
        tracemalloc.stop()
    assert running.metrics().scored > 100_000
    memory, disk, series = zip(*days[1:], strict=True)
    assert max(memory) <= memory[0] + MEMORY_SLACK, days
    assert max(disk) <= disk[0] + DISK_SLACK, days
    assert max(series) <= 1.02 * series[0], days


def _untraced(running):
    """The arrays that grow in blocks of their own, which tracemalloc does not see."""
    joiner = running.loop.stream.worker.joiner
    arrays = joiner.pending.store[:3]
    return sum(array.nbytes for array in arrays) + joiner.memory.log.nbytes + joiner.waiting.log.nbytes


def _step(pair):
    return max(1, (pair[0] - START) // STEP + 1)
