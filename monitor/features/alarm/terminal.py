"""Alarms and notices as text for the terminal: when search got worse, and which queries did it."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from monitor.base.plain import printable
from monitor.base.terminal import figure, table
from monitor.core.scoring.layout import Record
from monitor.settings import Settings
from monitor.settings.core import ALL

_MOST_EXPLAINED = 5  # alarms with their queries; older ones get their headline alone
_QUERIES = 5
_OTHER_SEGMENTS = 8
_ENDINGS = {
    "recovered": "recovered",
    "new_normal": "was taken as the new normal",
    "judgments_edited": "ended after judgments were edited",
    "segment_dropped": "lost its segment",
}


def tables(report: Record, settings: Settings) -> Iterator[RenderableType]:
    incidents: list[list[Record]] = []
    for alarm in report["alarms"]:
        if alarm["explained_by"] is None:
            incidents.append([])
        incidents[-1].append(alarm)
    for number, (alarm, *others) in enumerate(incidents):
        yield _headline("Alarm", alarm, others, "bold red")
        if number < _MOST_EXPLAINED and alarm["queries"]:
            yield from _queries(alarm["queries"][:_QUERIES])
    for notice in report["alarm_notices"]:
        yield Group(_headline("Not ranking", notice, notice["also_in"], "bold yellow"), notice["text"])
    # Without feedback, as in a TREC run, nobody is waiting for the alarm to learn.
    quiet = ("no_data",) if "click" in report["events"]["types"] else ("no_data", "learning")
    states = [_status(status) for status in report["alarm_status"] if status["state"] not in quiet]
    states += {status["warning"] for status in report["alarm_status"] if status["warning"]} if states else []
    if states:
        yield Group(
            Text("Alarm's status" if incidents else "No alarm", style="bold"), *map(printable, states)
        )


def _where(record: Record) -> str:
    return "all traffic" if record["dimension"] == ALL else f"{record['dimension']}={record['segment']}"


def _headline(kind: str, record: Record, others: list[Record], style: str) -> Group:
    ending = f"{_ENDINGS.get(record['outcome'], 'ended')} at {record['cleared_at']}"
    lines = [
        f"Began at about {record['changed_at']}, was found at {record['fired_at']},"
        f" and {ending if record['cleared_at'] else 'goes on'}."
    ]
    if record["searches"]:
        lines.append(
            f"{figure(record['before'])} → {figure(record['since'])} over {record['searches']:,} searches."
        )
    if share := record["unjudged_share"]:
        lines.append(
            f"About {share:.0%} of the loss is unjudged results; `searchmon judgments todo` lists them."
        )
    lines += [f"Marker at {marker['timestamp']}: {marker['text']}" for marker in record["markers"]]
    if others:
        more = f" and {len(others) - _OTHER_SEGMENTS} more" if len(others) > _OTHER_SEGMENTS else ""
        lines.append(f"It also shows in {', '.join(map(_where, others[:_OTHER_SEGMENTS]))}{more}.")
    title = f"{kind}: {record['measure']} on {record['basis']}, {_where(record)}"
    return Group(Text(printable(title), style=style), *map(printable, lines))


def _queries(queries: list[Record]) -> Iterator[RenderableType]:
    rows = (
        [
            each["query"],
            " ".join(each["search_ids"]),
            *(f"{each['searches']:,}", f"{each['loss']:,.1f}", figure(each["before"]), figure(each["since"])),
        ]
        for each in queries
    )
    header = ["query", "search ids", "searches", "loss", "before", "since"]
    yield table("The queries that lost most", header, rows, text_columns=2)
    lists = [
        [each["query"], when, " ".join(results) or "(no results)"]
        for each in queries
        for when in ("before", "since")
        if (results := each[f"results_{when}"]) is not None
    ]
    if lists:
        yield table("Their top results", ["query", "", "results"], lists, text_columns=3)


def _status(status: Record) -> str:
    name = f"{status['measure']} on {status['basis']}"
    if status["state"] == "held":
        return f"{name} is not watched while feedback is missing."
    if status["state"] == "watching":
        text = f"{name} is watched for drops of {status['smallest_drop']:.0%} or more"
        later = f" ({status['next_drop']:.0%} from {status['learning_until']})" if status["next_drop"] else ""
        return f"{text}{later}."
    until = (
        f"until about {status['learning_until']}" if status["learning_until"] else "and needs more searches"
    )
    return f"{name} is still learning, {until}: no drop can be found before then."
