import gzip
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from monitor import Metric, SettingError, UserError, evaluate, report
from monitor.cli import main
from monitor.simulator import log
from monitor.simulator.traffic import Traffic
from tests.support.measures import EVERY

SEARCH = {"type": "search", "search_id": 1, "query": "shoes", "results": ["a", "b"]}
CLICK = {"type": "click", "search_id": 1, "doc_id": "b"}


def values(found, basis="clicks"):
    scores = (score for score in found.scores if (score["dimension"], score["basis"]) == ("all", basis))
    return {score["measure"]: score["value"] for score in scores}


def test_dicts_lines_and_files_give_what_the_command_prints(tmp_path):
    events = list(log.events(Traffic(seed=2, searches=1500)))
    lines = [json.dumps(event) + "\n" for event in events]
    path = tmp_path / "events.jsonl.gz"
    path.write_bytes(gzip.compress("".join(lines).encode(), 1))
    options = [word for name in EVERY for word in ("-m", name)]
    printed = CliRunner().invoke(main, ["report", str(path), "--format", "json", "--by", "device", *options])
    right = json.loads(printed.stdout)
    assert {score["measure"] for score in right["scores"]} == set(EVERY)
    for source in (events, iter(lines), map(str.encode, lines), path, str(path)):
        assert json.loads(json.dumps(report(source, measures=list(EVERY), by="device").json)) == right


@pytest.mark.parametrize("basis", ["judgments", "clicks"])
def test_events_rankings_and_metrics_agree_on_every_measure(basis):
    rng = np.random.default_rng(3)
    rankings = [rng.integers(15, size=rng.integers(9)).tolist() for _ in range(150)]  # with repeats
    scale = [-1, 0, 0, 0.5, 1, 3] if basis == "judgments" else [1, 2, 3]
    grades = [
        {doc: rng.choice(scale).item() for doc in rng.integers(15, size=rng.integers(7)).tolist()}
        for _ in rankings
    ]
    events = [{"type": "search", "search_id": at, "results": row} for at, row in enumerate(rankings)]
    for at, of_search in enumerate(grades):
        for doc, grade in of_search.items():
            action = {1: "click", 2: "add_to_cart", 3: "purchase"}.get(grade)
            said = (
                {"type": "judgment", "grade": grade}
                if basis == "judgments"
                else {"type": "click", "action": action}
            )
            events.append({"search_id": at, "doc_id": doc, **said})
    names = [name for name in EVERY if basis in EVERY[name].bases]
    right = values(report(events, measures=names), basis)

    ranked = [name for name in names if EVERY[name].kind != "behaviour"]
    got = evaluate(rankings, grades, ranked, basis=basis).values
    for name in set(names) - set(ranked):
        metric = Metric(name)
        for of_search, row in zip(grades, rankings, strict=True):
            seconds = 0 if of_search else np.nan
            metric.update(of_search, row, purchased=3 in of_search.values(), first_click_seconds=seconds)
        got[name] = metric.get()
    assert got == pytest.approx(right, abs=1e-10)
    assert len(right) == len(names)


def test_records_of_a_data_frame_are_events():
    search = SEARCH | {"results": np.array([7, 8, 9]), "timestamp": pd.Timestamp("2027-01-02 10:00:00")}
    by_id = CLICK | {"doc_id": 8, "timestamp": pd.Timestamp("2027-01-02 10:00:04")}
    by_position = {"type": "click", "search_id": 1, "position": 3, "timestamp": by_id["timestamp"]}
    frame = pd.DataFrame([search, by_id, by_position])
    for records in (frame.to_dict("records"), frame.convert_dtypes().to_dict("records")):
        found = report(records, measures=["RR", "P", "TimeToFirstClick"])
        assert found.rejected == []
        assert values(found) == {"RR": 0.5, "P": pytest.approx(2 / 3), "TimeToFirstClick": 4}


def test_a_bad_event_is_named_and_costs_only_itself(caplog):
    filler = [{"type": "marker", "text": "x", "notes": "x" * 5000}] * 1500  # more than one batch
    found = report(
        [SEARCH, "{", *filler, {"type": "click", "search_id": object()}, "\ud800", 7, CLICK], measures="RR"
    )
    assert values(found) == {"RR": 0.5}
    assert [place for place, _, _ in found.rejected] == [f"events[{at}]" for at in (1, 1502, 1503, 1504)]
    assert found.events["dropped"]["malformed"] == 4
    assert "events[1]: malformed" in caplog.text


def test_judgment_files_are_paths(tmp_path):
    path = tmp_path / "judgments.jsonl"
    path.write_text('{"type":"judgment","query":"shoes","doc_id":"a","grade":2}\n')
    assert values(report([SEARCH], judgments=[path], measures="CG"), "judgments") == {"CG": 2}


@pytest.mark.parametrize(
    ("events", "settings", "error", "said"),
    [
        ([], {}, UserError, "found no search"),
        (["{"], {}, UserError, r"events\[0\]: malformed"),
        (SEARCH, {}, UserError, "got one dict"),
        (pd.DataFrame([SEARCH]), {}, UserError, "got one DataFrame"),
        ("absent.jsonl", {}, UserError, "absent.jsonl"),
        ([SEARCH], {"measures": "ncdg"}, SettingError, "nDCG"),
        ([SEARCH], {"feedback_windw": "1m"}, SettingError, "feedback_window"),
        ([SEARCH], {"collection_size": 1}, SettingError, "collection.size"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(events, settings, error, said):
    with pytest.raises(error, match=said):
        report(events, **settings)


def test_what_only_the_command_takes_is_refused(tmp_path):
    with pytest.raises(SettingError, match="exit code"):
        report([SEARCH], fail_under=["RR=0.9"])
    with pytest.raises(SettingError, match="already set"):
        report([SEARCH], measures=["RR"], measure=["AP"])
    with pytest.raises(UserError, match="give one path"):
        report([tmp_path / "a.jsonl", tmp_path / "b.jsonl"])
