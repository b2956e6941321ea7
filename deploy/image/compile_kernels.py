"""Fills the cache of kernels, by scoring a simulated shop as a service does."""

from monitor.formats.judgment_rows import judgment_rows
from monitor.runtime.stream import Stream
from monitor.settings import Settings
from monitor.simulator import log
from monitor.simulator.traffic import Traffic
from monitor.sources.port import Progress, Records

stream, read = Stream(Settings(), {}), 0
stream.worker.judgments.replace_files(judgment_rows([])[0])
for times, lines in log.chunks(Traffic(searches=50_000, ab_test=True, interleave=0.1, randomize=0.1)):
    if len(lines):
        offsets, now = range(read, read + len(lines)), int(times[-1])
        stream.read(Records("shop", None, lines.tolist(), offsets, times.tolist()), now)
        read = offsets.stop
        stream.tick({"shop": Progress(read, read)}, True, now)
        stream.commit()
