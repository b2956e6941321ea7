import pickle
import random
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import monitor
from monitor import Judgments, SettingError, UserError, evaluate

MEASURES = ["AP", "nDCG@5", "SetP", "Judged", "Specificity@3"]


@pytest.mark.parametrize("base", [0, 2**61 - 20, 2**63 - 50], ids=["small", "past the hash", "largest"])
def test_every_form_of_input_scores_alike(base):
    rng = random.Random(1)
    ids = [[base + doc for doc in rng.sample(range(40), 12)] for _ in range(50)]
    grades = [{base + doc: rng.randrange(3) for doc in rng.sample(range(40), 15)} for _ in ids]
    text = [[str(doc) for doc in row] for row in ids]
    text_grades = [{str(doc): grade for doc, grade in row.items()} for row in grades]
    first_hits = [
        next((rank for rank, doc in enumerate(row, 1) if of.get(doc)), np.inf)
        for row, of in zip(ids, grades, strict=True)
    ]
    assert evaluate(ids, grades, "RR").per_query["RR"].tolist() == [1 / rank for rank in first_hits]

    right = evaluate(ids, grades, MEASURES).scores
    scored = [{doc: -rank for rank, doc in reversed(list(enumerate(row)))} for row in text]
    forms = [
        text,
        np.array(ids),
        np.array(ids, np.uint64),
        np.asfortranarray(ids),
        np.array(text),
        list(np.array(ids)),
        scored,
        pd.Series(ids),
    ]
    for judgments in (grades, text_grades, Judgments(grades)):
        for rankings in forms:
            assert evaluate(rankings, judgments, MEASURES).scores == right
    by_id = {str(query): row for query, row in reversed(list(enumerate(grades)))}
    assert evaluate(dict(enumerate(text)), by_id, MEASURES).scores == right


def test_only_the_plain_spelling_of_an_integer_is_that_integer():
    assert evaluate([[7], ["007"], ["7"]], [{"007"}, {7}, {7.0}], "RR").per_query["RR"].tolist() == [0, 0, 1]


def test_judgments_can_be_sent_to_another_process():
    code = "import monitor, pickle, sys; judgments = pickle.load(sys.stdin.buffer)\n"
    code += "print(monitor.evaluate([['b', 'a']], judgments, 'RR').values)"
    sent = pickle.dumps(Judgments([{"a"}]))
    assert (
        subprocess.run([sys.executable, "-c", code], input=sent, capture_output=True).stdout
        == b"{'RR': 0.5}\n"
    )


def test_minus_one_pads_a_short_row_of_an_array():
    assert evaluate(np.array([[4, 5, -1, -1]]), [{5}], "SetP").values == {"SetP": 0.5}


def test_a_repeated_document_is_relevant_once():
    values = evaluate([["a", "a", "b", "b"]], [{"a": 1, "b": -1}], ["P", "R", "Judged"]).values
    assert values == {"P": 0.25, "R": 1, "Judged": 0.5}


def test_a_query_without_judgments_does_not_count():
    result = evaluate(
        {"q1": ["a"], "q2": ["a"], "q3": ["a"]}, {"q1": {"a": 1}, "q3": {}, "q4": {"a": 1}}, ["RR", "MicroP"]
    )
    assert [(score["value"], score["searches"]) for score in result.scores] == [(1, 1), (1, 1)]
    assert pd.DataFrame(result.per_query, result.queries).dropna().index.tolist() == ["q1"]


def test_on_clicks_a_search_without_feedback_scores_zero():
    result = evaluate([["a"], ["a"]], [{"a"}, {}], basis="clicks")
    assert result.values["RR"] == 0.5
    assert "Judged@10" not in result.values


def test_nothing_to_score_has_no_values():
    assert evaluate([], []).scores == evaluate(np.empty((0, 5), int), []).scores == []


@pytest.mark.parametrize(
    ("rankings", "judgments", "said"),
    [
        ([["a"], ["b"]], [{"a"}], "2 rankings, and judgments for 1"),
        ({"q": ["a"]}, [{"a"}], "by query id"),
        ([["a"]], {"q": {"a"}}, "by query id"),
        ({"q1": ["a"]}, {"1": {"a"}}, 'look like "q1" and "1"'),
        (["ab", "cd"], [{"a"}, {"c"}], "a ranking is a list"),
        ([{"a", "b"}], [{"a"}], "a ranking is a list"),
        (np.array([1, 2]), [{1}, {2}], "a ranking is a list"),
        ([[["a"]]], [{"a"}], "strings or integers"),
        ([[("a", 0.9)]], [{"a"}], "strings or integers"),
        (np.array([[0.9, 0.1]]), [{0}], "strings or integers"),
        ([{"a": np.nan}], [{"a"}], "not a number"),
        ([["a"]], ["a"], "a dict of grades or a set of ids"),
        ([["a"]], [pd.Series({"a": 2})], "got a Series"),
        ([["a"]], [{"a": "good"}], "document 'a': the grade 'good'"),
        ([["a"]], [{"a": np.inf}], "not a finite number"),
    ],
)
def test_unusable_input_is_refused_with_its_cause(rankings, judgments, said):
    with pytest.raises(UserError, match=said):
        evaluate(rankings, judgments)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"measures": "CTR"}, "about searches"),
        ({"measures": "Judged", "basis": "clicks"}, "no meaning"),
        ({"measures": "WeightedDCG", "basis": "clicks"}, "give propensities"),
        ({"basis": "click"}, 'did you mean "clicks"'),
        ({"collection_size": 0}, "collection_size"),
        ({"collection_size": 2}, "collection_size is 2"),
    ],
)
def test_a_wrong_option_is_refused_by_name(options, said):
    with pytest.raises(SettingError, match=said):
        evaluate([["a", "b"]], [{"c"}], **options)


def test_every_public_name_is_there():
    assert [getattr(monitor, name).__name__ for name in dir(monitor)] == sorted(monitor.__all__)


def test_importing_the_package_loads_no_heavy_library():
    code = "import sys, monitor; print(sorted({'numpy', 'numba', 'river'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"


def test_series_are_paired_by_their_index():
    run = pd.Series({"shoes": ["d3", "d1"], "hat": ["d2", "d5"]})
    qrels = pd.Series({"hat": {"d2"}, "shoes": {"d1"}})
    assert evaluate(run, qrels, "RR").values == {"RR": 0.75}
    assert evaluate(run.reset_index(drop=True), [{"d1"}, {"d2"}], "RR").values == {"RR": 0.75}
    with pytest.raises(UserError, match="must not repeat"):
        evaluate(pd.concat([run, run]), qrels)
    with pytest.raises(UserError, match="ids or scores"):
        evaluate({"q": pd.Series({"a": 1, "b": 9})}, {"q": {"b": 1}})


def test_grades_in_place_of_ids_are_pointed_out(caplog):
    assert evaluate([["a", "b"]], [[0, 1]], "RR").values == {"RR": 0}
    assert "no ranking holds a judged document" in caplog.text


def test_scores_that_are_text_rank_as_numbers():
    for run in ({"a": "10.5", "b": "9.5"}, {"a": "10.5", "b": "9.5", "c": "9.5"}):
        assert evaluate([run], [{"a"}], "RR").values == {"RR": 1}


def test_query_ids_that_pandas_made_floats_still_match():
    assert evaluate({1.0: ["b", "a"]}, {1: {"a"}}, "RR").values == {"RR": 0.5}
    assert evaluate({1: ["b", "a"]}, {1.0: {"a"}}, "RR").values == {"RR": 0.5}
