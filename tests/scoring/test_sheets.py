import tracemalloc

from tests.support.core import NOON, offline_report, score, search


def test_a_query_that_is_judged_again_and_again_takes_memory_by_its_documents():
    events = []
    for number in range(4000):
        judged = {"query": "q", "doc_id": "a", "grade": number % 2, "timestamp": NOON + number * 1000}
        events += [{"type": "judgment", **judged}, search(number, number - 120, query="q")]
    offline_report(events[:10])  # loads the kernels
    tracemalloc.start()
    try:
        report = offline_report(events)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert score(report, "RR", "judgments") == 0.5
    assert peak < 2**26
