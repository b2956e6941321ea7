"""`searchmon compare`, `monitor.compare`, `searchmon probe` and `judgments todo` for an engine."""

import csv
import gzip
import json
import subprocess
import sys

import ir_measures
import numpy as np
import pytest
from click.testing import CliRunner
from scipy import stats

import monitor
from monitor.cli import main
from monitor.comparison.paired import paired_test, verdicts
from tests.support.engines import ListEngine, config_file
from tests.support.memory import with_peak_bytes

QUERIES = [f"Query {number}" for number in range(8)]
GOOD, BAD = (dict.fromkeys(QUERIES, results) for results in (["a", "b", "c"], ["b", "c", "a"]))
GRADES = {query: {"a": 1, "b": 0, "c": 0} for query in QUERIES}


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def searches(lists):
    return [
        {"type": "search", "search_id": n, "query": q, "results": r} for n, (q, r) in enumerate(lists.items())
    ]


def write(path, events):
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return path


@pytest.fixture
def ratings(tmp_path):
    rows = [f"{query},{doc},{grade}\n" for query, grades in GRADES.items() for doc, grade in grades.items()]
    (path := tmp_path / "ratings.csv").write_text("query,docid,rating\n" + "".join(rows))
    return path


@pytest.fixture
def engines(tmp_path, ratings):
    with ListEngine(GOOD) as old, ListEngine(BAD, {"a": "<script>alert(1)</script>"}) as new:
        yield (
            old,
            new,
            ("--config", config_file(tmp_path, old.table("old"), new.table("new"), judgments=str(ratings))),
        )


def test_it_reproduces_the_table_of_cranfield(cranfield):
    found = monitor.compare(*cranfield.lists.values(), judgments=cranfield.judgments, measures=["nDCG@10"])
    rows = dict(zip(list(cranfield.lists)[1:], found.comparisons, strict=True))
    assert {
        name: (
            round(row["candidate_value"], 4),
            row["wins"],
            row["losses"],
            f"{row['p']:.2g}",
            row["verdict"],
        )
        for name, row in rows.items()
    } == {
        "title-halved": (0.3774, 81, 80, "0.84", "undecided"),
        "title-cubed": (0.3488, 65, 102, "5.4e-06", "worse"),
        "whitespace-analyzer": (0.3204, 68, 116, "2.6e-06", "worse"),
        "wrong-fields": (0.1801, 6, 180, "7.1e-35", "worse"),
    }
    cubed = rows["title-cubed"]
    assert [round(cubed[key], 3) for key in ("baseline_value", "low", "high", "ties")] == [
        0.378,
        -0.042,
        -0.017,
        58,
    ]


def test_it_agrees_with_trec_eval_and_scipy_on_trec_dl(shared):
    folder = shared / "data" / "trec" / "dl19"
    paths = sorted((folder / "runs").iterdir())
    done = run(
        "compare",
        *paths,
        "--judgments",
        folder / "qrels.txt.gz",
        "--format",
        "json",
        "-m",
        "nDCG@10",
        "-m",
        "AP(rel=2)",
    )
    qrels = list(
        ir_measures.read_trec_qrels(gzip.decompress((folder / "qrels.txt.gz").read_bytes()).decode())
    )

    def values(name, measure):
        lines = ir_measures.read_trec_run(str(folder / "runs" / f"{name}.txt.gz"))
        found = ir_measures.iter_calc([ir_measures.parse_measure(measure)], qrels, lines)
        return [each.value for each in sorted(found, key=lambda each: each.query_id)]

    rows = json.loads(done.stdout)["comparisons"]
    assert len(rows) == 10
    for row in rows:
        theirs = stats.ttest_rel(*(values(row[side], row["measure"]) for side in ("candidate", "baseline")))
        assert [row["p"], row["low"], row["high"]] == pytest.approx(
            [theirs.pvalue, *theirs.confidence_interval()]
        )


def test_false_verdicts_stay_within_5_percent(cranfield):
    """Each query's two lists go to the sides at random, so the sides have no true difference."""
    measures = ["P@10", "R@10", "F@10", "RR", "AP", "nDCG@10", "Success@1"]
    one, other = (
        np.array(list(monitor.evaluate(cranfield.lists[name], cranfield.grades, measures).per_query.values()))
        for name in ("production", "whitespace-analyzer")
    )
    random = np.random.default_rng(0)
    for size in (10, 50, 225):
        false = 0
        for _ in range(1000):
            chosen, swapped = random.permutation(225)[:size], random.random(225) < 0.5
            sides = np.where(swapped, one, other)[:, chosen], np.where(swapped, other, one)[:, chosen]
            false += set(verdicts(list(map(paired_test, *sides)))) != {"undecided"}
        assert 0 < false <= 50, size


