"""What a call allocates."""

import tracemalloc


def with_peak_bytes(call):
    """Its result, and the most that Python and numpy held for it at once."""
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
