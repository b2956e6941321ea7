"""Late records amend their search, early ones wait for it, and only what was booked is taken back."""

import json

import pytest

from monitor.base.hashing import hash_text
from monitor.base.times import DAY, HOUR
from monitor.core.join.packed import MOST_RECORDS
from monitor.events.ids import hash_column
from monitor.events.queries import normalise
from monitor.events.tags import segment_tag, word_of
from monitor.judgments.files import JudgmentFiles
from monitor.settings import Settings
from tests.properties.agreement import value_differences
from tests.support.core import NOON, Live, click, offline_report, score, search
from tests.support.memory import with_peak_bytes
from tests.support.oracle import Oracle, Rules

HOLD = 160  # seconds, with a margin


def judgment(doc_id, grade, **fields):
    return {"type": "judgment", "doc_id": doc_id, "grade": grade, "timestamp": NOON, **fields}


def one_by_one(*parts, live=None, **settings):
    """Each part arrives after the hold of the one before."""
    live = live or Live(**settings)
    for part in parts:
        live.send(part if isinstance(part, list) else [part])
        live.wait(HOLD, step=40)
    return live


def noted(live, note):
    return live.reporter.window_sums().counts.get(f"noted/{note}", 0)


def findings(live, window="total"):
    return {finding["code"]: finding for finding in live.report(window)["findings"]}


LOGS = {
    "click": [search("s"), click("s", "b", 180)],
    "purchase": [search("s"), click("s", "b", 5), click("s", "b", 7200, action="purchase")],
    "grade": [search("s"), judgment("b", 2.5, search_id="s", timestamp=NOON + 3 * HOUR)],
    "halves": [
        search(
            "s", 0, None, type="query", query="Lamp", user_id="u", segment={"device": "tv"}, latency_ms=41.3
        ),
        search("s", 1, type="results"),
        click("s", "c"),
    ],
    "pages": [
        search("s"),
        search("s", 20, "de", offset=3),
        search("s", 40, "fg", offset=5),
        click("s", "g", 50),
    ],
    "exclusion": [
        search("s", 1, type="results"),
        click("s", "a"),
        search("s", 0, None, user_id="bot"),
        search("t"),
    ],
    "retry": [search("s", query="lamp", user_id="u"), click("s", "b")] * 2,
    "long list": [search("s", results=map(str, range(9000))), click("s", "8999", position=9000)],
}


@pytest.mark.parametrize("order", [1, -1], ids=["in order", "reversed"])
@pytest.mark.parametrize("name", LOGS)
def test_each_kind_of_record_counts_whenever_it_comes(name, order):
    settings = {
        "exclude": ["user_id=bot"],
        "measure": ["RR", "nDCG", "Conversion", "TimeToFirstClick", "MicroP"],
    }
    events = [judgment("c", 1, query="lamp"), *LOGS[name][::order]]
    live, expected = Live(now=NOON + 4 * HOUR, **settings), offline_report(events, **settings)
    for event in events:
        one_by_one(event, live=live).restart(**settings)
    live.wait(HOLD)
    for window in ("total", "24h"):
        for key in ("searches", "scores", "confusion", "curves", "latency", "events"):
            assert live.report(window)[key] == expected[key], key
    assert any(each["value"] for each in expected["scores"]) or name == "exclusion"


@pytest.mark.parametrize("order", [1, -1], ids=["in order", "reversed"])
def test_late_impressions_make_the_list(order):
    def event(action, doc, **position):
        attributes = {"object": {"object_id": doc}, **position}
        return {"action_name": action, "query_id": "s", "timestamp": NOON, "event_attributes": attributes}

    shown = [event("impression", doc, position={"ordinal": rank}) for rank, doc in enumerate("xyz", 1)]
    events = [{"query_id": "s", "user_query": "lamp", "timestamp": NOON}, *shown, event("click", "y")]
    report = one_by_one(*events[::order]).report()
    assert (score(report, "RR"), score(report, "MicroP@10"), report["events"]["used"]) == (
        0.5,
        pytest.approx(1 / 3),
        5,
    )


def test_a_search_moves_to_the_time_of_an_earlier_half():
    live = Live(now=NOON + 600_000, window=["5m", "1h"])
    one_by_one(search("s", 600, type="results"), search("s", 0, None, type="query"), live=live)
    assert [live.report(window)["searches"] for window in ("5m", "1h")] == [0, 1]


