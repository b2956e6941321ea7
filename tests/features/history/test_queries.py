"""One query's history, the lists of a range, and scoring the past by edited judgments."""

import csv
import io
import os
import threading
from collections import Counter

import pytest

from monitor.base.times import DAY, HOUR, MINUTE, format_time, parse_time
from monitor.core.windows import periods
from monitor.events.queries import normalise
from monitor.features.history import blocks, catalog, observer, rescoring, store
from monitor.ledger import sqlite
from tests.features.test_privacy import SECRET, in_ledger, traces, unfolded
from tests.support.history import MIDNIGHT, assert_same_range, get, months, ranged
from tests.support.service import START, Clock
from tests.support.service_totals import click, reported, search

EVENTS = months()
SINCE, UNTIL = MIDNIGHT - 50 * DAY, START - 3 * HOUR
RANGE = "--since", format_time(SINCE), "--until", format_time(UNTIL)
KEPT = {("judgments", "nDCG@10"), ("clicks", "RR"), ("clicks", "CTR"), ("clicks", "ZeroResults")}


def only(events, wanted):
    ids = {each["search_id"] for each in events if each["type"] == "search" and wanted(each)}
    return [each for each in events if each["search_id"] in ids]


def figures(scores):
    return {
        (row["dimension"], row["segment"], row["basis"], row["measure"], figure): row[figure]
        for row in scores
        for figure in ("value", "searches", "stderr")
        if (row["basis"], row["measure"]) in KEPT
    }


@pytest.fixture
def judgments(tmp_path):
    def write(rows):
        (path := tmp_path / "judged.csv").write_text("query,doc_id,grade\n" + rows)
        os.utime(path, (1e9 + len(rows),) * 2)
        return str(path)

    return write


@pytest.fixture
def filled(service, judgments, monkeypatch):
    """Half of the last clicks come late, and the newest hours still wait in memory."""
    monkeypatch.setattr(periods, "_MOST_WAITING_HOURS", 30)

    def start(**settings):
        running = service(judgments=[judgments("lamp,a,2\nlamp,b,0\ndesk,c,1\n")], **settings)
        late = [each for each in EVENTS[-300:] if each["type"] == "click"][::2]
        for part in ([each for each in EVENTS if each not in late], late):
            running.post(part)
            running.drain()
        return running

    return start


