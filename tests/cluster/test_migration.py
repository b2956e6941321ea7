"""A group's topics of earlier formats, in a real broker."""

import contextlib

import pytest

from monitor.cluster import frames
from monitor.cluster.kafka.clients import group_library
from monitor.cluster.state import StatePartition
from monitor.settings import Settings
from monitor.sources.kafka.connection import Connection
from monitor.sources.kafka.port import Partition
from tests.support import group_state
from tests.support.group_chaos import finished
from tests.support.group_state import HOLD
from tests.support.kafka import Kafka
from tests.support.service import wait_for
from tests.support.service_state import RELEASED_FORMATS
from tests.support.service_totals import assert_same_totals, reported


@pytest.mark.parametrize("number", RELEASED_FORMATS)
def test_the_topics_of_every_released_format_go_on_with_exact_totals(kafka, serve, number):
    stored = group_state.records(number)
    in_order = sorted(stored, key=lambda record: record.timestamp)
    events = [record.value for record in in_order if record.topic == group_state.SOURCE]
    common = "--kafka", kafka.address, "--group", group_state.GROUP
    # The topics' names are fixed, so they are deleted at once, when no client is left to ask for them.
    with Kafka(kafka.address) as own, contextlib.ExitStack() as processes:
        group_state.load(own, stored)
        reporter = serve("--role", "reporter", *common, state_dir=None)
        processes.callback(reporter.kill)
        before = reporter.report()["events"]
        assert min(before["used"], before["pending"], len(events) - before["read"]) > 0
        assert before["read"] == before["used"] + before["pending"] + sum(before["dropped"].values())

        worker = serve("--role", "worker", "--topic", group_state.SOURCE, *HOLD, *common, state_dir=None)
        processes.callback(worker.kill)
        assert_same_totals(finished(reporter, len(events)), reported(events, *HOLD))


def test_only_keys_of_an_earlier_format_are_upgraded_and_the_next_write_stores_them(kafka, monkeypatch):
    connection = Connection.of(Settings.of(kafka=kafka.address))
    library, partition = group_library(connection), Partition(kafka.topic(), 0)

    def upgrade(key, value):
        return None if key == "private" else value + b" upgraded"

    with (
        contextlib.closing(library.Writer(connection, partition.topic)) as writer,
        contextlib.closing(library.TopicAdmin(connection)) as admin,
        contextlib.closing(library.KeyedConsumer(connection)) as consumer,
    ):
        with monkeypatch.context() as patched:
            patched.setattr(frames, "FORMAT", 1)
            writer.write(
                StatePartition(partition).messages({"old": b"a", "private": b"b", "rewritten": b"c"})
            )
        writer.write(StatePartition(partition).messages({"new": b"d"}))
        state, expected = StatePartition(partition, upgrade), {"old": b"a upgraded", "new": b"d"}
        wait_for(
            lambda: state.load(admin, consumer, lambda: False) == expected | {"rewritten": b"c upgraded"}
        )
        writer.write(state.messages({"rewritten": b"e"}))
        wait_for(
            lambda: (
                StatePartition(partition).load(admin, consumer, lambda: False)
                == expected | {"rewritten": b"e"}
            )
        )
