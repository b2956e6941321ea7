"""Indexes of a real OpenSearch as a source."""

import json
import shlex
import subprocess
import urllib.error

import pytest
from click.testing import CliRunner

from monitor.cli import main
from monitor.sources.opensearch import shard, source
from monitor.sources.opensearch.client import Hit
from tests.support import manual
from tests.support.http_server import Scripted
from tests.support.indexes import Indexes
from tests.support.kafka import free_ports
from tests.support.opensearch_kills import kill_and_check
from tests.support.service import START, wait_for
from tests.support.service_totals import click, search, visits


@pytest.fixture
def indexes(opensearch, monkeypatch):
    for module, pause in ((source, "_ROUND_EVERY"), (shard, "_SHORTEST_PAUSE"), (shard, "_GAPS_ASKED_EVERY")):
        monkeypatch.setattr(module, pause, 50)
    with Indexes(opensearch) as made:
        yield made


@pytest.fixture
def relay(indexes):
    """Passes requests on to the engine. Its `edit` can change or withhold each hit."""

    def answer(request):
        try:
            reply = indexes.ask(request.method, request.path, request.body or None)
        except urllib.error.HTTPError as error:
            return error.code, {}, error.read()
        for each in reply.get("responses", ()):
            if "hits" in each:
                each["hits"]["hits"] = list(filter(None, map(server.edit, each["hits"]["hits"])))
        return server.outage or reply

    with Scripted(answer) as server:
        server.edit, server.outage = (lambda hit: hit), None
        yield server


def read_until(running, events):
    wait_for(lambda: running.settle().metrics().read >= events, 30)
    return running


def totals(running):
    metrics = running.drain().metrics()
    assert (
        metrics.sum("searchmon_events_dropped_total")
        == 0
        < len(metrics.values("searchmon_events_dropped_total"))
    )
    return metrics.read, metrics.scored, metrics.score("RR")


def report(url, *arguments):
    return CliRunner().invoke(main, ["report", "--opensearch", url, "--format", "json", *arguments])


def test_the_manuals_example(indexes, serve):
    script, once, following = (
        block.replace("http://localhost:9200", indexes.url).replace("ubi_", f"{indexes.prefix}ubi_")
        for block in manual.blocks("sh", "opensearch", "UBI in OpenSearch")
    )
    subprocess.run(["sh", "-c", script], check=True, capture_output=True)
    own = ["--index", f"{indexes.prefix}ubi_queries", "--index", f"{indexes.prefix}ubi_events"]
    assert "0.5000" in CliRunner().invoke(main, [*shlex.split(once)[1:], *own]).stdout
    running = serve(*shlex.split(following)[2:], *own)
    assert running.wait_for(lambda: running.metrics().read) == 2


def test_ten_kills_and_a_restart_of_the_engine_change_no_total(opensearch, shared, tmp_path):
    kill_and_check(shared / "data/logs/ubi-chorus-bulk.ndjson.gz", tmp_path / "state", kills=10, seed=1)


def test_pages_of_one_timestamp_a_restart_and_only_reads(indexes, relay, service):
    index = indexes.create("a", max_result_window=40)
    indexes.send(index, visits(range(200)))
    read_until(service(opensearch=relay.url, index=index), 400).stop()
    indexes.send(index, visits(range(200, 210), START - 20_000))
    assert totals(read_until(service(opensearch=relay.url, index=index), 420)) == (420, 210, 0.5)
    asked = {
        (each.method, each.path.partition("?")[0].rpartition("/index.")[0] or "search")
        for each in relay.received
    }
    assert asked == {("GET", f"/{index}/_settings"), ("POST", "search")}
    assert all(each.path.startswith("/_msearch?") for each in relay.received if each.method == "POST")


