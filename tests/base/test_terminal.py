import io

import pytest
from rich.console import Console

from monitor.base.terminal import table


@pytest.mark.parametrize("text_columns", [1, 2])
@pytest.mark.parametrize("width", [20, 30, 31, 200])
def test_a_table_is_laid_out_as_rich_would(text_columns, width):
    rows = [["商品 größe", "[red]", "1,000"], ["", "e\u0301\x1b", "-"], ["plain", "x", "0.5000"]]
    _, grid = table("Title", ["query", "kind", "loss a day"], rows, text_columns=text_columns).renderables
    printed = []
    for each in (grid, grid.folded()):
        console = Console(file=io.StringIO(), width=width, markup=False, highlight=False)
        console.print(each)
        printed.append(console.file.getvalue())
    assert printed[0] == printed[1]
    assert ("商品 größe  [red]" in printed[0]) == (width >= 29)
