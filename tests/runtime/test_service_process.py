"""Crashes, signals, outages and full disks."""

import contextlib
import os
import re
import resource
import shutil
import signal
import subprocess
import sys

import psutil
import pytest
import zstandard

from monitor.base import jit, kernel_cache
from monitor.base.parallel import cores
from monitor.base.stored import pack
from monitor.base.times import HOUR, MINUTE, SECOND
from monitor.ledger import sqlite
from monitor.ledger.sqlite import SqliteLedger
from monitor.runtime.reporter import Reporter
from monitor.runtime.service.process import wall_clock
from monitor.sources.inbox import Inbox
from monitor.sources.inbox_files import InboxFile
from monitor.sources.kafka import port as kafka_port
from tests.support.kafka import CLIENTS, Kafka
from tests.support.service import Clock, wait_for
from tests.support.service_kills import kill_and_check
from tests.support.service_totals import assert_same_totals, click, reported, search, shop, visits

QUICK = ("--feedback-window", "1s", "--lateness", "1s", "--keystroke-window", "0s")


class Crash(BaseException):
    pass


def test_kills_while_events_arrive_by_kafka_and_http(own_broker, tmp_path):
    figures = kill_and_check(own_broker, tmp_path, kills=4, broker_restarts=0, client=CLIENTS[0], seed=1)
    assert figures["events"] > 1000


@pytest.mark.parametrize(
    ("owner", "step"),
    [
        (SqliteLedger, "commit"),
        (Reporter, "fold"),
        (Inbox, "trim"),
        (InboxFile, "create"),
        (Reporter, "dump"),
    ],
)
def test_a_crash_at_each_step_of_a_commit_again_and_again(service, monkeypatch, owner, step):
    def crash(*arguments):
        raise Crash

    monkeypatch.setattr(sqlite, "_MOST_ENTRIES", 0)
    events, clock, scraped, crashes = shop(1200), Clock(), 0, 0
    for start in range(0, len(events), 1000):
        running = service(clock=clock)
        assert running.metrics().read >= scraped
        running.post(events[start : start + 500])
        scraped = running.settle().metrics().read
        running.post(events[start + 500 : start + 1000])
        while running.loop.turn():
            pass
        with monkeypatch.context() as patch:
            patch.setattr(owner, step, crash)
            try:
                running.loop.commit()
            except Crash:
                crashes += 1
        running.stop()
    assert crashes
    assert_same_totals(service(clock=clock).drain().report(), reported(events))


def test_sigterm_leaves_pending_searches_for_the_next_start(serve, service):
    process = serve()
    process.post([search(1, None), {"type": "judgment", "query": "query 1", "doc_id": "a", "grade": 1}])
    assert process.stop() == 0
    assert "Traceback" not in process.log
    process = serve()
    process.wait_for(lambda: process.metrics().pending == 1)
    process.post([click(1, None)])
    assert (process.metrics().scored, process.stop()) == (0, 0)

    metrics = service(clock=Clock(wall_clock())).drain().metrics()
    assert (metrics.read, metrics.score("RR"), metrics.score("RR", "judgments")) == (3, 0.5, 1)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_it_answers_and_stops_while_kernels_compile_for_a_stored_state(serve, service, tmp_path, number):
    (earlier := service()).post([search(1)])
    earlier.drain().stop()
    process = serve(ready=False, env={"NUMBA_CACHE_DIR": str(tmp_path / "kernels")})
    process.wait_for(lambda: "compiling" in process.log)
    assert [process.get(path).status for path in ("/-/healthy", "/-/ready", "/metrics")] == [200, 503, 200]
    process.process.send_signal(number)
    assert process.process.wait(30) == 0
    assert "first live scores" not in process.log


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_first_start_scores_while_kernels_compile_and_leaves_no_compiler_behind(serve, tmp_path, number):
    process = serve(*QUICK, env={"NUMBA_CACHE_DIR": str(tmp_path / "kernels")})
    compilers = psutil.Process(process.process.pid).children()
    assert len(compilers) == 2
    for compiler in compilers:
        compiler.suspend()
    try:
        process.post([search(1, None), click(1, None)])
        process.wait_for(lambda: process.metrics().scored == 1)
        assert process.metrics().score("RR") == 0.5
    finally:
        for compiler in compilers:
            compiler.resume()
    process.process.send_signal(number)
    assert process.process.wait(30) == (0 if number == signal.SIGTERM else -number)
    wait_for(lambda: all(map(has_ended, compilers)))
    assert not any((tmp_path / "kernels").rglob("assemble.*"))


