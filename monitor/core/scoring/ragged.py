"""Array helpers for lists of different lengths that are laid end to end, as results and clicks are."""

import numpy as np

from monitor.base.arrays import Ints, Rows
from monitor.core.join.searches import Searches
from monitor.measures.top import places


def run_starts(keys: Ints) -> Ints:
    """Where each run of equal keys begins.

    >>> run_starts(np.array([4, 4, 7])).tolist()
    [0, 2]
    """
    return np.flatnonzero(np.diff(keys, prepend=keys[:1] - 1))


def spread(sizes: Ints) -> tuple[Ints, Ints]:
    """Per item of lists with these sizes: its list, and its place there from 1."""
    owner = np.repeat(np.arange(len(sizes)), sizes)
    return owner, places(owner, sizes)


def spans(starts: Ints, sizes: Ints) -> Ints:
    """The index of every item of the lists that have these starts and sizes.

    >>> spans(np.array([7, 0, 3]), np.array([2, 0, 1])).tolist()
    [7, 8, 3]
    """
    firsts: Ints = np.repeat(starts - (sizes.cumsum() - sizes), sizes)
    return firsts + np.arange(len(firsts))


def listed_clicks(searches: Searches, rows: Rows) -> tuple[Ints, Ints]:
    """Per result with feedback: which of `rows` lists it, and at what rank."""
    owner, nth = spread(rows["clicks"])
    rank = searches.grades["rank"][rows["clicks_at"][owner] + nth - 1]
    listed = (rank > 0) & (rank <= rows["results"][owner])
    return owner[listed], rank[listed]
