import random

import pytest

from monitor.base.times import MINUTE
from monitor.ledger.entry import Commit, Entry, WriteFailed
from monitor.ledger.sqlite import SqliteLedger


def noise(size):
    return random.Random(size).randbytes(size)


def commit(number, changes=None, size=10):
    entry = Entry("all", number, None, 0, 0, {"read/click": 1}, [], [], {"padding": noise(size)})
    return Commit(entry, changes or {})


@pytest.fixture
def ledger(tmp_path):
    ledger = SqliteLedger(tmp_path / "ledger")
    yield ledger
    ledger.close()


def test_entries_keep_their_order_and_changes_add_up(ledger):
    ledger.commit(commit(1, {"a": b"1", "b": b"1", "c": b""}))
    ledger.commit(commit(2, {"a": None, "b": b"2"}))
    assert [entry.stream_time for entry in ledger.entries()] == [1, 2]
    assert (ledger.worker_state(), ledger.snapshot()) == ({"b": b"2", "c": b""}, None)


def test_a_commit_that_does_not_fit_leaves_nothing_and_can_be_repeated(ledger):
    large = commit(1, {"small": b"1", "large": bytes(10**6)})
    ledger._database.execute("PRAGMA max_page_count = 20")
    with pytest.raises(WriteFailed, match="disk is full"):
        ledger.commit(large)
    assert (list(ledger.entries()), ledger.worker_state()) == ([], {})
    ledger._database.execute("PRAGMA max_page_count = 1000")
    ledger.commit(large)
    assert (list(ledger.entries()), ledger.worker_state()) == ([large.entry], large.changes)


def test_a_backlog_is_compacted_once_a_minute_unless_its_entries_grow_large(ledger, monkeypatch):
    monkeypatch.setattr("monitor.ledger.sqlite._EARLY_COMPACTION_BYTES", 9 * 10**6)
    compacted = []
    for second in (0, 1, 59, 60, 61, 62, 63, 64, 65, 66):
        ledger.commit(commit(second, size=2 * 10**6))
        ledger.compact(lambda second=second: compacted.append(second) or b"dump", second * 1000)
    assert compacted == [60, 65]


def test_compaction_writes_no_more_than_the_entries_did_and_the_size_levels_off(ledger, tmp_path):
    dumps, sizes, snapshot_size, entry_size = [], [], 3 * 10**6, 500_000

    def dump():
        dumps.append(number)
        return noise(snapshot_size)

    for number in range(80):
        ledger.commit(commit(number, size=entry_size))
        ledger.compact(dump, number * MINUTE)
        sizes.append((tmp_path / "ledger").stat().st_size)
    assert 1 < len(dumps) <= 1 + 80 * entry_size / snapshot_size
    assert [entry.stream_time for entry in ledger.entries()] == list(range(dumps[-1] + 1, 80))
    assert (len(ledger.snapshot()), sizes[-1]) == (snapshot_size, sizes[40])
