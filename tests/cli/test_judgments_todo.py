import csv
import io
import json
import math
from collections import Counter

from click.testing import CliRunner

from monitor.cli import main
from monitor.simulator import log
from monitor.simulator.traffic import Traffic
from tests.support.core import score, search


def invoke(tmp_path, events, *arguments):
    path = tmp_path / "events.jsonl"
    path.write_text("\n".join(map(json.dumps, events)))
    result = CliRunner().invoke(main, [*map(str, arguments), str(path)])
    assert result.exit_code == 0, result.output
    return result


def rows_of(text):
    header, *rows = csv.reader(io.StringIO(text))
    assert header == ["query", "docid", "rating"]
    return rows


def exposures(events):
    judged = {(event["query"], event["doc_id"]) for event in events if event["type"] == "judgment"}
    seen = Counter()
    for event in events:
        if event["type"] == "search" and not event.get("refined"):
            for rank, doc in enumerate(event["results"][:10], 1):
                if (pair := (" ".join(event["query"].lower().split()), doc)) not in judged:
                    seen[pair] += 1 / math.log2(rank + 1)
    return seen


def test_pairs_are_those_of_a_plain_count(tmp_path):
    events = list(log.events(Traffic(searches=2000, refined=True, ab_test=True)))
    seen = exposures(events)
    rows = rows_of(invoke(tmp_path, events, "judgments", "todo", "--limit", 300).stdout)
    assert rows == [
        [*pair, ""] for pair in sorted(seen, key=lambda pair: (-round(seen[pair], 6), pair))[:300]
    ]


def test_a_rated_file_is_read_back_and_holds_no_formula(tmp_path):
    events = [
        search(1, results=["007", "-x", "007"], query='=HYPERLINK("a,b")'),
        search(2, results=[5], query="é"),
    ]
    rows = rows_of(invoke(tmp_path, events, "judgments", "todo").stdout)
    assert rows == [['\'=hyperlink("a,b")', "007", ""], ["é", "5", ""], ['\'=hyperlink("a,b")', "'-x", ""]]
    with (rated := tmp_path / "rated.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(
            [["query", "docid", "rating"], *([query, doc, 1] for query, doc, _ in rows)]
        )
    report = invoke(tmp_path, events, "report", "--judgments", rated, "--format", "json")
    assert score(json.loads(report.stdout), "Judged@10", "judgments") == 1
    again = invoke(tmp_path, events, "judgments", "todo", "--judgments", rated)
    assert rows_of(again.stdout) == []
    assert "Every result in the top ten has a judgment" in again.stderr


def test_the_download_agrees_on_the_head_and_drops_what_was_judged_since(service):
    running = service()
    events = list(log.events(Traffic(searches=3000, start=running.clock.now - 3_600_000)))
    running.post(events)
    rows = rows_of(running.drain().get("/v1/judgments/todo").text)
    assert [tuple(row[:2]) for row in rows[:5]] == [pair for pair, _ in exposures(events).most_common(5)]
    query, doc, _ = rows[0]
    judged = {"type": "judgment", "query": query, "doc_id": doc, "grade": 0}
    running.post([judged, {"type": "search", "search_id": "again", "query": query, "results": [doc]}])
    assert rows[0] not in rows_of(running.advance(3_600_000).get("/v1/judgments/todo").text)
    assert running.get("/v1/judgments/todo?window=never").status == 400