@pytest.mark.parametrize("shows_while", ["running", "down"])
def test_a_write_that_shows_after_later_ones_is_read_once(indexes, relay, service, shows_while):
    settings = {"opensearch": relay.url, "index": indexes.create("a", shards=1)}
    indexes.send(settings["index"], visits(range(5)))
    relay.edit = lambda hit: None if hit["_seq_no"] in (0, 3, 4) else hit
    running = read_until(service(**settings), 7)
    if shows_while == "down":
        running.stop()
        running = service(**settings)
    relay.edit = lambda hit: hit
    read_until(running, 10).stop()
    assert totals(service(**settings)) == (10, 5, 0.5)


def test_a_new_primary_that_gives_out_numbers_again(indexes, relay, service):
    index = indexes.create("a", shards=1)
    indexes.send(index, visits(range(3)))
    # The old primary showed two writes that it never confirmed.
    lost = dict(zip((4, 5), visits([9]), strict=True))
    relay.edit = lambda hit: hit | {"_source": lost[hit["_seq_no"]]} if hit["_seq_no"] in lost else hit
    running = read_until(service(opensearch=relay.url, index=index), 6)
    relay.edit = lambda hit: hit | {"_primary_term": 2} if hit["_seq_no"] in lost else hit
    assert totals(read_until(running, 8)) == (8, 4, 0.5)


def test_deletions_hold_nothing_up(indexes, service, monkeypatch):
    monkeypatch.setattr(shard, "_REPLICA_LAG", 0)
    index = indexes.create("a", shards=1, max_result_window=5)
    indexes.send(index, [search(n) for n in range(40)], ids=[str(n) for n in range(40)])
    indexes.ask(
        "POST",
        f"/{index}/_delete_by_query?refresh&scroll_size=5",
        {"query": {"ids": {"values": [*range(7, 30)]}}},
    )
    read_until(service(opensearch=indexes.url, index=index), 17).stop()
    indexes.ask("DELETE", f"/{index}/_doc/39?refresh")
    metrics = service(opensearch=indexes.url, index=index).drain().metrics()
    assert (metrics.read, metrics.scored) == (17, 16)
    assert metrics.sum("searchmon_noted_total", note="pending_records_lost") == 1


def test_a_backlog_is_still_known_when_its_newest_writes_are_deleted():
    def ask_for_the_end(stored):
        [end, *_] = followed.questions(10, lambda name: True, 0)
        found = [
            Hit(number, 1) for number in stored if number >= end.body["query"]["range"]["_seq_no"]["gte"]
        ]
        end.take(found[-1:], 0)

    followed = shard.Shard("log", shard.Cursor(), {}, 0)
    ask_for_the_end(range(9000))
    ask_for_the_end(range(5000))
    assert followed.progress()["log"].end >= 5000


@pytest.mark.parametrize("name", ["alias", "log-*"])
def test_rollover_leaves_nothing_behind(indexes, service, name):
    alias, settings = f"{indexes.prefix}alias", {"opensearch": indexes.url, "index": indexes.prefix + name}
    indexes.create("log-000001", aliases=[alias])
    indexes.send(alias, visits(range(5)))
    read_until(service(**settings), 10).stop()
    indexes.send(alias, [search(5)])
    indexes.ask("POST", f"/{alias}/_rollover")
    indexes.send(alias, [click(5), *visits([6])])
    assert totals(read_until(service(**settings), 14)) == (14, 7, 0.5)


@pytest.mark.parametrize("made_while", ["running", "down"])
def test_an_index_that_is_made_again_or_closed_for_a_while(indexes, service, made_while):
    settings = {"opensearch": indexes.url, "index": (index := indexes.create("a"))}
    indexes.send(index, visits(range(5)))
    running = read_until(service(**settings), 10).drain()
    if made_while == "down":
        running.stop()
    indexes.ask("DELETE", f"/{index}")
    indexes.send(indexes.create("a"), visits(range(5, 20), running.clock.now))
    running = read_until(running if made_while == "running" else service(clock=running.clock, **settings), 40)
    indexes.ask("POST", f"/{index}/_close")
    wait_for(lambda: [running.loop.turn(), "no open index" in running.get("/-/ready").text][1])
    indexes.ask("POST", f"/{index}/_open")
    indexes.send(index, visits([20], running.clock.now))
    assert totals(read_until(running, 42)) == (42, 21, 0.5)


