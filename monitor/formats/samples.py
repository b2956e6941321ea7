"""Picks the searches that keep their id and top results as text, to be shown to people.

Keeping every search's text would double the memory of a pending search.
"""

from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Hashes, Ints, Links
from monitor.base.hashing import mix
from monitor.base.jit import step

SAMPLE_RESULTS = 10
LARGEST_SAMPLE = 2**14  # bytes
SHOWN_FROM = 5  # the service stores and shows a query's text only once it was searched this often

_FIRST_SEARCHES = 20_000
_AT_RANDOM = 32  # one search in this many
_SEARCHES_PER_NEW_LIST = 16
_COUNT_MASK = 7


class Sampler(NamedTuple):
    """Takes the first searches, some at random, and within a budget each list's first and fifth showing."""

    showings: Links  # some bits of a list's hash, and a count
    credit: Ints  # searches still taken outright; the budget for new lists

    @classmethod
    def new(cls, everything: bool) -> "Sampler":
        credit = [2**62 if everything else _FIRST_SEARCHES, _FIRST_SEARCHES * _SEARCHES_PER_NEW_LIST]
        return cls(np.zeros(2**17, np.int32), np.array(credit, np.int64))


@step
def takes(sampler: Sampler, search_id: int, query: int, results: Hashes, start: int, stop: int) -> bool:
    credit = sampler.credit
    if credit[0] > 0:
        credit[0] -= 1
        return True
    credit[1] = min(credit[1] + 1, _FIRST_SEARCHES * _SEARCHES_PER_NEW_LIST)
    if (search_id >> 48) % _AT_RANDOM == 0:
        return True
    digest = query
    for index in range(start, stop):
        digest = 3 * digest + results[index]
    digest = mix(digest, 0)
    slot, mark = digest & (len(sampler.showings) - 1), (digest >> 32) & ~_COUNT_MASK
    shown = sampler.showings[slot] & _COUNT_MASK if sampler.showings[slot] & ~_COUNT_MASK == mark else 0
    wanted = shown == 0 or shown == SHOWN_FROM - 1
    if wanted:
        if credit[1] < _SEARCHES_PER_NEW_LIST:
            return False
        credit[1] -= _SEARCHES_PER_NEW_LIST
    sampler.showings[slot] = mark | min(shown + 1, _COUNT_MASK)
    return wanted
