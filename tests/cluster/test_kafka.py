"""Groups against a real broker."""

import random
import re
import shlex
import threading

import pytest
from click.testing import CliRunner

from monitor.base.errors import UserError
from monitor.cli import main
from monitor.cluster import frames
from monitor.cluster.follower import Follower
from monitor.cluster.kafka.clients import group_library
from monitor.cluster.kafka.port import Message
from monitor.cluster.state import StatePartition
from monitor.cluster.topics import GroupTopics, prepare
from monitor.settings import Settings
from monitor.sources.kafka.connection import Connection
from monitor.sources.kafka.errors import Unavailable
from monitor.sources.kafka.port import LATEST, Partition
from tests.support import manual
from tests.support.group_chaos import HOLD, Group, finished, upset_and_check
from tests.support.kafka import CLIENTS
from tests.support.service import wait_for
from tests.support.service_totals import assert_same_totals, reported, shop


def clients(kafka, client, **settings):
    settings = Settings.of(kafka=kafka.address, kafka_client=client, **settings)
    connection = Connection.of(settings)
    return settings, connection, group_library(connection)


@pytest.mark.parametrize("client", CLIENTS)
def test_kills_pauses_leaves_and_joins_change_no_total(kafka, client):
    assert upset_and_check(kafka, 4, 0, client, seed=1)["searches"] > 1000


@pytest.mark.parametrize("client", CLIENTS)
def test_a_replaced_writer_cannot_write_and_state_comes_back_whole(kafka, client):
    _, connection, library = clients(kafka, client)
    partition, large = Partition(kafka.topic(), 0), random.Random(1).randbytes(3_000_000)
    state, old = StatePartition(partition), library.Writer(connection, partition.topic)
    old.write(state.messages({"large": large, "shrinks": large, "goes": b"x"}))
    old.write(state.messages({"shrinks": b"small", "goes": None}))
    new = library.Writer(connection, partition.topic)
    with pytest.raises(Unavailable):
        old.write(state.messages({"stale": b"x"}))
    admin, consumer = library.TopicAdmin(connection), library.KeyedConsumer(connection)
    assert StatePartition(partition).load(admin, consumer, lambda: False) == {
        "large": large,
        "shrinks": b"small",
    }

    newer = (frames.FORMAT + 1).to_bytes(2, "little") + frames.frames(0, b"x")[0][2:]
    new.write([Message(partition, b"key#0", newer)])
    with pytest.raises(UserError, match="newer searchmon"):
        wait_for(lambda: "key" in StatePartition(partition).load(admin, consumer, lambda: False))
    for each in (old, new, admin, consumer):
        each.close()


@pytest.mark.parametrize("client", CLIENTS)
def test_topics_are_made_with_their_settings_and_wrong_ones_are_named(kafka, client):
    source = kafka.topic(3)
    settings, connection, library = clients(kafka, client, topic=[source])
    admin, topics = library.TopicAdmin(connection), GroupTopics(source)
    assert wait_for(lambda: _prepared(admin, topics, settings)) == 3
    assert admin.cleanup_policy(topics.snapshot.topic) == "compact"
    with pytest.raises(UserError, match=r"--shares: group .* has 3"):
        prepare(admin, topics, Settings.of(topic=[source], shares=5))
    with pytest.raises(UserError, match="differ in their partitions"):
        prepare(admin, topics, Settings.of(topic=[source, kafka.topic(2)], copartitioned=True))

    by_hand = GroupTopics(f"{source}-by-hand")
    kafka.topic(4, by_hand.snapshot.topic)
    with pytest.raises(UserError, match=r"cleanup\.policy=delete, and needs compact"):
        wait_for(lambda: _prepared(admin, by_hand, settings))
    with pytest.raises(
        Unavailable, match=r"Create these: .*\.state with 4 partitions cleanup\.policy=compact"
    ):
        prepare(admin, GroupTopics("x" * 249), settings)
    admin.close()


def _prepared(admin, topics, settings):
    """A new topic takes a moment to be known everywhere."""
    try:
        return prepare(admin, topics, settings)
    except Unavailable:
        return None


def test_copartitioned_workers_and_a_reporter_that_starts_after_the_ledger_was_deleted(kafka):
    topic, events = kafka.topic(2), shop(2000, rate=20.0, keystrokes=True, ab_test=True)
    kafka.send(topic, events, key=lambda event: event.get("search_id", "any"))
    scoring = *HOLD, "-m", "RR", "-m", "nDCG@5", "--by", "device"
    with Group(kafka.address, [topic], *scoring, "--copartitioned") as group:
        first = group.reporter()
        assert (first.get("/v1/report").status, first.metrics().values("searchmon_events_total")) == (503, [])
        workers = group.worker(), group.worker()
        report, expected = finished(first, len(events)), reported(events, *scoring)
        assert_same_totals(report, expected)
        differences = [[row["difference"] for row in each["experiments"]] for each in (report, expected)]
        assert differences[0] == pytest.approx(differences[1])
        assert first.get("/").status == 200
        assert "not co-partitioned" not in group.logs()
        assert workers[0].metrics().values("searchmon_score") == []
        assert "Kafka only" in workers[0].post([]).text

        settings, connection, library = clients(kafka, "kafka-python")
        topics = GroupTopics(group.name)

        def snapshot_is_complete():
            with Follower(settings, connection, topics, threading.Event()) as follower:
                return follower.reporter and follower.reporter.report()["events"] == report["events"]

        wait_for(snapshot_is_complete)
        assert [worker.stop() for worker in workers] == [0, 0]
        admin = library.TopicAdmin(connection)
        admin.delete_before(topics.ledger, admin.offsets([topics.ledger], LATEST)[topics.ledger])
        admin.close()
        assert_same_totals(finished(group.reporter(), len(events)), report)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--role worker --kafka 127.0.0.1:1", "--role worker needs --group and --topic"),
        ("--role reporter --group g", "--role reporter needs --kafka"),
        ("--group g", "need --role"),
        ("--role worker --group a/b", "cannot be part of a topic name"),
    ],
)
def test_a_wrong_command_line_exits_2(arguments, message, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    result = CliRunner().invoke(main, ["serve", *arguments.split()])
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr


def test_the_commands_of_the_docs_start(kafka, serve):
    page = manual.section("running", "Worker groups")
    topics = {name: kafka.topic(2) for name in ("searches", "clicks")}
    replaced = {"kafka:9092": kafka.address, "shop": topics["clicks"], **topics}
    commands = re.findall(r"^searchmon serve (.*)", page, re.MULTILINE)
    started = [serve(*(replaced.get(word, word) for word in shlex.split(command))) for command in commands]
    assert len([process.wait_until_ready() for process in started]) == 2
