"""The alarm finds a drop and names its queries, alike over files, live and with several workers."""

import random
import zlib

import msgspec
import numpy as np
import pytest
from msgspec.structs import replace

from monitor.base.errors import SettingError
from monitor.base.stored import pack
from monitor.features.alarm import examples, losses, queue
from monitor.features.alarm.episodes import Episode, trimmed
from monitor.features.alarm.feed import FEED_ROW, TIE_BITS
from monitor.features.alarm.migration import FROM_FORMAT_1
from monitor.ledger.migrations import rename
from monitor.runtime.reporter import Reporter
from monitor.web.metrics import Exporter
from tests.support.alarm import (
    FAULT_AT,
    QUERIES,
    at,
    causes,
    judgments,
    leading,
    on_mobile,
    on_mobile_for,
    reported,
    reverse,
    site,
    stream,
    usual,
)
from tests.support.core import NOON, Live, search
from tests.support.service import Metrics

BROKEN = QUERIES[:14]
REVERSED_NDCG = (1 / 3.1699 + 2 / 3.3219 + 3 / 3.4594) / (3 + 2 / 1.585 + 1 / 2)


def without_samples(alarms):
    """Which searches keep their id depends on the order in which they are read."""
    return [
        each | {"queries": [query | {"search_ids": None} for query in each["queries"]]} for each in alarms
    ]


@pytest.fixture(scope="module")
def incident():
    return [*judgments(), *site(fault=reverse, where=on_mobile_for(BROKEN))]


@pytest.fixture(scope="module")
def expected(incident):
    return reported(incident)


def test_a_healthy_site_has_no_alarm():
    report = reported([*judgments(), *site()])
    assert report["alarms"] == report["alarm_notices"] == []
    assert [(each["state"], each["smallest_drop"]) for each in report["alarm_status"]] == [
        ("watching", 0.2)
    ] * 2


def test_the_broken_segment_leads_and_explains_the_others(expected):
    assert leading(expected) == [("clicks", "mobile"), ("judgments", "mobile")]
    explained = [each for each in expected["alarms"] if each["explained_by"]]
    assert {each["segment"] for each in explained} == {"all", "en", "de", "fr"}
    assert {each["explained_by"]["segment"] for each in explained} == {"mobile"}


def test_an_alarm_is_dated_and_sized(incident):
    markers = [{"type": "marker", "text": text, "timestamp": at(m)} for text, m in (("old", 5), ("v2", 89))]
    alarm = next(each for each in reported([*incident, *markers])["alarms"] if each["basis"] == "judgments")
    assert at(FAULT_AT - 1) <= alarm["changed_at"] <= at(FAULT_AT + 1)
    assert alarm["changed_at"] < alarm["fired_at"] < at(FAULT_AT + 5)
    assert alarm["cleared_at"] is None
    assert [marker["text"] for marker in alarm["markers"]] == ["v2"]
    assert alarm["before"] == pytest.approx(1, abs=0.01)
    assert alarm["drop"] == pytest.approx(0.7 * (1 - REVERSED_NDCG), abs=0.03)


def test_the_queries_are_those_that_broke_with_their_lists_and_searches(incident, expected):
    alarm = next(each for each in expected["alarms"] if each["basis"] == "judgments")
    lost = [each["loss"] for each in alarm["queries"]]
    assert len(lost) == 10
    assert lost == sorted(lost, reverse=True)
    for culprit in alarm["queries"]:
        query = culprit["query"]
        hit = [e["search_id"] for e in incident if e.get("results") == usual(query)[::-1]]
        assert culprit["searches"] == pytest.approx(len(hit), abs=2)
        assert culprit["loss"] == pytest.approx(len(hit) * (1 - REVERSED_NDCG), abs=1.3)
        assert (culprit["results_before"], culprit["results_since"]) == (usual(query), usual(query)[::-1])
        assert culprit["search_ids"] == hit[:3]


def test_it_clears_after_the_fix():
    report = reported(site(130, reverse, until=100))
    assert leading(report) == [("clicks", "all")]
    alarm = report["alarms"][0]
    assert alarm["outcome"] == "recovered"
    assert at(100) < alarm["cleared_at"] < at(110)
    assert alarm["since"] < 0.1


def test_a_lasting_drop_becomes_the_new_normal_and_does_not_fire_again():
    def late(event):
        return event["timestamp"] > NOON + 30 * 3_600_000 and event["query"] in QUERIES[:8]

    alarms = reported(site(7 * 1440, reverse, late, gap=40))["alarms"]
    (alarm,) = (each for each in alarms if each["segment"] == "all")
    assert alarm["outcome"] == "new_normal"
    assert alarm["cleared_at"][:10] == "2025-01-05"


