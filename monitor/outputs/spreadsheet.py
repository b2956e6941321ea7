"""CSV that a spreadsheet opens without running any of it."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

from monitor.analysis.unjudged import Pair

_SCORE_COLUMNS = ("dimension", "segment", "basis", "measure", "value", "searches", "stderr")


def as_csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    r"""
    >>> as_csv(["query", "loss"], [["=1+1", -2]])
    "query,loss\r\n'=1+1,-2\r\n"
    """
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(map(_inert, header))
    writer.writerows([_inert(cell) for cell in row] for row in rows)
    return out.getvalue()


def report_csv(report: dict[str, Any], per_query: bool) -> str:
    if not per_query:
        return as_csv(
            _SCORE_COLUMNS, ([score[name] for name in _SCORE_COLUMNS] for score in report["scores"])
        )
    measures = list(dict.fromkeys(mean["measure"] for mean in report["query_means"]))
    runs = ["run"] if any(mean["run"] for mean in report["query_means"]) else []
    columns = [*runs, "query", "basis", "searches", "loss"]
    rows = (
        [*(row[name] for name in columns), *map(row["scores"].get, measures)] for row in report["queries"]
    )
    return as_csv([*columns, *measures], rows)


def todo_csv(pairs: Iterable[Pair]) -> str:
    """Quepid takes these three columns and no other."""
    return as_csv(["query", "docid", "rating"], ([pair.query, pair.doc, ""] for pair in pairs))


def _inert(cell: object) -> object:
    if isinstance(cell, str) and (
        cell.lstrip().startswith(("=", "+", "-", "@")) or cell.startswith(("\t", "\r"))
    ):
        return f"'{cell}"
    return cell
