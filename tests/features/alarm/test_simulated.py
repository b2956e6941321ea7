"""A quick slice of benchmarks/alarm.py."""

import numpy as np
from river import drift

from monitor.base.times import DAY, HOUR
from tests.support import alarm_trials as alarm
from tests.support.alarm_rivals import PageHinkley, values
from tests.support.alarm_site import Conditions, Fault, Site, Traffic


def test_a_month_with_everything_at_once_keeps_the_budget():
    hard = Conditions(rate=0.5, query_life=14 * DAY, segments=True, bots_a_day=4, workers=2, baselines=4096)
    assert alarm.false_alarms(hard, 1, alarm.MONTH) <= 1


def test_a_dip_that_comes_every_weekend_fires_once_at_most():
    assert alarm.false_alarms(Conditions(weekly=True), 1, 22 * DAY) <= 1


def test_small_drops_are_found_soon():
    delays = alarm.own_delays(Conditions(), (0.05, 0.10), 7)
    assert 400 < delays[0.10] < 2500 < delays[0.05] < 10_000


def test_broken_queries_are_named():
    assert alarm.culprits_found(Conditions(), 15) >= 0.75


def test_a_busy_site_finds_a_large_drop_in_its_third_hour():
    assert alarm.until_alarm(Site(1, Conditions()).run(2 * HOUR), Fault(0.2))[0] < 2000


def test_a_small_site_seldom_learns_a_drop_of_its_first_day_as_normal():
    sites = (Site(seed, Conditions(rate=0.3)).run(2 * HOUR) for seed in range(30))
    assert sum(alarm.until_alarm(site, Fault(0.2))[0] < 4000 for site in sites) >= 20


def test_the_compiled_rival_is_rivers():
    stream = values(Traffic(1, Conditions()), 3 * HOUR).astype(np.float64)
    original, found = drift.PageHinkley(delta=0.02, threshold=12, alpha=1, mode="down"), []
    for index, value in enumerate(stream.tolist()):
        original.update(value)
        found += [index] * original.drift_detected
    assert len(found) > 3
    assert PageHinkley(0.02, 12).drops(stream) == found
