"""Time and memory follow the number of judgments and of searches, and never their product."""

import cProfile
import random

import pytest

from monitor.base.jit import work
from monitor.core.scoring import grading
from monitor.measures import ideal
from tests.support.core import NOON, Live, offline_report, score, search
from tests.support.memory import with_peak_bytes
from tests.support.oracle import Oracle


def judgment(doc, grade=1, seconds=-9999, **fields):
    return {
        "type": "judgment",
        "doc_id": doc,
        "grade": grade,
        "timestamp": NOON + round(seconds * 1000),
    } | fields


def test_a_query_that_is_judged_again_and_again_takes_memory_by_its_documents():
    events = []
    for number in range(4000):
        judged = {"query": "q", "doc_id": "a", "grade": number % 2, "timestamp": NOON + number * 1000}
        events += [{"type": "judgment", **judged}, search(number, number - 1800, query="q")]
    offline_report(events[:10])  # loads the kernels
    report, peak = with_peak_bytes(lambda: offline_report(events))
    assert score(report, "RR", "judgments") == 0.5
    assert peak < 2**26


def served_with_restarts(events):
    live = Live()
    live.send(events)
    live.restart()
    live.wait(200, 100)
    live.restart()
    return live.report()


@pytest.mark.parametrize("run", [offline_report, served_with_restarts])
def test_searches_with_judgments_of_their_own_share_those_of_their_query(run):
    events = [judgment(f"d{n}", n % 2, query="q") for n in range(10_000)]
    for n in range(10_000):
        events += [search(n, 0, [f"d{n}", "x"], query="q"), judgment("x", 1 + n % 3, 0, search_id=n)]
    run(events[9990:10_010])  # loads the kernels
    report, peak = with_peak_bytes(lambda: run(events))
    assert (score(report, "RR", "judgments"), report["searches"]) == (0.75, 10_000)
    assert peak < 2**27


def test_segments_and_versions_of_one_query_agree_with_the_oracle():
    rng, events = random.Random(1), []

    def segment(chance):
        return {key: f"v{rng.randrange(3)}" for key in ("country", "store", "app") if rng.random() < chance}

    for n in range(400):
        events.append(
            judgment(rng.choice("abcd"), rng.randrange(3), 1800 + n, query="q", segment=segment(0.5))
        )
        events.append(search(n, n, query="q", segment=segment(0.9)))
    right = Oracle(events).scores()["all", "all", "judgments", "nDCG@10"][0]
    rng.shuffle(events)
    assert score(offline_report(events), "nDCG@10", "judgments") == pytest.approx(right)


@pytest.mark.parametrize("seed", range(6))
def test_pools_on_top_of_long_lists_agree_with_the_oracle_also_when_amended(seed, monkeypatch):
    monkeypatch.setattr("monitor.core.scoring.in_force.LONGEST_SHORT_LIST", 2)
    rng, events, late, docs = random.Random(seed), [], [], [f"d{n}" for n in range(40)]

    def segment(*chances):
        keys = zip(("country", "store"), (2, 9), chances, strict=True)
        return {key: f"v{rng.randrange(values)}" for key, values, chance in keys if rng.random() < chance}

    for n in range(300):
        grade, seconds = rng.choice([-1, 0, 1, 2, 2.5]), 1800 + n / 10 - rng.choice([0, 0, 999.05])
        events.append(judgment(rng.choice(docs), grade, seconds, query="q", segment=segment(0.5, 0.2)))
        events.append(search(n, n / 10, rng.sample(docs, 12), query="q", segment=segment(0.8, 0.8)))
        late += [judgment(doc, rng.randrange(3), n / 10, search_id=n) for doc in rng.sample(docs, n % 3)]
    live = Live()
    for part in (events, late):
        live.send(part)
        live.wait(300, 100)
        live.restart()
    right = {key: value for key, (value, _) in Oracle(events + late).scores().items() if "judgments" in key}
    for report in (offline_report(events + late), live.report()):
        found = {key: score(report, key[3], key[2], *key[:2]) for key in right}
        assert found == pytest.approx(right)


def large_pool_and_many_segments(size):
    yield from (judgment(f"d{n}", query="q") for n in range(size))
    yield from (judgment("x", 0, query="q", segment={"store": n}) for n in range(size))


def large_segment_and_many_small_ones(size):
    yield from (judgment("x", 0, query="q", segment={"store": n, "country": "de"}) for n in range(size))
    yield from (judgment(f"d{n}", query="q", segment={"country": "de"}) for n in range(size))


def pool_that_grows_with_every_search(size):
    yield from (judgment(f"d{n}", 1, 1800 + n / 100, query="q") for n in range(size))


