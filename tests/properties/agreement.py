"""Runs a messy log through the product, and compares a JSON report with the oracle."""

import json
from collections import Counter

import pytest
from click.testing import CliRunner

from monitor.cli import main
from monitor.settings import Settings
from monitor.settings.core import DEFAULT_MEASURES
from tests.support.oracle import CELLS, Oracle
from tests.support.schedule import Schedule

MEASURES = (*DEFAULT_MEASURES, "Conversion")


def write(path, events):
    path.write_text("".join(json.dumps(event) + "\n" for event in events))
    return str(path)


def settings_of(log, folder):
    judgments = [write(folder / "judgments.jsonl", log.judgment_file)] if log.judgment_file else []
    return {**log.settings, "measure": MEASURES, "judgments": judgments}


def run_report(settings, *files):
    options = [
        f"--{name.replace('_', '-')}={value}"
        for name, values in settings.items()
        for value in (values if isinstance(values, list | tuple) else [values])
    ]
    result = CliRunner().invoke(
        main, ["report", *files, "--format", "json", *options], catch_exceptions=False
    )
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def schedule_of(log, folder, seed, **options):
    arrivals = [(time, json.dumps(event, ensure_ascii=False).encode()) for time, event in log.arrivals]
    return Schedule(Settings.of(**settings_of(log, folder)), arrivals, seed, **options)


def oracle_of(log):
    return Oracle(log.events, log.judgment_file, log.rules)


def scores_of(report):
    return {
        (row["dimension"], row["segment"], row["basis"], row["measure"]): (row["value"], row["searches"])
        for row in report["scores"]
        if row["value"] is not None
    }


def confusion_of(report):
    return {
        (row["dimension"], row["segment"], row["basis"], row["cutoff"]): tuple(row[cell] for cell in CELLS)
        for row in report["confusion"]
    }


def differences(found, expected, missing=(0, 0)):
    """{key: (found, expected)}"""
    pairs = {
        key: (found.get(key, missing), expected.get(key, missing)) for key in found.keys() | expected.keys()
    }
    return {
        key: (a, b) for key, (a, b) in sorted(pairs.items()) if a != b and a != pytest.approx(b, rel=1e-9)
    }


def value_differences(report, oracle, *window):
    return differences(scores_of(report), oracle.scores(*window)) | differences(
        confusion_of(report), oracle.confusion(*window), missing=(0, 0, 0, 0)
    )


def account_differences(report, oracle):
    """What lies outside its search's window is `late` to the oracle, and may have any reason in a report."""
    events, dropped = report["events"], Counter(report["events"]["dropped"])
    found = {"read": events["read"], "used": events["used"], "pending": events["pending"]}
    expected = {"read": oracle.read, "used": oracle.read - oracle.dropped.total(), "pending": 0}
    for reason in oracle.dropped.keys() - {"late"}:
        found[reason], expected[reason] = min(dropped[reason], oracle.dropped[reason]), oracle.dropped[reason]
    return differences(found | {"dropped": dropped.total()}, expected | {"dropped": oracle.dropped.total()})
