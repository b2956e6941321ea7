"""The basis `model`: a model's grades are looked up as people's are, but in tables and pools of their own."""

from dataclasses import replace

import numpy as np

from monitor.base.arrays import Bools, Ints
from monitor.base.tables import END
from monitor.core.columns.rows import BY_MODEL
from monitor.core.join.searches import NO_POOL, Searches, SearchPools
from monitor.core.scoring.grading import Graded, by_judgments
from monitor.core.scoring.judgments import Judgments
from monitor.core.scoring.ragged import spans

MODEL_DEPTH = 10  # a search counts once this many of its first results have a grade


def by_grader(searches: Searches) -> tuple[Searches, Searches]:
    """The searches with only people's judgments by search id, and with only a model's. For grading alone."""
    if not (sizes := searches.rows["judgments"]).any():
        return searches, searches
    owner = np.repeat(np.arange(len(sizes)), sizes)
    grades = searches.grades[spans(searches.rows["judgments_at"], sizes)]

    def only(kept: Bools) -> Searches:
        rows = searches.rows.copy()
        rows["judgments"] = counts = np.bincount(owner[kept], minlength=len(rows))
        rows["judgments_at"] = counts.cumsum() - counts
        return replace(searches, rows=rows, grades=grades[kept])

    return only(grades["rank"] != BY_MODEL), only(grades["rank"] == BY_MODEL)


def by_model(searches: Searches, grades: Judgments, booked: SearchPools | None) -> tuple[Graded, SearchPools]:
    """Also returns the pools that were used. Raises TooManyGrades."""
    (rankings, of_search), pools = by_judgments(searches, grades, 0, booked and booked.of_model)
    graded = np.bincount(rankings.owner[rankings.rank <= MODEL_DEPTH], minlength=len(rankings.length))
    whole = np.append(graded == np.minimum(rankings.length, MODEL_DEPTH), False)  # END is the last
    counted: Ints = np.where(whole[of_search], of_search, END)
    return Graded(replace(rankings, basis="model"), counted), pools


def side_by_side(people: SearchPools | None, model: SearchPools) -> SearchPools:
    """Both in one set of pools, as a search is remembered."""
    people = people or SearchPools.same_for(len(model.of_search), NO_POOL)
    end, moved = people.bounds[-1], model.of_search + (model.of_search >= 0) * (len(people.bounds) - 1)
    return SearchPools(
        np.hstack([people.of_search, moved]),
        np.append(people.bounds, end + model.bounds[1:]),
        np.append(people.docs[:end], model.docs[: model.bounds[-1]]),
        np.append(people.grades[:end], model.grades[: model.bounds[-1]]),
    )
