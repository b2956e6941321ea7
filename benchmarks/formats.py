"""Other event formats against the native one, and the time and memory that a million judgments take."""

import itertools
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.harness import SEARCHMON, WORK, median, past_startup, peers_log, run, table, write_head
from tests.support import dialects

EVENTS = 400_000
QUERIES, PER_QUERY = 20_000, 50
FOLDER = WORK / "formats"
_LOAD = """
import sys
from monitor.runtime.judgment_files import JudgmentFiles
from monitor.scoring.judgments import Judgments
from monitor.settings import Settings
judged = JudgmentFiles(Settings.of(judgments=sys.argv[1])).load()
Judgments(1).replace_files(judged)
print(len(judged.rows))
"""


def _events(name: str) -> tuple[Path, Path]:
    path, head = FOLDER / f"{name}.log", FOLDER / f"{name}.head"
    if not head.exists():
        with peers_log().events.open() as log:
            events = map(json.loads, itertools.islice(log, EVENTS))
            as_csv = name == "csv"
            path.write_bytes(
                dialects.as_csv(events) if as_csv else dialects.as_lines(map(getattr(dialects, name), events))
            )
        write_head(path, head)
    return path, head


def event_formats() -> None:
    config = FOLDER / "mapping.toml"
    config.write_text(f"mapping = '{json.dumps(dialects.MAPPING)}'")
    rows, scores = [], []
    for name in ("native", "ubi", "metarank", "mapped", "algolia", "csv"):
        path, head = _events(name)
        options = [
            "--format",
            "json",
            "--by",
            "device",
            "--by",
            "locale",
            "--judgments",
            peers_log().judgments,
        ]
        options += ["--config", config] if name in ("mapped", "csv") else []
        cost = past_startup([*SEARCHMON, "report", path, *options], [*SEARCHMON, "report", head, *options])
        rows.append([name, path.stat().st_size / 1e6, cost.cpu, path.stat().st_size / 1e6 / cost.cpu])
        scores.append([round(score["value"], 9) for score in json.loads(cost.output)["scores"]])
    columns = ("format", "MB", "CPU s", "MB per CPU s", "share of native")
    table(f"`report` on {EVENTS:,} events", columns, [[*row, row[3] / rows[0][3]] for row in rows])
    if any(found != scores[0] for found in scores):
        sys.exit("the formats give different scores")


def _judged(queries: int) -> Iterator[tuple[str, list[tuple[str, int]]]]:
    for query in range(queries):
        yield (
            f"q{query}",
            [(f"sku-{(query * 7919 + doc * 104_729) % 10**7}", doc % 4) for doc in range(PER_QUERY)],
        )


def _rows(queries: int, form: str) -> str:
    return "".join(form % (query, *pair) for query, pairs in _judged(queries) for pair in pairs)


def _workbench(queries: int) -> str:
    ratings = [
        {"query": query, "ratings": [{"docId": doc, "rating": f"{grade}.000"} for doc, grade in pairs]}
        for query, pairs in _judged(queries)
    ]
    return json.dumps({"judgmentRatings": ratings})


def _rank_eval(queries: int) -> str:
    requests = [
        {
            "id": query,
            "params": {"q": query},
            "ratings": [{"_id": doc, "rating": grade} for doc, grade in pairs],
        }
        for query, pairs in _judged(queries)
    ]
    return json.dumps({"requests": requests})


def _book(queries: int) -> str:
    pairs = _rows(queries, '{"query_text":"%s","doc_id":"%s","judgements":[{"rating":%d.0}]},')
    return f'{{"query_doc_pairs":[{pairs[:-1]}]}}'


_JUDGMENTS: dict[str, Callable[[int], str]] = {
    "qrels": lambda queries: _rows(queries, "%s 0 %s %d\n"),
    "table": lambda queries: "query,docid,rating\n" + _rows(queries, "%s,%s,%d\n"),
    "events": lambda queries: _rows(queries, '{"type":"judgment","query":"%s","doc_id":"%s","grade":%d}\n'),
    "workbench": _workbench,
    "rank_eval": _rank_eval,
    "book": _book,
}


def judgment_formats() -> None:
    rows = []
    for name, write in _JUDGMENTS.items():
        small, large = FOLDER / f"{name}.few", FOLDER / f"{name}.many"
        if not small.exists():
            large.write_text(write(QUERIES))
            small.write_text(write(1))
        startup = run([sys.executable, "-c", _LOAD, small])
        cost = median(lambda path=large: run([sys.executable, "-c", _LOAD, path]))
        if int(cost.output) != QUERIES * PER_QUERY:
            sys.exit(f"{name}: {cost.output.strip()} judgments were loaded")
        rows.append(
            [name, large.stat().st_size / 1e6, cost.cpu - startup.cpu, cost.peak_mb - startup.peak_mb]
        )
    table("Loading a million judgments, past start-up", ("format", "file MB", "CPU s", "peak MB"), rows)


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    event_formats()
    judgment_formats()
