"""Logs of experiments whose outcome is known."""

import random

from tests.support.core import click, search


def ab_log(
    chances, searches=6000, *, users=2000, seed=0, name="ranker", start=0, gap=1, weights=None, **fields
):
    """Users keep their variant, and click the first result with its chance. `users=None` logs no ids."""
    rng, events = random.Random(seed), []
    assigned = rng.choices(list(chances), weights, k=users or searches)
    for number in range(searches):
        user, search_id = rng.randrange(len(assigned)), f"{name}-{seed}-{number}"
        variant, seconds = assigned[user], start + number * gap
        who = {"user_id": f"u{user}"} if users else {}
        events.append(search(search_id, seconds, experiments={name: variant}, **who, **fields))
        if rng.random() < chances[variant]:
            events.append(click(search_id, "a", seconds + 1))
    return events


def row(report, measure="RR", variant="v2", basis="clicks"):
    [found] = (
        each
        for each in report["experiments"]
        if (each["measure"], each["variant"], each["basis"]) == (measure, variant, basis)
    )
    return found


def close(left, right):
    """Whether two parts of reports are equal, but for the last digit of a figure."""
    if isinstance(left, dict):
        return left.keys() == right.keys() and all(close(left[key], right[key]) for key in left)
    if isinstance(left, list):
        return len(left) == len(right) and all(map(close, left, right))
    return abs(left - right) < 2e-6 if isinstance(left, float) else left == right
