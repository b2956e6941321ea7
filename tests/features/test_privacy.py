"""Neither the text nor a hash of a private query is stored or shown, also after an upgrade from format 1."""

import contextlib
import json
import shutil
import sqlite3

import msgspec
import numpy as np
import pytest
import zstandard

from monitor.cluster.frames import joined
from monitor.events.ids import hash_column
from monitor.events.queries import normalise
from monitor.runtime.migration import from_format_1
from tests.support import group_state, service_state
from tests.support.service import START, Clock
from tests.support.service_totals import click, reported, search

SECRET = "jane doe test result"


def traces(query, docs=()):
    """A query's text, each half of its hash, and the keys under which 0.1.0 counted its documents' ranks."""
    hashed = normalise([query]).hashes
    doc_hashes = hash_column(bytearray(msgspec.json.encode(docs)), len(docs)).hashes
    pairs = (hashed * 0x5851F42D4C957F2D + doc_hashes) << 4
    return [
        query.encode(),
        hashed.tobytes()[:4],
        hashed.tobytes()[4:],
        *(each.tobytes()[1:] for each in pairs),
    ]


def unfolded(value):
    """Every string, number and array in a stored value as bytes, however it is nested or compressed."""
    if isinstance(value, bytes):
        yield value
        with contextlib.suppress(zstandard.ZstdError):
            yield from unfolded(zstandard.decompress(value))
        with contextlib.suppress(ValueError):
            yield from unfolded(msgspec.msgpack.decode(value))
    elif isinstance(value, int):
        yield np.uint64(value % 2**64).tobytes()
    elif isinstance(value, dict | list | tuple):
        for part in value.items() if isinstance(value, dict) else value:
            yield from unfolded(part)


def in_ledger(folder):
    with contextlib.closing(sqlite3.connect(folder / "state" / "ledger.sqlite")) as database:
        tables = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        return b"".join(unfolded([database.execute(f"SELECT * FROM {name}").fetchall() for name in tables]))


def searches(query, users):
    """With all that makes a feature store something: a shuffled list, a click and a grade."""
    events = []
    for number, user in enumerate(users):
        name, time = f"{len(query)}-{number}", START - 200_000 + number * 5000
        grade = {"type": "judgment", "search_id": f"s{name}", "doc_id": "b", "grade": 1, "timestamp": time}
        events += [
            search(name, time, query=query, user_id=user, randomized=number % 2 == 0),
            click(name, time),
            grade,
        ]
    return events


def listed(report):
    return {row["query"] for row in report["worst_queries"]}


@pytest.mark.parametrize(
    "users", [["alice"] * 4, ["alice"] * 20, ["alice", "bob", "carol", "dave"] * 5, [None] * 20]
)
def test_a_query_of_fewer_than_five_users_leaves_no_trace(users, service, tmp_path):
    events = searches(SECRET, users) + searches("garden lamp", list("vwxyz"))
    running = service()
    running.post(events)
    running.drain()
    answers = [running.get(path).body for path in ("/v1/report", "/page/data", "/v1/judgments/todo")]
    assert listed(running.report()) == listed(reported(events)) == {"garden lamp"}
    running.stop()
    for kept in (in_ledger(tmp_path), b"".join(unfolded(running.service.reporter.dump()))):
        assert all(trace in kept for trace in traces("garden lamp"))
        assert [trace for trace in (*traces(SECRET, ["a", "b"]), b"alice") if trace in kept] == []
    assert not any(SECRET.encode() in answer for answer in answers)
    assert SECRET in {row["query"] for row in reported(events, "--per-query")["queries"]}


def test_the_queries_of_judgment_and_topics_files_show_at_once(service, tmp_path):
    (qrels := tmp_path / "qrels").write_text("1 0 a 1\n")
    (topics := tmp_path / "topics.tsv").write_text("1\tLamp\n2\tgarden desk\n")
    (table := tmp_path / "judged.csv").write_text("query,doc_id,grade\nchair,a,1\n")
    events = [
        event for query in ("lamp", "garden desk", "chair", SECRET) for event in searches(query, ["al"])
    ]
    running = service(judgments=[str(qrels), str(table)], topics_file=[str(topics)])
    running.post(events)
    running.drain()
    report = reported(
        events, *map(str, ("--judgments", qrels, "--judgments", table, "--topics-file", topics))
    )
    assert listed(running.report()) == listed(report) == {"lamp", "garden desk", "chair"}


def unjudged_traces(events):
    """The traces of each query in a log but the judged ones, whose judgments are stored under their hash."""
    judged = set(normalise([each["query"] for each in events if each["type"] == "judgment"]).texts())
    shown = {each["query"]: each["results"] for each in events if each["type"] == "search" and each["query"]}
    return [
        trace
        for query, results in zip(normalise(list(shown)).texts(), shown.values(), strict=True)
        for trace in traces(query, results)[len(query) < 8 :]  # a short text may be there by chance
        if query not in judged
    ]


def test_an_upgraded_folder_has_no_trace_of_a_query_and_keeps_the_rest(service, tmp_path):
    shutil.unpack_archive(service_state.archive(1), tmp_path, filter="data")
    wanted = unjudged_traces(list(map(json.loads, (tmp_path / "events.jsonl").read_text().splitlines())))
    before = in_ledger(tmp_path)
    assert sum(trace in before for trace in wanted) > 100
    running = service(clock=Clock(service_state.STOPPED_AT))
    report = running.report()
    running.stop()
    after = in_ledger(tmp_path)
    assert [trace for trace in wanted if trace in after] == []
    assert report["position_bias_status"]["searches"] > 20
    assert report["alarm_status"][0]["state"] == "learning"


def test_a_stored_query_shows_again_with_its_sums_once_five_users_have_searched_it(service, tmp_path):
    shutil.unpack_archive(service_state.archive(1), tmp_path, filter="data")
    events = list(map(json.loads, (tmp_path / "events.jsonl").read_text().splitlines()))
    rows = (
        row for row in reported(events)["worst_queries"] if row["basis"] == "clicks" and " " in row["query"]
    )
    query = max(rows, key=lambda row: row["searches"])["query"]
    running = service(clock=Clock(service_state.STOPPED_AT))
    assert listed(running.report()) == set()
    running.post(new := searches(query, list("vwxyz")))
    running.drain()
    [expected] = (
        row
        for row in reported(events + new, "--feedback-window=2m")["worst_queries"]
        if (row["query"], row["basis"]) == (query, "clicks")
    )
    assert expected["searches"] >= 10
    assert all(expected in running.report(window)["worst_queries"] for window in ("total", "24h"))


def test_a_groups_upgraded_entries_and_snapshot_have_no_trace_of_a_query():
    records, migration = group_state.records(1), from_format_1()
    wanted = unjudged_traces([json.loads(each.value) for each in records if each.topic == group_state.SOURCE])
    entries = [joined([each.value]) for each in records if each.topic.endswith(".ledger")]
    snapshots = [joined([each.value]) for each in records if (each.key or b"").startswith(b"snapshot#")]
    upgraded = [migration.group_item(each, {}) for each in entries] + [
        *map(migration.group_snapshot, snapshots)
    ]
    before, after = (b"".join(unfolded(values)) for values in (entries + snapshots, upgraded))
    assert sum(trace in before for trace in wanted) > 20
    assert [trace for trace in wanted if trace in after] == []