def test_late_feedback_brings_back_a_keystroke_and_its_judgments():
    typed = [search("s", query="lam", user_id="u"), search("t", 1, query="lamp", user_id="u")]
    live = one_by_one([judgment("a", 1, query="lam"), *typed])
    assert live.report()["searches"] == 1
    report = one_by_one(click("s", "b"), live=live).report()
    assert (report["searches"], score(report, "RR"), score(report, "RR", "judgments")) == (2, 0.25, 1)
    assert report["events"]["dropped"] == {}


def test_experiments_take_amendments_without_knowing_the_user():
    searches = [
        search(n, n / 100, user_id=n // 3, experiments={"ranker": "ab"[n // 3 % 2]}, latency_ms=n)
        for n in range(3000)
    ]
    searches += [
        search(n, 1, interleaving={"name": "i", "teams": ["x", "y", None]}) for n in range(3000, 3050)
    ]
    clicks = [click(n, "abc"[n % 5 % 3], 40) for n in range(3050) if n % 7]
    late = one_by_one(searches, clicks).report()["experiments"]
    assert late == offline_report(searches + clicks)["experiments"]
    assert {row["kind"] for row in late} == {"ab", "interleaving"}


def test_a_variant_or_an_experiment_whose_searches_are_all_taken_back_is_gone():
    shown = [search(n, type="results", experiments={"x": "ab"[n % 2]}) for n in range(40)]
    teams = {"name": "i", "teams": ["x", "y", None]}
    shown.append(search("own", type="results", experiments={"x": "0-staff"}, interleaving=teams))
    late = [search("own", 0, None, type="query", user_id="staff")]
    served = one_by_one(shown, late, exclude=["user_id=staff"]).report()
    expected = offline_report(shown + late, exclude=["user_id=staff"])
    for key in ("experiments", "experiment_traffic", "experiment_notes"):
        assert served[key] == expected[key]
    assert {row["control"] for row in served["experiments"]} == {"a"}


def test_a_search_keeps_the_judgments_that_it_was_scored_on(tmp_path):
    def with_grades(live, rows):
        (path := tmp_path / "grades.csv").write_text("query,docid,rating\n" + rows)
        live.stream.worker.judgments.replace_files(JudgmentFiles(Settings.of(judgments=[str(path)])).load())

    live = Live()
    with_grades(live, "lamp,c,1\nlamp,e,1\nlamp,z,1\n")
    one_by_one(search("s", query="lamp"), live=live).restart()
    with_grades(live, "lamp,a,1\n")
    report = one_by_one(search("s", 9, "de", offset=3), judgment("b", 1, search_id="s"), live=live).report()
    assert [score(report, name, "judgments") for name in ("RR", "R@10")] == [1 / 2, 3 / 4]
    assert score(report, "RR", "judgments", key="searches") == 1


def test_a_new_measure_window_or_dimension_takes_no_amendment_of_a_search_that_it_lacks():
    def visit(name):
        return search(name, segment={"device": "tv", "locale": "de"}, experiments={"x": name[0]})

    live = one_by_one([visit("a1"), visit("b1")], measure=["RR"], window=["1h"], by=["device"])
    live.restart(measure=["RR", "CTR"], window=["1h", "2h"], by=["device", "locale"], feedback_window="10s")
    one_by_one([visit("a2"), visit("b2")], [click("a1", "a", 60), click("b1", "a", 60)], live=live)
    total = live.report()
    assert [score(total, "RR"), score(total, "RR", dimension="device", segment="tv")] == [0.5, 0.5]
    assert [score(total, "CTR"), score(total, "CTR", key="searches")] == [0, 2]
    assert [score(live.report(window), "RR") for window in ("1h", "2h")] == [0.5, 0]
    assert {
        (each["segment"], each["value"]) for each in total["scores"] if each["dimension"] == "locale"
    } == {("de", 0)}
    assert {row["measure"]: row["value"] for row in total["experiments"] if row["role"] != "guardrail"} == {
        "RR": 0.5,
        "CTR": 0,
    }


def test_an_amendment_follows_its_search_into_other_though_the_segment_has_a_place_by_then():
    def visit(name, device, hours):
        return search(name, hours * 3600, segment={"device": device})

    live = one_by_one(visit("first", "tv", 0), max_segments=1, id_memory="3d")
    live.wait(20 * 3600, step=3600)
    one_by_one(visit("folded", "phone", 20), live=live).wait(10 * 3600, step=3600)
    one_by_one(visit("own", "phone", 30), [click("folded", "a", 72_000), click("first", "b")], live=live)
    values = {
        each["segment"]: (each["value"], each["searches"])
        for each in live.report()["scores"]
        if each["measure"] == "RR"
    }
    assert values == {"all": (0.5, 3), "phone": (0, 1), "__other__": (0.75, 2)}


def test_a_click_that_finds_its_search_no_longer_raises_the_finding_and_no_counter_goes_back():
    live = one_by_one([search("t"), *(click(n, "a") for n in range(20))])
    assert findings(live, "1h")["feedback_unmatched"]["count"] == 20
    assert live.stream.resume_offsets == {"main": 21}
    one_by_one([search(n) for n in range(20)], live=live).restart()
    assert "feedback_unmatched" not in findings(live, "1h") | findings(live)
    assert (live.report()["events"]["dropped"], live.reporter.counters().of_events["dropped/unmatched"]) == (
        {},
        20,
    )


def test_a_lowered_count_is_held_for_prometheus_until_the_truth_passes_it():
    def false_positives():
        [exact] = (row["fp"] for row in live.report()["confusion"] if row["cutoff"] == "10")
        return exact, live.reporter.counters().of_sums["clicks/10/fp"][0]

    live = one_by_one(search("s"), click("s", "a"))
    live.restart()
    assert false_positives() == (2, 3)
    one_by_one(search("t"), live=live)
    assert false_positives() == (5, 5)


def test_findings_are_counted_at_their_events_own_time():
    events = [
        event
        for n in range(300)
        for event in (search(n, n * 36), click(n if n % 3 else f"x{n}", "a", n * 36))
    ]
    live = one_by_one(events, [], now=NOON + 3 * HOUR)
    found = [findings(live, window)["feedback_unmatched"] for window in ("1h", "24h")]
    assert [each["share"] for each in found] == pytest.approx([1 / 3, 1 / 3], abs=0.01)
    assert (30 < found[0]["count"] < 35, found[1]["count"]) == (True, 100)


def test_past_max_ids_the_oldest_are_forgotten_and_a_finding_says_what_it_cost():
    live = one_by_one([search(n, n / 10) for n in range(100)], max_ids=60)
    one_by_one(*([click(n, "a") for n in range(last, last - 25, -1)] for last in (99, 74, 49, 24)), live=live)
    assert (score(live.report(), "RR"), noted(live, "searches_forgotten")) == (0.6, 40)
    assert findings(live)["searches_forgotten"]["count"] == 40


def test_past_max_waiting_the_oldest_stop_waiting():
    live = one_by_one([click(n, "a") for n in range(100)], [search(n) for n in range(100)], max_waiting=70)
    assert (score(live.report(), "RR"), findings(live)["waiting_forgotten"]["count"]) == (0.7, 30)


def test_an_id_with_endless_records_is_closed():
    live = one_by_one(
        [search("s"), *(click("s", "c", n / 100) for n in range(MOST_RECORDS))], click("s", "a")
    )
    assert (live.report()["events"]["dropped"], "too_many_records" in findings(live)) == ({"late": 1}, True)


def test_an_id_that_is_used_again_on_other_days_is_amended_on_each():
    days = [-200_000 * n for n in range(50)]
    live = one_by_one([search("s", day) for day in days], [click("s", "b", day) for day in days[::2]])
    assert (live.report()["searches"], score(live.report(), "RR")) == (50, 0.25)


def test_amendments_of_long_lists_take_no_memory_by_their_number():
    pages = [search(n, 1, ["x"], offset=9000 + n % 2) for n in range(1500)]
    live = one_by_one([*(search(n) for n in range(1500)), *pages], click(0, "x"), measure=["CTR"])
    _, peak = with_peak_bytes(lambda: one_by_one([click(n, "x") for n in range(1, 1200)], live=live))
    assert (score(live.report(), "CTR"), live.report()["events"]["used"]) == (0.8, 4200)
    assert peak < 2**28


def test_what_is_remembered_has_no_user_and_no_rare_query():
    about = {"query": "jane doe test result", "user_id": "jane@example.org"}
    live = one_by_one([search("s", **about), search("lost", 0, offset=10, **about)], click("s", "b"))
    user = int(hash_column(bytearray(json.dumps([about["user_id"]]).encode()), 1).hashes[0])
    hashes = [user, int(normalise([about["query"]]).hashes[0]), hash_text(about["query"])]
    halves = [value.to_bytes(8, "little", signed=True)[at : at + 4] for value in hashes for at in (0, 4)]
    stored = b"".join(live.stored.values())
    assert {key.partition("/")[0] for key in live.stored} >= {"ids", "waiting"}
    assert [part for part in (*halves, b"jane") if part in stored] == []


def test_the_memory_moves_on_and_restarts_through_many_days():
    live, events = Live(id_memory="2h", feedback_window="1h"), []
    for hour in range(60):
        docs = [f"{hour % 5}-{rank}" for rank in range(200)]
        searches = [
            search(f"{hour}-{n}", hour * 3600, docs[n:], segment={"n": str(n % 3)}) for n in range(50)
        ]
        late = [
            click(f"{hour - 1}-{n}", None, hour * 3600 - 9, position=n + 1) for n in range(50 * (hour > 0))
        ]
        live.send(searches + late)
        live.wait(3600, step=900)
        events += searches + late
        if hour % 7 == 0:
            live.restart(id_memory="2h", feedback_window="1h")
    oracle = Oracle(events, rules=Rules(feedback_window=HOUR))
    assert {key[-1] for key in value_differences(live.report(), oracle)} == {
        "Conversion"
    }  # which is not asked for
    assert live.now - NOON > 2 * DAY
    assert sum(len(value) for key, value in live.stored.items() if key.startswith("ids/")) < 200_000


def as_served_and_reported(parts, key, *, restarts=False, **settings):
    live = Live(now=NOON + HOUR, **settings)
    for part in parts:
        one_by_one(part, live=live)
        if restarts:
            live.restart(**settings)
    events = [event for part in parts for event in (part if isinstance(part, list) else [part])]
    return live.report()[key], offline_report(events, **settings)[key]


@pytest.mark.parametrize(
    ("excluded", "own"),
    [
        (search("s", 1900, None, type="query", user_id="bot"), search("s", type="results")),
        (search("s", 5, user_id="bot"), search("s", user_id="u")),
    ],
    ids=["outside the feedback window", "a duplicate"],
)
def test_an_excluded_record_that_turns_out_to_be_no_part_of_its_search_excludes_nothing(excluded, own):
    parts = [search("other"), [excluded, click("s", "b", 200)], own]
    served, expected = as_served_and_reported(parts, "scores", restarts=True, exclude=["user_id=bot"])
    assert served == expected
    assert score({"scores": served}, "RR") == 0.25


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("order", [1, -1], ids=["query first", "results first"])
def test_a_randomized_search_counts_once_whichever_half_comes_late(order, restarts):
    halves = [search("s", 0, None, type="query", query="rare"), search("s", type="results")]
    parts = [half | {"randomized": True} for half in halves[::order]]
    served, expected = as_served_and_reported(parts, "position_bias_status", restarts=restarts)
    assert (served, served["searches"], served["unusable"]) == (expected, 1, 0)


def test_a_team_whose_results_are_all_taken_back_is_gone():
    def interleaved(name, teams):
        return search(name, type="results", interleaving={"name": "i", "teams": teams})

    parts = [
        [interleaved("kept", ["y", None, None]), interleaved("own", ["x", "y", None])],
        search("own", 0, None, type="query", user_id="staff"),
    ]
    served, expected = as_served_and_reported(parts, "experiment_traffic", exclude=["user_id=staff"])
    assert (served, [row["variant"] for row in served]) == (expected, ["y"])


@pytest.mark.parametrize("users", [4, 5])
def test_a_query_in_late_halves_is_private_until_five_users_have_sent_it(users):
    query = "jane doe test result"
    late = [search(n, 0, None, type="query", query=query, user_id=n % users) for n in range(9)]
    live = one_by_one([search(n, type="results") for n in range(9)], late)
    stored = b"".join([*live.stored.values(), live.reporter.dump()])
    assert (normalise([query]).hashes.tobytes() in stored) == (users == 5)


def test_a_waiting_page_keeps_its_segments_but_no_field_that_was_only_matched():
    settings = {"by": ["device"], "exclude": ["email=*@test.example"]}
    page = search("s", 1, "de", offset=3, segment={"device": "tv", "email": "jane@example.org"})
    live = one_by_one(page, **settings)
    word = word_of(segment_tag("email", "jane@example.org")).to_bytes(8, "little", signed=True)
    assert word not in b"".join(live.stored.values())
    report = one_by_one([search("s"), click("s", "d")], live=live).report()
    assert score(report, "RR", dimension="device", segment="tv") == 1 / 4
