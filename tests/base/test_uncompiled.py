"""A kernel gives the same bits uncompiled as compiled. Hashes are stored, so close is not enough."""

import sys

import numpy as np
import pyarrow as pa
import pytest

import monitor
from monitor.base import jit
from monitor.base.hashing import PADDING, find_byte, hash_bytes, mix
from monitor.base.jit import kernel
from monitor.core.join.user_history import past_queries
from monitor.features.alarm import examples, losses
from monitor.formats.columnar.lists import json_lists
from monitor.runtime import whole_log
from tests.properties.agreement import run_report, schedule_of, settings_of, write
from tests.support import alarm, both_ways
from tests.support.core import Live, decode, search
from tests.support.messy import messy_log, scattered

RECORD = np.dtype([("small", "u1"), ("single", "f4"), ("wide", "i8"), ("table", "i4", (2, 2))])


@pytest.fixture(autouse=True)
def compare_every_call(monkeypatch):
    monkeypatch.setattr(jit.Kernel, "__call__", both_ways.call_both_ways)


def test_every_kernel_agrees_in_every_call(tmp_path, monkeypatch):
    monkeypatch.setattr(whole_log, "ROUND_RECORDS", 100)  # these bring on what only a long log does
    monkeypatch.setattr(examples, "_MOST_BLOCKS", 1)
    monkeypatch.setattr(losses, "_SMALLEST_LOG", 100)
    for seed in range(2):
        log = scattered(messy_log(seed, searches=30), seed, moments=10)
        run_report(settings_of(log, tmp_path), write(tmp_path / "log.jsonl", log.events))
        schedule_of(log, tmp_path, seed, partitions=2, crashes=0.02).run()

    edited = alarm.judgments(minute=alarm.FAULT_AT + 5, grades=(3, 2, 1, 1, 0, 0, 0, 0, 0, 0))
    assert alarm.reported([*alarm.judgments(), *alarm.site(fault=alarm.reverse, gap=2), *edited])["alarms"]

    batch = decode([search(1, query="q", user_id=1)])
    past_queries(batch.rows, batch.words)
    (live := Live()).send([search(1)])
    live.wait(200)
    live.stream.worker.joiner.knows_any(batch.words)
    monitor.evaluate([["a", "b", "a"]], [{"b": 1, "a": 2}], ["AP"])
    lists = pa.array([["a", "b"], [], None])
    json_lists(lists, lists.values, np.arange(3))

    unused = [
        f"{module}.{name}"
        for module in sorted(sys.modules)
        if module.startswith("monitor.")
        for name, each in vars(sys.modules[module]).items()
        if type(each) is jit.Kernel and "uncompiled" not in vars(each)  # which its first use fills
    ]
    assert not unused, f"call these kernels here too: {unused}"


@kernel
def _hash(text, numbers, hashes):
    for at in range(len(numbers)):
        hashes[at, 0] = mix(numbers[at] * 3, numbers[at - 1])
        hashes[at, 1] = hash_bytes(text, at, at + at % 40)
        hashes[at, 2] = find_byte(text, at, text[at + at % 40])


def test_hashes_agree_at_the_ends_of_the_range():
    random = np.random.default_rng(1)
    numbers = np.append(random.integers(-(2**63), 2**63, 500), [0, -1, 2**63 - 1, -(2**63)])
    _hash(
        np.frombuffer(random.bytes(600) + PADDING, np.uint8), numbers, np.zeros((len(numbers), 3), np.int64)
    )


@kernel
def _store(numbers, narrow, rows):
    for at in range(len(numbers)):
        row = rows[at]
        row.small = row.table[1, at % 2] = narrow[at] = numbers[at]
        row.single, row.wide = numbers[at] / 4, row.small * 2**62 + narrow[at] * narrow[at]
        narrow[at] += np.float32(row.single).view(np.uint32)
    rows[0] = rows[-1]


def test_numbers_are_widened_when_read_and_cut_when_stored():
    numbers = np.array([0, 255, 256, -1, 2**15, 2**31, 2**53 + 1, -(2**63)])
    _store(numbers, np.zeros(2 * len(numbers), np.int16)[::2], np.zeros(len(numbers), RECORD))


@kernel
def _overflow(numbers):
    return numbers[0] * 4


def test_the_comparison_notices_a_kernel_that_breaks_the_rules():
    with pytest.raises(AssertionError, match="_overflow differs"):
        _overflow(np.array([2**62]))
