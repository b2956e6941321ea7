import random

import pytest

from monitor.formats.native import Native
from monitor.runtime import spool
from monitor.runtime.offline import Offline
from monitor.settings import Settings
from monitor.simulator import log
from monitor.simulator.traffic import Traffic
from tests.support.core import NOON, as_records, click, offline_report, score, search


def in_batches(lines, size, on_progress=lambda offline: None, **settings):
    offline = Offline(Settings.of(**settings), NOON)
    for start in range(0, len(lines), size):
        offline.add(Native().parse(lines[start : start + size]))
        offline.flush()
    return offline.finish(lambda share: on_progress(offline)).report()


def test_a_shuffled_log_is_sorted_on_disk_and_scores_the_same(monkeypatch):
    lines = list(log.lines(Traffic(seed=4, searches=20_000, keystrokes=True, pages=True)))
    expected = offline_report(lines)
    random.Random(1).shuffle(lines)
    monkeypatch.setattr(spool, "_MOST_OVERLAP", 2**21)
    monkeypatch.setattr("monitor.runtime.whole_log.ROUND_RECORDS", 2000)
    most_pending = []
    report = in_batches(
        lines, 1000, lambda offline: most_pending.append(offline.worker.joiner.pending.load()[1])
    )
    assert (report["events"], report["confusion"]) == (expected["events"], expected["confusion"])
    assert [round(each["value"], 9) for each in report["scores"]] == [
        round(each["value"], 9) for each in expected["scores"]
    ]
    assert 0 < max(most_pending) < len(lines) / 4


def test_an_undated_log_is_joined_in_parts_and_scores_the_same(monkeypatch):
    clicked = [click(number, "abc"[number % 4 - 1]) for number in range(20_000) if number % 4]
    events = [
        *clicked,
        *(search(number, user_id=number % 9) for number in range(20_000)),
        click("stray", "a"),
    ]
    lines = as_records({name: event[name] for name in event.keys() - {"timestamp"}} for event in events)
    monkeypatch.setattr(spool, "_MOST_OVERLAP", 2**19)
    monkeypatch.setattr("monitor.runtime.whole_log.ROUND_RECORDS", 2000)
    pending = []
    report = in_batches(lines, 1000, lambda offline: pending.append(offline.worker.joiner.pending.load()[1]))
    assert (report["searches"], report["events"]["dropped"]["unmatched"]) == (20_000, 1)
    assert score(report, "RR") == pytest.approx((1 + 1 / 2 + 1 / 3) / 4)
    assert 0 < max(pending) < len(lines) / 4


@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_search_waits_for_the_keystroke_after_its_last_record(monkeypatch, size):
    """The query comes 20 s after its results, and is typed on 2 s later. Rounds end all around."""
    events = [
        search("a") | {"type": "results"},
        search("a", 20, None, query="sho", user_id="u") | {"type": "query"},
        search("b", 22, query="shoe", user_id="u"),
        *(search(f"other-{tenth}", tenth / 10) for tenth in range(185, 260, 5)),
    ]
    monkeypatch.setattr("monitor.runtime.whole_log.ROUND_RECORDS", 1)
    report = in_batches(as_records(sorted(events, key=lambda event: event["timestamp"])), size)
    assert report["searches"] == len(events) - 2


def test_the_join_gives_the_same_on_a_second_thread(monkeypatch):
    lines = list(log.lines(Traffic(seed=5, searches=4000, keystrokes=True, pages=True)))
    monkeypatch.setattr("monitor.runtime.whole_log.ROUND_RECORDS", 500)
    expected = in_batches(lines, 200)
    monkeypatch.setattr("monitor.runtime.offline._WORTH_A_THREAD", 0)
    monkeypatch.setattr("monitor.base.parallel.cores", lambda: 2)
    assert in_batches(lines, 200) == expected


def test_a_search_waits_for_the_keystroke_after_a_half_that_is_fed_before_it(monkeypatch):
    batches = [
        [search("first", -9), search("a", 20, None, query="sho", user_id="u", type="query")],
        [search("a", type="results"), search("second", 1)],
        [search("third", 10), search("fourth", 11)],
        [search("b", 22, query="shoe", user_id="u")],
    ]
    monkeypatch.setattr("monitor.runtime.whole_log.ROUND_RECORDS", 1)
    report = in_batches(as_records(event for batch in batches for event in batch), 2)
    assert report["events"]["dropped"] == {"superseded": 2}


@pytest.mark.parametrize("table", [2**16, 20])
def test_only_searches_with_a_record_past_their_window_are_remembered(monkeypatch, table):
    events = [event for n in range(600) for event in (search(n, n * 60), click(n, "b", n * 60 + 5))]
    events += [search(n, n * 60 + 7200) for n in range(0, 600, 20)]
    events += [click(n, "a", n * 60 + 1801) for n in range(1, 600, 30)]
    monkeypatch.setattr("monitor.core.join.lookahead._SMALLEST_TABLE", table)
    monkeypatch.setattr("monitor.runtime.whole_log.ROUND_RECORDS", 10)
    remembered = []
    lines = as_records(sorted(events, key=lambda event: event["timestamp"]))
    report = in_batches(lines, 10, lambda offline: remembered.append(len(offline.worker.joiner.memory.log)))
    assert (report["searches"], score(report, "RR")) == (600, 0.5)
    assert report["events"]["dropped"] == {"duplicate": 30, "late": 20}
    assert 40 < max(remembered) < 100
