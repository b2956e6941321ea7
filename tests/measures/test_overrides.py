"""A pool that is given by its differences from another scores as the same pool written out."""

import random
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from monitor.measures import definitions, parse_measure
from monitor.measures.grades import rankings_of
from monitor.measures.rankings import Overrides

NAMES = [
    one.name for one in definitions() if one.kind == "ranked" and one.name not in ("IPrec", "WeightedDCG")
]
NAMES += [
    "nDCG@3",
    "nDCG(gain=exp)@5",
    "nDCG(ideal=all)@2",
    "R(rel=2)@4",
    "Bpref(rel=2)",
    "nDCG(judged_only=true)",
]


@pytest.mark.parametrize("seed", range(20))
def test_every_measure_agrees_with_the_pool_written_out(seed, monkeypatch):
    monkeypatch.setattr("monitor.measures.ideal._RUNS_AT_ONCE", 7)
    rng = random.Random(seed)

    def grades(most):
        return [rng.choice([-1, 0, 1, 1, 2, 3, rng.random()]) for _ in range(rng.randrange(most))]

    bases = [grades(15) for _ in range(3)]
    base_of, changes, shown, missed = rng.choices(range(3), k=12), [], [], []
    for owner, base in enumerate(base_of):
        kept, gained, lost = rng.sample(bases[base], len(bases[base])), grades(4), rng.randrange(4)
        changes += [(owner, grade, -1) for grade in kept[:lost]] + [(owner, grade, 1) for grade in gained]
        pool, length = gained + kept[lost:], rng.randrange(6)
        shown.append(pool[:length])
        missed.append(pool[length:])
    written_out, plain = rankings_of(shown, missed), rankings_of(bases)
    owner, grade, sign = np.array(changes).T
    overriding = replace(
        written_out,
        pool=3 + np.arange(12),
        pools=3,
        pool_owner=plain.pool_owner,
        pool_grade=plain.pool_grade,
        overrides=Overrides(np.array(base_of), owner.astype(int), grade, sign.astype(int)),
    )
    for measure in map(parse_measure, NAMES):
        assert measure.values(overriding) == pytest.approx(measure.values(written_out), nan_ok=True), (
            measure.name
        )
    for pool in range(12):
        base, own = overriding.changes_of(3 + pool)
        counts = Counter(overriding.grades_of(base).tolist())
        for grade, times in own:
            counts[grade] += times
        assert counts == Counter(written_out.grades_of(pool).tolist())
