"""Stream time, holds and the memory of ids."""

import pytest

from monitor.base.times import DAY
from monitor.runtime import worker
from tests.support.core import NOON, Live, click, score, search

LATER = NOON + 30 * DAY


def clicked_searches(count, gap, first=0):
    searches = [search(f"s{n}", n * gap) for n in range(first, first + count)]
    return searches, [click(f"s{n}", "a", n * gap + min(gap / 2, 100)) for n in range(first, first + count)]


def test_a_search_is_scored_when_its_hold_ends_and_then_leaves_the_windows():
    live = Live()
    live.send([search("s"), click("s", "b", 0)])
    live.wait(149)
    assert live.report()["searches"] == 0
    live.wait(2)
    assert [score(live.report(window), "RR") for window in live.reporter.windows] == [0.5] * 4
    live.wait(310)
    assert [score(live.report(window), "RR") for window in live.reporter.windows] == [None, 0.5, 0.5, 0.5]


def test_time_stands_still_while_a_source_is_unreachable():
    live = Live()
    live.send([search("s")])
    for _ in range(2):
        live.now += 600_000
        live.tick(reachable=False)
    live.send([click("s", "a", 5)])
    live.wait(160)
    assert score(live.report(), "RR") == 1


def test_a_sparse_old_log_sent_record_by_record_loses_no_click():
    live = Live(now=LATER)
    for searched, clicked in zip(*clicked_searches(30, gap=3600), strict=True):
        for event in (searched, clicked, clicked | {"doc_id": "b"}):
            live.send([event])
    live.wait(240)
    assert (live.report()["searches"], live.report()["events"]["dropped"]) == (30, {})


def test_the_faster_partition_is_paused_and_every_click_joins():
    live = Live(now=LATER)
    searches, clicks = clicked_searches(2000, gap=10)
    live.write(searches, "searches")
    live.write(clicks, "clicks")
    most_pending = 0
    while live.positions != {"searches": 2000, "clicks": 2000}:
        for partition, speed in (("searches", 100), ("clicks", 20)):
            if partition not in live.paused:
                live.read(partition, speed)
        live.tick()
        most_pending = max(most_pending, live.reporter.workers.pending_searches)
    live.wait(240)
    assert (live.report()["searches"], score(live.report(), "RR")) == (2000, 1)
    assert most_pending < 200


def test_wild_timestamps_move_nothing_and_are_scored():
    live = Live(now=LATER)
    searches, clicks = clicked_searches(20, gap=1)
    live.send(searches)
    for name, timestamp in (("past", 0), ("future", "2099-01-01T00:00:00Z")):
        live.send([search(name, timestamp=timestamp)])
    live.send(clicks)
    live.wait(240)
    assert (live.report()["searches"], live.report()["events"]["pending"]) == (22, 0)
    assert (live.report("1h")["searches"], score(live.report("1h"), "RR")) == (20, 1)


@pytest.mark.parametrize("fresh", [1, 50])
def test_fresh_searches_reach_their_window_though_old_ones_came_after_them(fresh):
    live = Live(now=LATER)
    live.send([search(f"new{n}", timestamp=LATER) for n in range(fresh)] + clicked_searches(20, gap=1)[0])
    live.wait(170)
    assert [live.report(window)["searches"] for window in ("5m", "24h", "total")] == [
        fresh,
        fresh,
        fresh + 20,
    ]


def test_a_lone_record_far_ahead_of_the_stream_is_scored_also_after_a_restart():
    live = Live(now=LATER)
    live.send(clicked_searches(10, gap=1)[0])
    live.wait(200)
    live.send([search("ahead", 86_400)], "other")
    live.restart()
    live.wait(240)
    assert live.report()["searches"] == 11


