"""What real logs add to the simulator's traffic leaves the scores as they were."""

import dataclasses
import functools

import pytest

from monitor.settings import Settings
from monitor.simulator import log
from monitor.simulator.traffic import Traffic
from tests.properties.agreement import MEASURES, run_report, scores_of, value_differences
from tests.support.oracle import Oracle
from tests.support.schedule import Schedule

PLAIN = Traffic(seed=5, searches=1500, refined=True, locale_judgments=True)
ADDITIONS = {
    "keystrokes and pages": ({"keystrokes": True, "pages": True}, {}),
    "bots, excluded": ({"keystrokes": True, "bots": True}, {"exclude": ("user_id=bot-*",)}),
    "bots, over the cap": ({"pages": True, "bots": True}, {"max_searches_per_minute": 50}),
}


@functools.cache
def plain_oracle():
    return Oracle(list(log.events(PLAIN)))


def through_report(traffic, settings, folder):
    (folder / "events.jsonl").write_bytes(b"\n".join(log.lines(traffic)))
    return run_report({"measure": MEASURES, **settings}, str(folder / "events.jsonl"))


def through_restarts(traffic, settings, folder):
    arrivals = [
        arrival
        for chunk in log.chunks(traffic)
        for arrival in zip(chunk.times.tolist(), chunk.lines, strict=True)
    ]
    schedule = Schedule(
        Settings.of(measure=MEASURES, **settings), arrivals, 1, partitions=3, crashes=0.05, batch=1000
    )
    report = schedule.run().report()
    assert schedule.crashes
    return report


@pytest.mark.parametrize("through", [through_report, through_restarts])
@pytest.mark.parametrize("addition", ADDITIONS)
def test_additions_change_no_score(addition, through, tmp_path):
    added, settings = ADDITIONS[addition]
    report = through(dataclasses.replace(PLAIN, **added), settings, tmp_path)
    assert value_differences(report, plain_oracle()) == {}
    assert report["events"]["dropped"].keys() <= {"superseded", "excluded"}


@pytest.mark.parametrize("addition", ADDITIONS)
def test_additions_change_no_score_in_a_service_that_restarts(addition, service):
    added, settings = ADDITIONS[addition]
    events, running = (
        list(log.lines(dataclasses.replace(PLAIN, **added))),
        service(measure=MEASURES, **settings),
    )
    running.post(b"\n".join(events[:-2000]))
    running.settle().stop()
    running = service(clock=running.clock, measure=MEASURES, **settings)
    running.post(b"\n".join(events[-2000:]))
    assert value_differences(running.drain().report(), plain_oracle()) == {}


def test_without_the_rules_the_same_additions_halve_the_scores(tmp_path):
    noisy = dataclasses.replace(PLAIN, keystrokes=True, bots=True)
    key = "all", "all", "clicks", "RR"
    naive = scores_of(through_report(noisy, {"keystroke_window": "0s"}, tmp_path))
    assert naive[key][0] < plain_oracle().scores()[key][0] / 2


@pytest.mark.parametrize("through", [through_report, through_restarts])
def test_conversion_is_the_true_rate_when_purchases_come_up_to_20_hours_late(through, tmp_path):
    traffic = Traffic(seed=6, searches=4000, rate=20, late_purchases=True)
    buyers = {event["search_id"] for event in log.events(traffic) if event.get("action") == "purchase"}
    report = through(traffic, {}, tmp_path)
    assert scores_of(report)["all", "all", "clicks", "Conversion"] == (
        pytest.approx(len(buyers) / 4000),
        4000,
    )
    assert value_differences(report, Oracle(list(log.events(traffic)))) == {}
