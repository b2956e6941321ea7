"""Makes one search of each group of records, and counts what became of those records."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Bools, Bytes, Hashes, Ints, Row, Rows
from monitor.base.hashing import hash_bytes
from monitor.base.jit import kernel, step
from monitor.base.tables import END, SORTABLE, fetch_chains
from monitor.base.times import ALWAYS
from monitor.core.columns.rows import (
    CLICK,
    EXCLUDED,
    IMPRESSION,
    INTERLEAVED,
    LISTED,
    PURCHASED,
    SEARCH_JUDGMENT,
    copy_words,
    opens_search,
    query_at,
    sample_at,
    words_for,
)
from monitor.core.join import outcomes
from monitor.core.join.feedback import write_clicks, write_judgments
from monitor.core.join.groups import Groups, fetch_members, list_digest, repeats
from monitor.core.join.lists import (
    NO_ROW,
    choose_first_page,
    last_keystroke,
    write_impressions,
    write_list,
    write_tags,
)
from monitor.core.join.outcomes import OutcomeCounts, fate_of
from monitor.core.join.pending import REMEMBERED, Store, settle
from monitor.core.join.rules import Rules
from monitor.core.join.searches import GRADE, JOINED_SEARCH, OVER_CAP, PRIVATE_QUERY, SUPERSEDED, TYPED_ON
from monitor.core.join.users import look_around, over_cap, same_query
from monitor.events.queries import without_last_space


@dataclass(frozen=True)
class Joined:
    """A search per group, the excluded and the superseded too, with the records that it was made of."""

    searches: Rows  # JOINED_SEARCH
    words: Hashes
    grades: Rows  # GRADE
    store: Store
    groups: Rows  # GROUP
    members: Rows
    matters: Bools  # per member: whether assembling the search again would need it
    lingering: Ints  # the rows that must become PAST_QUERY once they have been remembered
    doc_shift: int

    def part(self, which: Ints) -> "Joined":
        return replace(self, searches=self.searches.take(which), groups=self.groups.take(which))


class _Out(NamedTuple):
    searches: Rows
    words: Hashes
    text: Bytes  # the same memory as `words`
    grades: Rows
    matters: Bools
    lingering: Ints


def assemble(
    store: Store, history: Store, rules: Rules, groups: Groups, word_count: int, grain: int
) -> tuple[Joined, OutcomeCounts]:
    """`history` holds the searches of every user: `store` itself, unless workers share the traffic."""
    words, count, members = np.empty(word_count + 1, np.int64), len(groups.groups), len(groups.members)
    searches, grades = np.zeros(count, JOINED_SEARCH), np.empty(members, GRADE)
    matters, lingering = np.empty(members, bool), np.empty(members, np.int64)
    out = _Out(searches, words, words.view(np.uint8), grades, matters, lingering)
    largest = int((groups.groups["stop"] - groups.groups["start"]).max(initial=0))
    fates, scratch = np.empty(largest, np.int64), np.empty(largest, SORTABLE)
    counts = OutcomeCounts.sized(count + members, grain)
    stay = _assemble(store, history, store is history, rules, groups, out, fates, scratch, counts)
    joined = Joined(searches, words, grades, store, *groups[:2], matters, lingering[:stay], rules.doc_shift)
    return joined, counts


@step
def _screen(store: Store, rules: Rules, members: Rows, search: Row, fates: Ints, matters: Bools) -> None:
    """Set aside the records that are outside the feedback window, typed over or sent twice.

    A later record can only move the search to an earlier time, so what is too early may yet matter.
    """
    purchased = False
    for at in range(len(members)):
        row, fate = store.rows[members[at].item], outcomes.USED
        delay, is_purchase = row.time - search.time, row.kind == CLICK and row.flags & PURCHASED != 0
        repeated = at > 0 and repeats(members[at], members[at - 1])
        matters[at] = not repeated
        if abs(delay) > rules.feedback_window and row.kind != SEARCH_JUDGMENT:
            if is_purchase and delay > 0 and not purchased:
                fate, purchased = outcomes.LATE_PURCHASE, True
                search.flags |= PURCHASED
            elif opens_search(row):
                fate, matters[at] = outcomes.DUPLICATE, False
            else:
                fate, matters[at] = outcomes.too_late(row, delay), delay < 0 and not repeated
        elif row.time < search.typed_since:
            fate = outcomes.KEYSTROKE
        elif repeated:
            fate = outcomes.DUPLICATE
        else:
            purchased |= is_purchase
        fates[at] = fate


@step
def _note_reused_ids(store: Store, rules: Rules, records: Rows, query: int, search: Row, fates: Ints) -> None:
    """A repeat of a first page with another query or list is no retry: its id was given to two searches."""
    for at in range(len(records)):
        row = store.rows[records[at].item]
        if fates[at] == outcomes.DUPLICATE and opens_search(row):
            has_both = row.query_bytes and query != NO_ROW
            other_query = has_both and not same_query(store, store.rows[query], row)
            if other_query or (row.results and search.first_page not in (0, list_digest(store, row, rules))):
                fates[at] |= outcomes.ID_REUSED


@step
def _write_text(store: Store, query: int, listing: int, search: Row, out: _Out) -> int:
    """Copy the query and the sample. Returns where they end."""
    end = search.query_at = search.tags_at + search.tags
    if query != NO_ROW and store.rows[query].place == REMEMBERED:
        search.query = store.words[query_at(store.rows[query])]
        search.flags |= PRIVATE_QUERY if search.query == 0 else 0
    elif query != NO_ROW:
        row, start = store.rows[query], 8 * end
        end = copy_words(store.words, query_at(row), words_for(row.query_bytes), out.words, end)
        stop = without_last_space(out.text, start, start + row.query_bytes)
        search.query, search.query_bytes = hash_bytes(out.text, start, stop), stop - start
    search.sample_at = end
    if listing != NO_ROW:
        row = store.rows[listing]
        search.sample_bytes = row.sample_bytes
        end = copy_words(store.words, sample_at(row), words_for(search.sample_bytes), out.words, end)
    return end  # type: ignore[no-any-return]


@step
def _apply_user_rules(store: Store, history: Store, rules: Rules, query: int, search: Row) -> bool:
    """Returns whether the rules may need this search again, for another of its user."""
    if search.user == 0:
        return False
    needed = rules.user_cap > 0
    if needed and not search.flags & EXCLUDED and over_cap(search.user, search.time, history, rules):
        search.flags |= EXCLUDED | OVER_CAP
    if rules.keystroke_window and query != NO_ROW:
        typed_on, preceded = look_around(store, store.rows[query], search.user, history, rules)
        search.flags |= typed_on * TYPED_ON
        needed |= preceded
    return needed


@step
def _outcome(row: Row, fate: int, search: Row, amends: bool) -> int:
    if search.flags & EXCLUDED:
        return outcomes.OF_EXCLUDED
    if search.flags & SUPERSEDED and fate_of(fate) == outcomes.USED:
        return outcomes.KEYSTROKE
    if row.place == REMEMBERED:
        return fate & ~outcomes.MISSED_HOLD
    return fate | (amends and row.kind == CLICK and fate_of(fate) == outcomes.USED) * outcomes.MISSED_HOLD


@kernel
def _assemble(
    store: Store,
    history: Store,
    own_history: bool,
    rules: Rules,
    groups: Groups,
    out: _Out,
    fates: Ints,
    scratch: Rows,
    counts: OutcomeCounts,
) -> int:
    """Returns the number of lingering rows. `fates` holds the outcomes of one group's members."""
    word = grade = staying = 0
    for number in range(len(out.searches)):
        fetch_members(store, groups, number)
        fetch_chains(history.by_user_span, history.rows, groups.keystroke_keys, number)
        group, search = groups.groups[number], out.searches[number]
        members, split = groups.members[group.start : group.stop], group.others_at - group.start
        records, others, other_fates = members[:split], members[split:], fates[split:]
        amends, matters = group.entry != END, out.matters[group.start : group.stop]
        search.id, search.time = store.rows[members[0].item].id, group.time
        search.latency_ms = search.first_click_ms = np.nan
        if amends:
            search.typed_since, search.flags = group.typed_since, group.flags
        else:
            search.typed_since = last_keystroke(store, rules, records, others) if split > 1 else ALWAYS
        _screen(store, rules, members, search, fates, matters)

        query, listing = choose_first_page(store, records, fates, search)
        if listing != NO_ROW:
            search.first_page = list_digest(store, store.rows[listing], rules)
        if split > 1:
            _note_reused_ids(store, rules, records, query, search, fates)
        search.results_at, shift = word, 0
        write_list(store, records, fates, listing, search, out.words, scratch)
        has_own_list = search.flags & LISTED
        if group.kinds & 1 << IMPRESSION:
            shift = write_impressions(store, others, other_fates, search, out.words)
        search.tags_at = word + search.results * (2 if search.flags & INTERLEAVED else 1)
        write_tags(store, records, fates, search, out.words)
        word = _write_text(store, query, listing, search, out)

        search.clicks_at = grade
        if group.kinds & 1 << CLICK:
            write_clicks(store, others, other_fates, shift, search, out.words, out.grades, scratch)
        search.judgments_at = grade + search.clicks
        if group.kinds & 1 << SEARCH_JUDGMENT:
            write_judgments(store, others, other_fates, search, out.grades)
        grade += search.clicks + search.judgments

        lingers = not amends and _apply_user_rules(store, history, rules, query, search) and own_history
        if search.flags & (TYPED_ON | EXCLUDED) == TYPED_ON and search.clicks == 0:
            search.flags |= SUPERSEDED
        outcomes.count(counts, search.time, outcomes.of_search(search))
        for at in range(len(members)):
            row = store.rows[members[at].item]
            outcomes.count(counts, search.time, _outcome(row, fates[at], search, amends))
            matters[at] &= row.kind != IMPRESSION or not has_own_list
            if not amends and settle(store, members[at].item, lingers, rules):
                out.lingering[staying] = members[at].item
                staying += 1
    return staying