def test_a_query_that_one_side_lacks_scores_0_and_is_named(tmp_path, ratings):
    whole, lacking = (
        write(tmp_path / "a.jsonl", searches(GOOD)),
        write(tmp_path / "b.jsonl", searches(GOOD)[2:]),
    )
    done = run("compare", whole, lacking, "--judgments", ratings, "-m", "RR", "--format", "csv")
    [row] = csv.DictReader(done.stdout.splitlines())
    assert (row["candidate_value"], row["losses"], row["ties"]) == ("0.75", "2", "6")
    assert 'b.jsonl lacks 2 of the queries, which score 0 there: "query 0", "query 1"' in done.stderr


def test_a_log_counts_each_query_once_and_its_judgments_hold_for_both_sides(tmp_path):
    judged = [{"type": "judgment", "query": query, "doc_id": "a", "grade": 1} for query in QUERIES]
    again = [searches(BAD)[0] | {"search_id": f"again {number}"} for number in range(3)]
    sides = write(tmp_path / "a", searches(GOOD) + again), write(tmp_path / "b", searches(BAD) + judged)
    [row] = monitor.compare(*sides, measures=["RR"]).comparisons
    assert (row["baseline_value"], row["candidate_value"]) == pytest.approx(
        ((7 + (1 + 3 / 3) / 4) / 8, 1 / 3)
    )


def test_it_says_whether_judging_could_overturn_the_verdict():
    settled = monitor.compare(GOOD, BAD, judgments=GRADES, measures=["RR"])
    assert [(row["verdict"], row["could_overturn"]) for row in settled.comparisons] == [("worse", False)]
    found = monitor.compare(
        GOOD, {query: ["new", "a"] for query in QUERIES}, judgments=GRADES, measures=["RR"]
    )
    [row] = found.worse
    assert (row["could_overturn"], row["least_if_judged"], row["most_if_judged"]) == (True, -0.5, 0)
    assert [side["judged"][0]["unjudged"] for side in found.json["sides"]] == [0, 0.5]


def test_without_judgments_it_says_how_far_the_lists_moved():
    [pair] = monitor.compare(GOOD, GOOD | {"Query 3": ["x"]}).json["pairs"]
    assert (pair["overlap"], [each["query"] for each in pair["moved"]]) == (7 / 8, ["query 3"])
    with pytest.raises(monitor.UserError, match="no query has a judgment"):
        monitor.compare(GOOD, BAD, judgments={"other": {"a": 1}})
    with pytest.raises(monitor.UserError, match="same document ids"):  # all would tie, and pass any gate
        monitor.compare(GOOD, BAD, judgments={query: {"sku-a": 1} for query in QUERIES})


def test_the_gate(engines, tmp_path):
    _old, _new, config = engines
    failed = run("compare", "old", "new", "--fail-if-worse", *config)
    assert failed.exit_code == 1 and "new is worse than old: RR on judgments" in failed.stderr
    assert "Queries that lost most nDCG@10" in failed.stdout
    assert run("compare", "old", "new", *config).exit_code == 0
    assert run("compare", "new", "old", "--fail-if-worse", *config).exit_code == 0
    (few := tmp_path / "few.txt").write_text("\ufeffQuery 1\r\n\r\nquery 1\r\nQuery 2")
    assert (
        "needs 6 judged queries, and there are 2"
        in run("compare", "old", "new", "--fail-if-worse", "--queries", few, *config).stderr
    )
    assert 'did you mean "new"' in run("compare", "old", "neww", *config).stderr


def test_the_html_has_both_lists_by_title_as_text(engines):
    page = run("compare", "old", "new", "--format", "html", *engines[2]).stdout
    assert "About b" in page and "&lt;script&gt;alert(1)" in page and "<script" not in page


def test_a_run_with_errors_is_not_compared_and_probe_keeps_the_rest(engines):
    _old, new, config = engines
    new.lists = {query: BAD[query] for query in QUERIES[1:]}
    for done in (run("compare", "old", "new", *config), probed := run("probe", "new", *config)):
        assert done.exit_code == 1 and '1 of 8 queries failed: "Query 0"' in done.stderr
    events = [json.loads(line) for line in probed.stdout.splitlines()]
    assert {event["query"]: event["results"] for event in events} == new.lists
    assert all(event["latency_ms"] > 0 and event["segment"] == {"engine": "new"} for event in events)


def test_an_engines_segment_chooses_its_judgments(ratings):
    with ListEngine(GOOD) as server:
        tables = [server.table("de", segment={"locale": "de"}), server.table("any")]
        settings = {"engines": tables, "judgments": f"{ratings}@locale=de", "measures": ["RR"]}
        assert monitor.compare("de", "de", **settings).comparisons[0]["baseline_value"] == 1
        with pytest.raises(monitor.UserError, match="no query has a judgment"):
            monitor.compare("any", "any", **settings)


def test_query_ids_are_not_sent_as_queries(engines, tmp_path):
    (qrels := tmp_path / "qrels.txt").write_text("1 0 a 1\n2 0 a 1\n3 0 a 1\n")
    (topics := tmp_path / "topics.tsv").write_text("1\tQuery 1\n2\tQuery 2\n3\tQuery 2\n")
    assert "--topics-file" in run("probe", "old", *engines[2], "--judgments", qrels).stderr
    done = run("probe", "old", *engines[2], "--judgments", qrels, "--topics-file", topics)
    assert (done.exit_code, len(done.stdout.splitlines())) == (0, 2)


