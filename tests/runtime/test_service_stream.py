"""Hard streams, through the whole service."""

import json
import logging
import subprocess
import zlib

import pytest

from monitor.base.times import DAY, HOUR, MINUTE, SECOND
from monitor.runtime.service.drops import LINES_PER_MINUTE
from tests.support.kafka import CLIENTS
from tests.support.service import START
from tests.support.service_totals import assert_same_totals, click, reported, search, shop, visits


@pytest.fixture(params=CLIENTS)
def reading(request, service, kafka):
    return lambda *topics, **more: service(
        kafka=kafka.address, topic=topics, kafka_client=request.param, **more
    )


def steady(count, start, step):
    return [
        event for number in range(count) for event in visits([f"{start}-{number}"], start + number * step)
    ]


def test_a_click_before_its_search_and_results_before_the_query(service):
    running = service()
    halves = [{"type": "results", "results": ["a", "b"]}, {"type": "query", "query": "lamp"}]
    for event in [click(1), *({"search_id": "s1", "timestamp": START} | half for half in halves)]:
        running.post([event])
        running.advance(5 * SECOND)
    assert (running.drain().metrics().score("RR"), running.report()["events"]["used"]) == (0.5, 3)


def test_a_days_backlog_in_two_topics_of_which_one_reads_far_faster(kafka, reading):
    searches, clicks = kafka.topic(), kafka.topic()
    events = steady(20_000, START - DAY, 4 * SECOND)
    kafka.send(searches, events[::2])
    kafka.send(clicks, [event | {"padding": "x" * 1000} for event in events[1::2]])
    running, most_pending = reading(searches, clicks), 0
    while running.metrics().read < len(events):
        for _ in range(3):
            running.loop.turn()
        running.loop.commit()
        most_pending = max(most_pending, running.metrics().pending)
    assert most_pending < 10_000  # a poll or two; without the pause it is nearly all
    assert_same_totals(running.drain().report(), reported(events))


def test_producers_with_no_key_and_with_different_partitioners(kafka, reading):
    topics, events = [kafka.topic(3), kafka.topic(4)], shop(2000, pages=True)
    judgments = [event for event in events if event["type"] == "judgment"]
    clicks = [event for event in events if event["type"] == "click"]
    searches = [event for event in events if event["type"] not in ("judgment", "click")]
    kafka.send(topics[0], judgments, partition=0)
    kafka.send(topics[0], searches, key=lambda e: e["search_id"], config={"partitioner": "murmur2_random"})
    kafka.send(topics[1], clicks, partition=lambda e: zlib.crc32(json.dumps(e).encode()) % 4)
    assert_same_totals(reading(*topics).drain().report(), reported(events))


def test_an_idle_partition_and_then_no_traffic_at_all(kafka, reading):
    topic = kafka.topic(2)
    kafka.send(topic, visits(range(10)), partition=0)
    running = reading(topic).settle()
    assert (running.metrics().pending, running.metrics().scored) == (10, 0)
    assert running.drain().metrics().score("RR", window="5m") == 0.5
    metrics = running.advance(2 * HOUR).metrics()
    assert [metrics.score("RR", window=window) for window in ("5m", "1h", "24h")] == [None, None, 0.5]


def test_old_logs_sent_to_a_running_service_go_to_their_own_slices(service):
    running = service()
    live, hour_old, month_old = (steady(50, START - age, SECOND) for age in (MINUTE, 50 * MINUTE, 30 * DAY))
    for events in (live, month_old, hour_old):
        running.post(events)
        running.settle()
    metrics = running.drain().metrics()
    sizes = [metrics.sum("searchmon_score_searches", measure="RR", window=w) for w in ("5m", "1h", "total")]
    assert sizes == [50, 100, 150]
    assert_same_totals(running.report(), reported(live + month_old + hour_old))


def test_one_timestamp_in_1970_and_one_in_2099(service):
    running = service()
    wild = [search("past", "1970-01-01T00:00:01Z"), search("future", "2099-01-01T00:00:00Z")]
    running.post([*(search(number) for number in range(10)), *wild])
    running.advance(MINUTE).post([click(number, START + MINUTE) for number in range(10)])
    metrics = running.drain().drain().metrics()
    assert (metrics.score("RR", window="1h"), metrics.score("RR")) == (0.5, pytest.approx(5 / 12))
    stream_time = metrics.sum("searchmon_stream_timestamp_seconds")
    assert stream_time == pytest.approx(running.clock.now / 1000, abs=1)


