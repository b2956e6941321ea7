"""The simulated search engine: chooses the list of results that each search gets."""

from typing import Any, NamedTuple

import numpy as np

from monitor.base.arrays import Bools, Ints, Rows
from monitor.base.errors import SettingError, did_you_mean
from monitor.base.interleaving import random_swap, team_draft
from monitor.simulator.shop import CANDIDATES, PAGE, SEGMENTS, SHOWN, shop
from monitor.simulator.traffic import Fault, Traffic
from monitor.simulator.visits import Block

_VARIANTS = ({"experiments": {"ranker": "control"}}, {"experiments": {"ranker": "v2"}})


class ServedLists(NamedTuple):
    columns: Ints  # of the shop's documents, per search and rank
    lengths: Ints
    fields: list[dict[str, Any]]  # what else each search's event says


def usual_lists(searches: Rows, fields: dict[str, Any]) -> ServedLists:
    columns = np.tile(np.arange(SHOWN), (len(searches), 1))
    return ServedLists(
        columns, np.where(shop().misspelt[searches["query"]], 0, PAGE), [fields] * len(searches)
    )


def lists_by_price(searches: Rows, block: Block) -> ServedLists:
    lists = usual_lists(searches, {"refined": True})
    return lists._replace(columns=block.rng("prices").permuted(lists.columns, axis=1))


def served_lists(block: Block, traffic: Traffic) -> ServedLists:
    searches = block.searches
    columns, lengths, fields = usual_lists(searches, {})
    lengths[block.rng("scrolling").random(len(searches)) < 0.15] *= 2
    better = shop().better_order[searches["query"]]
    draw = block.rng("experiments").random(len(searches))
    interleaved = (draw < traffic.interleave) & (lengths > 0)
    randomized = (draw >= 1 - traffic.randomize) & (lengths > 0) & ~interleaved
    if traffic.ab_test:
        treated = (searches["treated"] == 1) & ~interleaved & ~randomized
        columns[treated] = better[treated]
        fields = [_VARIANTS[variant] for variant in searches["treated"].tolist()]
    keys, usual = searches["key"].tolist(), list(range(SHOWN))
    for search in np.flatnonzero(interleaved).tolist():
        rankings = {"control": usual, "v2": better[search].tolist()}
        columns[search, :PAGE], field = team_draft(keys[search], "ranker-interleaved", rankings, PAGE)
        lengths[search], fields[search] = PAGE, {"interleaving": field}
    for search in np.flatnonzero(randomized).tolist():
        columns[search], swapped = random_swap(keys[search], usual)
        fields[search] = {"randomized": swapped}
    if traffic.fault:
        columns[_broken(block, traffic.fault)] = np.arange(CANDIDATES, CANDIDATES + SHOWN)
    return ServedLists(columns, lengths, fields)


def check(fault: Fault) -> None:
    """Refuse a fault that would hit no search."""
    for key, value in fault.segment:
        if key not in SEGMENTS:
            raise SettingError(f'the shop has no dimension "{key}"{did_you_mean(key, SEGMENTS)}')
        if value not in SEGMENTS[key]:
            raise SettingError(f'the shop has no {key} "{value}"{did_you_mean(value, SEGMENTS[key])}')
    if len(dict(fault.segment)) < len(set(fault.segment)):
        raise SettingError("a search is in one segment of each dimension, so name each dimension once")
    for query in fault.queries:
        if query not in shop().queries:
            raise SettingError(f'nobody searches for "{query}"{did_you_mean(query, shop().queries[:40])}')


def _broken(block: Block, fault: Fault) -> Bools:
    searches = block.searches
    elapsed = searches["time"] - fault.after
    broken: Bools = (
        (block.rng("fault").random(len(searches)) < fault.drop) & (elapsed >= 0) & (elapsed < fault.lasting)
    )
    for key, value in fault.segment:
        broken &= searches[key] == list(SEGMENTS[key]).index(value)
    if fault.queries:
        broken &= np.isin(searches["query"], [shop().queries.index(query) for query in fault.queries])
    return broken
