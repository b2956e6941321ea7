"""A kernel that the warm-up misses would be compiled in the middle of traffic."""

from monitor.base.jit import work
from monitor.base.times import MINUTE
from monitor.runtime.service import warmup
from monitor.settings import Settings
from tests.support.service_totals import visits


def test_ordinary_traffic_needs_no_kernel_that_the_warm_up_missed(service):
    warmed, used, running = set(), set(), service()
    warmup._rehearse(Settings(), lambda kernel: warmed.add(kernel) or "uncompiled")
    with work.choosing(lambda kernel: used.add(kernel) or "compiled"):
        for first in range(0, 4000, 1000):
            running.post(visits(range(first, first + 1000), running.clock.now))
            running.advance(5 * MINUTE)
    assert running.metrics().scored == 4000 and used
    assert [kernel.function.__name__ for kernel in used - warmed] == []
