import random

from monitor.formats.native import Native
from monitor.runtime import spool
from monitor.runtime.offline import Offline
from monitor.settings import Settings
from monitor.simulator import log
from monitor.simulator.traffic import Traffic
from tests.support.core import NOON, offline_report


def test_a_shuffled_log_is_sorted_on_disk_and_scores_the_same(monkeypatch):
    lines = list(log.lines(Traffic(seed=4, searches=20_000, keystrokes=True, pages=True)))
    expected = offline_report(lines)
    random.Random(1).shuffle(lines)
    monkeypatch.setattr(spool, "_MOST_OVERLAP", 2**21)
    monkeypatch.setattr("monitor.runtime.offline.ROUND_RECORDS", 2000)
    offline, most_pending = Offline(Settings(), NOON), []
    for start in range(0, len(lines), 1000):
        offline.add(Native().parse(lines[start : start + 1000]))
        offline.flush()
    report = offline.finish(
        lambda share: most_pending.append(offline.worker.joiner.pending.load()[1])
    ).report()
    assert (report["events"], report["confusion"]) == (expected["events"], expected["confusion"])
    assert [round(each["value"], 9) for each in report["scores"]] == [
        round(each["value"], 9) for each in expected["scores"]
    ]
    assert 0 < max(most_pending) < len(lines) / 4