def test_an_index_that_is_restored_over_itself_loses_no_write_and_repeats_none(indexes, service):
    [node] = indexes.ask("GET", "/_nodes/_local/settings")["nodes"].values()
    if "repo" not in node["settings"]["path"]:
        pytest.skip("the engine has no path.repo; see .ci/opensearch-up")
    settings = {"opensearch": indexes.url, "index": (index := indexes.create("a", shards=1))}
    indexes.ask("PUT", store := f"/_snapshot/{index}", {"type": "fs", "settings": {"location": index}})
    indexes.send(index, visits(range(5)))
    indexes.ask("PUT", f"{store}/early?wait_for_completion", {"indices": index})
    indexes.send(index, visits(range(5, 1000)))
    running = read_until(service(**settings), 2000).drain()
    for searches in (1010, 1020):
        indexes.ask("POST", f"/{index}/_close")
        indexes.ask("POST", f"{store}/early/_restore?wait_for_completion")
        indexes.send(index, visits(range(searches - 10, searches), running.clock.now))
        read_until(running, 2 * searches).stop()
        running = service(clock=running.clock, **settings)
        assert totals(running) == (2 * searches, searches, 0.5)
    indexes.ask("DELETE", store)


def test_bad_documents_are_named_and_cost_only_themselves(indexes, service, caplog):
    index = indexes.create("a", shards=1)
    deep = b'{"query_id":"deep","a":' + b'{"a":' * 995 + b"1" + b"}" * 996
    bad = {"undated": search(8, "yesterday"), "deep": deep, "other": {"title": "lamp"}}
    bad["commented"] = b'{"query_id": /* no JSON */ 1}'
    cut_emoji = search(9, query="lamp \ud83d")
    indexes.send(index, [*visits([1]), *bad.values(), cut_emoji], ids=["s", "c", *bad, "emoji"])
    result = report(indexes.url, "--index", index, "--index", f"{index}-typo")
    assert json.loads(result.stdout)["searches"] == 2
    assert read_until(service(opensearch=indexes.url, index=index), 7).drain().metrics().scored == 2
    for name in bad:
        assert f"document {name} of index {index}: malformed" in result.stderr
        assert f"document {name} of index {index}, as malformed" in caplog.text
    assert f"no open index matches {index}-typo" in caplog.text + result.stderr


def test_an_outage_shows_in_readiness_and_the_login_does_not(indexes, relay, service, caplog):
    indexes.send(index := indexes.create("a"), visits([1]))
    relay.outage = 401, {}, b"hunter2 is wrong"
    running = service(opensearch=relay.url, index=index, opensearch_user="key", opensearch_password="hunter2")
    wait_for(lambda: [running.loop.turn(), "401: *** is wrong" in running.get("/-/ready").text][1])
    assert running.get("/-/ready").status == 503 and "hunter2" not in caplog.text
    assert relay.received[0].headers["Authorization"] == "Basic a2V5Omh1bnRlcjI="
    relay.outage = None
    assert totals(read_until(running, 2)) == (2, 1, 0.5)
    assert running.metrics().values("searchmon_source_lag_records", source="opensearch") == [0]


def test_report_says_why_it_cannot_read(indexes, relay):
    relay.outage = 200, {}, b"<html>"
    for url, cause in {
        indexes.url: f"no open index matches {indexes.prefix}none",
        relay.url: "not that of OpenSearch",
        f"http://127.0.0.1:{free_ports()}": "cannot be reached",
    }.items():
        result = report(url, "--index", f"{indexes.prefix}none")
        assert (result.exit_code, cause in result.stderr) == (1, True), result.stderr


def test_a_report_on_files_leaves_the_services_engine_alone(tmp_path):
    (path := tmp_path / "log").write_text(json.dumps(search(1)))
    engine = {"SEARCHMON_OPENSEARCH": f"http://127.0.0.1:{free_ports()}"}
    assert CliRunner().invoke(main, ["report", str(path)], env=engine).exit_code == 0
    assert CliRunner().invoke(main, ["report"]).exit_code == 2