def test_the_order_of_a_log_changes_nothing(incident):
    whole_seconds = [each for each in incident if each["type"] != "judgment"]
    whole_seconds = judgments() + [
        each | {"timestamp": each["timestamp"] // 4000 * 4000} for each in whole_seconds
    ]
    shuffled = random.Random(1).sample(whole_seconds, len(whole_seconds))
    first, second = (reported(events)["alarms"] for events in (whole_seconds, shuffled))
    assert first
    assert without_samples(first) == without_samples(second)


@pytest.mark.parametrize("minutes_a_batch", [0.4, 7])
def test_serve_finds_what_report_finds(incident, expected, minutes_a_batch):
    report = stream(Live(), incident, minutes_a_batch)
    assert without_samples(report["alarms"]) == without_samples(expected["alarms"])


def test_a_backlog_counts_as_history(incident, expected):
    live = Live(now=NOON + 30 * 86_400_000)
    live.write(judgments() + sorted(incident[len(judgments()) :], key=lambda event: event["timestamp"]))
    while live.positions["main"] < len(incident):
        live.read("main", 3000)
        live.tick()
    live.wait(200)
    assert live.report()["alarms"] == expected["alarms"]


def test_restarts_change_nothing(incident, expected):
    live = Live()
    report = stream(live, incident, 8, between=live.restart)
    assert without_samples(report["alarms"]) == without_samples(expected["alarms"])


def test_workers_find_together_what_one_finds(incident, expected):
    reporter, entries = Reporter(Live().settings, shares=["0", "1", "2"]), []
    for share in range(3):
        live = Live()
        live.reporter.fold = lambda entry, name=str(share): entries.append(replace(entry, share=name))
        own = [
            e for e in incident if "search_id" not in e or zlib.crc32(e["search_id"].encode()) % 3 == share
        ]
        stream(live, own, 2 + share)
    for entry in entries:  # one worker after another: each lags by the whole log
        reporter.fold(entry)
    # A query's first searches are learned per worker, so the baselines on clicks differ a little.
    found, wanted = (
        {(each["basis"], each["segment"]): each for each in without_samples(report["alarms"])}
        for report in (reporter.report(), expected)
    )
    assert (found.keys(), leading(reporter.report())) == (wanted.keys(), leading(expected))
    assert found["judgments", "mobile"] == wanted["judgments", "mobile"]
    assert found["clicks", "mobile"]["drop"] == pytest.approx(wanted["clicks", "mobile"]["drop"], abs=0.01)


def test_a_worker_that_stays_behind_does_not_fill_the_memory(monkeypatch):
    monkeypatch.setattr(queue, "_MOST_WAITING", 500)
    live = Live()
    live.reporter = Reporter(live.settings, shares=["all", "absent"])
    report = stream(live, site(fault=reverse), 5)
    assert leading(report) == [("clicks", "all")]
    assert sum(map(len, live.reporter.analyses["alarms"]._queue.dump().runs)) <= 500


def test_nor_does_one_that_stops_in_the_middle_of_a_slice(monkeypatch):
    monkeypatch.setattr(queue, "_MOST_WAITING", 500)
    monkeypatch.setattr(queue, "_MOST_CHUNKS", 2)
    waiting = queue.SearchQueue()
    for start in range(0, 2000, 100):
        searches = np.zeros(100, FEED_ROW)
        searches["order"] = NOON + 1000 * np.arange(start, start + 100) << TIE_BITS
        waiting.add(queue.FeedChunk(searches, np.zeros((100, 1), np.int32), {}))
        list(waiting.take(NOON + 5000))
    assert sum(map(len, waiting.dump().runs)) <= 500


def test_small_bounds_keep_the_explanation(monkeypatch, incident, expected):
    monkeypatch.setattr(losses, "_SMALLEST_LOG", 64)
    monkeypatch.setattr(examples, "_MOST_WORDS", 16_000)
    live = Live()
    report = stream(live, incident)
    assert sum(len(block.words) for block in live.reporter.analyses["alarms"]._examples.blocks) <= 16_000
    for found, wanted in zip(report["alarms"], expected["alarms"], strict=True):
        assert [each["loss"] for each in found["queries"]] == [each["loss"] for each in wanted["queries"]]
    for culprit in next(each for each in report["alarms"] if each["basis"] == "judgments")["queries"]:
        assert culprit["results_before"] == usual(culprit["query"]) == culprit["results_since"][::-1]


@pytest.mark.parametrize("fields", [{"refined": True}, {"randomized": True}, {"user_id": "bot"}])
def test_some_searches_do_not_feed_it(fields):
    def spoil(event):
        reverse(event)
        event.update(fields)

    assert (
        reported([*judgments(), *site(fault=spoil, where=on_mobile)], keystroke_window="0s")["alarms"] == []
    )


def test_searches_for_slices_already_used_do_not_feed_it():
    live = Live()
    stream(live, site(100))
    live.send([search(f"old{n}", 5000 + n / 10, ["junk"], query=QUERIES[n % 20]) for n in range(3000)])
    live.wait(400)
    report = live.report()
    assert report["searches"] == 9000
    assert report["alarms"] == report["alarm_notices"] == []


def test_wild_timestamps_change_nothing(incident, expected):
    wild = [
        search(stamp, query=QUERIES[0]) | {"timestamp": stamp}
        for stamp in ("1970-01-05T00:00:00Z", "2099-01-01T00:00:00Z")
    ]
    assert [each["fired_at"] for each in reported([*wild, *incident])["alarms"]] == [
        each["fired_at"] for each in expected["alarms"]
    ]


def test_it_says_until_when_it_learns():
    busy, quiet = (reported(site(30, gap=gap))["alarm_status"][0] for gap in (0.5, 120))
    assert (busy["state"], busy["next_drop"], quiet["state"], quiet["next_drop"]) == (
        "learning",
        0.2,
        "learning",
        0.05,
    )
    assert at(60) <= busy["learning_until"] <= at(71)
    assert at(1440) <= quiet["learning_until"] <= at(1451)


def test_a_log_without_clicks_or_judgments_has_nothing_to_watch():
    report = reported([each for each in site() if each["type"] == "search"])
    assert [each["state"] for each in report["alarm_status"]] == ["no_data", "no_data"]


@pytest.mark.parametrize("users", [0, 3])
def test_a_site_with_no_or_few_user_ids_gets_its_alarm(users):
    def late(event):
        return event["timestamp"] > NOON + 30 * 3_600_000

    events = site(36 * 60, reverse, late, gap=40)
    for number, event in enumerate(event for event in events if event["type"] == "search"):
        event["user_id"] = f"user{number % users}" if users else None
    report = reported(events)
    assert (leading(report), causes(report)) == ([("clicks", "all")], [])
    assert bool(report["alarms"][0]["queries"]) == (not users)  # three users' queries stay private


def test_an_upgrade_keeps_the_alarms_but_not_their_queries(incident):
    live, midway = Live(), NOON + 100 * 60_000
    early = judgments() + [each for each in incident[len(judgments()) :] if each["timestamp"] < midway]
    before = stream(live, early, 10)["alarms"]
    old = msgspec.msgpack.decode(live.reporter.analyses["alarms"].dump())
    rename(old, examples="exhibits", trackers="watchers")
    live.reporter.analyses["alarms"].load(FROM_FORMAT_1.dumps["alarms"](pack(old)))
    after = live.report()["alarms"]
    assert sorted(each["fired_at"] for each in after) == sorted(each["fired_at"] for each in before)
    assert not any(each["queries"] for each in after)
    stream(live, incident[len(early) :], 10)
    old_ones = [each for each in live.report()["alarms"] if each["fired_at"] < at(100)]
    assert {(each["basis"], each["outcome"]) for each in old_ones} == {
        ("judgments", None),
        ("clicks", "new_normal"),
    }
    [again] = (
        each
        for each in live.report()["alarms"]
        if each["basis"] == "clicks" and not each["outcome"] and not each["explained_by"]
    )
    assert (again["segment"], again["before"]) == ("mobile", pytest.approx(0.7, abs=0.05))


def test_the_series_and_the_scores(incident, expected):
    live = Live()
    stream(live, incident, 10)
    metrics = Metrics(Exporter(live.reporter).render({}).decode())
    labels = {"measure": "nDCG@10", "basis": "judgments"}
    assert metrics.values("searchmon_alarm", segment="mobile", **labels) == [1]
    assert metrics.values("searchmon_alarm", segment="desktop", **labels) == [0]
    assert [
        metrics.values("searchmon_alarm_leads", segment=each, **labels) for each in ("mobile", "all")
    ] == [[1], [0]]
    unwatched = reported(incident, alarm="none")
    assert unwatched["alarms"] == unwatched["alarm_status"] == []
    assert unwatched["scores"] == expected["scores"]


def test_a_measure_where_less_is_better_fires_when_it_rises():
    report = reported(
        site(fault=lambda event: event.update(results=[]), where=on_mobile), alarm="zeroresults"
    )
    alarm = report["alarms"][0]
    assert (alarm["measure"], alarm["segment"], alarm["before"], causes(report)) == (
        "zeroresults",
        "mobile",
        pytest.approx(0, abs=0.01),
        [],
    )
    assert alarm["since"] > 0.9


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("click:RR", 'did you mean "clicks"'),
        ("ndgc@10", 'did you mean "nDCG@10"'),
        ("MicroP@10", "a value from 0 to 1"),
        ("DCG@10", "a value from 0 to 1"),
        ("judgments:CTR", "no meaning on judgments"),
    ],
)
def test_what_cannot_be_watched_is_refused(written, said):
    with pytest.raises(SettingError, match=f"--alarm.*{said}"):
        reported([], alarm=written)


