"""The worker: joins and scores batches of events, and gives the sums as ledger entries.

`serve`, `report` and the Python API all drive it.
"""

import itertools
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from monitor import features
from monitor.base.arrays import Ints
from monitor.base.bounds import Bounds
from monitor.base.counts import NOTED, USED
from monitor.base.stored import Changes, Stateful
from monitor.base.tables import distinct
from monitor.base.times import SECOND
from monitor.core.columns.batch import Batch
from monitor.core.columns.rows import EXCLUDED, FUTURE
from monitor.core.join.assemble import Joined
from monitor.core.join.joiner import Joiner, Round
from monitor.core.join.kept_tags import KeptTags
from monitor.core.join.packing import Booked
from monitor.core.join.rules import Rules
from monitor.core.join.searches import NO_POOL, SUPERSEDED, UNGRADED, Searches, SearchPools, user_buckets
from monitor.core.scoring.bookings import Booking, Bookings, Terms
from monitor.core.scoring.counting import Counting
from monitor.core.scoring.frequent import FrequentQueries
from monitor.core.scoring.in_force import audiences, has_judgments
from monitor.core.scoring.judgments import Judgments
from monitor.core.scoring.labels import Labels, Limits
from monitor.core.scoring.layout import Layout
from monitor.core.scoring.pools import TooManyGrades
from monitor.core.scoring.scored import Observer, Scored
from monitor.core.scoring.slices import Slices, far_ahead, slice_length, slice_starts
from monitor.core.scoring.summing import coarsen, sum_slices
from monitor.core.windows.periods import Range
from monitor.features.port import WorkerContext
from monitor.ledger.entry import Entry
from monitor.settings import Settings

log = logging.getLogger(__name__)

ONLY_SHARE = "all"
_MANY_SUMS_BYTES, _MOST_SUMS_BYTES = 2**23, 2**25
_MANY_SEARCHES = 2**17  # observers keep some hundred bytes of each until the next entry


class _Moment(NamedTuple):
    """The arguments of `Worker.score`."""

    now: int
    end: int | None
    windows: Sequence[int] | None


