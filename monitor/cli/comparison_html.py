"""A comparison as one HTML file, in which each query opens to its two result lists."""

from html import escape

from monitor.cli.comparison_tables import TextTable, notes, query_tables, sides_table, verdict_tables
from monitor.core.scoring.layout import Record
from monitor.web.page import assets

_TONES = {"better": "good", "worse": "bad"}
_STYLE = """
main > * + * { margin-top: 14px; }
td ol { margin: 0; padding-left: 2.2em; }
.sides td { vertical-align: top; width: 50%; }
"""


def html_page(report: Record) -> str:
    parts: list[str] = []
    for pair in report["pairs"]:
        parts += map(_html_table, verdict_tables(report, pair))
        parts += (f"<p>{escape(note)}</p>" for note in notes(report, pair))
        parts += (_html_queries(each, pair) for each in query_tables(pair))
    parts.append(_html_table(sides_table(report)))
    policy = assets.policy("'none'")
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f"<title>searchmon compare</title>\n<style>{assets.styles()}{_STYLE}</style>\n"
        f"<main>\n<h1>searchmon compare</h1>\n{''.join(parts)}</main>\n</html>"
    )


def _html_table(each: TextTable) -> str:
    def line(tag: str, cells: list[str]) -> str:
        kinds = [
            _TONES.get(cell, "") if at < each.text_columns else "number" for at, cell in enumerate(cells)
        ]
        return (
            "<tr>"
            + "".join(
                f'<{tag} class="{kind}">{escape(cell)}</{tag}>'
                for kind, cell in zip(kinds, cells, strict=True)
            )
            + "</tr>"
        )

    body = "".join(line("td", row) for row in each.rows)
    return _card(each.title, f'<div class="scrolls"><table>{line("th", each.header)}{body}</table></div>')


def _html_queries(each: TextTable, pair: Record) -> str:
    parts: list[str] = []
    for (text, *figures), query in zip(each.rows, each.queries, strict=True):
        before, after = query["baseline_results"], query["candidate_results"]
        summary = ", ".join(f"{name} {value}" for name, value in zip(each.header[1:], figures, strict=True))
        parts.append(
            f"<details{'' if parts else ' open'}>"
            f'<summary>{escape(text)} <span class="muted">{escape(summary)}</span></summary>'
            '<table class="sides">'
            f"<tr><th>{escape(pair['baseline'])}</th><th>{escape(pair['candidate'])}</th></tr>"
            f"<tr><td>{_html_list(before, after)}</td><td>{_html_list(after, before)}</td></tr>"
            "</table></details>"
        )
    return _card(each.title, "".join(parts))


def _html_list(results: list[Record], others: list[Record]) -> str:
    shared, items = {each["id"] for each in others}, []
    for each in results:
        grade = "unjudged" if each["grade"] is None else f"grade {each['grade']:g}"
        tone = "muted" if each["grade"] is None else "good" if each["grade"] > 0 else "bad"
        items.append(
            f'<li>{escape(each["title"] or "")} <span class="mono">{escape(each["id"])}</span>'
            f' <span class="{tone}">{grade}</span>'
            + ("</li>" if each["id"] in shared else ' <span class="badge info">only here</span></li>')
        )
    return f"<ol>{''.join(items)}</ol>" if items else '<p class="muted">No results.</p>'


def _card(title: str, body: str) -> str:
    return f'<div class="card"><h3>{escape(title)}</h3>{body}</div>\n'
