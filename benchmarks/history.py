"""History of 400 days, 50 segments and 10,000 queries: its answers, its size, and its cost in reading."""

import contextlib
import itertools
import multiprocessing
import shutil
import statistics
import tempfile
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import msgspec
import numpy as np
import psutil

from benchmarks.harness import REPEATS, peers_log, table
from monitor.base.times import DAY, HOUR, MINUTE, format_time, parse_time
from monitor.core.windows import periods
from tests.support.service import START, Clock, InProcess

_QUERIES, _DIMENSIONS = 16_000, {"device": 5, "locale": 15, "shop": 30}
_SEARCHES_A_DAY = 30_000
_BLOCK = periods.LONGEST_BLOCK
_END = periods.floor(START, _BLOCK)


def _posts(searches: int, lasting: int, post: int) -> list[bytes]:
    """Queries and segments follow Zipf's law. A query has two lists, and every other search a click."""
    rng, encode = np.random.default_rng(1), msgspec.json.Encoder().encode_lines

    def zipf(values: int) -> list[int]:
        weights = 1 / np.arange(1, values + 1)
        return list(rng.choice(values, searches, p=weights / weights.sum()).tolist())

    events: list[dict[str, object]] = []
    posts, columns = [], [zipf(count) for count in (_QUERIES, 20, *_DIMENSIONS.values())]
    for number, (query, rank, *values) in enumerate(zip(*columns, strict=True)):
        common = {"search_id": number + 1, "timestamp": _END - lasting + number * lasting // searches}
        results = [f"sku-{query}-{(at + number % 2) % 10}" for at in range(10)]
        segment = dict(zip(_DIMENSIONS, map(str, values), strict=True))
        search = {"query": f"query {query}", "user_id": number, "results": results, "segment": segment}
        events.append({"type": "search", **common, **search})
        if number % 4 < 2:
            events.append({"type": "click", **common, "doc_id": results[rank % 10]})
        if (number + 1) % post == 0:
            posts.append(encode(events))
            events = []
    return posts


def _judgments(folder: Path) -> Path:
    rows = (f"query {query},sku-{query}-{at},{at % 3}\n" for query in range(1000) for at in range(8))
    (path := folder / "judged.csv").write_text("query,doc_id,grade\n" + "".join(rows))
    return path


@contextlib.contextmanager
def _service(state: Path, judged: Path, now: int, history: str = "400d") -> Iterator[InProcess]:
    running = InProcess(Clock(now), state_dir=str(state), judgments=[str(judged)], history=history)
    try:
        yield running
    finally:
        running.stop()


def _read(running: InProcess, post: bytes) -> float:
    """CPU seconds. A post is read when its last event has been made, and is committed on its own."""
    last = msgspec.json.decode(post[post.rindex(b"\n", 0, -1) :])["timestamp"]
    running.clock.now, started = last if isinstance(last, int) else parse_time(last), time.process_time()
    assert running.post(post).status == 200
    running.settle()
    return time.process_time() - started


def _cost(name: str, posts: Iterable[bytes], judged: Path) -> list[object]:
    """Both services take each post in turn, so that a slow moment of the machine falls on both."""
    with (
        tempfile.TemporaryDirectory() as folder,
        _service(Path(folder, "without"), judged, 0, "0s") as without,
        _service(Path(folder, "with"), judged, 0) as with_history,
    ):
        seconds = np.array([[_read(without, post), _read(with_history, post)] for post in posts])
    halves = (half.sum(axis=0) for half in np.array_split(seconds, 2))
    return [name, *seconds.sum(axis=0).tolist(), *(float(half[1] / half[0]) for half in halves)]


def _fill(folder: Path, judged: Path) -> None:
    """Read 16 days into the folder `short`. `long` gets copies of their blocks for all earlier days."""
    with _service(folder / "short", judged, _END - _BLOCK) as running:
        for post in _posts(16 * _SEARCHES_A_DAY, _BLOCK, _SEARCHES_A_DAY):
            _read(running, post)
        running.post([{"type": "search", "search_id": "first", "timestamp": _END - 399 * DAY}])
        with mock.patch.object(periods, "_MOST_WAITING_HOURS", 0):
            running.drain()
        _store(running)
    shutil.copytree(folder / "short", folder / "long")
    with _service(folder / "long", judged, _END + HOUR) as running:
        archive = running.service._ledger.archive
        keys = [
            key.split("/", 3) for name in ("sums", "queries") for key in archive.keys(f"{name}/", f"{name}0")
        ]
        catalog = [
            key.split("/") for name in ("lists", "texts") for key in archive.keys(f"{name}/", f"{name}0")
        ]
        for back in range(_BLOCK, 400 * DAY, _BLOCK):
            for name, length, start, part in keys:
                if _END - _BLOCK <= int(start) * HOUR < _END and (length != "1h" or back < 3 * _BLOCK):
                    block = archive.get("/".join([name, length, start, part]))
                    archive.put(f"{name}/{length}/{int(start) - back // HOUR:08}/{part}", block)
            for name, start, part in catalog:
                archive.put(
                    f"{name}/{int(start) - back // _BLOCK:06}/{part}", archive.get(f"{name}/{start}/{part}")
                )
            _store(running)


def _store(running: InProcess) -> None:
    with mock.patch("monitor.ledger.sqlite._MOST_ENTRIES", -1):
        running.service._ledger.compact(running.service.reporter.dump, _END)


def _since(days: int) -> str:
    return f"since={format_time(_END - days * DAY + HOUR)}&until={format_time(_END - HOUR)}"


_REQUESTS = {
    "report, 33 days": f"/v1/report?{_since(33)}",
    "report, 399 days": f"/v1/report?{_since(399)}",
    "history, 33 days by the hour": f"/v1/history?{_since(33)}&step=1h",
    "history, 399 days by the day": f"/v1/history?{_since(399)}",
    "query, 24 hours": "/v1/query?text=query+0&window=24h",
    "query, 119 days": f"/v1/query?text=query+0&{_since(119)}",
    "query, 399 days": f"/v1/query?text=query+0&{_since(399)}",
    "page, 7 days": "/page/data?last=7d",
    "page, 365 days, with a query": "/page/data?last=365d&query=query+7",
}


def _seconds(running: InProcess, path: str) -> float:
    started = time.process_time()
    assert running.get(path).status == 200
    return time.process_time() - started


def _answers(state: Path, judged: Path) -> tuple[dict[str, float], list[object]]:
    """The CPU seconds of each request, and the sizes. Run it in a new process, whose memory it reads."""
    with _service(state, judged, _END + HOUR) as running:
        resident = [psutil.Process().memory_info().rss / 1e6]
        seconds = {
            name: statistics.median(_seconds(running, path) for _ in range(REPEATS))
            for name, path in _REQUESTS.items()
        }
        resident.append(psutil.Process().memory_info().rss / 1e6)
        (edited := state / "judged.csv").write_text(judged.read_text().replace("0-1,1\n", "0-1,2\n"))
        kept = len(running.service.reporter.analyses["history"]._store.catalog.find("query", 10**6))
    size = sum(file.stat().st_size for file in state.glob("ledger*")) / 1e6
    with _service(state, edited, _END + HOUR) as running:
        running.settle()
        for name in ("first", "again"):
            seconds[f"report, 399 days, 100 queries judged anew, {name}"] = _seconds(
                running, _REQUESTS["report, 399 days"]
            )
    return seconds, [kept, size, *resident]


def _peers_posts() -> Iterator[bytes]:
    with peers_log().events.open("rb") as log:
        while lines := list(itertools.islice(log, 30_000)):
            yield b"".join(lines)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        _fill(folder := Path(name), judged := _judgments(folder))
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
            (_, short), (seconds, long) = pool.map(
                _answers, (folder / "short", folder / "long"), [judged] * 2
            )
        table("Answers from 400 days of history", ["Request", "CPU s"], seconds.items())
        table(
            "Size",
            ["History", "Kept queries", "Ledger, MB", "Memory at the start, MB", "After the answers"],
            [["16 days", *short], ["400 days", *long]],
        )
        table(
            "Reading into a new state, where at first every query is new",
            ["Traffic", "CPU s without history", "With", "Ratio, first half", "Second half"],
            [
                _cost("20 minutes, live", _posts(600_000, 20 * MINUTE, 500), judged),
                _cost("The same as a backlog", _posts(600_000, 20 * MINUTE, 30_000), judged),
                _cost("The peers' log as a backlog", _peers_posts(), peers_log().judgments),
            ],
        )
