"""The report as tables."""

from collections.abc import Callable, Iterable
from typing import Any

from rich.console import Console, RenderableType

from monitor.outputs.terminal.alarms import alarm_texts
from monitor.outputs.terminal.experiments import experiment_tables, position_tables
from monitor.outputs.terminal.findings import finding_texts
from monitor.outputs.terminal.queries import query_tables
from monitor.outputs.terminal.scores import score_tables
from monitor.settings import Settings

Section = Callable[[dict[str, Any], Settings], Iterable[RenderableType]]

_SECTIONS: list[Section] = [
    score_tables,
    alarm_texts,
    experiment_tables,
    position_tables,
    query_tables,
    finding_texts,
]
_WIDTH_OF_A_PIPE = 10_000


def print_tables(report: dict[str, Any], settings: Settings) -> None:
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _WIDTH_OF_A_PIPE
    for section in _SECTIONS:
        for part in section(report, settings):
            console.print()
            console.print(part)