def every_grade_different(size):
    yield from (judgment(f"d{n}", 1 + n / size, query="q") for n in range(size))
    yield from (judgment("y", 1 + n / size, 0, search_id=n) for n in range(size))


@pytest.mark.parametrize(
    "judged",
    [
        large_pool_and_many_segments,
        large_segment_and_many_small_ones,
        pool_that_grows_with_every_search,
        every_grade_different,
    ],
)
def test_a_large_pool_is_not_copied_for_each_search_that_differs_a_little(judged, monkeypatch):
    size, handled = 3000, []
    for module, name, count in (
        (grading, "find_pools", lambda found: found.pools.entries.distinct),
        (ideal, "_added_up", lambda runs: len(runs[0])),
    ):
        monkeypatch.setattr(module, name, counting(getattr(module, name), count, handled))
    shown = [
        search(n, n / 100, ["x", f"d{n}"], query="q", segment={"store": n, "country": "de"})
        for n in range(size)
    ]
    report = offline_report([*judged(size), *shown], by="country")
    assert (score(report, "RR", "judgments"), report["searches"]) == (0.5, size)
    assert size <= sum(handled) < size**2 / 30


def counting(function, count, counts):
    def counted(*arguments):
        counts.append(count(result := function(*arguments)))
        return result

    return counted


def test_a_search_does_not_pass_over_the_judgments_of_other_segments():
    def calls(size):
        events = [judgment("a", query="q", segment={"store": n}) for n in range(size)]
        events += [search(n, 0, ["x", "a"], query="q", segment={"store": n}) for n in range(size)]
        # Uncompiled, each step of a kernel is a call that can be counted.
        with work.choosing(lambda kernel: "uncompiled"), cProfile.Profile() as profile:
            report = offline_report(events, by="country")
        assert score(report, "RR", "judgments") == 0.5
        return sum(each.callcount for each in profile.getstats())

    calls(2)  # imports
    assert calls(400) < 2.2 * calls(200)


def test_at_the_cap_new_grades_still_count_and_further_documents_are_refused_aloud(caplog):
    live = Live(max_judgments=100)
    live.send([judgment(f"d{n}", 0, query="q") for n in range(100)])
    live.send([judgment("x", query="q")])
    table = live.stream.worker.judgments.events
    for n in range(5):
        live.send([judgment(f"x{n}", query="q", segment={"store": n})])
    assert live.stream.worker.judgments.events is table  # building it anew takes seconds at the default cap
    live.send([judgment("d0", (n + 1) % 2, n - 500, query="q") for n in range(301)])
    assert len(live.stream.worker.judgments.events.rows) < 120
    live.restart(max_judgments=100)
    live.send([search("s", 0, ["x", "d0"], query="q")])
    live.wait(200, 100)
    report = live.report()
    assert (score(report, "RR", "judgments"), report["events"]["dropped"]) == (0.5, {"too_large": 6})
    assert [each["count"] for each in report["findings"] if each["code"] == "judgments_dropped"] == [6]
    assert caplog.text.count("--max-judgments") == 1


def test_a_batch_that_is_halved_again_and_again_holds_one_try_at_a_time(monkeypatch):
    monkeypatch.setattr("monitor.core.scoring.pools.MOST_GRADES", 2**14)
    events = [judgment(f"d{n}", 1, 1800 + n, query="q") for n in range(1500)]
    events += [search(n, n, ["x", f"d{n}"], query="q") for n in range(1500)]
    offline_report(events[1490:1510])  # loads the kernels
    report, peak = with_peak_bytes(lambda: offline_report(events))
    _, least = with_peak_bytes(lambda: offline_report(events[1490:1510]))
    assert score(report, "RR", "judgments") == 0.5
    assert peak - least < 2**14 * 400


def test_the_remembered_versions_of_a_large_pool_share_their_memory_and_are_amended_in_parts():
    events = [judgment(f"d{n}", 1, 1800 + n / 100, query="q") for n in range(2000)]
    events += [search(n, n / 100, ["x"], query="q") for n in range(2000)]
    live = Live()
    live.send(events)
    live.wait(200, 100)
    assert live.stream.worker.joiner.memory.log.next_word < 2000**2 / 4  # whole pools take six times that
    live.restart()
    pages = [search(n, 60, [f"d{n}", f"d{n + 1}"], offset=1) for n in range(2000)]
    live.send(pages)
    live.wait(200, 100)
    recall = sum(1 / (n + 1) for n in range(2000)) / 2000  # search n knows d0 to dn, and shows one of them
    assert score(live.report(), "R@10", "judgments") == pytest.approx(recall)