def test_todo_offers_an_engines_unjudged_results_with_titles(engines, tmp_path):
    old, _, config = engines
    old.lists = GOOD | {"Query 2": ["a", "x"]}
    todo = run("judgments", "todo", "old", *config).stdout
    assert todo.splitlines() == ["query,docid,rating,title", "query 2,x,,About x"]
    (rated := tmp_path / "rated.csv").write_text(todo.replace("x,,", "x,2,"))
    [row] = monitor.compare(old.lists, old.lists, judgments=rated, measures=["RR"]).comparisons
    assert row["baseline_value"] == 0.5


def test_todo_reads_the_judgments_once(engines, tmp_path, caplog):
    (rated := tmp_path / "more.csv").write_text("query,doc,grade,remark\nQuery 1,a,1,good\n")
    run("judgments", "todo", "old", *engines[2], "--judgments", rated)
    assert caplog.text.count("not used: 'remark'") == 1


@pytest.mark.parametrize("by_search", [False, True])
def test_many_lists_of_one_query_share_its_judgments(tmp_path, by_search):
    count = 1500
    judged = [{"type": "judgment", "query": "q", "doc_id": f"d{n}", "grade": 1} for n in range(count)]
    own = [{"type": "judgment", "search_id": n, "doc_id": "z", "grade": n} for n in range(count * by_search)]
    logs = [
        write(
            tmp_path / f"{name}.jsonl",
            judged
            + own
            + [
                {"type": "search", "search_id": n, "query": "q", "results": [f"{name}{n}", f"d{n}"][::order]}
                for n in range(count)
            ],
        )
        for name, order in (("old", 1), ("new", -1))
    ]
    monitor.compare(GOOD, BAD, judgments=GRADES)  # loads the kernels
    found, peak = with_peak_bytes(lambda: monitor.compare(*logs, measures=["RR"]))
    _, least = with_peak_bytes(lambda: monitor.compare(GOOD, BAD, judgments=GRADES))
    assert [(row["baseline_value"], row["candidate_value"]) for row in found.comparisons] == [(0.5, 1)]
    assert peak - least < count**2 * 8  # a copy of the pool for each list of one side


def test_judging_could_overturn_a_tie_where_all_grades_are_negative():
    old, new = (dict.fromkeys(QUERIES, results) for results in (["a"], ["x"]))
    [row] = monitor.compare(
        old, new, judgments={query: {"a": -1} for query in QUERIES}, measures=["RR"]
    ).comparisons
    assert (row["difference"], row["most_if_judged"], row["could_overturn"]) == (0, 1, True)


@pytest.mark.parametrize("measure", ["nDCG", "nDCG(ideal=all)@10"])
def test_what_judging_could_change_is_scored_against_the_whole_ideal_list(measure):
    unjudged = [f"new{number}" for number in range(9)]
    [row] = monitor.compare(
        {"lamp": ["a"]}, {"lamp": ["a", *unjudged]}, judgments={"lamp": {"a": 1}}, measures=[measure]
    ).comparisons
    ideal = sum(1 / np.log2(rank + 1) for rank in range(1, 11))
    assert row["most_if_judged"] == pytest.approx(1 - 1 / ideal)


def test_the_commonest_list_is_shown_even_if_its_searches_have_different_grades(tmp_path):
    shown = [["a", "b"]] * 3 + [["c", "a"]] * 2
    log = [{"type": "search", "search_id": n, "query": "q", "results": r} for n, r in enumerate(shown)]
    log += [{"type": "judgment", "search_id": n, "doc_id": "b", "grade": n} for n in range(3)]
    new = write(tmp_path / "new.jsonl", searches({"q": ["b"]}))
    grades = write(tmp_path / "j.jsonl", [{"type": "judgment", "query": "q", "doc_id": "a", "grade": 1}])
    found = run("compare", write(tmp_path / "log.jsonl", log), new, "--judgments", grades, "--format", "json")
    [moved] = json.loads(found.stdout)["pairs"][0]["moved"]
    assert [result["id"] for result in moved["baseline_results"]] == ["a", "b"]


def test_a_candidate_that_is_named_twice_is_tested_once(tmp_path):
    new = write(tmp_path / "new.jsonl", searches(BAD))
    assert len(monitor.compare(GOOD, new, new, judgments=GRADES, measures=["RR"]).comparisons) == 1


def test_comparing_files_imports_no_http_client_no_scipy_and_no_feature(tmp_path, ratings):
    log = write(tmp_path / "a.jsonl", searches(GOOD))
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "monitor",
        "compare",
        log,
        log,
        "--judgments",
        ratings,
    ]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "numpy" in imported and "aiohttp" not in imported and "scipy.special" not in imported
    assert "features.alarm.analysis" not in imported