@pytest.mark.skipif(cores() == 1, reason="needs a second core")
def test_a_first_large_report_compiles_in_a_second_process_and_leaves_none_behind(tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_DISABLE_JIT": "0"}
    with psutil.Popen(
        [sys.executable, "-m", "monitor", "report", "-"], stdin=subprocess.PIPE, env=env
    ) as run:
        wait_for(run.children, 60)
        [compiler] = run.children()
        run.kill()
    wait_for(lambda: has_ended(compiler))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_service_goes_on_with_machine_code_once_the_cache_is_filled(serve, tmp_path):
    serve(state_dir=tmp_path / "earlier", env={"NUMBA_DISABLE_JIT": "0"}).stop()
    cache = shutil.copytree(kernel_cache.folder_of(jit.kernel).parent, tmp_path / "kernels")
    for index in cache.rglob("labels.*.nbi"):
        index.unlink()
    process = serve(*QUICK, env={"NUMBA_CACHE_DIR": str(cache)})
    process.post([search(1, None), click(1, None)])
    process.wait_for(lambda: "the kernels are compiled" in process.log)
    process.post([search(2, None)])
    process.wait_for(lambda: process.metrics().scored == 2)
    assert (process.metrics().score("RR"), process.stop()) == (0.25, 0)
    assert any(cache.rglob("labels.*.nbi"))


def test_the_broker_is_down_at_the_start_and_restarts_later(own_broker, service, tmp_path, monkeypatch):
    def ready(running):
        running.loop.turn()
        return running.get("/-/ready")

    def start(client, name):
        folder = str(tmp_path / f"{client}-{name}")
        return service(kafka=own_broker.address, topic=[topic], kafka_client=client, state_dir=folder)

    monkeypatch.setattr(kafka_port, "TIMEOUT_MS", 1500)
    events = shop(1000)
    with Kafka(own_broker.address) as kafka:
        kafka.send(topic := kafka.topic(), events[:-300])
        services = [start(client, "early").settle() for client in CLIENTS]
        own_broker.stop()
        try:
            services += [start(client, "late") for client in CLIENTS]
            for running in services:
                wait_for(
                    lambda running=running: "connection refused" in ready(running).text,
                    20,
                    running.service.status,
                )
                running.clock.now += HOUR
                assert ready(running).status == 503
                running.loop.commit()
            assert [running.metrics().pending > 0 for running in services] == [True, True, False, False]
        finally:
            own_broker.start()
        kafka.send(topic, events[-300:])
        expected = reported(events)
        for running in services:
            assert_same_totals(running.drain().report(), expected)


@pytest.mark.parametrize("client", CLIENTS)
def test_missed_records_and_a_topic_made_again_across_restarts(kafka, service, client, caplog):
    def restart():
        return service(kafka=kafka.address, topic=[topic], kafka_client=client, clock=clock)

    topic, clock = kafka.topic(), Clock()
    kafka.send(topic, visits(range(5)))
    restart().drain().stop()
    kafka.send(topic, visits(range(5, 10), clock.now))
    kafka.delete_records(topic, before=14)
    restart().drain().stop()
    assert f"kafka/{topic}/0: 4 records were missed" in caplog.text

    kafka.delete(topic)
    kafka.send(kafka.topic(name=topic), visits(range(10, 30), clock.now))
    restart().settle().stop()
    running = restart().drain()
    assert (running.metrics().read, running.metrics().scored, running.metrics().score("RR")) == (56, 28, 0.5)
    assert running.service.reporter.window_sums().counts["noted/records_missed"] == 4


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")
def test_a_disk_that_takes_no_more_and_then_has_room(kafka, serve):
    def limit_files_to(size):
        psutil.Process(process.process.pid).rlimit(resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    topic = kafka.topic()
    process = serve(*QUICK, "--kafka", kafka.address, "--topic", topic)
    process.post(visits(range(5), None))
    process.wait_for(lambda: process.metrics().read == 10)
    limit_files_to(1000)
    refusal = process.post(visits(range(100, 200), None))
    assert (refusal.status, refusal.headers["Retry-After"], "cannot write" in refusal.text) == (
        503,
        "1",
        True,
    )
    kafka.send(topic, visits(range(5, 10), None))
    process.wait_for(lambda: "ledger.sqlite" in process.get("/-/ready").text)
    assert (process.post([search(200, None)]).status, process.metrics().read) == (503, 10)

    limit_files_to(resource.RLIM_INFINITY)
    process.wait_until_ready().post(visits([10], None))
    process.wait_for(lambda: process.metrics().scored == 11)
    assert (process.metrics().read, process.metrics().score("RR")) == (22, 0.5)


def test_a_restart_with_other_measures_windows_and_dimensions(service):
    clock, segment = Clock(), {"device": "mobile", "locale": "de"}
    running = service(clock=clock, measure=["RR", "AP"], window=["1h", "24h"], by=["device"])
    running.post([search(1, segment=segment), click(1)])
    running.drain().stop()

    running = service(clock=clock, measure=["P@1", "RR"], window=["24h"], by=["locale", "device"])
    running.post([search(2, clock.now, segment=segment), click(2, clock.now, "a")])
    metrics = running.drain().metrics()
    assert (metrics.score("RR"), metrics.score("RR", window="24h")) == (0.75, 0.75)
    assert metrics.score("RR", dimension="device", segment="mobile") == 0.75
    assert (metrics.score("P@1"), metrics.score("RR", dimension="locale", segment="de")) == (1, 1)
    assert (metrics.score("AP"), metrics.score("RR", window="1h")) == (None, None)


def test_user_ids_and_rare_queries_leave_the_disk_when_traffic_stops(service, tmp_path):
    def on_disk():
        """Looks at the bytes, and inside all that is compressed, also in pages that SQLite has freed."""
        stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
        readable = [stored]
        for frame in re.finditer(re.escape(zstandard.FRAME_HEADER), stored):
            with contextlib.suppress(zstandard.ZstdError):
                readable.append(
                    zstandard.ZstdDecompressor().decompressobj().decompress(stored[frame.start() :])
                )
        with contextlib.closing(SqliteLedger(tmp_path / "state" / "ledger.sqlite")) as ledger:
            readable += [ledger.snapshot() or b"", *map(pack, ledger.entries())]
        return [
            any(text in each for each in readable) for text in (b"user-4711", b"rare illness", b"read/click")
        ]

    running = service()
    running.post([search(1, user_id="user-4711", query="a very rare illness"), click(1)])
    assert (running.advance(MINUTE).metrics().pending, on_disk()) == (1, [True, True, True])
    assert (running.drain().metrics().scored, on_disk()) == (1, [False, False, True])


def test_an_idle_service_adds_no_entries_but_its_time_moves_on(service, tmp_path):
    running = service()
    running.post(visits([1]))
    running.drain().advance(HOUR).advance(HOUR)
    ledger = SqliteLedger(tmp_path / "state" / "ledger.sqlite")
    entries = len(list(ledger.entries()))
    for _ in range(30):
        running.advance(10 * SECOND)
    assert len(list(ledger.entries())) == entries
    assert list(ledger.entries())[-1].stream_time == running.clock.now
    ledger.close()


def test_the_default_state_folder_is_not_the_current_one_and_the_log_says_what_happens(
    serve, tmp_path, kafka
):
    (current := tmp_path / "current").mkdir(0o500)
    topic, home = kafka.topic(2), {"XDG_STATE_HOME": str(tmp_path / "home")}
    process = serve("--kafka", kafka.address, "--topic", topic, state_dir=None, cwd=current, env=home)
    assert (process.post(visits([1])).status, list(current.iterdir())) == (200, [])
    assert f"new state in {tmp_path}/home/searchmon/port-0\n" in process.log
    assert f"topic {topic} (partitions: 2)" in process.log
    assert "scored 2m30s after it was made, so the first live scores are due at about 20" in process.log


def test_a_mistake_found_while_loading_ends_the_process_without_a_traceback(tmp_path):
    words = [
        "serve",
        "--listen",
        "127.0.0.1:0",
        "--state-dir",
        tmp_path,
        "--judgments",
        tmp_path / "none.csv",
    ]
    ended = subprocess.run(
        [sys.executable, "-m", "monitor", *words], capture_output=True, text=True, timeout=300
    )
    assert (ended.returncode, "none.csv" in ended.stderr, "Traceback" in ended.stderr) == (1, True, False)
