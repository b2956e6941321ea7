"""TREC DL 2019, through a real broker and `searchmon serve`, as a real Prometheus sees it."""

import csv
import gzip
from collections import defaultdict

import pytest

from tests.support.prometheus import Prometheus

MEASURES = ("P@10", "R@10", "AP", "RR", "nDCG@10")


def rows(path, separator=None):
    return [line.split(separator) for line in gzip.decompress(path.read_bytes()).decode().splitlines()]


def searches(run, path, topics):
    scored = defaultdict(list)
    for topic, _, doc, _, score, _ in rows(path):
        scored[topic].append((float(score), doc))
    for topic, results in scored.items():
        yield {
            "type": "search",
            "search_id": f"{run}/{topic}",
            "query": topics[topic],
            "results": [doc for _, doc in sorted(results, reverse=True)],
            "segment": {"run": run},
        }


def test_six_runs_have_the_scores_of_trec_eval(shared, kafka, serve, prometheus, tmp_path):
    folder, topic = shared / "data" / "trec" / "dl19", kafka.topic(3)
    topics = dict(rows(folder / "topics.tsv.gz", "\t"))
    judgments = [
        {"type": "judgment", "query": topics[number], "doc_id": doc, "grade": int(grade)}
        for number, _, doc, grade in rows(folder / "qrels.txt.gz")
    ]
    kafka.send(topic, judgments)
    for path in (folder / "runs").iterdir():
        kafka.send(
            topic, searches(path.name.split(".")[0], path, topics), key=lambda event: event["search_id"]
        )
    with gzip.open(folder / "expected.tsv.gz", "rt") as table:
        expected = {
            (row["run"], row["measure"]): float(row["value"])
            for row in csv.DictReader(table, delimiter="\t")
            if (row["rel"], row["query"]) == ("1", "all") and row["measure"] in MEASURES
        }

    hold = ("--feedback-window", "1s", "--lateness", "2s", "--keystroke-window", "0s")
    process = serve("--kafka", kafka.address, "--topic", topic, *hold)
    with Prometheus(prometheus, tmp_path, [process.url.removeprefix("http://")]) as server:
        process.wait_for(lambda: server.query('searchmon_searches_total{dimension="all"} == 6 * 43'))
        found = server.query('searchmon_score{basis="judgments", window="total", dimension="run"}')
    scores = {(of["segment"], of["measure"]): value for of, value in found if of["measure"] in MEASURES}
    assert (len(scores), round(scores["bm25", "nDCG@10"], 4)) == (30, 0.5058)
    assert scores == pytest.approx(expected, abs=1e-9)
