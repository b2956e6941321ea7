import itertools
import subprocess
import sys
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor import random_swap, team_draft

RANKINGS = st.lists(st.integers(0, 12), max_size=10)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(RANKINGS, RANKINGS, st.integers(), st.integers(0, 25))
def test_each_team_adds_its_best_unshown_document(a, b, search_id, length):
    rankings = {"a": a, "b": b}
    results, field = team_draft(search_id, "test", rankings)
    assert sorted(results) == sorted({*a, *b})
    for rank, (doc, team) in enumerate(zip(results, field["teams"], strict=True)):
        if team:
            assert doc == next(each for each in rankings[team] if each not in results[:rank])
        assert abs(field["teams"][:rank].count("a") - field["teams"][:rank].count("b")) <= 1
    cut = results[:length], {"name": "test", "teams": field["teams"][:length]}
    assert team_draft(str(search_id), "test", {"b": b, "a": a}, length) == cut


@pytest.mark.parametrize(
    ("a", "b"), [("abcd", "dcba"), ("abd", "cb"), ("ab", "b"), ("abcdef", "x"), ("abc", "")]
)
def test_every_rank_is_as_often_one_teams_as_the_others(a, b):
    drafts = (team_draft(number, "test", {"a": a, "b": b})[1]["teams"] for number in range(2000))
    owners = Counter(itertools.chain.from_iterable(map(enumerate, drafts)))
    assert all(abs(owners[rank, "a"] - owners[rank, "b"]) < 170 for rank in range(7))


def test_the_swap_moves_the_first_result_evenly_over_the_top_ten():
    served = [random_swap(number, range(15), share=0.5) for number in range(10_000)]
    moved = Counter(results.index(0) for results, randomized in served if randomized)
    assert sorted(moved) == list(range(10))
    assert all(420 < count < 580 for count in moved.values())
    assert all(results == list(range(15)) for results, randomized in served if not randomized)
    assert all(sum(doc != rank for rank, doc in enumerate(results)) in (0, 2) for results, _ in served)
    assert random_swap("s", ["only"]) == (["only"], False)


def test_wrong_arguments():
    with pytest.raises(ValueError, match="two rankings, got 1"):
        team_draft("s", "test", {"a": [1]})
    with pytest.raises(ValueError, match="at least 0"):
        team_draft("s", "test", {"a": [1], "b": [2]}, -1)
    with pytest.raises(ValueError, match="from 0 to 1"):
        random_swap("s", [1, 2], share=10)


def test_a_search_engine_imports_nothing_heavy():
    code = "from monitor import team_draft; import sys; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