def test_it_warns_when_everyone_shares_a_user_id():
    events = [each | {"user_id": "anonymous"} for each in site()]
    assert "share an id" in reported(events, keystroke_window="0s")["alarm_status"][0]["warning"]


def test_an_incident_in_many_segments_leaves_the_history_its_leaders():
    def ended(segment, hour, strength):
        return Episode(segment, hour * 3_600_000, hour * 3_600_000, (hour + 1) * 3_600_000, strength=strength)

    old, lead = ended(("device", "tv"), 1, 1), ended(("all", "all"), 50, 9)
    kept = trimmed([old, lead, *(ended(("locale", str(number)), 50, 1) for number in range(20))], 8)
    assert (kept[:2], len(kept)) == ([old, lead], 6)


def test_a_segment_that_loses_its_place_takes_its_alarm_along():
    live = Live(max_segments=2)
    assert ("clicks", "mobile") in leading(stream(live, site(fault=reverse, where=on_mobile), 10))
    later = [search(f"tv{n}", 26 * 3600 + n, segment={"device": "tv"}) for n in range(9)]
    outcomes = {each["segment"]: each["outcome"] for each in stream(live, later)["alarms"]}
    assert (outcomes["mobile"], outcomes["all"]) == ("segment_dropped", None)


def test_a_restart_with_other_settings_keeps_what_is_still_asked_for(incident):
    live = Live()
    stream(live, incident, 20)
    live.restart(alarm=["clicks:MRR", "CTR"])
    report = live.report()
    assert {each["measure"] for each in report["alarms"]} == {"MRR"}
    assert [each["state"] for each in report["alarm_status"]] == ["watching", "no_data"]


