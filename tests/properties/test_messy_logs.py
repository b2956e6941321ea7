"""On seeded awkward logs, `report` and the live core both give the oracle's numbers.

PROPERTY_SEEDS=10 runs ten times as many seeds.
"""

import dataclasses
import math
import os
import random

import pytest

from monitor.base.times import MINUTE, SLICE
from tests.properties.agreement import (
    account_differences,
    oracle_of,
    run_report,
    schedule_of,
    scores_of,
    settings_of,
    value_differences,
    write,
)
from tests.support.messy import START, messy_log, scattered


def seeds(first, count):
    return pytest.mark.parametrize(
        "seed", range(first, first + math.ceil(count * float(os.environ.get("PROPERTY_SEEDS", 1))))
    )


def assert_agrees(report, log):
    oracle = oracle_of(log)
    assert value_differences(report, oracle) == {}
    assert account_differences(report, oracle) == {}


def test_the_logs_hold_every_reason_to_drop_and_score_on_both_bases():
    oracles = [oracle_of(messy_log(seed)) for seed in range(8)]
    reasons = {reason for oracle in oracles for reason in +oracle.dropped}
    assert reasons == {"duplicate", "late", "unmatched", "superseded", "excluded"}
    assert any(oracle.late_purchases for oracle in oracles)
    assert all(
        oracle.scores()["all", "all", basis, "RR"][0]
        for oracle in oracles
        for basis in ("clicks", "judgments")
    )


@seeds(0, 60)
def test_report_equals_the_oracle_for_files_in_any_order(seed, tmp_path):
    log, rng = messy_log(seed), random.Random(seed)
    events = rng.choice([log.events, log.events[::-1], rng.sample(log.events, len(log.events))])
    cut = rng.randrange(1, len(events))
    files = write(tmp_path / "a.jsonl", events[cut:]), write(tmp_path / "b.jsonl", events[:cut])
    assert_agrees(run_report(settings_of(log, tmp_path), *files), log)


@seeds(10_000, 40)
def test_the_live_core_equals_the_oracle_and_accounts_for_every_record_at_every_commit(seed, tmp_path):
    log = messy_log(seed)
    schedule = schedule_of(log, tmp_path, seed)

    def check_account():
        events = schedule.reporter.report()["events"]
        assert events["read"] == schedule.partitions[0].position
        assert events["read"] == events["used"] + events["pending"] + sum(events["dropped"].values())

    assert_agrees(schedule.run(check_account).report(), log)


@seeds(20_000, 200)
def test_crashes_redelivery_and_skewed_partitions_change_nothing(seed, tmp_path):
    log = messy_log(seed, searches=30, span=6 * MINUTE, wild_visits=False)
    options = {"partitions": 1 + seed % 4, "backlog": seed % 3 == 0, "crashes": 0.04}
    assert_agrees(schedule_of(log, tmp_path, seed, **options).run().report(), log)


@seeds(40_000, 40)
def test_any_delay_within_a_day_changes_no_total_and_lowers_no_counter(seed, tmp_path):
    log = scattered(messy_log(seed, searches=30), seed)
    schedule, highest = schedule_of(log, tmp_path, seed, partitions=1 + seed % 3, crashes=0.02), {}

    def check_counters():
        of_events, segments, of_sums = schedule.reporter.counters()
        now = of_events | {
            (name, segment): value
            for name, values in of_sums.items()
            for segment, value in zip(segments, values, strict=True)
        }
        assert {key: value for key, value in highest.items() if now[key] < value} == {}
        highest.update(now)

    report, oracle = schedule.run(check_counters).report(), oracle_of(log)
    assert value_differences(report, oracle) == {}
    assert (report["events"]["used"], report["events"]["pending"]) == (
        oracle.read - oracle.dropped.total(),
        0,
    )


@seeds(30_000, 8)
def test_each_window_equals_a_recomputation(seed, tmp_path):
    log = messy_log(seed, searches=80, span=300 * MINUTE, wild_visits=False)
    log.rules = dataclasses.replace(log.rules, by=("device", "locale"))  # known before any search has them
    schedule = schedule_of(log, tmp_path, seed, partitions=2, crashes=0.005)
    rng, checked = random.Random(seed), []

    def check_a_window():
        """At a moment when all that has arrived is settled."""
        name, length = window = rng.choice(schedule.settings.window)
        standing, arrived = (
            schedule.reporter.workers,
            [each for each in log.arrivals if each[0] <= schedule.now],
        )
        if standing.pending_records or (end := standing.complete_until) is None:
            return
        report, slack = schedule.reporter.report(name), math.ceil(length / 30 / SLICE)
        if report["events"]["read"] < len(arrived):
            return
        oracle = oracle_of(dataclasses.replace(log, arrivals=arrived))
        starts = ((end - length) // SLICE * SLICE + step * SLICE for step in range(-slack, slack + 2))
        assert any(not value_differences(report, oracle, start, end) for start in starts), (
            window,
            end - START,
        )
        checked.append(bool(scores_of(report)))

    schedule.run(check_a_window)
    assert sum(checked) > 2
