"""Each limit at its default, just below and far above, against a process whose memory and CPU are capped."""

import gzip
import json
import resource

import psutil
import pytest

from tests.support.service import ServeProcess
from tests.support.service_totals import search

MIB = 2**20
EXTRA_MEMORY = 768 * MIB
EXTRA_CPU_SECONDS = 30

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux's prlimit")


@pytest.fixture(scope="module")
def process(tmp_path_factory):
    running = ServeProcess(state_dir=tmp_path_factory.mktemp("state"))
    try:
        running.wait_until_ready().post([search(0)])
        running.metrics()
        yield running
    finally:
        running.kill()


@pytest.fixture
def capped(process):
    usage = psutil.Process(process.process.pid)
    for limit, most in (
        (resource.RLIMIT_DATA, usage.memory_info().data + EXTRA_MEMORY),
        (resource.RLIMIT_CPU, int(sum(usage.cpu_times()[:2])) + EXTRA_CPU_SECONDS),
    ):
        usage.rlimit(limit, (most, resource.RLIM_INFINITY))
    yield process
    read = process.metrics().read
    assert process.post([search(0)]).status == 200
    process.wait_for(
        lambda: process.metrics().read > read and not any(process.get("/-/ready").json()["lag"].values())
    )
    assert "Traceback" not in process.log


def padded(size, number=1):
    line = json.dumps(search(number, note="")).encode()
    return line.replace(b'""', b'"' + b"x" * (size - len(line)) + b'"')


def outcome(answer):
    assert answer.status == 200, answer.text
    return answer.json()["accepted"], [(each["reason"], each["cause"]) for each in answer.json()["rejected"]]


def test_a_first_score_takes_little_address_space(serve):
    quick = serve("--feedback-window", "1s", "--lateness", "1s", "--keystroke-window", "0s")
    usage = psutil.Process(quick.process.pid)
    usage.rlimit(resource.RLIMIT_DATA, (usage.memory_info().data + EXTRA_MEMORY, resource.RLIM_INFINITY))
    quick.post([search(number, None) for number in range(10_000)])
    quick.wait_for(lambda: quick.metrics().scored == 10_000)
    assert quick.stop() == 0


def test_a_record(capped):
    cause = "it is larger than 1048576 bytes (max_record_bytes)"
    answer = capped.post(b"\n".join([padded(MIB), padded(MIB + 1), padded(28 * MIB)]))
    assert outcome(answer) == (1, [("too_large", cause)] * 2)


def test_a_result_list(capped):
    answer = capped.post([search(size, results=list(range(size))) for size in (10_000, 10_001, 120_000)])
    assert outcome(answer) == (1, [("too_large", "the list passes rank 10000 (max_results)")] * 2)


def test_nesting(capped):
    nested = [padded(0).replace(b'""', b"[" * depth + b"]" * depth) for depth in (100, 500_000)]
    assert outcome(capped.post(b"\n".join(nested))) == (1, [("too_large", "it is nested too deeply")])
    assert outcome(capped.post(b"[" * 30 * MIB))[0] == 0


def test_a_request(capped):
    largest = b"".join(padded(1023, number) + b"\n" for number in range(32 * 1024))
    assert len(largest) == 32 * MIB
    for body in (largest, gzip.compress(largest, 1)):
        assert outcome(capped.post(body)) == (32 * 1024, [])
    bomb = gzip.compress(bytes(16 * MIB)) * 1000
    for body in (largest + b"\n", gzip.compress(largest + b"\n", 1), bomb, iter([largest] * 3)):
        answer = capped._ask("/v1/events", body, None)
        assert (answer.status, "33554432 bytes (max_request_bytes)" in answer.text) == (413, True)


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"{}\n" * 10 * MIB, 413),
        (b"[" + b"{}," * 10 * MIB + b"{}]", 413),
        (b"[" + b"1," * 15 * MIB + b"1]", 200),
    ],
    ids=["lines", "objects", "numbers"],
)
def test_records_in_a_request(capped, body, status):
    answer = capped.post(body)
    assert (answer.status, answer.json().get("accepted", 0)) == (status, 0)
