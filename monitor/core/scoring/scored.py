"""Searches with their grades, as observers see them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from monitor.base.arrays import Floats
from monitor.base.stored import Changes, Stateful
from monitor.base.tables import END
from monitor.base.times import NEVER, SECOND
from monitor.core.columns.rows import LISTED, PURCHASED
from monitor.core.join.searches import Searches, SearchPools
from monitor.core.scoring.bookings import Booking
from monitor.core.scoring.grading import Graded, by_clicks, by_judgments
from monitor.core.scoring.judgments import Judgments
from monitor.core.scoring.labels import Labels
from monitor.core.scoring.model_basis import by_grader, by_model, side_by_side
from monitor.measures import Measure
from monitor.measures.rankings import Basis, Behaviour
from monitor.measures.top import Tops
from monitor.measures.unlisted import kinds_of


class Scored:
    """A batch of searches, roughly in the order of time. Making one may raise `TooManyGrades`."""

    def __init__(
        self,
        searches: Searches,
        labels: Labels,
        judgments: Judgments,
        booking: Booking,
        now: int = NEVER,
        *,
        sign: int = 1,
        booked: SearchPools | None = None,
    ) -> None:
        """`now` is stream time. In an amendment, `booked` holds the judgments of the first score."""
        self.searches, self.labels, self.judgments, self.now = searches, labels, judgments, now
        self.booking, self.sign = booking, sign
        self.behaviour = _behaviour(searches)
        # A basis on which no search counts may be missing.
        self.graded: dict[Basis, Graded] = {"clicks": by_clicks(searches)}
        self.pools: SearchPools | None = None
        of_people, of_model = by_grader(searches)
        if judgments or of_people.rows["judgments"].any() or (booked and len(booked.docs)):
            window, own = booking.terms.feedback_window, booked and booked.of_people
            self.graded["judgments"], self.pools = by_judgments(of_people, judgments, window, own)
        if judgments.model is not None:
            self.graded["model"], pools = by_model(of_model, judgments.model, booked)
            self.pools = side_by_side(self.pools, pools)
        self.tops = {basis: Tops(graded.rankings) for basis, graded in self.graded.items()}
        self._values: dict[tuple[str, Basis], Floats] = {}

    @cached_property
    def kinds(self) -> Floats:
        """What keeps means on clicks fair where lists are missing: a row for each of `unlisted.KINDS`."""
        return kinds_of(self.behaviour, self.searches.having(LISTED), self.graded["clicks"].of_search != END)

    def values(self, measure: Measure, basis: Basis) -> Floats:
        """A ranked or behaviour measure per search; NaN where it does not count or has no value."""
        if (measure.key, basis) not in self._values:
            if not measure.applies_to(basis) or basis not in self.graded:
                values = np.full(len(self.searches.rows), np.nan)
            elif measure.kind == "behaviour":
                values = measure.values(self.behaviour)
            else:
                of_search = self.graded[basis].of_search
                values = np.append(measure.values(self.tops[basis]), np.nan)[of_search]  # END is the last
            self._values[measure.key, basis] = values
        return self._values[measure.key, basis]


class Observer(Stateful, Protocol):
    """The worker's half of an analysis. What it drains reaches the reporter's half of the same name."""

    name: str
    # The names of its sums that depend on the settings. An amendment's booking says which ones hold its
    # searches.
    columns: Sequence[str]

    def observe(self, scored: Scored) -> None:
        """Take in searches at their first score."""

    def amend(self, scored: Scored) -> None:
        """Take back searches as they were booked (`sign` is -1), or book them as they are now (+1)."""

    def drain(self, complete_until: int | None) -> bytes | None:
        """What it found since the last call, if anything."""


class Forgetful:
    """The defaults of an observer: it stores nothing of its own, and takes first scores only."""

    columns: Sequence[str] = ()

    def amend(self, scored: Scored) -> None:
        """Its searches stay as they were first scored."""

    def changes(self) -> Changes:
        return {}

    def restore(self, stored: Mapping[str, bytes]) -> None:
        """There is nothing to take up."""


def _behaviour(searches: Searches) -> Behaviour:
    rows = searches.rows
    flags, clicked = rows["flags"].copy(), rows["clicks"] > 0
    first_rank = np.zeros(len(rows), np.int64)
    first_rank[clicked] = searches.grades["rank"][rows["clicks_at"][clicked]]
    return Behaviour(
        results=np.where(flags & LISTED | rows["results"], rows["results"], np.int64(END)),
        clicked=clicked,
        purchased=(flags & PURCHASED) != 0,
        first_rank=first_rank,
        first_click_seconds=rows["first_click_ms"] / SECOND,
        latency_seconds=rows["latency_ms"] / SECOND,
    )
