"""Merges the records of one search into its query, tags and result list."""

import numpy as np

from monitor.base.arrays import Hashes, Ints, Row, Rows
from monitor.base.jit import step
from monitor.base.tables import put, sort_span
from monitor.base.times import ALWAYS, NEVER
from monitor.core.columns.rows import (
    CLICK,
    EXCLUDED,
    FUTURE,
    IMPRESSION,
    INTERLEAVED,
    LISTED,
    RANDOMIZED,
    REFINED,
    copy_words,
    opens_search,
    tags_at,
)
from monitor.core.join import outcomes
from monitor.core.join.outcomes import fate_of
from monitor.core.join.pending import Store
from monitor.core.join.rules import Rules
from monitor.core.join.users import same_query, types_on

NO_ROW = -1
# A list of one unknown id stands for a count of results, and leaves the search without a list.
_ONLY_FOUND, _NAMES_RESULTS = 1, 2


@step
def last_keystroke(store: Store, rules: Rules, records: Rows, others: Rows) -> int:
    """An engine may keep one id while the user types. Then this is the last query's time, else ALWAYS."""
    since, previous, first_click = ALWAYS, NO_ROW, NEVER
    for at in range(len(others)):
        if store.rows[others[at].item].kind == CLICK:
            first_click = min(first_click, store.rows[others[at].item].time)
    for at in range(len(records)):
        index = records[at].item
        row = store.rows[index]
        if row.time > first_click:
            break
        if not opens_search(row) or row.query_bytes == 0:
            continue
        if previous != NO_ROW and not same_query(store, store.rows[previous], row):
            gap = row.time - store.rows[previous].time
            if not (0 < gap <= rules.keystroke_window and types_on(store, store.rows[previous], store, row)):
                break
            since = row.time
        previous = index
    return since


@step
def _list_says(store: Store, row: Row) -> int:
    """How much a list tells: that nothing was found, only that something was, or what."""
    if row.results == 1 and store.words[row.at] == 0:
        return _ONLY_FOUND
    return _NAMES_RESULTS if row.results else 0


@step
def choose_first_page(store: Store, members: Rows, fates: Ints, search: Row) -> tuple[int, int]:
    """Returns the rows that give the query and the list. A record that adds nothing is a duplicate."""
    query = listing = NO_ROW
    halves = 0
    for at in range(len(members)):
        index = members[at].item
        row = store.rows[index]
        if fates[at] != outcomes.USED or not opens_search(row):
            continue
        adds = row.kind & ~halves != 0
        halves |= np.int64(row.kind)  # type: ignore[assignment]
        if row.query_bytes and query == NO_ROW:
            query, adds = index, True
        if row.flags & LISTED and (
            listing == NO_ROW or _list_says(store, row) > _list_says(store, store.rows[listing])
        ):
            listing, adds = index, True
        if adds:
            search.flags |= row.flags & (REFINED | RANDOMIZED)
            if np.isnan(search.latency_ms):
                search.latency_ms = row.value
        else:
            fates[at] = outcomes.DUPLICATE
    return query, listing


@step
def _clear(words: Hashes, start: int, count: int) -> None:
    for at in range(start, start + count):
        words[at] = 0


@step
def write_list(
    store: Store, members: Rows, fates: Ints, listing: int, search: Row, words: Hashes, pages: Rows
) -> None:
    """Write the list: the first page, and those that extend it. Ranks that no page covers hold 0."""
    count = length = 0
    extendable = listing != NO_ROW and _list_says(store, store.rows[listing]) == _NAMES_RESULTS
    for at in range(len(members)):
        row = store.rows[members[at].item]
        if members[at].item == listing:
            put(pages, count, 0, at, at)
            count += 1
        elif row.rank and fates[at] == outcomes.USED:
            if extendable:
                put(pages, count, row.rank, at, at)
                count += 1
            else:
                fates[at] = outcomes.UNMATCHED
    if count > 1:
        sort_span(pages, 0, count)
    for page in range(count):
        row = store.rows[members[pages[page].item].item]
        length = max(length, row.rank + row.results if row.results else 0)
    search.results = length
    if listing != NO_ROW and _list_says(store, store.rows[listing]) != _ONLY_FOUND:
        search.flags |= store.rows[listing].flags & (LISTED | INTERLEAVED)
    if count > 1:
        _clear(words, search.results_at, length * (2 if search.flags & INTERLEAVED else 1))
    filled, offset = 0, -1
    for page in range(count):
        row = store.rows[members[pages[page].item].item]
        if row.results == 0:
            continue
        if page:
            fates[pages[page].item] = outcomes.DUPLICATE if row.rank == offset else outcomes.LATER_PAGE
        skipped = min(max(0, filled - row.rank), np.int64(row.results))
        if row.rank != offset:
            source, size = row.at + skipped, row.results - skipped
            target = search.results_at + row.rank + skipped
            copy_words(store.words, source, size, words, target)
            if search.flags & row.flags & INTERLEAVED:
                copy_words(store.words, source + row.results, size, words, target + length)
            filled, offset = max(filled, row.rank + row.results), row.rank


@step
def write_impressions(store: Store, members: Rows, fates: Ints, search: Row, words: Hashes) -> int:
    """Give a search without a list the one that was shown. Returns 1 if its positions count from 0."""
    lowest, highest = NEVER, 0
    for at in range(len(members)):
        row = store.rows[members[at].item]
        if row.kind == IMPRESSION and fates[at] == outcomes.USED:
            if search.flags & LISTED or row.rank < 0 or row.subject == 0:
                fates[at] = outcomes.IGNORED
            else:
                lowest, highest = min(lowest, row.rank), max(highest, row.rank)
    if lowest == NEVER:
        return 0
    shift = 1 if lowest == 0 else 0
    search.flags |= LISTED
    search.results = highest + shift
    _clear(words, search.results_at, search.results)
    for at in range(len(members)):
        row = store.rows[members[at].item]
        if row.kind == IMPRESSION and fates[at] == outcomes.USED:
            if words[search.results_at + row.rank + shift - 1]:
                fates[at] = outcomes.DUPLICATE
            else:
                words[search.results_at + row.rank + shift - 1] = row.subject
    return shift


@step
def write_tags(store: Store, members: Rows, fates: Ints, search: Row, words: Hashes) -> None:
    """Write the tags and the user. Where records disagree the earliest counts, so it is written last."""
    end = np.int64(search.tags_at)
    for at in range(len(members) - 1, -1, -1):
        row = store.rows[members[at].item]
        if fate_of(fates[at]) == outcomes.USED:
            end = copy_words(store.words, tags_at(row), np.int64(row.tags), words, end)  # type: ignore[assignment, arg-type]
            search.user = row.subject or search.user
            search.flags = search.flags & ~FUTURE | row.flags & (EXCLUDED | FUTURE)
    search.tags = end - search.tags_at
