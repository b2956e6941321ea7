"""Moves records between the join's three places, and hands out searches to be scored or amended."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from monitor.base.arrays import Hashes, Ints
from monitor.base.bounds import Bounds
from monitor.base.counts import NOTED
from monitor.base.stored import Stateful
from monitor.base.times import ALWAYS
from monitor.core.columns.rows import PAST_QUERY, SEARCH
from monitor.core.join.assemble import Joined, assemble
from monitor.core.join.gather import gather
from monitor.core.join.groups import MOST_WORDS, Groups
from monitor.core.join.kept_tags import KeptTags
from monitor.core.join.memory import SearchMemory, run_items
from monitor.core.join.outcomes import OutcomeCounts
from monitor.core.join.pending import REMEMBERED, Pending
from monitor.core.join.rules import Rules
from monitor.core.join.searches import SearchPools
from monitor.core.join.waiting import Waiting
from monitor.settings.core import CoreSettings

ROUND_RECORDS = 2**16


class Amendment(NamedTuple):
    """The same searches, as they were booked and as they are with their late records."""

    booking: int
    before: Joined
    after: Joined
    pools: SearchPools  # what they were scored on


class Round(NamedTuple):
    """Unless the log is whole, the caller remembers all of its searches before it asks for the next round."""

    new: Joined
    amendments: list[Amendment]
    outcomes: list[Ints]  # see `OutcomeCounts.counted`


class Joiner:
    def __init__(self, settings: CoreSettings, bounds: Bounds, grain: int) -> None:
        """Outcomes are counted in slices of time that are `grain` long."""
        self.rules, self._grain = Rules.of(settings, whole_log=bounds.whole_log), grain
        lifetime = self.rules.reach + settings.hold  # a record is looked up when its own hold ends
        self.pending = Pending(self.rules)
        self.memory = SearchMemory(lifetime, settings.max_ids)
        self.waiting = Waiting(lifetime, settings.max_waiting)
        # Where workers share the traffic: every worker's queries, for the rules about users.
        self.history: Pending | None = None

    @property
    def stateful(self) -> list[Stateful]:
        return [self.memory.log, self.waiting.log]

    def rounds(
        self,
        until: int,
        now: int,
        rules_of: Callable[[int], Rules],
        size: Callable[[Ints], int] = len,
        kept_tags: KeptTags | None = None,
    ) -> Iterator[Round]:
        """Settle every record that is due before `until`.

        `now` is stream time, and `rules_of` gives the rules that were in force for a booking. `size` says
        how many of the due rows a round may take. With 0, the rest stay pending. `kept_tags` is needed where
        the waiting records are stored.
        """
        while (due := self.pending.due_before(until)[:ROUND_RECORDS]).size and (most := size(due)):
            due, counted = due[:most], []
            if len(self.waiting.log):
                rows = self.pending.store.rows
                opening = due[(rows["kind"][due] <= SEARCH) & (rows["rank"][due] == 0)]
                if len(found := self.waiting.of_searches(rows["id"][opening])):
                    counted.append(self.stop_waiting(found))
                    due = self.pending.due_before(until)[:most]
            done = self._round(due, until, now, rules_of, kept_tags, counted)
            if self.rules.whole_log:  # see `Lookahead.due_times`
                delays = done.new.groups["due"] - done.new.groups["time"]
                self.memory.remember_ids(done.new.searches[delays >= self.rules.feedback_window], now)
            yield done
            done.new.store.rows["kind"][done.new.lingering] = PAST_QUERY

    def forget(self, now: int) -> dict[str, int]:
        """Forget what is old or past the limits. Returns the counts of what the limits cost."""
        return {
            f"{NOTED}/searches_forgotten": self.memory.log.forget(now),
            f"{NOTED}/waiting_forgotten": self.waiting.log.forget(now),
        }

    def knows_any(self, search_ids: Hashes) -> bool:
        """Whether any of these ids has a record here."""
        return any(each.holds_any(search_ids) for each in (self.pending, self.memory.log, self.waiting.log))

    def stop_waiting(self, chosen: Ints) -> Ints:
        """Make these waiting rows pending again, and due at once. Returns the outcomes to be counted."""
        rows, words, taken_back = self.waiting.take(chosen, self._grain)
        self.pending.add(rows, words, np.full(len(rows), ALWAYS))
        return taken_back

    def _round(
        self,
        due: Ints,
        until: int,
        now: int,
        rules_of: Callable[[int], Rules],
        kept_tags: KeptTags | None,
        counted: list[Ints],
    ) -> Round:
        store, settled = self.pending.store, OutcomeCounts.sized(len(due), self._grain)
        forgotten_until = self.memory.log.crowded_out_at or ALWAYS
        found = gather(store, self.memory.index, self.rules, due, until, forgotten_until, settled)
        if len(found.unmatched):
            self.waiting.add(store.rows.take(found.unmatched), store.words, now, kept_tags)
        history = store if self.history is None else self.history.store
        new, of_new = assemble(store, history, self.rules, found.new, found.words, self._grain)
        counted += [settled.counted(), of_new.counted()]
        amendments = list(self._amend(found.amending, rules_of, counted))
        for amendment in amendments:
            self.memory.log.remove(amendment.after.groups["entry"])
        return Round(new, amendments, counted)

    def _amend(
        self, amending: Groups, rules_of: Callable[[int], Rules], counted: list[Ints]
    ) -> Iterator[Amendment]:
        """The amendments that fit the room of a round. The records of the others are left for the next."""
        if not len(amending.groups):
            return
        store, room = self.pending.store, MOST_WORDS
        bookings, done = self.memory.bookings(amending.groups["entry"]), []
        for booking in np.unique(bookings).tolist():
            rules = rules_of(booking)._replace(doc_shift=0)
            alike = amending._replace(groups=amending.groups.compress(bookings == booking))
            for rebuilt, words, pools in self.memory.recall(store, alike, rules):
                (before, was), (after, is_now) = (
                    assemble(rebuilt.store, rebuilt.store, rules, groups, words, self._grain)
                    for groups in (rebuilt.before, rebuilt.after)
                )
                counted += [was.counted(-1), is_now.counted()]
                if len(changed := _changed(after)):
                    yield Amendment(booking, before.part(changed), after.part(changed), pools.part(changed))
                done.append(rebuilt.after.groups["entry"])
                if (room := room - words - len(pools.docs)) < 0:
                    left = amending.groups[~np.isin(amending.groups["entry"], np.concatenate(done))]
                    members = run_items(left["start"], left["stop"] - left["start"], 1)
                    store.due[amending.members["item"][members]] = ALWAYS
                    return


def _changed(after: Joined) -> Ints:
    """The searches with a new record that matters. A retry, or a click that is too late, is only counted."""
    end = after.groups["stop"][-1]
    new = after.matters[:end] & (after.store.rows["place"][after.members["item"][:end]] != REMEMBERED)
    return np.flatnonzero(np.add.reduceat(new, after.groups["start"]))
