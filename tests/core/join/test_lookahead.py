import numpy as np
import pytest

from monitor.base.times import HOUR, MINUTE, SECOND
from monitor.core.columns.rows import CLICK, ROW, SEARCH
from monitor.core.join import lookahead
from monitor.settings import Settings
from tests.support.core import NOON


@pytest.mark.parametrize(("table", "needlessly_held"), [(2**16, 0), (1000, 0.03), (1, 1)])
def test_no_search_is_held_too_briefly_and_few_too_long(monkeypatch, table, needlessly_held):
    monkeypatch.setattr(lookahead, "_SMALLEST_TABLE", table)
    rng, count = np.random.default_rng(1), 4000
    searches = np.zeros(count, ROW)
    searches["id"] = rng.integers(-(2**63), 2**63 - 1, count)
    searches["kind"], searches["time"] = SEARCH, NOON + 2 * SECOND * np.arange(count)
    clicks, delays = searches.copy(), rng.choice([0, 5 * SECOND, HOUR], count, p=[0.1, 0.8, 0.1])
    clicks["kind"], clicks["time"] = CLICK, searches["time"] + delays
    rows = np.concatenate([searches, clicks]).view(ROW)
    rows = rows[np.argsort(rows["time"], kind="stable")]

    ahead = lookahead.Lookahead(Settings(), len(rows), 0)
    due = np.concatenate([ahead.due_times(batch) for batch in np.array_split(rows, 9)[::-1]][::-1])
    needed = searches["time"] + np.minimum(delays, 30 * MINUTE) + Settings().keystroke_window
    needless = due[rows["kind"] == SEARCH] - needed
    assert needless.min() == 0
    assert np.mean(needless > 0) <= needlessly_held
