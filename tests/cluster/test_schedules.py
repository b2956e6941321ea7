"""Whatever happens to its workers, a group ends with the oracle's numbers."""

import json

import pytest

from monitor.base.times import HOUR
from monitor.cluster import frames
from monitor.settings import Settings
from tests.properties.agreement import account_differences, oracle_of, settings_of, value_differences
from tests.support.core import NOON, click, search
from tests.support.group_schedule import GroupSchedule
from tests.support.messy import messy_log, scattered


def search_id(record):
    return str(json.loads(record).get("search_id"))


def run_group(seed, folder, *, settings=(), late=False, **options):
    log = messy_log(seed, searches=30, span=120_000, wild_visits=False)
    log = scattered(log, seed, moments=6) if late else log
    arrivals = [(time, json.dumps(event).encode()) for time, event in log.arrivals]
    settings = Settings.of(**settings_of(log, folder), **dict(settings))
    schedule = GroupSchedule(
        settings, arrivals, seed, shares=2 + seed % 2, partitions=2 + seed % 3, **options
    )
    report, oracle = schedule.run().report(), oracle_of(log)
    assert value_differences(report, oracle) == {}
    assert report["events"]["used"] == oracle.read - oracle.dropped.total()
    assert late or account_differences(report, oracle) == {}
    return schedule


@pytest.mark.parametrize("seeds", [range(start, start + 20) for start in range(0, 100, 20)], ids=str)
def test_records_in_any_partition(seeds, tmp_path, monkeypatch):
    monkeypatch.setattr(frames, "PIECE_BYTES", 400)  # so that reads and crashes fall within posts
    schedules = [run_group(seed, tmp_path, crashes=0.05, backlog=seed % 4 == 0) for seed in seeds]
    assert sum(schedule.crashes for schedule in schedules) > len(seeds)


@pytest.mark.parametrize("seed", range(200, 212))
def test_records_at_any_time_of_a_day(seed, tmp_path):
    assert run_group(seed, tmp_path, late=True, crashes=0.03).crashes


@pytest.mark.parametrize("seed", range(4))
def test_a_false_claim_of_copartitioning_that_only_late_clicks_reveal_loses_none(seed, caplog):
    def sent(hours, events):
        return [(NOON + hours * HOUR + at, json.dumps(event).encode()) for at, event in enumerate(events)]

    searches = [search(number, number / 100, segment={"device": f"d{number % 3}"}) for number in range(40)]
    clicks = [click(number, "b", number / 100 + 5) for number in range(40)]
    arrivals = sent(0, searches[:30]) + sent(1, clicks) + sent(2, searches[30:])
    schedule = GroupSchedule(
        Settings.of(copartitioned=True), arrivals, seed, shares=3, partitions=3, crashes=0.02
    )
    report = schedule.run().report()
    assert "not co-partitioned" in caplog.text
    assert (report["searches"], report["events"]["dropped"]) == (40, {})
    assert {each["value"] for each in report["scores"] if each["measure"] == "RR"} == {0.5}


@pytest.mark.parametrize("seed", range(100, 120))
def test_copartitioned_records_are_not_rekeyed(seed, tmp_path):
    schedule = run_group(seed, tmp_path, settings={"copartitioned": True}, key=search_id, crashes=0.05)
    assert "posted/sent" not in schedule.reporter.window_sums().counts


@pytest.mark.parametrize("seed", range(120, 140))
def test_a_false_claim_of_copartitioning_is_found_before_anything_is_scored(seed, tmp_path, caplog):
    run_group(seed, tmp_path, settings={"copartitioned": True}, crashes=0.03, backlog=seed % 2 == 0)
    assert "not co-partitioned" in caplog.text
