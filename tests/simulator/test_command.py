import gzip
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from click.testing import CliRunner

from monitor.base.times import HOUR, MINUTE
from monitor.cli import main
from monitor.simulator import log, sinks
from monitor.simulator.traffic import Fault, Traffic
from tests.support.kafka import free_ports
from tests.support.oracle import time_of

START = "2025-01-06T09:00:00Z"


def simulate(*arguments, **env):
    return CliRunner().invoke(main, ["simulate", *map(str, arguments)], env=env, catch_exceptions=False)


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr(sinks.time, "sleep", (slept := []).append)
    return slept


@pytest.fixture
def server():
    """Gives its `answers`, and then accepts everything."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            status, headers = server.answers.pop(0) if server.answers else (200, {})
            server.asked.add((self.path, self.headers["Authorization"]))
            server.lines += body.splitlines() if status == 200 else []
            self.send_response(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answers, server.asked, server.lines = [], set(), []
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_stdout_a_file_and_a_compressed_file_hold_the_same_events(tmp_path):
    expected = b"".join(line + b"\n" for line in log.lines(Traffic(searches=50, seed=4)))
    assert simulate("--searches", 50, "--seed", 4).stdout_bytes == expected
    for name, read in (("a.jsonl", bytes), ("a.jsonl.gz", gzip.decompress)):
        assert simulate("--searches", 50, "--seed", 4, "--to", tmp_path / name).exit_code == 0
        assert read((tmp_path / name).read_bytes()) == expected


def test_options_reach_the_traffic():
    fault = Fault(drop=0.9, after=5 * MINUTE, lasting=MINUTE, segment=(("locale", "en"),), queries=("shoes",))
    traffic = Traffic(duration=10 * MINUTE, rate=5, start=HOUR, bots=True, fault=fault)
    words = "--duration 10m --rate 5 --start 1970-01-01T01:00 --bots --fault 90% --fault-for 1m"
    result = simulate(*words.split(), "--fault-segment", "locale=en", "--fault-query", "shoes")
    assert result.stdout_bytes.splitlines() == list(log.lines(traffic))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--searches 0", "whole number"),
        ("--rate nan", "expected a number"),
        ("--start tomorrow", "expected a time"),
        ("--fault 20", "share from 0 to 1"),
        ("--fault-query shoes", "--fault is missing"),
        ("--fault 0.2 --fault-query shoez", 'did you mean "shoes"'),
        ("--fault 0.2 --fault-segment devise=mobile", 'did you mean "device"'),
        ("--fault 0.2 --fault-segment device=mobil", 'did you mean "mobile"'),
        ("--fault 0.2 --fault-segment locale=de --fault-segment locale=en", "each dimension once"),
        ("--fault 0.2 --fault-after 2d", "the traffic is over"),
        ("--fault 0.2 --live", "--fault-after is missing"),
        ("--interleave 0.6 --randomize 0.6", "more than all"),
        ("--to ftp://127.0.0.1/x", "expected a file"),
        ("--to http://127.0.0.1:port", "expected a file"),
        ("--to kafka://127.0.0.1:9092", "expected a file"),
    ],
)
def test_a_wrong_option_is_explained(arguments, message):
    result = simulate(*arguments.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_file_that_cannot_be_written_is_named(tmp_path):
    result = simulate("--to", tmp_path / "missing" / "a.jsonl")
    assert result.exit_code == 1 and "a.jsonl: No such file" in result.stderr


def test_a_busy_service_gets_every_event_once_after_the_wait_it_asked_for(server, waits):
    server.answers = [(200, {}), (429, {"Retry-After": "7"}), (503, {"Retry-After": "2"}), (502, {})]
    result = simulate("--searches", 50, "--start", START, "--to", server.url, SEARCHMON_TOKEN="sesame")
    assert result.exit_code == 0
    assert server.lines == list(log.lines(Traffic(searches=50)))
    assert server.asked == {("/v1/events", "Bearer sesame")}
    assert waits == [7, 2, 1]


def test_traffic_for_a_service_ends_just_before_now(server):
    before = time.time() * 1000
    simulate("--searches", 500, "--to", f"{server.url}/v1/events")
    assert before - 4 * MINUTE < time_of(json.loads(server.lines[-1])) < time.time() * 1000


def test_a_refusal_and_a_closed_port_are_explained(server, waits):
    server.answers = [(401, {})]
    for url, message in (
        (server.url, "set SEARCHMON_TOKEN"),
        (f"http://127.0.0.1:{free_ports()}", "refused"),
    ):
        result = simulate("--searches", 1, "--to", url)
        assert result.exit_code == 1 and message in result.stderr


def test_a_live_feed_holds_each_event_until_its_time(monkeypatch):
    traffic = Traffic(searches=30)
    now = [traffic.start + 5000]
    monkeypatch.setattr(log.time, "time_ns", lambda: now[0] * 1_000_000)
    monkeypatch.setattr(log.time, "sleep", lambda seconds: now.__setitem__(0, now[0] + int(seconds * 1000)))
    sent = [(now[0], chunk) for chunk in log.LiveFeed(traffic)]
    assert [line for _, chunk in sent for line in chunk.lines] == list(log.lines(traffic))
    assert all(at - 200 <= chunk.times[0] <= chunk.times[-1] < at for at, chunk in sent[1:])


def test_a_topic_gets_every_event_keyed_by_its_search(kafka):
    from confluent_kafka import Consumer, TopicPartition

    topic, expected = kafka.topic(3), list(log.lines(Traffic(searches=50)))
    assert (
        simulate("--searches", 50, "--start", START, "--to", f"kafka://{kafka.address}/{topic}").exit_code
        == 0
    )
    consumer = Consumer({"bootstrap.servers": kafka.address, "group.id": topic})
    consumer.assign([TopicPartition(topic, partition, 0) for partition in range(3)])
    records = consumer.consume(len(expected), 60)
    consumer.close()
    assert sorted(record.value() for record in records) == sorted(expected)
    assert all((r.key() or b"").decode() == json.loads(r.value()).get("search_id", "") for r in records)