class Worker:
    def __init__(
        self, settings: Settings, bounds: Bounds, share: str = ONLY_SHARE, *, with_features: bool = True
    ) -> None:
        self._share, self._amends = share, not bounds.whole_log
        self._layout = Layout(settings.measure, settings.collection_size, settings.model_id)
        self._history, self._windows = bounds.history, bounds.windows
        self.only: Range | None = None  # searches at other times are joined, but count nowhere
        self.counting = Counting(bounds.windows)
        self.counts = self.counting.total
        self.labels = Labels(
            Limits(bounds.dimensions, bounds.experiments, bounds.labels, bounds.label_idle), settings.by
        )
        self.joiner = Joiner(settings, bounds, slice_length(bounds.windows))
        self.judgments = Judgments(bounds.judgments)
        self.frequent = FrequentQueries(self.judgments, amends=self._amends)
        context = WorkerContext(settings, bounds, self.frequent)
        makers = features.provided("feature", "observers") if with_features else []
        self.observers: list[Observer] = [observer for make in makers for observer in make(context)]
        columns = frozenset(self._layout.columns).union(*(observer.columns for observer in self.observers))
        rules = self.joiner.rules
        terms = Terms(rules.feedback_window, rules.reach, columns, frozenset(bounds.windows), settings.by)
        self.bookings = Bookings(terms)
        self._slices: list[Slices] = []
        self._observed = 0  # searches since the last entry
        self._markers: list[tuple[int, str]] = []
        self._told_of_cap = self.behind = False

    def restore(self, stored: Mapping[str, bytes]) -> None:
        for part in self._stateful:
            part.restore(stored)
        self.bookings.restore(stored, [column.name for column in self.labels.columns if column])

    def changes(self) -> Changes:
        """What to store of its state since the last call."""
        changes = self.bookings.changes()
        for part in self._stateful:
            changes |= part.changes()
        return changes

    @property
    def _stateful(self) -> list[Stateful]:
        return [self.labels, *self.joiner.stateful, self.judgments, self.frequent, *self.observers]

    @property
    def holds_many_sums(self) -> bool:
        """Whether to commit early: a commit copies all that was found, so that must not grow large."""
        return self._sums_bytes > _MANY_SUMS_BYTES or self._observed > _MANY_SEARCHES

    @property
    def _sums_bytes(self) -> int:
        return sum(slices.sums.nbytes for slices in self._slices)

    def take(self, batch: Batch, now: int) -> None:
        """Take in a batch's counts, tags, markers and judgments. The caller gives its rows to the join."""
        self.counts.update(batch.counts)
        self.labels.admit(batch.tags, now)
        self._markers += batch.markers
        self.counts[USED] += len(batch.markers)
        refused = batch.judgments and self.judgments.add_events(batch.judgments, self.counts)
        if refused and not self._told_of_cap:
            log.warning("--max-judgments is reached: judgments of further documents are dropped as too_large")
            self._told_of_cap = True

    def score(self, until: int, now: int, end: int | None, windows: Sequence[int] | None = None) -> None:
        """Score or amend the searches that are due by `until`, and keep their sums for the next entry.

        `now` is stream time. The windows, by default those of the bounds, have reached `end`.
        In a service it stops once the sums are large, and is then `behind` until a later call has caught up.
        """
        rounds, self.behind = itertools.count(), False

        def size(due: Ints) -> int:
            self.behind = next(rounds) > 0 and self._sums_bytes > _MOST_SUMS_BYTES
            return 0 if self.behind else self._round_size(due, end)

        for joined in self.joiner.rounds(
            until, now, self._rules_of, size if self._amends else len, self._kept_tags()
        ):
            self.book(joined, now, end, windows)
        self.counts.update(self.joiner.forget(now))

    def book(self, joined: Round, now: int, end: int | None, windows: Sequence[int] | None) -> None:
        """The part of `score` that follows the join, for one of its rounds."""
        moment, (new, amendments, outcomes) = _Moment(now, end, windows), joined
        if self._slices and end is not None and self._slices[-1].reached != end:
            coarsen(self._slices[-1], end, self._history)
        self.counting.add_outcomes(np.concatenate(outcomes), end)
        new.searches["flags"][far_ahead(new.searches["time"], end)] |= FUTURE
        self._book(new, self.bookings.current(now), moment)
        for number, before, after, pools in amendments:
            booking = self.bookings.of_number(number)
            self._book(before, booking, moment, pools, -1)
            self._book(after, booking, moment, _still_valid(pools, before, after, self.judgments))

    def entry(self, stream_time: int | None, complete_until: int | None, pending: tuple[int, int]) -> Entry:
        """Hand over all that was found since the last entry. `pending` counts searches, and records."""
        parts = {observer.name: observer.drain(complete_until) for observer in self.observers}
        counts, timed_counts = self.counting.drain()
        entry = Entry(
            self._share,
            stream_time,
            complete_until,
            *pending,
            counts=counts,
            slices=self._slices,
            markers=self._markers,
            parts={name: part for name, part in parts.items() if part is not None},
            timed_counts=timed_counts,
        )
        self._slices, self._markers, self._observed = [], [], 0
        return entry

    def _round_size(self, due: Ints, end: int | None) -> int:
        """How many due records to score at once: a log of weeks makes a row of sums per hour and segment."""
        rows, per_search = _MOST_SUMS_BYTES // 8 // len(self._layout.columns), 1 + len(self.labels.columns)
        slices, windows = rows // (per_search + len(self.labels.tags)), self._windows
        times = self.joiner.pending.store.rows["time"][due]
        if int(times.max()) - int(times.min()) < slices * slice_length(windows):
            return len(due)
        firsts, _ = distinct(slice_starts(times, windows, end, self._history) // SECOND)
        return len(due) if len(firsts) <= slices else max(int(firsts[slices]), rows // per_search, 1)

    def _rules_of(self, number: int) -> Rules:
        terms = self.bookings.of_number(number).terms
        return self.joiner.rules._replace(feedback_window=terms.feedback_window, reach=terms.reach)

    def _book(
        self,
        joined: Joined,
        booking: Booking,
        moment: _Moment,
        pools: SearchPools | None = None,
        sign: int = 1,
    ) -> None:
        """Add searches to the sums and remember them, or with a `sign` of -1 take them back.

        `pools` is None at a first score.
        """
        counted = np.flatnonzero(joined.searches["flags"] & (EXCLUDED | SUPERSEDED) == 0)
        if self.only:
            times = joined.searches["time"][counted]
            counted = counted[(times >= self.only.since) & (times < self.only.until)]
        scored = None
        if len(counted):
            rows = joined.searches if len(counted) == len(joined.searches) else joined.searches.take(counted)
            labels = self.labels.of_searches(rows, joined.words)
            searches = Searches(rows, joined.words, joined.grades, labels, joined.doc_shift)
            booked = pools and pools.part(counted)
            with suppress(TooManyGrades):
                scored = Scored(
                    searches, self.labels, self.judgments, booking, moment.now, sign=sign, booked=booked
                )
            if scored is None:  # not in a handler, where the traceback would keep the failed try's arrays
                for half in np.array_split(np.arange(len(joined.searches)), 2):
                    self._book(joined.part(half), booking, moment, pools and pools.part(half), sign)
                return
            self._add_up(scored, moment)
            self._observed += len(counted)
            for observer in self.observers:
                (observer.amend if pools else observer.observe)(scored)
        if self._amends and sign > 0 and len(joined.searches):
            self._remember(joined, booking, counted, scored, first=pools is None, now=moment.now)

    def _add_up(self, scored: Scored, moment: _Moment) -> None:
        self._slices.append(sum_slices(scored, self._layout, moment.end, moment.windows, self._history))
        if "judgments" in scored.graded:
            rankings, of_search = scored.graded["judgments"]
            disjoint = (np.bincount(rankings.owner, minlength=len(rankings.length)) == 0) & (
                rankings.length > 0
            )
            judged = np.flatnonzero(of_search >= 0)
            times = scored.searches.rows["time"][judged]
            self.counting.add(f"{NOTED}/searches_judged", times, scored.sign, moment.end)
            without_overlap = times[disjoint[of_search[judged]]]
            self.counting.add(
                f"{NOTED}/searches_judged_without_overlap", without_overlap, scored.sign, moment.end
            )

    def _kept_tags(self) -> KeptTags:
        labelled, scoped = self.labels.words, self.judgments.scopes.any_tags
        return KeptTags(labelled, scoped, hash((self.labels.version, len(scoped))))

    def _remember(
        self, joined: Joined, booking: Booking, counted: Ints, scored: Scored | None, *, first: bool, now: int
    ) -> None:
        memory, rows = self.joiner.memory, joined.searches
        # A query's hash may be stored if it is frequent, or is stored anyway: with the search, or in a
        # judgment.
        queries, storable = rows["query"].copy(), rows["query_bytes"] == 0
        if scored:
            storable[counted] |= (self.frequent.of if first else self.frequent.recall)(
                scored.searches
            ).frequent
        doubtful = np.flatnonzero(~storable)
        queries[doubtful[~has_judgments(queries[doubtful], self.judgments)]] = 0
        if scored and scored.pools:
            of_search = np.full((len(rows), scored.pools.of_search.shape[1]), NO_POOL)
            of_search[counted] = scored.pools.of_search
            pools = scored.pools._replace(of_search=of_search)
        else:
            pools = SearchPools.same_for(len(rows), NO_POOL)
        booked = Booked(booking.number, queries, user_buckets(rows), pools, self._kept_tags())
        self.counts[f"{NOTED}/searches_with_too_many_records"] += memory.remember(
            joined, booked, self.joiner.rules, now
        )


def _still_valid(pools: SearchPools, before: Joined, after: Joined, judgments: Judgments) -> SearchPools:
    """A search keeps the judgments of its first score, unless a late record changes which ones apply."""
    was, is_now = (audiences(each.searches, each.words, judgments) for each in (before, after))
    changed = (was != is_now) | (before.searches["time"] != after.searches["time"])
    return pools._replace(of_search=np.where(changed[:, None], UNGRADED, pools.of_search))
