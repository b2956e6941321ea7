import gzip
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from monitor.settings import Settings
from monitor.sources.inbox_files import InboxFile
from monitor.web.intake import MOST_NAMED, Intake
from tests.support.service import START, wait_for
from tests.support.service_totals import click, search, visits

EVENTS = visits(range(3))
LINES = "".join(json.dumps(event) + "\n" for event in EVENTS).encode()
BODIES = {
    "lines": LINES,
    "lines as Windows saves them": b"\xef\xbb\xbf" + LINES.replace(b"\n", b"\r\n\r\n"),
    "array": json.dumps(EVENTS).encode(),
    "indented array": b"\n" + json.dumps(EVENTS, indent=2).encode(),
    "indented objects": "".join(json.dumps(event, indent=2) for event in EVENTS).encode(),
    "gzip": gzip.compress(LINES),
    "two gzip members": gzip.compress(LINES[:50]) + gzip.compress(LINES[50:]),
}


@pytest.mark.parametrize("name", BODIES)
def test_every_spelling_of_a_body_gives_the_same_scores(service, name):
    running = service()
    answer = running.post(BODIES[name], {"Content-Encoding": "gzip"} if name == "gzip" else None)
    assert (answer.status, answer.json()) == (200, {"accepted": 6, "rejected": []})
    metrics = running.drain().metrics()
    assert (metrics.read, metrics.scored, metrics.score("RR")) == (6, 3, 0.5)


def test_mapped_csv_with_its_header(service):
    rules = [{"type": "search", "search_id": "id", "query": "q", "latency_ms": "ms"}]
    running = service(mapping=rules, max_request_bytes=1000)
    answer = running.post(b"id,q,ms\r\n1,lamp,4\r\n2,desk,slow\r\n3,rug,\r\n").json()
    assert (answer["accepted"], [each["line"] for each in answer["rejected"]]) == (2, [3])
    assert running.drain().metrics().scored == 2
    assert running.post(b"id,q,ms\n" + b"1,a,1\n" * 160).status == 413


def test_one_indented_object_and_an_empty_body(service):
    running = service()
    assert running.post(json.dumps(search(1), indent=2).encode()).json()["accepted"] == 1
    assert running.post(b"\n").json() == running.post(b"[]").json() == {"accepted": 0, "rejected": []}
    assert running.drain().metrics().read == 1


def test_rejected_lines_are_named_counted_and_cost_nothing_else(service):
    running = service()
    good = [json.dumps(event).encode() for event in visits([1])]
    lines = [b"[private", good[0], b"", b'{"type":"click"}', b"\xff", b'{"type":"hover"}', good[1]]
    answer = running.post(b"\n".join(lines))
    named = [(each["line"], each["reason"]) for each in answer.json()["rejected"]]
    assert named == [(1, "malformed"), (4, "malformed"), (5, "malformed"), (6, "ignored")]
    assert "search_id" in answer.json()["rejected"][1]["cause"]
    assert (answer.json()["accepted"], "private" in answer.text) == (2, False)
    assert running.drain().report()["events"]["dropped"] == {"ignored": 1, "malformed": 3}
    assert running.metrics().score("RR") == 0.5


def test_a_bad_element_of_an_array_is_dropped_alone(service):
    running = service()
    events = [search(1, query="NaN"), search(2, latency_ms=float("nan")), None, click(1)]
    answer = running.post(json.dumps(events).encode()).json()
    assert (answer["accepted"], [each["line"] for each in answer["rejected"]]) == (2, [2, 3])
    assert running.drain().metrics().score("RR") == 0.5


def test_the_answer_names_a_bounded_number_of_lines(service):
    answer = service().post(b"x\n" * (MOST_NAMED + 5)).json()
    assert (answer["accepted"], answer["rejected"][-1]["line"], answer["rejected_unnamed"]) == (
        0,
        MOST_NAMED,
        5,
    )


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [(gzip.compress(LINES)[:-9], {}, 400), (LINES, {"Content-Encoding": "br"}, 415)],
)
def test_a_body_that_cannot_be_unpacked_stores_nothing(service, body, headers, status):
    running = service()
    answer = running.post(body, headers)
    assert (answer.status, "gzip" in answer.json()["error"]) == (status, True)
    assert running.drain().metrics().read == 0


def test_posts_that_wait_together_share_a_sync_and_get_their_own_answers(service, monkeypatch):
    running, syncs, all_waiting = service(), [], threading.Barrier(2)
    append = InboxFile.append

    def slow_append(file, frame):
        syncs.append(frame.records)
        if len(syncs) == 1:
            all_waiting.wait()
        append(file, frame)

    def post(number):
        return running.post(b"bad\n" * number + json.dumps(search(number)).encode()).json()

    monkeypatch.setattr(InboxFile, "append", slow_append)
    with ThreadPoolExecutor(6) as pool:
        answers = [pool.submit(post, 0)]
        wait_for(lambda: syncs)
        answers += [pool.submit(post, number) for number in range(1, 6)]
        wait_for(lambda: running.service._intake._waiting.qsize() == 5)
        assert not answers[0].done()
        all_waiting.wait()
    assert syncs == [1, 20]
    for number, answer in enumerate(answers):
        assert [each["line"] for each in answer.result()["rejected"]] == list(range(1, number + 1))


def test_what_is_submitted_just_before_a_stop_is_stored():
    blocks, intake = [], Intake(Settings(), lambda: START)
    receipt = intake.submit(line := json.dumps(search(1)).encode() + b"\n")
    intake.close()  # its thread finds the stop already waiting behind the body
    intake.start(SimpleNamespace(append=lambda block, *_: blocks.append(block)))
    assert (receipt.result(30)["accepted"], blocks) == (1, [line])


def test_a_full_inbox_pushes_back_until_it_has_been_scored(service):
    running = service(max_inbox_bytes=200)
    assert running.post(visits(range(10))).status == 200
    refusal = running.post(visits([10]))
    assert (refusal.status, refusal.headers["Retry-After"]) == (429, "1")
    assert "max_inbox_bytes" in refusal.text
    assert running.drain().post(visits([10], running.clock.now)).status == 200
    assert running.drain().metrics().scored == 11


def test_an_unknown_window_is_answered_with_the_nearest(service):
    answer = service().get("/v1/report?window=1hr")
    assert (answer.status, answer.json()) == (400, {"error": 'unknown window "1hr"; did you mean "1h"?'})
