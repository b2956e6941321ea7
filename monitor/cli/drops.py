"""Tells on standard error which records were dropped, and where."""

from collections import Counter

import click

from monitor.base.plain import printable

_PLACES_PER_CAUSE = 5
_MOST_CAUSES = 20


class DropLog:
    """Groups dropped records by cause, and remembers where the first few of each were."""

    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()
        self._places: dict[tuple[str, str], list[tuple[str, str]]] = {}

    def add(self, place: str, reason: str, cause: str) -> None:
        kind = reason, cause.partition(" (byte ")[0]
        if kind not in self._counts and len(self._counts) >= _MOST_CAUSES:
            kind = reason, "other causes"
        self._counts[kind] += 1
        if self._counts[kind] <= (1 if reason == "ignored" else _PLACES_PER_CAUSE):
            self._places.setdefault(kind, []).append((place, cause))

    def print(self) -> None:
        for (reason, kind), places in self._places.items():
            for place, cause in places:
                click.echo(printable(f"{place}: {reason}: {cause}"), err=True)
            if more := self._counts[reason, kind] - len(places):
                click.echo(printable(f"  and {more:,} more: {reason}: {kind}"), err=True)