@pytest.mark.parametrize("delay", [0, HOUR])
def test_a_batch_that_is_sent_twice(service, delay):
    running, events = service(), visits(range(20))
    running.post(events)
    running.advance(delay).post(events)
    report = running.drain().report()
    assert report["scores"] == reported(events)["scores"]
    assert (report["events"]["used"], sum(report["events"]["dropped"].values())) == (40, 40)
    assert report["events"]["dropped"]["duplicate"] >= 20


def test_bad_records_are_dropped_alone_and_logged_without_their_content(kafka, reading, caplog):
    topic = kafka.topic(2)
    bad = [
        b"private",
        b'"\xffprivate"',
        b"null",
        search(9, latency_ms=float("nan")),
        search(9, results="private"),
    ]
    kafka.send(topic, [search(1), None, *bad, *[b"private"] * 100, click(1)], partition=1)
    running = reading(topic).drain()
    assert (running.report()["events"]["dropped"], running.metrics().score("RR")) == ({"malformed": 105}, 0.5)
    lines = [record.message for record in caplog.records if record.message.startswith("dropped")]
    assert lines[0].startswith(f"dropped a record of topic {topic}, partition 1, offset 2, as malformed: ")
    assert (len(lines), "private" in caplog.text) == (LINES_PER_MINUTE, False)


def test_clicks_that_stall_for_ten_minutes_count_when_they_come(service):
    running = service()
    for minute in range(10):
        running.post([search(minute, START + minute * MINUTE)])
        running.advance(MINUTE)
    running.drain().post([click(minute, START + minute * MINUTE) for minute in range(10)])
    assert (running.drain().report()["events"]["dropped"], running.metrics().score("CTR")) == (
        {},
        1,
    )


def test_more_pending_searches_than_the_limit(service):
    running = service(max_pending=100)
    for first in range(0, 1000, 50):
        running.post(visits(range(first, first + 50)))
        assert running.settle().metrics().pending <= 100
    assert running.service.reporter.window_sums().counts["noted/searches_scored_early"] >= 900
    assert (running.drain().metrics().scored, running.metrics().score("RR")) == (1000, 0.5)


def test_wild_segments_are_capped_and_the_metrics_stay_valid(service, promtool):
    running = service()
    odd = ['say "hi"', "two\nlines", "\ud800", "x" * 10_000, "back\\slash"]
    running.post([search(f"odd{index}", segment={"odd": value}) for index, value in enumerate(odd)])
    running.post(
        [search(number, segment={"user": f"u{number}", f"key{number}": "x"}) for number in range(2000)]
    )
    metrics = running.drain().metrics()
    labels = [sample.labels for sample in metrics.samples if sample.name == "searchmon_searches_total"]
    assert len({each["dimension"] for each in labels}) <= 11
    assert len(metrics.values("searchmon_searches_total", dimension="user")) <= 52
    assert max(len(each["segment"]) for each in labels) < 1000
    subprocess.run([promtool, "check", "metrics"], input=metrics.text.encode(), check=True)


def test_judgment_files_are_read_again_when_they_change(service, tmp_path, caplog):
    caplog.set_level(logging.INFO, "monitor")
    path = tmp_path / "judgments.jsonl"

    def score_after_writing(text, number):
        path.write_text(text)
        running.settle().settle().post([search(number, running.clock.now, query="lamp")])
        return running.drain().advance(0).metrics().score("RR", basis="judgments", window="5m")

    judgment = '{"type":"judgment","query":"lamp","doc_id":"%s","grade":%s}\n'
    path.write_text(judgment % ("a", 1))
    running = service(judgments=[str(path)])
    assert score_after_writing(judgment % ("b", 1.0), 1) == 0.5
    running.advance(HOUR)
    assert score_after_writing("{ half written", 2) == 0.5
    assert "the judgments read before stay in use" in caplog.text
    assert (
        running.metrics().values("searchmon_part_up", part="judgments"),
        running.get("/-/ready").status,
    ) == ([0], 200)
