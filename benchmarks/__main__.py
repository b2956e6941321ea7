"""Runs parts of the benchmark, each in a process of its own."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import click

DEFAULT = ("targets", "shapes", "interfaces")


def _parts() -> dict[str, str]:
    """Every file here that is a program, with the first line of its docstring."""
    sources = {path.stem: path.read_text() for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))}
    return {
        name: (ast.get_docstring(ast.parse(source)) or "").partition("\n")[0]
        for name, source in sources.items()
        if 'if __name__ == "__main__":' in source
    }


PARTS = _parts()


@click.command(epilog="\b\n" + "\n".join(f"{name:14}{summary}" for name, summary in PARTS.items()))
@click.argument("parts", nargs=-1, type=click.Choice([*PARTS, "all"]), metavar="[PART]...")
@click.option("--repeats", type=click.IntRange(1), help="Runs to take the median of.  [default: 3]")
def main(parts: tuple[str, ...], repeats: int | None) -> None:
    """Run the named parts, or `all`. By default: targets, shapes and interfaces."""
    environment = {**os.environ, "BENCH_REPEATS": str(repeats)} if repeats else None
    failed = [
        part
        for part in (PARTS if "all" in parts else parts or DEFAULT)
        if subprocess.run([sys.executable, "-m", f"benchmarks.{part}"], env=environment).returncode
    ]
    if failed:
        raise click.ClickException(f"failed: {', '.join(failed)}")


main(prog_name="python -m benchmarks")
