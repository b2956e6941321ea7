"""A real broker, and a client that fills its topics."""

import contextlib
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import uuid
from pathlib import Path

from tests.support.service import wait_for

LAUNCHER = Path(__file__).parents[2] / ".ci" / "kafka-up"
CLIENTS = ("kafka-python", "confluent")
USER, PASSWORD = "test", "test-secret"


def free_ports(count=1):
    """The first of `count` free ports in a row, below those that the system gives to clients."""
    while True:
        first = random.SystemRandom().randrange(20_000, 32_000)
        with contextlib.ExitStack() as held, contextlib.suppress(OSError):
            for port in range(first, first + count):
                held.enter_context(socket.socket()).bind(("127.0.0.1", port))
            return first


class Broker:
    def __init__(self, folder):
        import trustme

        self.folder = Path(folder)
        self.port = free_ports(5)
        self.address, _, self.sasl_address, self.tls_address, self.sasl_tls_address = (
            f"127.0.0.1:{self.port + step}" for step in range(5)
        )
        self.ca_file, self.client_file = str(self.folder / "ca.pem"), str(self.folder / "client.pem")
        authority = trustme.CA()
        authority.cert_pem.write_to_path(self.ca_file)
        authority.issue_cert("client").private_key_and_cert_chain_pem.write_to_path(self.client_file)
        own = authority.issue_cert("127.0.0.1")
        (self.folder / "broker.pem").write_bytes(_pkcs8(own.private_key_pem) + own.cert_chain_pems[0].bytes())

    @staticmethod
    def lacking():
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "searchmon"
        jars = os.environ.get("KAFKA_LIBS") or os.environ.get("KAFKA_HOME") or any(cache.glob("kafka-*"))
        if not (shutil.which("java") and shutil.which("ps")):
            return "java or ps is not on PATH"
        return None if jars or shutil.which("micromamba") else "set KAFKA_HOME, or install micromamba"

    def start(self):
        subprocess.run([LAUNCHER, self.folder, str(self.port)], check=True, stdout=subprocess.DEVNULL)

    def stop(self):
        subprocess.run([LAUNCHER, self.folder, str(self.port), "stop"], check=True)

    @contextlib.contextmanager
    def frozen(self):
        """It keeps its connections and answers nothing, as behind a broken network."""
        pid = int((self.folder / "pid").read_text())
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGCONT)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()


def _pkcs8(key):
    from cryptography.hazmat.primitives import serialization as pem

    loaded = pem.load_pem_private_key(key.bytes(), None)
    return loaded.private_bytes(pem.Encoding.PEM, pem.PrivateFormat.PKCS8, pem.NoEncryption())


class Kafka:
    """Topics made through it are deleted when it is closed."""

    def __init__(self, address):
        from confluent_kafka.admin import AdminClient

        self.address = address
        self._config = {"bootstrap.servers": address, "log_level": 0}
        self.admin = AdminClient(self._config)
        self._made = set()

    def topic(self, partitions=1, name=None, config=None):
        from confluent_kafka.admin import NewTopic

        name = name or f"test-{uuid.uuid4().hex[:12]}"
        self.admin.create_topics([NewTopic(name, partitions, 1, config=config or {})])[name].result(60)
        self._made.add(name)
        self._wait_for_partitions(name, partitions)
        return name

    def grow(self, topic, partitions):
        from confluent_kafka.admin import NewPartitions

        self.admin.create_partitions([NewPartitions(topic, partitions)])[topic].result(60)
        self._wait_for_partitions(topic, partitions)

    def delete(self, topic):
        self.admin.delete_topics([topic])[topic].result(60)
        self._made.discard(topic)
        self._wait_for_partitions(topic, 0)

    def delete_records(self, topic, before, partition=0):
        """What retention does."""
        from confluent_kafka import TopicPartition

        for done in self.admin.delete_records([TopicPartition(topic, partition, before)]).values():
            done.result(60)

    def producer(self, config=None):
        from confluent_kafka import Producer

        return Producer({**self._config, "max.in.flight": 1, **(config or {})})

    def send(self, topic, events, *, key=None, partition=None, timestamp=0, config=None):
        """Events are dicts, bytes or None. `key` and `partition` are values, or functions of an event."""
        producer = self.producer(config)
        producer.list_topics(topic, 60)  # or it finds the topic's leader only at its next scan
        failures = []
        for count, event in enumerate(events, 1):
            chosen = partition(event) if callable(partition) else partition
            producer.produce(
                topic,
                json.dumps(event) if isinstance(event, dict) else event,
                key(event) if callable(key) else key,
                -1 if chosen is None else chosen,
                timestamp=timestamp,
                on_delivery=lambda error, _: error and failures.append(error),
            )
            if count % 50_000 == 0:
                producer.flush(120)
        assert producer.flush(120) == 0
        assert not failures

    def _wait_for_partitions(self, topic, count):
        def partitions():
            found = self.admin.list_topics(timeout=30).topics.get(topic)
            return len(found.partitions) if found else 0

        wait_for(lambda: partitions() == count)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        for done in self.admin.delete_topics(list(self._made)).values() if self._made else ():
            done.exception(60)
