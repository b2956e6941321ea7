import shutil

import msgspec
import numpy as np
import pytest

from monitor.base.errors import UserError
from monitor.base.stored import as_rows, pack, unpack
from monitor.ledger import sqlite
from monitor.ledger.entry import Commit, Entry
from monitor.ledger.migrations import FORMAT, Migration, Steps
from monitor.ledger.sqlite import SqliteLedger
from tests.support import service_state
from tests.support.core import Live, score, search
from tests.support.service import Clock

SECRET = np.random.default_rng(1).bytes(40)  # random, so that compression leaves it as it is
REMOVES_SECRETS = Steps(
    worker_state={"ids": lambda value: value.replace(SECRET, b"") + b"!", "users": lambda _: None},
    parts={"private": lambda _: None},
)


@pytest.fixture
def ledger(tmp_path):
    """In format 1, with SECRET in its rows, in its free pages and in its write-ahead log."""
    ledger = SqliteLedger(tmp_path / "ledger")
    ledger._database.execute("PRAGMA secure_delete = OFF")
    for pending, changes in (
        (4, {"ids/1": b"kept" + SECRET, "users": SECRET, "gone": SECRET * 5000, "other": b"same"}),
        (1, {"gone": None}),
    ):
        counts, parts = {"read/click": 10, "dropped/late": 1}, {"private": SECRET, "public": b"same"}
        ledger.commit(Commit(Entry("all", 0, 0, 0, pending, counts, [], [], parts), changes))
    yield ledger
    ledger.close()


def assert_upgraded_once(ledger, folder):
    assert ledger.worker_state() == {"ids/1": b"kept!", "other": b"same"}
    found = [(entry.counts["used"], entry.parts) for entry in ledger.entries()]
    assert found == [(10 - 1 - 4, {"public": b"same"}), (10 - 1 + 3, {"public": b"same"})]
    assert [path.name for path in folder.iterdir() if SECRET in path.read_bytes()] == []


def test_a_stored_judgment_still_applies_to_a_segment_that_is_not_in_nfkc():
    segment, live = {"city": "\uff2bo\u0308ln"}, Live()
    live.send([{"type": "judgment", "query": "q", "doc_id": "b", "grade": 1, "segment": segment}])
    live.wait(10)
    stored = msgspec.msgpack.decode(live.stored["judgments/0000"])
    stored["scopes"] = {1: [-4785566707389535815]}  # the hash that 0.1.0 gave this segment
    live.stored["judgments/0000"] = pack(stored)
    live.restart()
    live.send(
        [search("s", 0, query="q", segment=segment), search("t", 0, query="q", segment={"city": "Bonn"})]
    )
    live.wait(200, 100)
    report = live.report()
    assert [score(report, "RR", "judgments", key=key) for key in ("value", "searches")] == [0.5, 1]


def test_an_upgrade_is_made_once_and_leaves_no_old_bytes(ledger, tmp_path):
    assert SECRET in (tmp_path / "ledger-wal").read_bytes()
    for _ in range(2):
        ledger.upgrade(Migration([REMOVES_SECRETS]))
        assert_upgraded_once(ledger, tmp_path)


def test_an_upgrade_that_fails_halfway_changes_nothing(ledger, tmp_path):
    before = ledger.worker_state(), list(ledger.entries())
    with pytest.raises(ZeroDivisionError):
        ledger.upgrade(Migration([REMOVES_SECRETS, Steps(parts={"public": lambda _: 1 / 0})]))
    assert (ledger.worker_state(), list(ledger.entries())) == before
    ledger.upgrade(Migration([REMOVES_SECRETS]))
    assert_upgraded_once(ledger, tmp_path)


def test_old_bytes_that_an_interrupted_upgrade_left_are_erased_by_the_next(ledger, tmp_path, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(sqlite, "_ERASE_OLD_BYTES", "SELECT interrupted")
        with pytest.raises(UserError, match="cannot upgrade"):
            ledger.upgrade(Migration([REMOVES_SECRETS]))
    ledger.upgrade(Migration([REMOVES_SECRETS]))
    assert_upgraded_once(ledger, tmp_path)


def test_an_upgraded_folder_says_its_format_and_accounts_for_every_event(service, tmp_path):
    shutil.unpack_archive(service_state.archive(1), tmp_path, filter="data")
    for _ in range(2):
        running = service(clock=Clock(service_state.STOPPED_AT))
        events = running.report()["events"]
        running.stop()
        assert min(events["used"], events["pending"]) > 0
        assert events["read"] == events["used"] + events["pending"] + sum(events["dropped"].values())
    assert (tmp_path / "state" / "format").read_text() == f"{FORMAT}\n"


@pytest.mark.parametrize(
    "fields", [[("time", "i8"), ("id", "i8")], [("id", "i8"), ("time", "f8")], [("id", "i8"), ("due", "i8")]]
)
def test_a_stored_array_with_swapped_retyped_or_renamed_fields_is_refused(fields):
    expected = np.dtype([("id", "i8"), ("time", "i8")])
    assert as_rows(unpack(pack(np.array([(1, 2)], expected)), np.ndarray), expected).tolist() == [(1, 2)]
    with pytest.raises(UserError, match="where id, time are expected"):
        as_rows(unpack(pack(np.zeros(1, fields)), np.ndarray), expected)
