"""What the dashboards share: variables, links, the alarm's annotation, and the way to select series."""

from collections.abc import Mapping, Sequence
from typing import Any

from grafana_foundation_sdk.builders import dashboard as builders
from grafana_foundation_sdk.models import dashboard as models
from grafana_foundation_sdk.models.common import DataSourceRef

SOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")
TAG = "searchmon"
PAGE = "http://127.0.0.1:9770"
_IN_SIGHT: Any = None  # the SDK's default placement hides a link or a switch in a menu


def select(metric: str, *matchers: str) -> str:
    """A bare name matches the variable of that name. Users' values may hold quotes, hence the format.

    >>> select("score", "basis", 'cutoff="10"')
    'searchmon_score{job=${job:doublequote}, basis=${basis:doublequote}, cutoff="10"}'
    """
    written = (
        f"{each}=${{{each}:doublequote}}" if each.isidentifier() else each for each in ("job", *matchers)
    )
    return f"searchmon_{metric}{{{', '.join(written)}}}"


def one(expression: str, *by: str) -> str:
    """The reporters of a job export the same series, so their maximum stands for them, never their sum."""
    return f"max by ({', '.join(by)}) ({expression})" if by else f"max({expression})"


def rate(selector: str, *by: str) -> str:
    return one(f"rate({selector}[$__rate_interval])", *by)


def relabel(expression: str, label: str, value: str) -> str:
    return f'label_replace({expression}, "{label}", "{value}", "", "")'


WATCHED = ("measure", "basis", "dimension", "segment")
LEADS = one(select("alarm_leads"), *WATCHED)
BEHIND = f"time() - {one(select('stream_timestamp_seconds'))}"


def _variable(name: str, meaning: str, query: str, default: str | None = None) -> builders.QueryVariable:
    built = (
        builders.QueryVariable(name)
        .label(name.capitalize())
        .description(meaning)
        .datasource(SOURCE)
        .query(query)
        .refresh(models.VariableRefresh.ON_TIME_RANGE_CHANGED)
        .sort(models.VariableSort.NATURAL_ASC)
    )
    return built.current(models.VariableOption(text=default, value=default)) if default else built


def label_variable(
    name: str, meaning: str, selector: str, default: str | None = None
) -> builders.QueryVariable:
    return _variable(name, meaning, f"label_values({selector}, {name})", default)


def ranked_variable(name: str, meaning: str, expression: str) -> builders.QueryVariable:
    """The values of the expression's one label, in the order of their numbers."""
    query = f"query_result(sort({expression}))"
    return _variable(name, meaning, query).regex('/="(.*)"/').sort(models.VariableSort.DISABLED)


def link(title: str, url: str) -> builders.DashboardLink:
    return builders.DashboardLink(title).type(models.DashboardLinkType.LINK).url(url).placement(_IN_SIGHT)


def page_link(title: str, fragment: str = "") -> builders.DashboardLink:
    return link(title, "${page:raw}/" + fragment).target_blank(True)


def _annotation(name: str, colour: str, expression: str) -> builders.AnnotationQuery:
    query = builders.AnnotationQuery().name(name).datasource(SOURCE).expr(expression)
    return query.icon_color(colour).placement(_IN_SIGHT)


def dashboard(
    name: str,
    title: str,
    meaning: str,
    since: str,
    variables: Sequence[Any],
    rows: Mapping[str, Sequence[Any]],
) -> models.Dashboard:
    others = builders.DashboardLink("Dashboards").type(models.DashboardLinkType.DASHBOARDS).tags([TAG])
    page = builders.TextBoxVariable("page").label("Page").default_value(PAGE)
    alarms = (
        _annotation("Alarms", "red", f"{LEADS} == 1")
        .title_format("{{measure}} on {{basis}} has dropped")
        .text_format("{{dimension}}: {{segment}}")
    )
    markers = (
        _annotation("Releases", "blue", f"1000 * {one(select('marker_timestamp_seconds'))}")
        .use_value_for_time(True)
        .title_format("A marker; the page has its text")
    )
    board = (
        builders.Dashboard(title)
        .uid(f"searchmon-{name}")
        .description(meaning)
        .tags([TAG])
        .time(f"now-{since}", "now")
        .refresh("1m")
        .tooltip(models.DashboardCursorSync.CROSSHAIR)
        .links([others.keep_time(True).placement(_IN_SIGHT), page_link("Queries and results")])
        .annotations([alarms, markers])
        .variables(
            [
                builders.DatasourceVariable("datasource").label("Data source").type("prometheus"),
                label_variable("job", "Which installation of searchmon.", "searchmon_events_total"),
                *variables,
                page.current(models.VariableOption(text=PAGE, value=PAGE)).description(
                    "Where your browser finds searchmon's own page."
                ),
            ]
        )
    )
    for heading, panels in rows.items():
        board.with_row(builders.Row(heading))
        for panel in panels:
            board.with_panel(panel)
    built = board.build()
    for number, panel in enumerate(built.panels, 1):
        panel.id_val = number
    return built
