"""The commands `searchmon simulate`, which writes made-up traffic, and `searchmon demo`, which serves it."""

import contextlib
import dataclasses
import os
import time
from collections.abc import Callable
from typing import Any

import click

from monitor.base.errors import SettingError
from monitor.base.setting_fields import Parser, assignment, count, duration, number
from monitor.base.times import MINUTE, NEVER, format_duration, parse_duration, parse_time
from monitor.cli.options import Command, with_settings
from monitor.settings import Settings, load
from monitor.settings.service import ListenSettings
from monitor.simulator.traffic import DEFAULT_START, MAX_RATE, Fault, Traffic

_SEARCHES = 10_000


def _now() -> int:
    return time.time_ns() // 1_000_000


def _share(written: Any) -> float:
    """
    >>> _share("0.2"), _share("20%")
    (0.2, 0.2)
    """
    share = number(str(written).removesuffix("%")) / (100 if str(written).endswith("%") else 1)
    if not 0 <= share <= 1:
        raise ValueError(f'expected a share from 0 to 1, or from 0% to 100%, got "{written}"')
    return share


def _rate(written: Any) -> float:
    if not 0.001 <= number(written) <= MAX_RATE:
        raise ValueError(f'expected a number from 0.001 to {MAX_RATE}, got "{written}"')
    return number(written)


def _start(written: str) -> int:
    """
    >>> _start("2025-01-06T10:00:00+01:00") == _start("2025-01-06 09:00") == DEFAULT_START
    True
    """
    try:
        start = _now() - parse_duration(written)
    except ValueError:
        try:
            start = parse_time(written.upper())
        except ValueError:
            raise ValueError(
                f'expected a time (2025-01-06T09:00Z) or how long ago (26h), got "{written}"'
            ) from None
    if start < 0:
        raise ValueError(f'"{written}" is before 1970')
    return start


def _option(flag: str, parse: Parser, metavar: str, help: str, **more: Any) -> Callable[[Command], Command]:
    return click.option(flag, type=parse, metavar=metavar, help=help, show_default=True, **more)


@click.command()
@_option(
    "--searches", count, "N", f"How many searches.  [default: {_SEARCHES}, or no limit with the next two]"
)
@_option("--duration", duration, "DURATION", "How much time the traffic covers.")
@click.option("--live", is_flag=True, help="Send each event when its time has come.")
@click.option(
    "--seed", type=click.IntRange(0), default=1, metavar="N", help="The same seed gives the same traffic."
)
@_option(
    "--to", str, "FILE|URL", "A file, - for stdout, http://HOST:PORT or kafka://HOST:PORT/TOPIC.", default="-"
)
@_option("--start", _start, "TIME", "When the traffic starts: a time, or how long ago.")
@_option("--rate", _rate, "N", "Searches a second, on average over a day.", default=2)
@click.option("--keystrokes", is_flag=True, help="Log prefixes while users type.")
@click.option("--pages", is_flag=True, help="Log the second page of a list as an event of its own.")
@click.option("--bots", is_flag=True, help="Add crawlers, with the user ids bot-*.")
@click.option("--refined", is_flag=True, help="Add searches that users re-sorted.")
@click.option("--locale-judgments", is_flag=True, help="Add judgments that hold for locale=de only.")
@click.option("--late-purchases", is_flag=True, help="Delay purchases by up to 20 hours.")
@_option("--fault", _share, "SHARE", "Add a bad release that lowers quality by this share.")
@_option("--fault-after", duration, "DURATION", "When it comes, from the start.  [default: half-way]")
@_option("--fault-for", duration, "DURATION", "How long it lasts.  [default: to the end]")
@_option("--fault-segment", assignment, "KEY=VALUE...", "Break only this device or locale.", multiple=True)
@_option("--fault-query", str, "QUERY...", "Break only these queries.", multiple=True)
@click.option("--ab-test", is_flag=True, help="Give half of the users a better ranker.")
@_option("--interleave", _share, "SHARE", "Interleave both rankers in this share of searches.", default=0)
@_option("--randomize", _share, "SHARE", "Swap results at random in this share of searches.", default=0)
def simulate(to: str, live: bool, start: int | None, **options: Any) -> None:
    """Write seeded traffic of a made-up shop."""
    from monitor.simulator import log, sinks

    fault = {name: options.pop(name) for name in list(options) if name.startswith("fault")}
    if not live and options["duration"] is None:
        options["searches"] = options["searches"] or _SEARCHES
    traffic = Traffic(**options)
    if traffic.interleave + traffic.randomize > 1:
        raise SettingError("--interleave and --randomize add up to more than all searches")
    last_search = log.last_search(traffic)
    if start is None and live:
        start = _now()
    elif start is None and sinks.is_remote(to):  # a service shows recent traffic in its windows
        start = (_now() - last_search - log.longest_delay(traffic)) // MINUTE * MINUTE
    traffic = dataclasses.replace(
        traffic, start=DEFAULT_START if start is None else start, fault=_fault(last_search, **fault)
    )
    settings = load({}, None, os.environ)
    with contextlib.suppress(KeyboardInterrupt) if live else contextlib.nullcontext():
        sinks.send(log.LiveFeed(traffic) if live else log.chunks(traffic), to, settings, live=live)


def _fault(
    last_search: int,
    fault: float | None,
    fault_after: int | None,
    fault_for: int | None,
    fault_segment: tuple[tuple[str, str], ...],
    fault_query: tuple[str, ...],
) -> Fault | None:
    if fault is None:
        if fault_after is not None or fault_for is not None or fault_segment or fault_query:
            raise SettingError("--fault is missing: give the size of the drop, as in --fault 20%")
        return None
    if fault_after is None and last_search == NEVER:
        raise SettingError("--fault-after is missing: traffic without an end has no half-way")
    after = last_search // 2 if fault_after is None else fault_after
    if after > last_search:
        raise SettingError(f"--fault-after: the traffic is over after {format_duration(last_search)}")
    lasting = NEVER if fault_for is None else fault_for
    return Fault(drop=fault, after=after, lasting=lasting, segment=fault_segment, queries=fault_query)


@click.command()
@with_settings(ListenSettings)
def demo(settings: Settings) -> None:
    """Run the service on simulated traffic, with no broker."""
    from monitor.runtime import demo

    demo.demo(settings)