def test_a_retry_is_a_duplicate_and_a_stalled_click_counts_until_the_id_is_forgotten():
    live = Live(id_memory="2h")
    batch = [search("s"), click("s", "a")]
    live.send([*batch, search("t")])
    live.wait(3600, step=300)
    live.restart(id_memory="2h")
    live.send([*batch, click("t", "a")])
    live.wait(200)
    assert (live.report()["searches"], live.report()["events"]["dropped"]) == (2, {"duplicate": 2})
    assert score(live.report(), "RR") == 1
    live.wait(7500, step=100)
    assert not [key for key in live.stored if key.startswith("ids/")]
    live.send(batch)
    live.wait(200)
    assert live.report()["searches"] == 3


def test_a_jump_of_stream_time_forgets_no_id():
    live, old = Live(now=LATER), clicked_searches(10, gap=1)[0]
    for events in (old, [search("live", timestamp=LATER + 200_000)], old):
        live.send(events)
        live.wait(200)
    assert (live.report()["searches"], live.report()["events"]["dropped"]) == (11, {"duplicate": 10})


def test_only_the_newest_ids_are_remembered():
    live = Live(now=LATER, max_ids=1500)
    for first in range(0, 5000, 500):
        live.send(clicked_searches(500, gap=1, first=first)[0])
    live.wait(240)
    live.restart(max_ids=1500)
    live.send(clicked_searches(5000, gap=1)[0][3400:])
    live.wait(240)
    assert (live.report()["searches"], live.report()["events"]["dropped"]) == (5100, {"duplicate": 1500})


def test_past_max_pending_the_oldest_are_scored_early_and_counted():
    live = Live(max_pending=100)
    live.send([search(f"s{n}", -n / 1000) for n in range(250)])
    assert live.reporter.workers.pending_searches <= 100
    assert live.reporter.window_sums().counts["noted/searches_scored_early"] == live.report()["searches"]
    live.wait(160)
    assert live.report()["searches"] == 250


def test_a_log_of_many_hours_and_segments_is_scored_in_commits_of_bounded_size(monkeypatch):
    monkeypatch.setattr(worker, "_MOST_SUMS_BYTES", most := 2**18)
    live, sizes = Live(now=LATER), []
    fold = live.reporter.fold
    live.reporter.fold = lambda entry: (
        sizes.append(sum(each.sums.nbytes for each in entry.slices)),
        fold(entry),
    )
    events = [search(n, n * 600, segment={"shop": str(n % 5), "app": str(n % 3)}) for n in range(600)]
    live.send([*events, *(click(n, "b", n * 600) for n in range(600))])
    live.wait(4, step=2)
    assert live.paused == {"main"}
    live.wait(200, step=4)
    assert max(sizes) <= 3 * most < sum(sizes) / 2
    assert (live.paused, live.report()["searches"], score(live.report(), "RR")) == (set(), 600, 0.5)
    assert "scored_early" not in {each["code"] for each in live.report()["findings"]}


def test_early_scores_with_large_sums_do_not_keep_stream_time_from_starting(monkeypatch):
    monkeypatch.setattr(worker, "_MOST_SUMS_BYTES", 2**14)
    live = Live(now=LATER, max_pending=20)
    live.write([search("unread")], "other")
    live.write([search(n, n * 3600) for n in range(100)])
    live.read("main")
    for _ in range(30):
        live.tick()
    assert "other" not in live.paused


def test_pending_records_that_the_source_lost_are_counted_as_dropped():
    live = Live()
    live.send([search("s"), search("t")])
    live.restart()
    live.positions["main"] = 1
    live.wait(160)
    events = live.report()["events"]
    assert (events["used"], events["pending"], events["dropped"]) == (1, 0, {"unmatched": 1})


def test_a_search_ahead_of_steady_traffic_is_scored_soon_and_enters_the_windows_when_they_reach_it():
    live = Live()
    live.send([search(number, -2000 + number) for number in range(100)])
    live.send([search("lone", -100)], "other")
    for step in range(200):
        live.send([search(f"s{step}", -1900 + 10 * step)])
        live.wait(10)
        if step == 40:
            assert live.stream.resume_offsets["other"] == 1
            assert live.report()["searches"] == live.report("1h")["searches"] + 1
    assert live.report()["searches"] == live.report("24h")["searches"]
