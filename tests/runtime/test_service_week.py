import gc
import itertools
import tracemalloc

from monitor.base.times import DAY, HOUR
from monitor.simulator import log
from monitor.simulator.traffic import Traffic
from tests.support.service import START

STEP = HOUR
# At this low rate the capped tables that cover all time (unjudged pairs, position bias, the periods of
# an experiment) are far from full after a day.
STILL_FILLING_BYTES = 7 * 2**20


def test_a_week_of_traffic_leaves_memory_disk_and_series_level_after_the_first_day(service, tmp_path):
    traffic = Traffic(start=START, duration=7 * DAY, rate=0.2, ab_test=True, interleave=0.05, randomize=0.1)
    timed = [pair for times, lines in log.chunks(traffic) for pair in zip(times.tolist(), lines, strict=True)]
    steps = {step: b"\n".join(line for _, line in pairs) for step, pairs in itertools.groupby(timed, _step)}
    running, days, largest_disk = service(), [], 0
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
    assert max(memory) <= memory[0] + STILL_FILLING_BYTES, days
    assert max(disk) <= disk[0] + STILL_FILLING_BYTES, days
    assert max(series) <= 1.02 * series[0], days


def _untraced(running):
    """The arrays that grow in blocks of their own, which tracemalloc does not see."""
    joiner = running.loop.stream.worker.joiner
    store, remembered = joiner.pending.store, joiner.memory.remembered
    arrays = store.rows, store.words, store.due, remembered.rows, *remembered.chains, joiner.memory.labels
    return sum(array.nbytes for array in arrays)


def _step(pair):
    return max(1, (pair[0] - START) // STEP + 1)
