"""Work in other processes. Each test starts an interpreter, since one with threads does not fork."""

import json
import os
import subprocess
import sys

import pytest

from monitor.simulator import log
from monitor.simulator.traffic import Traffic
from tests.support.files import write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")

REPORT = """
import json, os, sys
from monitor.base import parallel
from monitor.runtime import lines
from monitor.sources.files import opening
from tests.support.files import read_files

lines._WORTH_PROCESSES = lines.BATCH_BYTES = opening.CHUNK_BYTES = 2**12
parallel.cores = lambda: int(sys.argv[1])
forks = []
os.register_at_fork(after_in_parent=lambda: forks.append(1))
read = read_files(*sys.argv[2:], exclude=["query=*a"])
print(json.dumps([len(forks), read.drops, read.report]))
"""

COMPARE = """
import json, os, sys, warnings
import monitor
from monitor.base import parallel

warnings.simplefilter("error", ResourceWarning)
sys.unraisablehook = lambda unraisable: print(unraisable.exc_value)
parallel.cores = lambda: int(sys.argv[1])
forks = []
os.register_at_fork(after_in_parent=lambda: forks.append(1))
compared = monitor.compare(*sys.argv[3:], judgments=sys.argv[2])
print(json.dumps([len(forks), repr(compared)]))
"""

FAILING = """
import os, sys
from monitor.base import parallel

def work(items):
    if (item := next(items)) == 3:
        os._exit(1) if sys.argv[1] == "dies" else int("x")
    return item

parallel.cores = lambda: 2
processes = parallel.Processes(work, 2)
processes.start()
try:
    for result in processes.map(iter([item]) for item in range(9)):
        print(result)
except Exception as error:
    print(type(error).__name__)
try:
    os.wait()
except ChildProcessError:
    print("none-left")
"""


def printed(program, *arguments):
    command = [sys.executable, "-c", program, *arguments]
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1", "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, env=environment).stdout


def test_the_report_and_the_lines_of_drops_do_not_depend_on_the_cores(tmp_path):
    records = [line.rstrip() for line in log.lines(Traffic(seed=2, searches=400, keystrokes=True))]
    records[300:300] = [b"{broken", *[b""] * 9000, b'{"type":"click"}', b'{"type":"marker","text":"v2"}']
    records.append(b'{"type":"judgment","query":"shoes","doc_id":"a","grade":1,"segment":{"device":"tv"}}')
    files = [write(tmp_path / name, b"\n".join(records)) for name in ("a.jsonl", "b.jsonl")]
    (no_forks, *alone), (forks, *spread) = (json.loads(printed(REPORT, cores, *files)) for cores in "12")
    assert (no_forks, forks) == (0, 2)
    assert spread == alone
    assert [place for place, *_ in spread[0]] == [f"{file}:{line}" for file in files for line in (301, 9302)]


def test_a_comparison_of_runs_does_not_depend_on_the_cores(tmp_path):
    pairs = [(query, doc) for query in range(20) for doc in range(12)]
    qrels = write(tmp_path / "qrels", "".join(f"{q} 0 d{doc} {doc % 4}\n" for q, doc in pairs).encode())
    runs = [
        write(
            tmp_path / f"run{step}",
            "".join(f"{q} Q0 d{doc} 1 {(q + doc * step) % 13} tag\n" for q, doc in pairs).encode(),
        )
        for step in (1, 3, 5)
    ]
    (no_forks, alone), (forks, spread) = (json.loads(printed(COMPARE, cores, qrels, *runs)) for cores in "12")
    assert (no_forks, forks) == (0, 2)
    assert spread == alone


@pytest.mark.parametrize(("how", "error"), [("raises", "ValueError"), ("dies", "ChildProcessError")])
def test_a_failing_process_is_noticed_and_none_is_left(how, error):
    assert printed(FAILING, how).split() == ["0", "1", "2", error, "none-left"]