def test_a_query_has_the_scores_and_results_of_its_searches(filled, tmp_path):
    running, own = filled(), only(EVENTS, lambda each: each["query"] == "lamp")
    found = ranged(running, SINCE, UNTIL, "/v1/query", text=" LAMP", dimension="device", segment="mobile")
    expected = reported(own, *RANGE, "--judgments", str(tmp_path / "judged.csv"))
    assert figures(found["scores"]) == pytest.approx(figures(expected["scores"]))

    mobile = only(
        own, lambda each: each["segment"]["device"] == "mobile" and SINCE <= each["timestamp"] < UNTIL
    )
    lists = {each["search_id"]: each["results"][:10] for each in mobile if each["type"] == "search"}
    days = Counter(each["timestamp"] // DAY * DAY for each in mobile if each["type"] == "search")
    assert {parse_time(point["since"]): point["searches"] for point in found["history"]} == days
    assert found["searches"] == found["searches_with_list"] == len(lists)
    assert {row["doc_id"] for row in found["results"]} == set("abcdefghijkl")
    assert {tuple(row["results"]): row["searches"] for row in found["lists"]} == Counter(
        map(tuple, lists.values())
    )
    for row in found["results"]:
        doc = row["doc_id"]
        ranks = [shown.index(doc) + 1 for shown in lists.values() if doc in shown]
        clicks = sum(each.get("doc_id") == doc and doc in lists[each["search_id"]] for each in mobile)
        assert row == {
            "doc_id": doc, "rank": round(sum(ranks) / len(ranks), 2), "impressions": len(ranks),
            "clicks": clicks, "grade": {"a": 2, "b": 0}.get(doc),
        }  # fmt: skip


def test_the_lists_and_the_steps_of_a_range_are_those_of_the_report(filled, tmp_path):
    running, files = filled(), ("--judgments", str(tmp_path / "judged.csv"))
    served, expected = assert_same_range(running, EVENTS, SINCE, UNTIL, *files)
    for key in ("worst_queries", "zero_result_queries"):
        assert served[key] == expected[key] != []
    segment = {"dimension": "shop", "segment": "__none__"}
    lists = ranged(running, SINCE, UNTIL, "/page/data", **segment)["query_lists"]
    expected = reported(only(EVENTS, lambda each: "shop" not in each["segment"]), *RANGE, *files)
    assert lists["worst_queries"] == expected["worst_queries"]

    points = ranged(running, SINCE, UNTIL, "/v1/history", step="7d", **segment)["history"]
    week = ranged(running, SINCE + 7 * DAY, SINCE + 14 * DAY)
    assert points[1]["scores"] == [row for row in week["scores"] if row["segment"] == "__none__"]
    assert sum(point["searches"] for point in points) == expected["searches"]
    download = running.get(f"/v1/history?since={format_time(START - 5 * HOUR)}&step=1h&format=csv").text
    rows = [row for row in csv.DictReader(io.StringIO(download)) if row["measure"] == "CTR"]
    assert [int(row["searches"]) for row in rows] == [
        ranged(running, START - hours * HOUR, START - (hours - 1) * HOUR)["searches"]
        for hours in (5, 4, 3, 2)
    ]
    assert "whole days" in running.get("/v1/history?step=1h").json()["error"]


@pytest.mark.parametrize("restarts", [False, True])
def test_an_edit_of_the_judgments_scores_the_past_anew(restarts, filled, judgments, service, monkeypatch):
    monkeypatch.setattr(rescoring, "_LISTS_AT_ONCE", 256 if restarts else 3)
    running = filled(clock=(clock := Clock()))
    total = running.report()["scores"]
    for rows in ("lamp,a,0\nlamp,c,3\nlamp,n,1\nred chair,b,1\n", "lamp,a,2\nlamp,b,0\ndesk,c,1\ndesk,a,1\n"):
        path = judgments(rows)
        if restarts:
            running.stop()
            running = service(judgments=[path], clock=clock)
        running.drain().drain()
        for since, until in ((SINCE, UNTIL), (MIDNIGHT - 40 * DAY, MIDNIGHT - 39 * DAY)):
            served, expected = assert_same_range(running, EVENTS, since, until, "--judgments", path)
            assert served["worst_queries"] == expected["worst_queries"]
            assert served["rescored"]["searches"] > served["rescored"]["not_kept"] == 0
        own = reported(only(EVENTS, lambda each: each["query"] == "lamp"), *RANGE, "--judgments", path)
        found = ranged(running, SINCE, UNTIL, "/v1/query", text="lamp")
        assert figures(found["scores"]) == pytest.approx(figures(own["scores"]))
        assert running.report()["scores"] == total
        for dimension, segment in (("all", "all"), ("shop", "de"), ("shop", "__none__")):
            [point] = ranged(running, since, until, "/v1/history", dimension=dimension, segment=segment)[
                "history"
            ]
            assert point["scores"] == [row for row in served["scores"] if row["segment"] == segment]


def test_a_scrape_need_not_wait_until_every_step_is_scored_anew(filled, judgments, monkeypatch):
    running, order = filled(), []
    judgments("lamp,c,3\n")
    running.drain().drain()

    def scrape():
        with running.service.reporter.lock:
            order.append("scrape")

    def rescored(*arguments):
        if not order:
            threading.Thread(target=scrape).start()
        order.append("step")
        return rescoring.rescored(*arguments)

    monkeypatch.setattr(store, "rescored", rescored)
    ranged(running, SINCE, UNTIL, "/v1/history")
    assert order[0] == order[-1] == "step" and "scrape" in order


def test_a_full_block_gives_up_lists_but_no_search(filled, judgments, monkeypatch):
    monkeypatch.setattr(blocks, "_ROWS_OF_SHARD", 3)
    running = filled()
    judgments("lamp,c,3\n")
    running.drain().drain()
    found = ranged(running, SINCE, UNTIL, "/v1/query", text="lamp")
    own = reported(only(EVENTS, lambda each: each["query"] == "lamp"), *RANGE)
    assert 0 < found["searches_with_list"] < found["searches"] == own["searches"]
    overall = [key for key in figures(own["scores"]) if key[0] == "all"]
    assert [figures(found["scores"])[key] for key in overall] == pytest.approx(
        [figures(own["scores"])[key] for key in overall]
    )
    assert ranged(running, SINCE, UNTIL)["rescored"]["not_kept"] > 0


def test_a_query_is_found_once_five_users_searched_it_and_then_has_all_its_searches(service):
    running = service()
    for user in range(5):
        assert running.get("/v1/query?text=jane").status == 404
        assert get(running, "/page/data", query="ja").get("found_queries", []) == []
        time = running.clock.now
        running.post([search(user, time, query="jane", user_id=user)])
        running.drain().post([click(user, time + MINUTE)])
        running.drain()
    found = get(running, "/v1/query", text="jane", window="24h")
    assert found["searches"] == 5
    assert [(row["doc_id"], row["clicks"]) for row in found["results"]] == [("a", 0), ("b", 5)]
    assert get(running, "/page/data", query="AN")["found_queries"] == ["jane"]
    running.advance(420 * DAY)
    assert running.get("/v1/query?text=jane").status == 404


def test_where_only_segments_were_given_up_all_traffic_is_still_scored_anew(service, judgments, monkeypatch):
    monkeypatch.setattr(periods, "_MOST_WAITING_HOURS", 0)
    monkeypatch.setattr(blocks, "MOST_ROWS", 8)
    events = [
        search(n, START - 2 * HOUR + n, query="lamp", segment={"shop": f"s{n % 20}"}) for n in range(60)
    ]
    running = service(judgments=[judgments("lamp,a,1\n")])
    running.post([*events, search("bare", START - 2 * HOUR, query="lamp")])
    running.drain()
    judgments("lamp,b,1\nlamp,a,0\n")
    served = ranged(running.drain().drain(), START - 3 * HOUR, START)
    assert served["rescored"] == {"searches": 61, "without_segment": 49, "not_kept": 0}
    found = {
        row["segment"]: round(row["value"], 3)
        for row in served["scores"]
        if row["measure"] == "nDCG@10" and row["basis"] == "judgments"
    }
    assert (found.pop("all"), found.pop("__none__")) == (0.631, 1)
    assert Counter(found.values()) == {0.631: 4, 1: 16}


def test_a_worker_merges_the_rare_rows_of_a_crowded_hour_but_no_amendment(service, monkeypatch):
    monkeypatch.setattr(observer, "MOST_ROWS", 4)
    running, time = service(), START - 2 * HOUR
    shops = {f"s{n}": 5 if n < 2 else 1 for n in range(20)}
    batches = [
        [
            search(f"{shop}-{n}-{copy}", time, query="lamp", user_id=f"{shop}-{n}", segment={"shop": shop})
            for shop, count in shops.items()
            for n in range(count)
        ]
        for copy in range(2)
    ]
    running.post(batches[0])
    running.drain().post([*batches[1], click("s0-0-0", time + MINUTE), click("s1-0-0", time + MINUTE)])
    scores = ranged(running.drain(), time, START, "/v1/query", text="lamp")["scores"]
    found = {row["segment"]: (row["searches"], row["value"]) for row in scores if row["measure"] == "RR"}
    assert found == {"all": (56, pytest.approx(1 / 56)), "s0": (10, 0.05), "s1": (10, 0.05)}


@pytest.mark.parametrize("pieces", [1, 16])
def test_lists_that_were_shown_once_do_not_push_out_the_usual_one(service, monkeypatch, pieces):
    monkeypatch.setattr(catalog, "_MOST_PIECES", pieces)
    running, time = service(), START - 2 * HOUR
    for part in (range(20), range(20, 120)):
        running.post(
            [search(n, time + n, query="lamp", user_id=n, results=[f"d{n * (n >= 20)}"]) for n in part]
        )
        running.drain()
    found = get(running, "/v1/query", text="lamp")
    assert (found["results"][0]["doc_id"], found["results"][0]["impressions"]) == ("d0", 20)
    assert (found["searches"], found["searches_with_list"]) == (120, 20 + 63)


def test_an_edit_leaves_alone_a_measure_that_the_searches_were_not_scored_by(service, judgments):
    path, clock = judgments("lamp,a,2\ndesk,c,1\n"), Clock()
    old, new = (only(EVENTS, lambda each, n=n: (each["timestamp"] < START - DAY) == n) for n in (True, False))
    for measures, events in ((["nDCG@10"], old), (["AP", "nDCG@10"], new)):
        running = service(judgments=[path], clock=clock, measure=measures)
        running.post(events)
        running.drain().stop()
    judgments("lamp,c,3\nlamp,b,1\ndesk,c,1\n")
    running = service(judgments=[path], clock=clock, measure=measures)
    served = ranged(running.drain(), SINCE, UNTIL)["scores"]
    for measure, events in (("nDCG@10", EVENTS), ("AP", new)):
        expected = reported(events, *RANGE, "--judgments", path, "-m", measure)["scores"]
        assert [pytest.approx(row) for row in served if row["measure"] == measure] == expected


def test_a_models_grades_have_a_history_too(service, tmp_path):
    rows = (f"lamp,{doc},{ord(doc) % 4}\n" for doc in "abcdefghijklmn")
    (path := tmp_path / "model.csv").write_text("query,doc_id,grade\n" + "".join(rows))
    running = service(model_judgments=str(path))
    running.post(EVENTS)
    served, expected = assert_same_range(
        running.drain(), EVENTS, SINCE, UNTIL, "--model-judgments", str(path)
    )
    found, wanted = (
        [row for row in each["scores"] if (row["basis"], row["measure"]) == ("model", "nDCG@10")]
        for each in (ranged(running, SINCE, UNTIL, "/v1/query", text="lamp"), expected)
    )
    assert wanted and found == [pytest.approx(row) for row in wanted]
    [worst] = (row for row in served["worst_queries"] if row["basis"] == "model")
    assert (worst["query"], worst["value"]) == ("lamp", round(wanted[0]["value"], 6))
    changes = get(running, "/page/data", last="7d")["query_changes"]
    assert [row["query"] for row in changes if row["basis"] == "model"] == ["lamp"]


def test_history_stores_no_trace_of_a_private_query(service, tmp_path, monkeypatch):
    """Not even when a late click amends it, and an event has judged it, which stores its hash elsewhere."""
    monkeypatch.setattr(periods, "_MOST_WAITING_HOURS", 0)
    monkeypatch.setattr(sqlite, "_MOST_ENTRIES", 0)
    running, time, queries = (
        service(),
        START - 10 * MINUTE,
        [SECRET] * 4 + ["judged secret"] + ["garden lamp"] * 5,
    )
    grade = {
        "type": "judgment",
        "query": "judged secret",
        "doc_id": "a",
        "grade": 1,
        "timestamp": time - HOUR,
    }
    running.post([grade, *(search(n, time, query=query, user_id=n) for n, query in enumerate(queries))])
    running.drain().post([click(n, time + MINUTE) for n in range(len(queries))])
    assert get(running.drain(), "/v1/query", text="garden lamp")["results"][1]["clicks"] == 5
    archive = running.service._ledger.archive
    keys = archive.keys("", "~")
    kept = b"".join(unfolded([archive.get(key) for key in keys])) + "".join(keys).encode()
    for query in set(queries):
        in_key = f"{int(normalise([query]).hashes[0]) % 2**64:016x}".encode()
        assert {trace in kept for trace in traces(query)} == {query == "garden lamp"}
        assert query == "garden lamp" or in_key not in kept
    assert not any(trace in in_ledger(tmp_path) for trace in traces(SECRET))


def test_history_keeps_the_ids_of_results_but_not_that_of_their_search(service):
    running, lists = service(), (['a"b', 7], ["c"], [])
    ids = ['odd\\"id,', 123456789, "some id"]
    running.post(
        [search(n, START - HOUR, query="lamp", user_id=n, results=lists[n % 3]) for n in range(3, 6)]
        + [
            search(n, START - 2 * HOUR, query="lamp", user_id=n, results=lists[n]) | {"search_id": ids[n]}
            for n in range(3)
        ]
    )
    found = get(running.drain(), "/v1/query", text="lamp")
    assert sorted(each["results"] for each in found["lists"]) == [[], ['a"b', "7"], ["c"]]
    archive = running.service._ledger.archive
    kept = b"".join(archive.get(key) for key in archive.keys("lists/", "lists0"))
    assert b'"c"' in kept and not any(part in kept for part in (b"odd", b"123456789", b"some id", b'"s'))


def test_the_probes_queries_show_at_once_and_text_stays_text_in_the_download(service, tmp_path):
    (path := tmp_path / "queries.txt").write_text("Garden Lamp\n")
    running = service(queries=str(path))
    running.post([search(1, START - HOUR, query="garden lamp", segment={"shop": "=1+1"})])
    assert get(running.drain(), "/v1/query", text="garden lamp")["searches"] == 1
    path.write_text("desk\n")
    running.settle().post([search(2, START - HOUR, query="desk")])
    assert get(running.drain(), "/v1/query", text="desk")["searches"] == 1
    download = running.get("/v1/history?dimension=shop&segment=%3D1%2B1&format=csv").text
    assert {row["segment"] for row in csv.DictReader(io.StringIO(download))} == {"'=1+1"}
