import os
import resource
import subprocess
import sys

import numpy as np

from monitor.runtime import scratch
from tests.support.core import as_records, search


def test_arrays_come_back_from_memory_and_from_the_file():
    rng, file = np.random.default_rng(1), scratch.ScratchFile()
    arrays = [rng.integers(0, 2**62, size) for size in (0, *rng.integers(1, 150_000, 24))]
    offsets = [file.append(array) for array in arrays]
    for offset, array in zip(offsets[::-1], arrays[::-1], strict=True):
        assert np.array_equal(file.read(offset, len(array), np.int64), array)
    file.close()


def test_a_full_temporary_folder_is_not_blamed_on_the_log(tmp_path):
    results = [str(rank) for rank in range(1000)]
    (log := tmp_path / "log.jsonl").write_bytes(
        b"\n".join(as_records(search(n, 0, results) for n in range(600)))
    )
    done = subprocess.run(
        [sys.executable, "-m", "monitor", "report", log],
        capture_output=True,
        text=True,
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2**22, 2**22)),
    )
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("searchmon: cannot write a temporary file in ")
    assert "Traceback" not in done.stderr
