"""The command line.

Help must be quick, so a command is declared in one file, such as report.py, and imports the file that does
its work, such as reporting.py, only when it runs.
"""

import logging
import os
import sys
from typing import Any

import click

from monitor.base.allocator import collect_garbage_rarely
from monitor.base.errors import UserError
from monitor.cli.engines import compare, probe
from monitor.cli.judgments import judge, judgments
from monitor.cli.measures import measures
from monitor.cli.notify import notify
from monitor.cli.report import report
from monitor.cli.serve import serve
from monitor.cli.simulate import demo, simulate


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except UserError as error:
            click.echo(f"searchmon: {error}", err=True)
            sys.exit(error.exit_code)


@click.group(
    cls=_Commands,
    commands=[demo, serve, report, probe, compare, notify, simulate, measures, judge, judgments],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="searchmon")
def main() -> None:
    """How good is search right now, did it just get worse, and which queries are to blame."""
    # Idle BLAS threads spin, and nothing here is large enough to use them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Kernels get arrays sized for the worst case. Huge pages would fill their unused ends too.
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")
    collect_garbage_rarely()
    logging.basicConfig(format="%(message)s", level=logging.WARNING)
    logging.getLogger("monitor").setLevel(logging.INFO)
