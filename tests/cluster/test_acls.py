"""Both clients, against a broker that grants exactly the rights that the manual lists."""

import contextlib
import re

import pytest
from confluent_kafka.admin import AclBinding, AclBindingFilter

from monitor.cluster.kafka.clients import group_library
from monitor.settings import Settings
from monitor.sources.kafka.connection import Connection
from monitor.sources.kafka.errors import Unavailable
from tests.support import manual
from tests.support.group_chaos import HOLD, finished
from tests.support.kafka import CLIENTS, PASSWORD, Kafka
from tests.support.service import wait_for
from tests.support.service_totals import shop

pytestmark = pytest.mark.parametrize("client", CLIENTS)

EVENTS = shop(50, rate=20.0)


@pytest.fixture
def kafka(own_broker):
    with Kafka(own_broker.address) as client:
        yield client


@pytest.fixture
def topic(kafka):
    kafka.send(name := kafka.topic(2), EVENTS)
    return name


@pytest.fixture
def login(own_broker, client):
    return {"kafka": own_broker.sasl_address, "kafka_client": client, "kafka_user": "limited"}


@contextlib.contextmanager
def rights_of(role, kafka, topic):
    """Grants the role's rows of the manual's table. The group is named like the topic."""
    rights = []
    for row in re.findall(r"^\| (.+) \|$", manual.section("running", "ACLs"), re.MULTILINE):
        roles, resource, named, operations = row.split(" | ")
        name = re.sub("GROUP|--topic", topic, named.split("`")[-2]) if role in roles else None
        for operation in re.findall(r"`(\w+)`", operations) if name else ():
            pattern = "PREFIXED" if named.startswith("prefix") else "LITERAL"
            allowed = "User:limited", "*", operation.replace("Configs", "_CONFIGS"), "ALLOW"
            rights.append(AclBinding(resource.replace(" ", "_"), name, pattern, *allowed))
    every = AclBindingFilter("ANY", None, "ANY", "User:limited", None, "ANY", "ANY")
    for done in kafka.admin.create_acls(rights).values():
        done.result(60)
    try:
        wait_for(lambda: len(kafka.admin.describe_acls(every).result(60)) == len(rights))
        yield
    finally:
        kafka.admin.delete_acls([every])[every].result(60)


def test_one_process_reads(kafka, topic, login, service, caplog):
    with rights_of("one process", kafka, topic):
        running = service(**login, kafka_password=PASSWORD, topic=topic).settle()
        kafka.send(topic, EVENTS)
        wait_for(lambda: running.settle().metrics().read == 2 * len(EVENTS))
        assert "trying again" not in caplog.text


def test_a_worker_scores_and_a_reporter_serves(kafka, topic, login, serve):
    def start(role, *more):
        options = [f"--{name.replace('_', '-')}={value}" for name, value in login.items()]
        secret = {"SEARCHMON_KAFKA_PASSWORD": PASSWORD}
        return serve(f"--role={role}", f"--group={topic}", *options, *more, state_dir=None, env=secret)

    with rights_of("worker", kafka, topic):
        worker, reporter = start("worker", "--topic", topic, *HOLD), start("reporter")
        searches = finished(reporter, len(EVENTS))["searches"]
        assert (worker.stop(), reporter.stop()) == (0, 0)
        assert "authoriz" not in worker.log.lower()
    with rights_of("reporter", kafka, topic):
        assert finished(start("reporter"), len(EVENTS))["searches"] == searches > 0


def test_a_worker_that_may_not_join_its_group_says_so(kafka, topic, login):
    connection = Connection.of(Settings.of(**login, kafka_password=PASSWORD))
    with (
        rights_of("one process", kafka, topic),
        pytest.raises(Unavailable, match=r"(?i)group.?authorization"),
        contextlib.closing(group_library(connection).Member(connection, topic, topic)) as member,
    ):
        wait_for(member.assigned, 20)
