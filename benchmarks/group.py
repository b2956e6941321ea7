"""Two workers of a group against one process, from Kafka."""

import contextlib
import json
import time
import uuid

from benchmarks.harness import peers_log, table
from benchmarks.service import Served, broker, closed_log, served
from tests.support.kafka import CLIENTS
from tests.support.service_totals import assert_same_totals


def _fill(kafka, lines):
    topic = kafka.topic(2)
    kafka.send(topic, lines, key=lambda line: json.loads(line)["search_id"])
    return topic


def _alone(kafka, topic, events, options):
    with served("--kafka", kafka.address, "--topic", topic, *options) as service:
        service.wait_until_read(events, scored=True)
        return service.cpu(), service.report()


def _together(kafka, topic, events, options, *flags):
    common = "--kafka", kafka.address, "--group", uuid.uuid4().hex, *options
    with contextlib.ExitStack() as stack:

        def start(*arguments):
            stack.callback((process := Served(*arguments, *common, state_dir=None)).kill)
            return process

        reporter = start("--role", "reporter")
        workers = [start("--role", "worker", "--topic", topic, *flags) for _ in range(2)]
        reporter.wait_until_ready().wait_until_read(events, scored=True)
        while (report := reporter.report())["events"]["pending"] > 500:  # the stray clicks that close the log
            time.sleep(0.2)
        return sum(worker.cpu() for worker in workers), report


def main():
    log, rows = peers_log(), []
    with broker() as kafka:
        whole, head = list(closed_log(log.events)), list(closed_log(log.head))
        topics = (_fill(kafka, whole), len(whole)), (_fill(kafka, head), len(head))
        for client in CLIENTS:
            options = "--kafka-client", client, "--judgments", log.judgments
            (alone, expected), (startup, _) = (_alone(kafka, *topic, options) for topic in topics)
            for name, flags in (("co-partitioned", ["--copartitioned"]), ("re-keying", [])):
                (cpu, report), (idle, _) = (_together(kafka, *topic, options, *flags) for topic in topics)
                assert_same_totals(report | {"events": None}, expected | {"events": None})
                rows.append((client, name, alone - startup, cpu - idle, (cpu - idle) / (alone - startup)))
    table(
        "Two workers, CPU seconds past start-up",
        ["client", "workers", "one process", "two workers", "ratio"],
        rows,
    )


if __name__ == "__main__":
    main()
