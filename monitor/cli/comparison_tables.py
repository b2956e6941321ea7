"""Lays out a comparison as tables and notes, and prints them in a terminal."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from monitor.base.plain import printable
from monitor.base.terminal import figure, plain_console, table
from monitor.core.scoring.layout import Record

_NAMED_MISSING = 10
_QUERIES_IN_TERMINAL = 5


class TextTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1
    queries: Sequence[Record] = ()  # one per row, where the rows are queries


def notes(report: Record, pair: Record) -> Iterator[str]:
    """What a reader must know of one pair of sides, beside its figures."""
    for role in ("baseline", "candidate"):
        if missing := pair[f"missing_from_{role}"]:
            named = ", ".join(f'"{query[:80]}"' for query in missing[:_NAMED_MISSING])
            more = ", and more that --format json lists" if len(missing) > _NAMED_MISSING else ""
            yield f"{pair[role]} lacks {len(missing):,} of the queries, which score 0 there: {named}{more}."
    rows = rows_of(report, pair)
    if not rows:
        yield f"No query has a judgment, so there is no verdict on {pair['candidate']}; give --judgments."
    elif open_ := [row["measure"] for row in rows if row["could_overturn"]]:
        which = "every measure" if len(open_) == len(rows) > 1 else ", ".join(dict.fromkeys(open_))
        yield (
            f"Judging the unjudged results could overturn the verdict on {pair['candidate']} for {which}."
            " `searchmon judgments todo` lists them."
        )
    else:
        yield f"Judging the unjudged results would overturn no verdict on {pair['candidate']}."


def print_tables(report: Record) -> None:
    console = plain_console()

    def show(each: TextTable) -> None:
        rows = each.rows[: _QUERIES_IN_TERMINAL if each.queries else None]
        console.print(table(each.title, each.header, rows, text_columns=each.text_columns), "")

    for pair in report["pairs"]:
        for each in verdict_tables(report, pair):
            show(each)
        console.print(*map(printable, notes(report, pair)), "", sep="\n")
        for each in query_tables(pair):
            show(each)
    show(sides_table(report))


def rows_of(report: Record, pair: Record) -> list[Record]:
    return [row for row in report["comparisons"] if row["candidate"] == pair["candidate"]]


def _signed(value: float | None) -> str:
    return "-" if value is None else f"{value:+.4f}"


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def verdict_tables(report: Record, pair: Record) -> Iterator[TextTable]:
    rows = rows_of(report, pair)
    for basis in dict.fromkeys(row["basis"] for row in rows):
        yield TextTable(
            f"{pair['candidate']} against {pair['baseline']}, on {basis}",
            ["measure", "verdict", pair["baseline"], pair["candidate"], "difference", "95% interval", "p",
             "wins", "losses", "ties"],
            [
                [
                    row["measure"], row["verdict"],
                    figure(row["baseline_value"]), figure(row["candidate_value"]),
                    _signed(row["difference"]), f"{_signed(row['low'])} to {_signed(row['high'])}",
                    f"{row['p']:.2g}", *(f"{row[key]:,}" for key in ("wins", "losses", "ties")),
                ]
                for row in rows
                if row["basis"] == basis
            ],
            text_columns=2,
        )  # fmt: skip


def query_tables(pair: Record) -> Iterator[TextTable]:
    header = ["query", pair["baseline"], pair["candidate"], "difference"]
    for changes in pair["changes"]:
        for direction in ("lost", "gained"):
            if queries := changes[direction]:
                rows = [
                    [
                        each["query"],
                        figure(each["baseline_value"]),
                        figure(each["candidate_value"]),
                        _signed(each["difference"]),
                    ]
                    for each in queries
                ]
                title = f"Queries that {direction} most {changes['measure']} on {changes['basis']}"
                yield TextTable(title, header, rows, queries=queries)
    if pair["moved"] and not pair["changes"]:
        rows = [[each["query"], figure(each["overlap"])] for each in pair["moved"]]
        yield TextTable("Queries whose lists moved most", ["query", "overlap"], rows, queries=pair["moved"])


def sides_table(report: Record) -> TextTable:
    overlaps = [None, *(pair["overlap"] for pair in report["pairs"])]
    bases = list(dict.fromkeys(each["basis"] for side in report["sides"] for each in side["judged"]))
    rows = []
    for side, overlap in zip(report["sides"], overlaps, strict=True):
        unjudged = {each["basis"]: each["unjudged"] for each in side["judged"]}
        shares = [side["zero_results"], *map(unjudged.get, bases)]
        rows.append([side["name"], f"{side['queries']:,}", figure(overlap), *map(_percent, shares)])
    header = [
        "side",
        "queries",
        "overlap with baseline",
        "zero results",
        *(f"top ten without {basis}{' grades' * (basis == 'model')}" for basis in bases),
    ]
    return TextTable("The sides", header, rows)
