"""The regression alarm on simulated traffic: false alarms, delay beside river, culprits, and cost."""

import copy
import statistics
import sys
import time

import click
from click.testing import CliRunner

from benchmarks.harness import REPEATS, cpu_seconds, peers_log, table
from monitor.base.times import DAY, HOUR, SECOND
from monitor.cli import main as searchmon
from monitor.features.alarm.analysis import Alarms
from monitor.features.alarm.feed import AlarmObserver
from tests.support import alarm_rivals as rivals
from tests.support.alarm_site import Conditions, Fault, Site, Traffic
from tests.support.alarm_trials import (
    BETWEEN_TRIALS,
    LONGEST_TRIAL,
    MONTH,
    culprits_found,
    false_alarms,
    own_delays,
    until_alarm,
)

# Runs, and months in each. Every run begins with nothing learned.
QUIET = {
    "daily query mix": (Conditions(), 8, 3),
    "judged measure": (Conditions(judged=True), 4, 3),
    "weekly cycle": (Conditions(weekly=True), 6, 4),
    "query turnover (14 days)": (Conditions(query_life=14 * DAY), 6, 3),
    "table eviction (2,048 baselines)": (Conditions(baselines=2048), 6, 3),
    "54 segments": (Conditions(segments=True), 6, 3),
    "4 bots a day": (Conditions(bots_a_day=4), 6, 3),
    "4 workers and bots": (Conditions(workers=4, bots_a_day=4), 4, 3),
    "0.02 searches a second": (Conditions(rate=0.02), 20, 12),
    "20 searches a second": (Conditions(rate=20), 4, 1),
    "200 searches a second": (Conditions(rate=200), 2, 1),
}
STARTS = {
    "0.3 searches a second": (Conditions(rate=0.3), 300),
    "2 searches a second": (Conditions(), 150),
    "54 segments": (Conditions(segments=True), 90),
    "20 searches a second": (Conditions(rate=20), 30),
}
# The most searches that the alarm may take, as a multiple of river's best.
DELAY_TARGETS = {"daily": {0.02: 0.5, 0.05: 0.5, 0.10: 0.6}, "flat": {0.02: 1.5, 0.05: 1.5, 0.10: 1.5}}
MIXES = {"daily": Conditions(), "flat": Conditions(daily_mix=0.0)}


def rival_delays(conditions: Conditions, drops, count: int) -> dict[float, dict[str, float]]:
    months = 12
    tuned = rivals.tuned(rivals.values(Traffic(2000, conditions), months * MONTH), months, adwin_months=3)
    traffic, delays = Traffic(1000, conditions), {drop: {name: [] for name in tuned} for drop in drops}
    for trial in range(count):
        quiet = rivals.values(traffic, BETWEEN_TRIALS + (0 if trial else 8 * DAY))
        for rival in tuned.values():
            rival.drops(quiet)
        for drop in drops:
            faulty = copy.deepcopy(traffic)
            faulty.fault = Fault(drop)
            values = rivals.values(faulty, LONGEST_TRIAL)
            for name, rival in tuned.items():
                delays[drop][name].append(rivals.delay(rival, values))
    return {drop: {name: statistics.median(each) for name, each in delays[drop].items()} for drop in drops}


def quiet_part() -> bool:
    rows = []
    for name, (conditions, runs, months) in QUIET.items():
        count = false_alarms(conditions, runs, months * MONTH)
        rows.append([name, f"{runs} × {months}", count, count / runs / months])
        click.echo(f"{name}: {count} in {runs * months} months", err=True)
    table("False alarms (at most 1 per 30 days)", ["traffic", "runs × months", "alarms", "per 30 days"], rows)
    return all(row[-1] <= 1 for row in rows)


def start_part() -> bool:
    rows = []
    for name, (conditions, runs) in STARTS.items():
        sites = (Site(seed, conditions).run(2 * HOUR) for seed in range(min(runs, 100)))
        delays = [until_alarm(site, Fault(0.2))[0] for site in sites]
        # A drop is found soon or else learned as normal, so the median alone would hide the misses.
        found = statistics.mean(delay < 4 * HOUR / SECOND * conditions.rate for delay in delays)
        rows.append([name, runs, false_alarms(conditions, runs, DAY), found, statistics.median(delays)])
    columns = ["traffic", "first days", "false alarms", "20% drops found in 4 h", "searches to find one"]
    table("The first day", columns, rows)
    return sum(row[2] for row in rows) <= sum(row[1] for row in rows) / 30


def delay_part(count: int = 100) -> bool:
    rows = []
    for mix, targets in DELAY_TARGETS.items():
        own, theirs = own_delays(MIXES[mix], targets, count), rival_delays(MIXES[mix], targets, count)
        for drop, target in targets.items():
            best, adwin = min(theirs[drop], key=theirs[drop].get), list(theirs[drop].values())[-1]
            ratio = own[drop] / theirs[drop][best]
            rows.append([mix, f"{drop:.0%}", own[drop], best, theirs[drop][best], adwin, ratio, target])
    columns = ["query mix", "drop", "searchmon", "river's best", "its delay", "ADWIN", "ratio", "target"]
    table(f"Median searches until a drop is found, {count} trials each", columns, rows)
    return all(row[-2] <= row[-1] for row in rows)


def culprit_part(count: int = 60) -> bool:
    share = culprits_found(Conditions(), count)
    table("Five broken queries", ["trials", "share in the top five", "target"], [[count, share, 0.75]])
    return share >= 0.75


def cost_part() -> bool:
    """Timed within one run, as two runs on a shared machine differ by more than the alarm costs."""
    log, spent = peers_log(), []

    def timed(method):
        def call(*arguments):
            started = time.thread_time()
            result = method(*arguments)
            spent.append(time.thread_time() - started)
            return result

        return call

    for owner, names in ((AlarmObserver, ("observe", "drain")), (Alarms, ("fold", "report"))):
        for name in names:
            setattr(owner, name, timed(getattr(owner, name)))
    arguments = ["report", str(log.events), "--judgments", str(log.judgments), "--format", "json"]
    CliRunner().invoke(searchmon, arguments)  # loads the kernels
    spent.clear()
    whole = sum(cpu_seconds(lambda: CliRunner().invoke(searchmon, arguments), 1) for _ in range(REPEATS))
    row = [whole / REPEATS, sum(spent) / REPEATS, sum(spent) / (whole - sum(spent)), 0.1]
    table("CPU seconds of `report` on the peers' log", ["in all", "the alarm", "added", "target"], [row])
    return row[-2] <= row[-1]


PARTS = {
    "delay": delay_part,
    "culprits": culprit_part,
    "start": start_part,
    "quiet": quiet_part,
    "cost": cost_part,
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
def main(parts: tuple[str, ...]) -> None:
    """Run some parts, or all. Exits 1 if a target is missed."""
    met = [PARTS[part]() for part in parts or PARTS]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
