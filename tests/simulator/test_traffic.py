"""The simulator's promises, checked on its events and with the oracle."""

import dataclasses
import itertools
import statistics
import tracemalloc
from collections import Counter

import pytest

from monitor.base.times import DAY, HOUR, MINUTE
from monitor.simulator import log
from monitor.simulator.traffic import DEFAULT_START, Fault, Traffic
from tests.support.oracle import Oracle, Rules, time_of

PLAIN = Traffic(seed=3, searches=1200)
EVERYTHING = {
    **dict.fromkeys(["keystrokes", "pages", "bots", "refined", "locale_judgments", "late_purchases"], True),
    "ab_test": True,
    "interleave": 0.1,
    "randomize": 0.1,
    "fault": Fault(drop=0.5, after=MINUTE),
}


def events(**changes):
    return list(log.events(dataclasses.replace(PLAIN, **changes)))


def searches(found):
    return [event for event in found if event["type"] == "search"]


def reciprocal_ranks(found):
    first = {}
    for event in found:
        if event["type"] == "click":
            first[event["search_id"]] = max(first.get(event["search_id"], 0), 1 / event["position"])
    return [(search, first.get(search["search_id"], 0)) for search in searches(found)]


def test_the_seed_decides_the_bytes():
    once, again, other = (list(log.lines(Traffic(seed=s, searches=300, **EVERYTHING))) for s in (1, 1, 2))
    assert once == again != other


@pytest.mark.parametrize(("rate", "count"), [(0.01, 100), (2, 1), (2, 9000), (2000, 35_000)])
def test_the_count_is_exact_and_time_never_goes_back(rate, count):
    found = events(rate=rate, searches=count, late_purchases=True)
    assert len({search["search_id"] for search in searches(found)}) == len(searches(found)) == count
    stamps = [time_of(event) for event in found]
    assert stamps == sorted(stamps)


def test_the_start_moves_timestamps_and_ids_only():
    plain, moved = events(), events(start=DEFAULT_START + 5 * HOUR)
    assert [time_of(event) + 5 * HOUR for event in plain] == [time_of(event) for event in moved]
    assert not {event["search_id"] for event in searches(plain)} & {e["search_id"] for e in searches(moved)}
    blank = {"timestamp": None, "search_id": None}
    assert [event | blank for event in plain] == [event | blank for event in moved]


def test_a_day_has_its_rate_a_cycle_a_long_tail_and_position_bias():
    found = events(searches=None, duration=DAY, rate=0.3)
    hours = Counter((time_of(search) - DEFAULT_START) // HOUR for search in searches(found))
    assert hours.total() == pytest.approx(0.3 * 86_400, rel=0.03)
    assert hours[5] / hours[17] == pytest.approx(3, rel=0.2)
    popularity = [count for _, count in Counter(search["query"] for search in searches(found)).most_common()]
    assert 5 < popularity[0] / popularity[9] < 12 and popularity.count(1) > 1000
    assert 0.01 < statistics.mean(not search["results"] for search in searches(found)) < 0.08
    positions = Counter(event["position"] for event in found if event["type"] == "click")
    assert positions[1] > positions[2] > positions[5] > positions[10] > positions[15] > 0


@pytest.mark.parametrize("option", ["keystrokes", "bots", "refined", "locale_judgments"])
def test_an_addition_leaves_every_other_event_as_it_was(option):
    assert set(log.lines(PLAIN)) < set(log.lines(dataclasses.replace(PLAIN, **{option: True})))


def test_the_rules_undo_keystrokes_pages_and_bots():
    plain = Oracle(events(refined=True))
    noisy = events(refined=True, keystrokes=True, pages=True, bots=True)
    assert not +plain.dropped
    assert any("offset" in event for event in noisy)
    for rules in (Rules(exclude=("user_id=bot-*",)), Rules(max_searches_per_minute=50)):
        cleaned = Oracle(noisy, rules=rules)
        assert set(+cleaned.dropped) == {"superseded", "excluded"}
        assert cleaned.scores() == plain.scores()


def test_late_purchases_are_the_same_purchases_up_to_20_hours_later():
    on_time, late = (
        {(e["search_id"], e["doc_id"]): time_of(e) for e in found if e.get("action") == "purchase"}
        for found in (events(), events(late_purchases=True))
    )
    assert on_time.keys() == late.keys()
    assert 15 * HOUR < max(late[key] - on_time[key] for key in late) < 20 * HOUR


def test_a_fault_has_its_size_where_and_when_it_was_asked_for():
    queries = ("shoes", "jacket", "red shoes")
    fault = Fault(
        drop=0.4, after=MINUTE, lasting=5 * MINUTE, segment=(("device", "mobile"),), queries=queries
    )
    plain, broken = (events(searches=50_000, rate=100, fault=chosen) for chosen in (None, fault))
    before = after = 0
    for (search, usual), (served, value) in zip(
        reciprocal_ranks(plain), reciprocal_ranks(broken), strict=True
    ):
        hit = search["query"] in queries and search["segment"]["device"] == "mobile"
        if hit and MINUTE <= time_of(search) - DEFAULT_START < 6 * MINUTE:
            before, after = before + usual, after + value
            assert value == usual or not set(search["results"]) & set(served["results"])
        else:
            assert (search, usual) == (served, value)
    assert after / before == pytest.approx(0.6, abs=0.04)
    markers = [time_of(event) - DEFAULT_START for event in broken if event["type"] == "marker"]
    assert markers == [MINUTE, 6 * MINUTE]


def test_an_ab_test_splits_users_and_its_variant_is_better():
    variants, values = {}, {"control": [], "v2": []}
    for search, value in reciprocal_ranks(events(searches=30_000, ab_test=True)):
        variant = search["experiments"]["ranker"]
        assert variants.setdefault(search["user_id"], variant) == variant
        values[variant].append(value)
    assert len(values["v2"]) == pytest.approx(15_000, rel=0.05)
    assert statistics.mean(values["v2"]) > statistics.mean(values["control"]) + 0.01


def test_interleaved_and_randomized_searches_have_their_shares_and_stay_out_of_the_ab_test():
    found = searches(events(searches=4000, ab_test=True, interleave=0.2, randomize=0.3))
    kinds = Counter(
        key for search in found for key in search.keys() & {"experiments", "interleaving", "randomized"}
    )
    assert kinds.total() == len(found)
    assert [kinds["interleaving"], kinds["randomized"]] == pytest.approx([800, 1200], rel=0.15)
    assert all(len(s["interleaving"]["teams"]) == len(s["results"]) for s in found if "interleaving" in s)


def test_endless_traffic_keeps_its_memory_level():
    stream = log.chunks(Traffic(rate=0.1))
    tracemalloc.start()
    held = [tracemalloc.get_traced_memory()[0] for _ in itertools.islice(stream, 48)]  # hours
    tracemalloc.stop()
    assert held[47] < 1.2 * held[23]