def test_an_old_log_sent_to_a_new_service_that_already_keeps_time(incident, expected):
    live = Live(now=NOON + 30 * 86_400_000)
    live.send([{"type": "marker", "text": "started"}])
    live.wait(20)
    for start in range(0, len(incident), 3000):
        live.write(incident[start : start + 3000])
        live.wait(1, step=1)
    live.wait(200, step=1)
    assert leading(live.report()) == leading(expected)


def test_a_steady_crawler_on_a_small_site_does_not_fire_it():
    def crawl(event):
        event.update(user_id="bot", click_after=None)

    def later(event):
        return event["timestamp"] > NOON + 30 * 3_600_000 and on_mobile(event)

    report = reported(site(44 * 60, crawl, later, gap=10))
    assert report["alarms"] == report["alarm_notices"] == []


@pytest.mark.parametrize("fixed", [False, True])
def test_a_restart_does_not_end_an_alarm_on_private_queries_but_a_fix_does(fixed):
    """The worker forgets them, so each starts a new past in the middle of the drop."""
    rng = random.Random(0)
    events = site(200, reverse, lambda event: rng.random() < 0.4, until=130 if fixed else 200)
    for event in events:
        if event["type"] == "search":
            query = f"{event['query']}, {rng.randrange(5)}"
            event |= {"query": query, "user_id": f"{query}/{rng.randrange(4)}"}
    live = Live()
    report = stream(live, events, 2, lambda: live.now == NOON + 110 * 60_000 and live.restart())
    assert report["alarms"][0]["fired_at"] < at(105)
    assert {each["outcome"] for each in report["alarms"]} == {"recovered" if fixed else None}
    assert all(each["cleared_at"] > at(130) for each in report["alarms"] if fixed)
