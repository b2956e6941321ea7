"""Lets the accepted run follow the ordinary churn of an index, and nothing else.

As judged documents are replaced by unjudged ones, a score falls though ranking is no worse. So a document
that leaves or enters a list between two runs does the same in the accepted list, if the change looks like
churn: it is small, and blind to grades. A change of order is never followed, so slow decay adds up.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple, TypeAlias

TopLists: TypeAlias = dict[str, list[str]]  # the top results by query

FIRST_CREDIT = 5.0
_MOST_OF_A_LIST = 3  # documents that may leave one list at once
_MOST_OF_A_RUN = 0.05  # the share of all results that may
_MOST_SLIDE = 2  # ranks; a document that slid further before it left was lost to the ranking
# Each document that churn replaces causes at most two harmful changes. The rest is room for chance.
_CREDIT_PER_DEPARTURE = 3


class _Change(NamedTuple):
    left: list[str]
    entered: list[str]
    removed: list[str]  # those that left from above a result that stayed, so were not just pushed out
    inserted: list[str]  # those that entered above one, so did not just fill up the list


def follow_churn(
    accepted: TopLists,
    previous: TopLists,
    current: TopLists,
    relevant: Mapping[str, Collection[str]],
    credit: float,
) -> float:
    """Edit `accepted`, and return the credit that is left. `relevant` says which previous results are.

    Credit is the number of harmful changes (a relevant document lost, or a new one inserted) that churn can
    still explain. It grows as documents vanish that are not relevant, since churn hits both kinds alike.
    """
    changes = {query: _change(previous[query], current[query]) for query in previous.keys() & current.keys()}
    shown = sum(len(previous[query]) for query in changes)
    if sum(len(change.left) for change in changes.values()) > max(_MOST_OF_A_RUN * shown, _MOST_OF_A_LIST):
        return credit
    control = shown - sum(len(relevant[query]) for query in changes)
    small = {
        query: change
        for query, change in changes.items()
        if 0 < max(len(change.left), len(change.entered)) <= _MOST_OF_A_LIST
        and len(change.left) < len(previous[query])
    }
    lost = [doc in relevant[query] for query, change in small.items() for doc in change.removed]
    credit += _CREDIT_PER_DEPARTURE * lost.count(False) * shown / max(control, 1)
    if (cost := sum(lost) + sum(len(change.inserted) for change in small.values())) <= credit:
        credit -= cost
        for query, change in small.items():
            accepted[query] = _edited(accepted[query], previous[query], current[query], change)
    return min(credit, max(_MOST_OF_A_RUN * shown, 4 * FIRST_CREDIT))


def _change(previous: list[str], current: list[str]) -> _Change:
    def only_in(one: list[str], other: list[str]) -> tuple[list[str], list[str]]:
        last_shared = max((place for place, doc in enumerate(one) if doc in other), default=0)
        alone = [doc for doc in one if doc not in other]
        return alone, [doc for doc in one[:last_shared] if doc not in other]

    (left, removed), (entered, inserted) = only_in(previous, current), only_in(current, previous)
    return _Change(left, entered, removed, inserted)


def _edited(accepted: list[str], previous: list[str], current: list[str], change: _Change) -> list[str]:
    """
    >>> previous, current = list("bacd"), list("bxad")
    >>> "".join(_edited(list("abcd"), previous, current, _change(previous, current)))
    'axbd'
    """
    edited = [
        doc
        for place, doc in enumerate(accepted)
        if doc not in change.left or previous.index(doc) > place + _MOST_SLIDE
    ]
    for doc in change.entered:
        if doc not in edited:
            edited.insert(current.index(doc), doc)
    return edited[: max(len(accepted), len(current))]
