import json

import pytest

from monitor.base.times import SECOND
from monitor.settings import Settings
from tests.properties.agreement import scores_of
from tests.support.messy import START
from tests.support.schedule import Schedule


@pytest.mark.parametrize("seed", range(10))
def test_runs_of_old_searches_in_a_backlog_cost_no_other_search_its_click(seed):
    events = []
    for number in range(200):
        time = START + number * 10 * SECOND
        events.append((time, {"type": "search", "search_id": number, "timestamp": time, "results": ["a"]}))
        events.append((time, {"type": "click", "search_id": number, "timestamp": time, "doc_id": "a"}))
        for old in range(0 if number % 20 else 12):
            events.append((time, {"type": "search", "search_id": f"{number}-{old}", "timestamp": 86_400}))
    arrivals = [(time, json.dumps(event).encode()) for time, event in events]
    report = Schedule(Settings.of(), arrivals, seed, partitions=2, backlog=True, batch=60).run().report()
    assert report["events"]["dropped"] == {}
    assert scores_of(report)["all", "all", "clicks", "CTR"] == (200 / 320, 320)
