"""The service's clock: the host's time, less the jumps that do not last."""

import threading
from collections.abc import Callable
from typing import Protocol

_MILLISECOND_NS = 10**6
_SMALLEST_STEP_NS = 2 * 10**9
_LASTING_NS = 60 * 10**9


class ServiceClock(Protocol):
    """Gives milliseconds since 1970. Any thread may call it."""

    longest_step: int  # more time than this between two readings has not passed for the service

    def __call__(self) -> int: ...


class SteadyClock:
    """The host's time, at the pace of the monotonic clock.

    A step of the host's clock is adopted once it has lasted a minute. Both arguments give nanoseconds.
    """

    longest_step = 30_000  # a running service reads it more often than this

    def __init__(self, host: Callable[[], int], monotonic: Callable[[], int]) -> None:
        self._host, self._monotonic = host, monotonic
        self._lock = threading.Lock()
        self._stepped_at = monotonic()
        # Each offset is the host's clock less the monotonic one: that in use, and that since the last step.
        self._offset = self._stepped_offset = host() - self._stepped_at

    def __call__(self) -> int:
        with self._lock:
            now = self._monotonic()
            offset = self._host() - now
            if abs(offset - self._stepped_offset) > _SMALLEST_STEP_NS:
                self._stepped_offset, self._stepped_at = offset, now
            elif now - self._stepped_at >= _LASTING_NS and abs(offset - self._offset) > _SMALLEST_STEP_NS:
                self._offset = self._stepped_offset = offset
            return (now + self._offset) // _MILLISECOND_NS
