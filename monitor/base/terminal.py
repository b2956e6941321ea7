"""Lays out tables and numbers for the terminal, so that all of them look alike."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console, Group
from rich.table import Table
from rich.text import Text

from monitor.base.plain import printable

_WIDTH_OF_A_PIPE = 10_000


def plain_console() -> Console:
    """A console that takes no text for markup, and wraps no line in a pipe."""
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _WIDTH_OF_A_PIPE
    return console


def table(
    title: str, header: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: int = 1
) -> Group:
    """A table under its title. The first `text_columns` hold text, and the others numbers."""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(header):
        grid.add_column(printable(name), justify="left" if index < text_columns else "right", overflow="fold")
    for row in rows:
        grid.add_row(*map(printable, row))
    return Group(Text(printable(title), style="bold"), grid)


def figure(value: float | None) -> str:
    """
    >>> [figure(value) for value in (0.50583, 0.00003, 0, 12345.6, None)]
    ['0.5058', '3.00e-05', '0.0000', '1.23e+04', '-']
    """
    if value is None:
        return "-"
    return f"{value:.4f}" if value == 0 or 0.0005 <= abs(value) < 10_000 else f"{value:.2e}"
