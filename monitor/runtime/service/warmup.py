"""Loads a service's kernels before it needs them. What the cache lacks is compiled on two cores."""

import atexit
import dataclasses
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable
from subprocess import DEVNULL, PIPE

from monitor.base import kernel_cache
from monitor.base.allocator import collect_garbage_rarely
from monitor.base.jit import Kernel, Way, work
from monitor.base.parallel import cores
from monitor.base.times import DAY, HOUR
from monitor.judgments.rows import judgment_rows
from monitor.runtime.reporter import Reporter
from monitor.runtime.stream import Stream
from monitor.settings import Settings
from monitor.sources.port import Progress, Records

log = logging.getLogger(__name__)

_FIRST_HALF = ("monitor.core.columns.", "monitor.core.join.")  # by the time that they take to compile
_MANY_ROWS = 2**12
_LOADING = threading.RLock()
_ON_TIME = (
    b'{"type":"judgment","query":"q","doc_id":"a","grade":1}',
    *(
        b'{"type":"search","search_id":%d,"query":"q","user_id":%d,"results":["a","b"],"segment":{"k":"v"}}'
        % (user, user)
        for user in range(1, 20)
    ),
    b'{"type":"click","search_id":1,"doc_id":"a","timestamp":"1970-01-02T00:00:01Z"}',
    b'{"type":"click","search_id":"none","doc_id":"a"}',
    b"not an event",
)
_LATE = (b'{"type":"click","search_id":1,"doc_id":"b","timestamp":"1970-01-02T00:00:02Z"}',)
_TURNS = (_ON_TIME, DAY), ((), DAY + HOUR), (_LATE, DAY + HOUR), ((), 2 * DAY), ((), 3 * DAY)


def warm_up(settings: Settings) -> None:
    """With an empty cache and little to do, the service starts uncompiled, and this returns at once."""
    if work.compiles is False:
        return
    used = []

    def load(kernel: Kernel) -> Way:
        used.append(kernel)
        return "if cached"

    _rehearse(settings, load)
    if all(kernel.is_cached for kernel in used):
        work.compiles = True
    elif not kernel_cache.is_writable():
        work.compiles = True
        _rehearse(settings, lambda kernel: "compiled")
    elif work.calls_for_compiling:
        _load_after(_start_compilers(), settings)
    else:
        work.compiles = False  # whatever comes meanwhile, so that the service never waits for a compiler
        threading.Thread(target=_load_after, args=(_start_compilers(), settings), daemon=True).start()


def compile_scoring_meanwhile() -> None:
    """For a run over files, which compiles the first half of the kernels itself as it comes to them."""
    if cores() > 1 and kernel_cache.is_writable():
        _start_compilers("2")


def _start_compilers(halves: str = "12") -> list["subprocess.Popen[bytes]"]:
    """Processes that fill the cache, since numba compiles on one thread and holds Python's lock."""
    kernel_cache.tell_of_compiling()
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    compilers = [
        subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, half],
            env=environment,
            stdin=PIPE,
            stderr=DEVNULL,
            start_new_session=True,
        )
        for half in halves
    ]

    @atexit.register
    def end() -> None:
        if not _LOADING.acquire(timeout=1):  # shutting the interpreter down under numba could crash
            os._exit(0)
        for compiler in compilers:
            with compiler:
                compiler.kill()

    return compilers


def _load_after(compilers: list["subprocess.Popen[bytes]"], settings: Settings) -> None:
    """What they failed to compile is compiled here."""
    for compiler in compilers:
        compiler.wait()
    try:
        with _LOADING:
            _rehearse(settings, lambda kernel: "compiled")
        log.info("the kernels are compiled")
    finally:
        work.compiles = True


def _rehearse(settings: Settings, choose: Callable[[Kernel], Way]) -> None:
    """Score a few searches and amend one, in a stream that is then thrown away."""
    plain = dataclasses.replace(Settings(), measure=settings.measure)
    with work.choosing(choose):
        stream, reporter, read = Stream(plain, {}), Reporter(plain), 0
        stream.worker.judgments.replace_files(judgment_rows([])[0])
        for events, now in _TURNS:
            if events:
                offsets = range(read, read := read + len(events))
                stream.read(Records("warm-up", None, events, offsets, [now] * len(events)), now)
            stream.tick({"warm-up": Progress(read, read)}, True, now)
            reporter.fold(stream.commit().entry)
        reporter.report()
        stream.worker.joiner.pending.reserve(_MANY_ROWS, 0)  # which clears out the settled rows


def _compile(half: str) -> None:
    def end_with_the_service() -> None:
        os.read(sys.stdin.fileno(), 1)  # returns once the service has ended, even by SIGKILL
        os._exit(0)

    def choose(kernel: Kernel) -> Way:
        is_own = kernel.function.__module__.startswith(_FIRST_HALF) == (half == "1")
        return "compiled" if is_own else "uncompiled"

    threading.Thread(target=end_with_the_service, daemon=True).start()
    collect_garbage_rarely()
    _rehearse(Settings(), choose)


if __name__ == "__main__":
    _compile(sys.argv[1])
