"""The CPU, memory and disk of `serve` under live simulated traffic, with a full hold pending.

Three services get the same events at once: two from Kafka, one with each client, and one by HTTP.
"""

import contextlib
import itertools
import time
from collections.abc import Iterator
from pathlib import Path

import click

from benchmarks.harness import table
from benchmarks.service import broker, served
from monitor.base.times import SECOND
from monitor.simulator import log
from monitor.simulator.traffic import Traffic
from tests.support.kafka import CLIENTS, Kafka

FILLING = 170  # seconds of traffic, sent at full speed
MEASURED = 30
STEPS_PER_SECOND = 5


def steps(rate: int) -> Iterator[list[bytes]]:
    """The events of each fifth of a second."""
    chunks = log.chunks(Traffic(rate=rate))
    timed = (pair for times, lines in chunks for pair in zip(times.tolist(), lines, strict=True))
    for _, step in itertools.groupby(timed, lambda pair: pair[0] * STEPS_PER_SECOND // SECOND):
        yield [line + b"\n" for _, line in step]


def measure(cluster: Kafka, rate: int, partitions: int) -> Iterator[tuple[object, ...]]:
    topic, producer, traffic = cluster.topic(partitions), cluster.producer(), steps(rate)
    turns, sent = itertools.cycle(range(partitions)), 0
    room = ("--max-pending", max(10**6, 500 * rate))

    def send(seconds: int, *, live: bool) -> None:
        nonlocal sent
        began = time.monotonic()
        for number, lines in enumerate(itertools.islice(traffic, seconds * STEPS_PER_SECOND)):
            time.sleep(max(0, began + number / STEPS_PER_SECOND - time.monotonic()) if live else 0)
            for line in lines:
                producer.produce(topic, line, partition=next(turns))
            producer.flush()
            sent += services["HTTP"].send(lines)
        for service in services.values():
            service.wait_until_read(sent)

    with contextlib.ExitStack() as stack:
        source = ("--kafka", cluster.address, "--topic", topic, "--kafka-client")
        services = {client: stack.enter_context(served(*source, client, *room)) for client in CLIENTS}
        services["HTTP"] = stack.enter_context(served(*room))
        send(FILLING, live=False)
        before, sent_before = [service.cpu() for service in services.values()], sent
        send(MEASURED, live=True)
        used = [service.cpu() - cpu for service, cpu in zip(services.values(), before, strict=True)]
        for (name, service), cpu in zip(services.items(), used, strict=True):
            disk = sum(path.stat().st_size for path in Path(service.state_dir).rglob("*")) / 2**20
            events, pending = (sent - sent_before) / MEASURED, service.metrics().pending
            yield rate, partitions, name, events, pending, cpu / MEASURED, service.peak_mb(), disk


@click.command()
@click.option("--rate", multiple=True, default=(100, 10_000), help="Searches a second, on a day's average.")
@click.option("--partitions", default=6)
def main(rate: tuple[int, ...], partitions: int) -> None:
    columns = ("rate", "partitions", "source", "events/s", "pending", "cores", "peak MB", "disk MB")
    with broker() as cluster:
        table("Sizing", columns, [row for each in rate for row in measure(cluster, each, partitions)])


if __name__ == "__main__":
    main()
