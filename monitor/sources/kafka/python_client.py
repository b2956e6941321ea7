"""Adapts kafka-python to the interface in port.py."""

import collections
import contextlib
import logging
from collections.abc import Collection, Iterator, Mapping
from operator import attrgetter
from typing import Any

from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition
from kafka.net.sasl.oauth import AbstractTokenProvider

from monitor.sources.engines.client import RequestFailed
from monitor.sources.kafka import port
from monitor.sources.kafka.connection import Connection
from monitor.sources.kafka.errors import NO_TOKEN, Unavailable
from monitor.sources.kafka.port import Partition, Topic
from monitor.sources.kafka.python_records import PartitionRecords
from monitor.sources.logins import Tokens
from monitor.sources.port import Records

_FIELDS = port.Fields(attrgetter("value"), attrgetter("offset"), attrgetter("timestamp"))
_complaints: collections.deque[str] = collections.deque(maxlen=20)


class _ComplaintHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _complaints.append(record.getMessage().rpartition(">: ")[2])  # without the connection's repr


# Why a connection failed is only in the library's log, which repeats it many times a second.
logging.getLogger("kafka").addHandler(_ComplaintHandler(logging.WARNING))
logging.getLogger("kafka").propagate = False


@contextlib.contextmanager
def explaining() -> Iterator[None]:
    """Turn what the library raises into `Unavailable`, with the cause that it logged."""
    _complaints.clear()
    try:
        yield
    except Unavailable:
        raise
    except Exception as error:  # not all that the library raises is a KafkaError
        raise Unavailable.explained(error, tuple(_complaints)) from None


class _TokenProvider(AbstractTokenProvider):  # type: ignore[misc]
    """The library asks it at each login, and logs in again before the broker ends a session."""

    def __init__(self, tokens: Tokens, extensions: dict[str, str]) -> None:
        self._tokens, self._extensions = tokens, extensions
        try:
            tokens.current()  # here a failure can be told from the broker's
        except RequestFailed as failure:
            raise Unavailable(f"{NO_TOKEN} ({failure})") from None

    def token(self) -> str:
        return self._tokens.current()

    def extensions(self) -> dict[str, str]:
        return self._extensions


def connect(kind: Any, connection: Connection, **config: Any) -> Any:
    """Make the library's consumer, producer or admin client, and return it once it has reached a broker."""
    settings = connection.settings
    if connection.tokens:
        provider = _TokenProvider(connection.tokens, dict(settings.kafka_sasl_extension))
        config["sasl_oauth_token_provider"] = provider
    with explaining(), contextlib.ExitStack() as on_failure:
        if connection.password:
            on_failure.callback(_blame_the_login)

        # A constructor that cannot reach a broker would leave its network thread behind.
        def network(**options: Any) -> Any:
            made = kind.DEFAULT_CONFIG["kafka_client"](**options)
            on_failure.callback(made.close)
            return made

        client = kind(
            bootstrap_servers=settings.kafka,
            client_id="searchmon",
            security_protocol=connection.protocol,
            ssl_context=connection.tls,
            sasl_mechanism=settings.kafka_sasl.upper() if connection.password else None,
            sasl_plain_username=settings.kafka_user,
            sasl_plain_password=connection.password,
            bootstrap_timeout_ms=port.TIMEOUT_MS,
            reconnect_backoff_max_ms=1000,
            kafka_client=network,
            **config,
        )
        on_failure.pop_all()
        return client


def _blame_the_login() -> None:
    """Note a hang-up as a failed login: the library discards a refusal that comes with the hang-up."""
    if any("socket disconnected" in complaint for complaint in tuple(_complaints)):
        _complaints.append("the broker hung up during the login")


def consumer(connection: Connection, **config: Any) -> Any:
    defaults = {
        "isolation_level": "read_committed",
        "enable_auto_commit": False,
        "auto_offset_reset": "none",
        "allow_auto_create_topics": False,
        "fetch_min_bytes": port.FETCH_MIN_BYTES,
        "fetch_max_wait_ms": port.FETCH_WAIT_MS,
        "fetch_max_bytes": port.FETCH_MAX_BYTES,
        "max_poll_records": port.POLL_RECORDS,
        "metrics_enabled": False,
    }
    client = connect(KafkaConsumer, connection, **defaults | config)
    client._fetcher.PartitionRecords = PartitionRecords
    return client


class Admin:
    def __init__(self, connection: Connection) -> None:
        self.client = connect(KafkaAdminClient, connection, request_timeout_ms=port.TIMEOUT_MS)
        try:
            # The admin client would ask for all metadata before each request for offsets.
            self._offsets = consumer(connection)
        except Unavailable:
            self.client.close()
            raise

    def topics(self, names: Collection[str]) -> dict[str, Topic]:
        with explaining():
            described = self.client.describe_topics(list(names))
        topics = {}
        for topic in described:
            if code := topic["error_code"]:
                raise Unavailable.topic(topic["name"], code, f"error {code}")
            identity = topic.get("topic_id") and str(topic["topic_id"])
            topics[topic["name"]] = Topic(identity, len(topic["partitions"]))
        return topics

    def offsets(self, partitions: Collection[Partition], time: int) -> dict[Partition, int]:
        asked = [TopicPartition(*partition) for partition in partitions]
        with explaining():
            if time == port.EARLIEST:
                found = self._offsets.beginning_offsets(asked, port.TIMEOUT_MS)
            elif time == port.LATEST:
                found = self._offsets.end_offsets(asked, port.TIMEOUT_MS)
            else:
                answers = self._offsets.offsets_for_times(dict.fromkeys(asked, time), port.TIMEOUT_MS)
                found = {partition: answer.offset for partition, answer in answers.items() if answer}
        return {Partition(*partition): offset for partition, offset in found.items()}

    def close(self) -> None:
        self._offsets.close()
        self.client.close()


class Consumer:
    def __init__(self, connection: Connection, **config: Any) -> None:
        self.client = consumer(connection, **config)

    def assign(self, offsets: Mapping[Partition, int]) -> None:
        self.client.assign([TopicPartition(*partition) for partition in offsets])
        for partition, offset in offsets.items():
            self.client.seek(TopicPartition(*partition), offset)

    def poll(self, timeout: float) -> list[Records]:
        with explaining():
            polled = self.client.poll(timeout * 1000)
        return [_FIELDS.records(Partition(*partition), messages) for partition, messages in polled.items()]

    def positions(self) -> dict[Partition, int]:
        with explaining():
            return {Partition(*each): self.client.position(each, 0) for each in self.client.assignment()}

    def pause(self, partitions: Collection[Partition]) -> None:
        self.client.pause(*(TopicPartition(*partition) for partition in partitions))

    def resume(self, partitions: Collection[Partition]) -> None:
        self.client.resume(*(TopicPartition(*partition) for partition in partitions))

    def close(self) -> None:
        self.client.close(timeout_ms=port.TIMEOUT_MS)
