import numpy as np
import psutil

from monitor.base.blocks import resized


def test_rows_outlast_growing_and_shrinking_and_a_burst_is_given_back():
    array = resized(np.arange(1000), 1000, 1000)
    before = psutil.Process().memory_info().rss
    for size in (10**5, 10**7):
        array = resized(array, 1000, size)
        array[1000:] = 7
    burst = psutil.Process().memory_info().rss - before
    array = resized(array, 1000, 10**5)
    assert array[:1000].tolist() == list(range(1000))
    assert psutil.Process().memory_info().rss - before < burst / 10
