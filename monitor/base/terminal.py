"""Lays out tables and numbers for the terminal, so that all of them look alike."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.segment import Segment
from rich.text import Text

from monitor.base.plain import printable

_WIDTH_OF_A_PIPE = 10_000
_GAP = "  "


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
    lines = [list(map(printable, row)) for row in (header, *rows)]
    return Group(Text(printable(title), style="bold"), _Grid(lines, text_columns))


@dataclass
class _Grid:
    """Rich's own table takes a second per thousand segments, so it only lays out what must be folded."""

    lines: list[list[str]]  # the first is the header
    text_columns: int

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        widths = [max(map(cell_len, column)) for column in zip(*self.lines, strict=True)]
        width = sum(widths) + len(_GAP) * (len(widths) - 1)
        if width > options.max_width or options.ascii_only:
            yield self.folded()
            return
        header, *rows = (_GAP.join(map(self._padded, range(len(line)), line, widths)) for line in self.lines)
        yield Segment(header, console.get_style("table.header"))
        yield Segment("\n".join(["", "─" * width, *rows, ""]))

    def _padded(self, column: int, cell: str, width: int) -> str:
        room = " " * (width - cell_len(cell))
        return cell + room if column < self.text_columns else room + cell

    def folded(self) -> RenderableType:
        from rich import box
        from rich.table import Table

        grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
        for index, name in enumerate(self.lines[0]):
            grid.add_column(name, justify="left" if index < self.text_columns else "right", overflow="fold")
        for row in self.lines[1:]:
            grid.add_row(*row)
        return grid


def figure(value: float | None) -> str:
    """
    >>> [figure(value) for value in (0.50583, 0.00003, 0, 12345.6, None)]
    ['0.5058', '3.00e-05', '0.0000', '1.23e+04', '-']
    """
    if value is None:
        return "-"
    return f"{value:.4f}" if value == 0 or 0.0005 <= abs(value) < 10_000 else f"{value:.2e}"
